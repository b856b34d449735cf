"""Crawl specifications in the triple store: keeping them, and finding one by its crawl's id."""

import io
import json
import re
import time
from collections import defaultdict
from typing import Any

from rdflib import RDF, Graph, Literal
from rdflib.query import Result
from rdflib.term import Node

from apicrawler.crawls import ics
from apicrawler.crawls.context import Context
from apicrawler.crawls.packages import check_with_packages
from apicrawler.crawls.spec import check_crawls
from apicrawler.delivery.base import SparqlQuery, TripleStore
from apicrawler.errors import Error, Invalid, NotFound
from apicrawler.outputs.terms import AC, segment
from apicrawler.store import outbox
from apicrawler.uploads import Uploads

_PATIENCE = 20
_RESULTS = "application/sparql-results+json"

Triples = set[tuple[Node, Node, Node]]


def graph_name(crawl_id: str) -> str:
    return f"{AC}specification:{segment(crawl_id)}"


def keep(context: Context, crawl_id: str, content: bytes, *, is_json: bool) -> bool:
    """Checks it and queues it for the store. True if it is the first with this id."""
    graph = ics.read_document(content, crawl_id, is_json=is_json)
    crawls = list(graph.subjects(RDF.type, ics.ICS.Crawl))
    if len(crawls) != 1:
        raise Invalid({"body": f"expected one <{ics.ICS.Crawl}>, found {len(crawls)}"})
    if (crawls[0], ics.ICS.crawlId, None) not in graph:
        graph.add((crawls[0], ics.ICS.crawlId, Literal(crawl_id)))
    fields = ics.crawl_fields(graph, crawls[0])
    if str(fields["id"]) != crawl_id:
        raise Invalid({"id": f'ac:crawlId is {fields["id"]!r:.200}, but the path says "{crawl_id:.200}"'})
    try:
        check_with_packages(
            fields,
            context.home,
            lambda one: check_crawls(one, context.platforms, time.time(), uploads=Uploads(context.home)),
        )
    except Invalid as error:
        if error.code != "missing_credential":  # it is needed only once the crawl starts
            raise
    name, ntriples = graph_name(crawl_id), ics.ntriples(graph)
    with context.database.write() as db:
        is_first = outbox.kept_graph(db, name) is None
        outbox.keep_graph(db, name, ntriples)
        context.deliveries.replace_graph(db, name, ntriples)
    return is_first


def has_arrived(context: Context, crawl_id: str) -> bool:
    """Waits for the store. False if it still lacks the latest version that was kept here."""
    store = context.deliveries.store.name
    context.deliveries.couriers[store].catch_up(_PATIENCE, graphs_only=True)
    with context.database.read() as db:
        return not outbox.awaits_replacement(db, store, graph_name(crawl_id))


def kept(context: Context, crawl_id: str, rdf_format: str) -> bytes:
    with context.database.read() as db:
        ntriples = outbox.kept_graph(db, graph_name(crawl_id))
    if ntriples is None:
        raise NotFound(f'no specification "{crawl_id:.200}" was put here')
    graph = Graph().parse(data=ntriples, format="nt")
    graph.bind("ac", ics.ICS)
    return graph.serialize(format=rdf_format, encoding="utf-8")


def find(context: Context, crawl_id: str) -> dict[str, Any]:
    """The fields of the one specification with this id, in whichever graph of the store."""
    if not has_arrived(context, crawl_id):
        raise Error("the triple store has not yet taken this specification; see GET /outputs", code="store_behind")
    found = _look_up(context.deliveries.store, crawl_id)
    if not found:
        raise NotFound(f'the triple store has no specification of a crawl "{crawl_id}"')
    versions = [ics.crawl_fields(_graph_of(triples), crawl) for crawl, triples in found]
    if any(version | {"id": None} != versions[0] | {"id": None} for version in versions):
        names = ", ".join(sorted({f"<{crawl}>" for crawl, _ in found}))
        raise Error(
            f'the triple store has different specifications of the crawl "{crawl_id}": {names:.500}', code="ambiguous"
        )
    return versions[0]


def sparql_text(text: str) -> str:
    """An expression for printable text. Some stores decode \\u before they parse, so no backslash may precede a u."""
    pieces = [json.dumps(piece, ensure_ascii=False) for piece in re.split(r"(?<=\\)", text)]
    return pieces[0] if len(pieces) == 1 else f"CONCAT({', '.join(pieces)})"


def _look_up(store: TripleStore, crawl_id: str) -> list[tuple[Node, Triples]]:
    """Each specification with its triples. Those of different graphs are kept apart."""
    head = f"?crawl a <{AC}Crawl> ; <{AC}crawlId> ?id . FILTER(STR(?id) = {sparql_text(crawl_id)})"
    own = "?crawl ?p ?o"
    branches = [f"{head} {own}", f"GRAPH ?g {{ {head} {own} }}", f"{head} GRAPH ?beside {{ {own} }}"]
    versions: dict[tuple[Node, Node | None], Triples] = defaultdict(set)
    beside: dict[tuple[Node, Node], Triples] = defaultdict(set)
    for row in _select(store, " UNION ".join(f"{{ {branch} }}" for branch in branches)):
        triples = beside[row["crawl"], row["beside"]] if "beside" in row else versions[row["crawl"], row.get("g")]
        triples.add((row["crawl"], row["p"], row["o"]))
    for crawl in {crawl for crawl, graph in versions if graph is not None}:
        parts = [triples for (subject, _), triples in beside.items() if subject == crawl]
        # In many stores the default graph is the union of the others, and so no version of its own.
        if versions.get((crawl, None)) == set().union(*parts) and not any(map(_is_fragment, parts)):
            del versions[crawl, None]

    # Not every store is good at property paths, so only lists and nested nodes are fetched with one.
    nested = {graph for (_, graph), triples in versions.items() if _has_nodes(triples)}
    found = [(crawl, triples) for (crawl, graph), triples in versions.items() if graph not in nested]
    for graph in nested:
        whole: dict[Node, Triples] = defaultdict(set)
        # Virtuoso fails on the shorter form with `*`.
        for row in _select(
            store, f"{{ {head} {own} }} UNION {{ {head} ?crawl (!<{RDF.type}>)+ ?s . ?s ?p ?o }}", graph
        ):
            whole[row["crawl"]].add((row.get("s", row["crawl"]), row["p"], row["o"]))
        found += whole.items()
    return found


def _is_fragment(triples: Triples) -> bool:
    """Fields without an id. They may be meant for this crawl, so they must not be passed over."""
    properties = {str(p) for _, p, _ in triples if str(p).startswith(AC)}
    return bool(properties) and f"{AC}crawlId" not in properties


def _has_nodes(triples: Triples) -> bool:
    return any(str(p).startswith(AC) and not isinstance(o, Literal) for _, p, o in triples)


def _select(store: TripleStore, pattern: str, graph: Node | None = None) -> list[dict[str, Node]]:
    graphs = [] if graph is None else [str(graph)]
    answer = store.query(SparqlQuery(f"SELECT DISTINCT * WHERE {{ {pattern} }}", _RESULTS, graphs))
    try:
        rows = Result.parse(io.BytesIO(answer.body), format="json").bindings
    except Exception:
        raise Error(f"expected {_RESULTS} from the triple store, got {answer.content_type:.80}") from None
    return [{str(name): value for name, value in row.items()} for row in rows]


def _graph_of(triples: Triples) -> Graph:
    graph = Graph()
    graph += triples
    return graph
