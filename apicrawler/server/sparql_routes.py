"""The query operation of the SPARQL 1.1 Protocol."""

import threading
from typing import Annotated, TypedDict
from urllib.parse import parse_qs

from pydantic import Field

from apicrawler.delivery.base import SparqlQuery
from apicrawler.delivery.queries import check_query, update_refused
from apicrawler.errors import Error, Invalid
from apicrawler.result_types import RESULT_TYPES
from apicrawler.server.descriptions import Content, Parameter
from apicrawler.server.http import Asked, Reply, Routes

routes = Routes()

_CATCH_UP_SECONDS = 3
_AT_ONCE = 8
# A query that waited for its turn would hold one of the server's threads too, so it is refused instead.
_places = threading.BoundedSemaphore(_AT_ONCE)
_FORM, _DIRECT = "application/x-www-form-urlencoded", "application/sparql-query"
_PARAMETERS = (
    Parameter("format", f"In place of an Accept header: one of {', '.join(RESULT_TYPES)}."),
    Parameter("default-graph-uri", "Without these, the default graph is the union of all.", list[str]),
    Parameter("named-graph-uri", shape=list[str]),
)
_Query = Annotated[str, Field(examples=["SELECT * { ?s ?p ?o } LIMIT 10"])]
_QUERY = Parameter("query", "SELECT, ASK, CONSTRUCT or DESCRIBE.", _Query, required=True)
_RESULTS = {
    200: Content(
        "application/sparql-results+json application/sparql-results+xml text/csv text/tab-separated-values "
        "text/turtle application/n-triples application/ld+json application/rdf+xml"
    )
}
_ERRORS = (406, 501, 502, 503, 504)


class QueryForm(TypedDict):
    query: _Query


@routes.on(
    "GET",
    "/sparql",
    None,
    summary="Run a SPARQL query",
    parameters=(_QUERY, *_PARAMETERS),
    replies=_RESULTS,
    errors=_ERRORS,
)
@routes.on(
    "POST",
    "/sparql",
    None,
    summary="Run a SPARQL query that is in the body",
    parameters=_PARAMETERS,
    body=(Content(_DIRECT, str), Content(_FORM, QueryForm)),
    replies=_RESULTS,
    errors=(415, *_ERRORS),
)
def sparql(asked: Asked) -> Reply:
    if not _places.acquire(blocking=False):
        raise Error(f"{_AT_ONCE} queries are running; try again", code="busy", status=503, headers={"Retry-After": "1"})
    try:
        query = _read_query(asked)
        check_query(query.text)
        deliveries = asked.service.engine.context.deliveries
        is_current = deliveries.couriers[deliveries.store.name].catch_up(_CATCH_UP_SECONDS)
        result = deliveries.store.query(query)
    finally:
        _places.release()
    # A result holds strangers' text, and another store chooses its own type for it.
    headers = {"Content-Security-Policy": "sandbox; default-src 'none'", "Vary": "Accept"}
    if not is_current:
        headers["Triples-Pending"] = "true"
    return Reply(result.body, content_type=result.content_type, headers=headers)


def _read_query(asked: Asked) -> SparqlQuery:
    try:
        given = _parameters(asked)
    except UnicodeDecodeError:
        raise Invalid({"query": "is not UTF-8"}) from None
    if "update" in given:
        raise update_refused()
    if len(given.get("query", ())) != 1:
        raise Invalid({"query": "expected exactly one SPARQL query"})
    accept = asked.environ.get("HTTP_ACCEPT") or "*/*"
    if accept == "*/*":
        named = [*given.get("format", ()), *given.get("output", ())]
        accept = next((RESULT_TYPES[name] for name in named if name in RESULT_TYPES), accept)
    return SparqlQuery(given["query"][0], accept, given.get("default-graph-uri", ()), given.get("named-graph-uri", ()))


def _parameters(asked: Asked) -> dict[str, list[str]]:
    """Without the empty ones, which forms send for fields that were left blank."""
    encoded, direct = asked.environ.get("QUERY_STRING", "").encode("latin-1"), []
    if asked.environ["REQUEST_METHOD"] == "POST":
        kind = asked.environ.get("CONTENT_TYPE", "").partition(";")[0].strip().lower()
        if kind == _FORM:
            encoded += b"&" + asked.body
        elif kind == _DIRECT:
            direct = [asked.body.decode()]
        elif kind == "application/sparql-update":
            raise update_refused()
        elif asked.body:
            raise Error(f"expected the Content-Type {_DIRECT} or {_FORM}", code="unsupported_type", status=415)
    given = parse_qs(encoded.decode(), errors="strict")
    given.setdefault("query", []).extend(direct)
    return given
