"""Answers one query from a snapshot, in a process that can be killed at no cost to anyone else."""

import io
import re
from collections import deque
from typing import Any

from pyoxigraph import NamedNode, QueryResultsFormat, QueryTriples, RdfFormat, Store

from apicrawler.delivery.oxigraph.child import Message
from apicrawler.delivery.oxigraph.confinement import limit_memory
from apicrawler.errors import Error
from apicrawler.result_types import choose_type

_TABLES = {
    "application/sparql-results+json": QueryResultsFormat.JSON,
    "application/sparql-results+xml": QueryResultsFormat.XML,
    "text/csv": QueryResultsFormat.CSV,
    "text/tab-separated-values": QueryResultsFormat.TSV,
    "application/json": QueryResultsFormat.JSON,
    "application/xml": QueryResultsFormat.XML,
}
_GRAPHS = {
    "text/turtle": RdfFormat.TURTLE,
    "application/n-triples": RdfFormat.N_TRIPLES,
    "application/ld+json": RdfFormat.JSON_LD,
    "application/rdf+xml": RdfFormat.RDF_XML,
    "application/json": RdfFormat.JSON_LD,
    "application/xml": RdfFormat.RDF_XML,
}
_STRING = "|".join(rf"{q * 3}(?:\\.|(?!{q * 3}).)*+{q * 3}|{q}(?:\\.|[^{q}])*+{q}" for q in "\"'")
# The keyword, and everything in which its letters are not the keyword.
_FROM = re.compile(
    rf"#[^\r\n]*|<[^<>\"\s]*+>|{_STRING}|[?$@]\w+|(?P<keyword>FROM(?:NAMED)?(?=[\s<#]))|[\w.-]++(?::(?:[\w.:%-]|\\.)*+)?",
    re.IGNORECASE | re.DOTALL,
)


class _Capped(io.BytesIO):
    def __init__(self, megabytes: float) -> None:
        super().__init__()
        self._megabytes = megabytes

    def write(self, data: Any) -> int:
        if self.tell() + len(data) > self._megabytes * 1e6:
            problem = f"the result is larger than {self._megabytes:g} MB (triple_store.max_result_mb); add a LIMIT"
            raise Error(problem, code="result_too_large", status=413)
        return super().write(data)


def _graph_names(iris: list[str]) -> list[Any]:
    try:
        return [NamedNode(iri) for iri in dict.fromkeys(iris)]
    except ValueError as error:
        raise Error(f"default-graph-uri and named-graph-uri must be absolute IRIs: {error}", code="bad_query") from None


def _dataset(text: str, default: list[str], named: list[str]) -> dict[str, Any]:
    """The request's graphs win over the query's. The union is the last resort, as pyoxigraph lets it overrule FROM."""
    if default or named:
        return {"default_graph": _graph_names(default), "named_graphs": _graph_names(named)}
    return {"use_default_graph_as_union": not any(token["keyword"] for token in _FROM.finditer(text))}


class Reader:
    def __init__(self, folder: str) -> None:
        self._store = Store.read_only(folder)

    def query(
        self, _: bytes, text: str, accept: str, default: list[str], named: list[str], result_mb: float, memory_mb: int
    ) -> Message:
        limit_memory(int((memory_mb + result_mb) * 1e6))
        try:
            result: Any = self._store.query(text, **_dataset(text, default, named))
        except (SyntaxError, UnicodeError) as error:
            raise Error(f"the query is not valid SPARQL: {str(error)[:500]}", code="bad_query") from None
        formats: dict[str, Any] = _GRAPHS if isinstance(result, QueryTriples) else _TABLES
        chosen, output = choose_type(accept, list(formats)), _Capped(result_mb)
        result.serialize(output, formats[chosen])
        return {"type": f"{chosen}; charset=utf-8" if chosen.startswith("text/") else chosen}, output.getvalue()

    def scan(self, _: bytes) -> Message:
        """Raises at the first damaged block. The indexes by object cannot be read through, and are left out."""
        predicates = {quad.predicate for quad in self._store}
        for predicate in predicates:
            deque(self._store.quads_for_pattern(None, predicate, None), maxlen=0)
        for graph in self._store.named_graphs():
            deque(self._store.quads_for_pattern(None, None, None, graph), maxlen=0)
        return {}, b""
