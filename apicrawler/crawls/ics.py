"""Reads a crawl specification in RDF (an ICS): a document into a graph, and a graph into the fields of a crawl."""

import io
import json
import re
from decimal import Decimal
from typing import Any

import pyoxigraph
from rdflib import RDF, BNode, Dataset, Graph, Literal, Namespace, URIRef
from rdflib.term import Node

from apicrawler.errors import Error, Invalid
from apicrawler.outputs.terms import AC, segment
from apicrawler.validation import MAX_NESTING, read_json

ICS = Namespace(AC)

_OTHER_NAMES = {"crawl_id": "id", "parameter": "parameters", "period_in_hours": "period"}
_ONCE_BLANK = f"{AC}node:"


def read_document(content: bytes, crawl_id: str, *, is_json: bool) -> Graph:
    """Turtle or JSON-LD, as triples that any store takes."""
    # Without a base, relative IRIs would name our working folder.
    base, parsed = f"https://apicrawler.invalid/specifications/{segment(crawl_id)}/", Dataset()
    try:
        if is_json:
            document = read_json(content)
            _refuse_references(document)
            # JSON-LD drops a key that no context defines, even a misspelt limit. With a vocabulary it is an error.
            parsed.parse(data=json.dumps(document), format="json-ld", publicID=base, context={"@vocab": AC})
        else:
            text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()  # rdflib ends no line at a lone CR
            parsed.parse(data=text, format="turtle", publicID=base)
        graph = _without_blank_nodes(parsed, crawl_id)
        list(pyoxigraph.parse(ntriples(graph), pyoxigraph.RdfFormat.N_TRIPLES))  # rdflib lets bad terms through
    except Error:
        raise
    except Exception as error:  # rdflib's parsers raise all kinds
        expected = "JSON-LD" if is_json else "Turtle in UTF-8, or JSON-LD sent as application/ld+json"
        raise Error(f"expected {expected}: {' '.join(str(error).split()):.300}", code="bad_rdf") from None
    return graph


def ntriples(graph: Graph) -> bytes:
    return graph.serialize(format="nt", encoding="utf-8")


def _refuse_references(value: Any, *, is_context: bool = False) -> None:
    """rdflib would fetch them, from the network or from a file."""
    if (is_context and isinstance(value, str)) or (isinstance(value, dict) and "@import" in value):
        raise Error("no context is fetched or imported; write it out in the document", code="remote_context")
    if isinstance(value, dict):
        for key, child in value.items():
            _refuse_references(child, is_context=key == "@context")
    elif isinstance(value, list):
        for child in value:
            _refuse_references(child, is_context=is_context)


def _without_blank_nodes(parsed: Dataset, crawl_id: str) -> Graph:
    names: dict[Node, URIRef] = {}

    def named(node: Node) -> Node:
        if not isinstance(node, BNode):
            return node
        return names.setdefault(node, URIRef(f"{_ONCE_BLANK}{segment(crawl_id)}:{len(names)}"))

    graph = Graph()
    for subject, predicate, value, _ in parsed.quads():
        graph.add((named(subject), predicate, named(value)))
    return graph


def crawl_fields(graph: Graph, crawl: Node) -> dict[str, Any]:
    """As `POST /crawls` takes them, and unchecked. `ac:maxItems` is `max_items`, and so on for any field."""
    fields: dict[str, Any] = {}
    for key, value in _Reader(graph).members(crawl, 0).items():
        if (name := _OTHER_NAMES.get(key, key)) in fields:
            raise Invalid({name: "is given by two different properties"})
        fields[name] = value
    if "id" in fields:
        fields["id"] = _one_id(fields["id"])
    return fields


def _one_id(given: Any) -> Any:
    """123 and "123" are one id."""
    return given[0] if isinstance(given, list) and len(set(map(str, given))) == 1 else given


class _Reader:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._visited: set[Node] = set()

    def members(self, node: Node, depth: int) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for predicate in self._properties(node):
            key = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", str(predicate).removeprefix(AC))
            if key in members:
                raise Invalid({key: "is given by two different properties"})
            values = [self._value(value, key, depth + 1) for value in self._graph.objects(node, predicate)]
            members[key] = values[0] if len(values) == 1 else sorted(values, key=repr)
        return members

    def _properties(self, node: Node) -> list[Node]:
        return sorted((p for p in self._graph.predicates(node, unique=True) if str(p).startswith(AC)), key=str)

    def _value(self, node: Node, key: str, depth: int) -> Any:
        if isinstance(node, Literal):
            return _plain(node)
        if depth > MAX_NESTING:
            raise Invalid({key: f"is nested more than {MAX_NESTING} levels deep"})
        if node == RDF.nil or (node, RDF.first, None) in self._graph or (node, RDF.rest, None) in self._graph:
            return self._list(node, key, depth)
        if isinstance(node, BNode) or str(node).startswith(_ONCE_BLANK) or self._properties(node):
            self._visit(node, key)
            return self.members(node, depth)
        return str(node)

    def _list(self, node: Node, key: str, depth: int) -> list[Any]:
        items = []
        while node != RDF.nil:
            self._visit(node, key)
            first, rest = (list(self._graph.objects(node, part)) for part in (RDF.first, RDF.rest))
            if len(first) != 1 or len(rest) != 1:
                raise Invalid({key: "each node of a list needs one rdf:first and one rdf:rest"})
            items.append(self._value(first[0], key, depth + 1))
            node = rest[0]
        return items

    def _visit(self, node: Node, key: str) -> None:
        if node in self._visited:
            raise Invalid({key: "holds a list or a node that is used twice, or that holds itself"})
        self._visited.add(node)


def _plain(literal: Literal) -> Any:
    if literal.datatype == RDF.JSON:
        return read_json(str(literal).encode())
    if isinstance(literal.value, Decimal | float):
        number = float(literal.value)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number  # stores write 6.0 as 6
    return literal.value if isinstance(literal.value, int) and not literal.ill_typed else str(literal)
