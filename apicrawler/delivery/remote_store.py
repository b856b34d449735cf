"""A store that implements the SPARQL 1.1 Graph Store Protocol, which receives the triples and the queries."""

from collections import defaultdict
from collections.abc import Sequence
from urllib.parse import urlencode

from apicrawler.config import TripleStoreSettings
from apicrawler.delivery.base import Parcel, Receipt, Rejection, SparqlQuery, SparqlResult, TripleStore, Unavailable
from apicrawler.delivery.queries import check_query, query_form
from apicrawler.delivery.store_client import Answer, StoreClient, TooLarge, TooSlow, naming_graph
from apicrawler.errors import Error
from apicrawler.logs import log
from apicrawler.result_types import choose_type

_TRIPLES_AT_ONCE = 4000
_WRITE_SECONDS = 120
_LONGEST_ACKNOWLEDGEMENT = 4_000_000
#: These may be about a triple. They may also be about every request: Virtuoso says 500 for both.
_MAYBE_THE_TRIPLES = (400, 413, 422, 500)
_WITNESSES_TRIED = 12
_MOST_SERVER_ERRORS = 100
#: Constant, so that repeated probes add at most one triple to an endpoint that ignores `graph`.
PROBE_GRAPH = "urn:apicrawler:probe"
_UNUSED_GRAPH = "urn:apicrawler:unused"
_PROBE_LITERAL = b"apicrawler-graph-store-probe"
PROBE_TRIPLE = b'<urn:apicrawler:probe> <urn:apicrawler:probe> "%s" .' % _PROBE_LITERAL
_PROBE_ACCEPT = "application/n-triples, text/turtle;q=0.9"
_ADVICE = {
    **dict.fromkeys((401, 403), "check the login under [triple_store], and its rights"),
    **dict.fromkeys((301, 302, 303, 307, 308, 404, 405, 415), "check the URLs under [triple_store]"),
}
_TABLE_TYPES = (
    "application/sparql-results+json",
    "application/sparql-results+xml",
    "text/csv",
    "text/tab-separated-values",
)
_GRAPH_TYPES = ("text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json")
_SYNONYMS = {"application/json": _TABLE_TYPES[0], "application/xml": _TABLE_TYPES[1]}


class RemoteStore(TripleStore):
    name = "triple_store"
    batch_bytes = 2 << 20

    def __init__(self, settings: TripleStoreSettings) -> None:
        self._settings, self._client = settings, StoreClient(settings)
        self.address = settings.graph_store_url.partition("?")[0]
        self._is_verified = False

    def send(self, parcels: Sequence[Parcel]) -> Receipt:
        self._verify_graph_parameter()
        by_graph: dict[str, list[bytes]] = defaultdict(list)
        for parcel in parcels:
            by_graph[parcel.graph] += _lines(parcel.content.replace(f" <{parcel.graph}> .\n".encode(), b" .\n"))
        rejections = [rejection for graph, triples in by_graph.items() for rejection in self._add(graph, triples)]
        return Receipt(sum(map(len, by_graph.values())) - len(rejections), rejections)

    def replace(self, graph: str, ntriples: bytes) -> None:
        self._verify_graph_parameter()
        if ntriples and self._offer(graph, _lines(ntriples), "PUT").ok:
            return
        self._drop(graph)
        for rejection in self._add(graph, _lines(ntriples)):
            log(self.name).warning("left out of %s: %s: %s", graph, rejection.item, rejection.reason)

    def close(self) -> None:
        self._client.close()

    def _verify_graph_parameter(self) -> None:
        """Raise Unavailable unless a triple added to one graph is read back from that graph and from no other.

        An endpoint that ignores `graph`, such as Blazegraph's, applies a PUT or DELETE to all of its data,
        and stores a POST outside the crawl's graph, where no purge or takedown can remove it.
        """
        if self._is_verified:
            return
        answer = self._offer(PROBE_GRAPH, [PROBE_TRIPLE])
        if not answer.ok:
            problem = f"it refused a valid triple: {self._problem(answer)}"
        elif not self._contains_probe(PROBE_GRAPH):
            problem = f"a triple added to <{PROBE_GRAPH}> is not in that graph"
        elif self._contains_probe(_UNUSED_GRAPH):
            problem = "it ignores the parameter graph"
        else:
            self._is_verified = True
            # The status is ignored: a login that may only add triples can still deliver them.
            self._write("DELETE", PROBE_GRAPH, None)
            return
        raise Unavailable(f"graph_store_url does not behave as a Graph Store endpoint, so nothing is sent; {problem}")

    def _contains_probe(self, graph: str) -> bool:
        url, headers = naming_graph(self._settings.graph_store_url, graph), {"Accept": _PROBE_ACCEPT}
        try:
            answer = self._client.call(
                "GET", url, headers, None, seconds=_WRITE_SECONDS, most_bytes=_LONGEST_ACKNOWLEDGEMENT
            )
        except TooLarge as error:
            raise Unavailable(f"graph_store_url ignores the parameter graph: for <{graph}>, {error}") from None
        if answer.status == 404:
            return False
        self._require(answer)
        return _PROBE_LITERAL in answer.body

    def _drop(self, graph: str) -> None:
        answer = self._write("DELETE", graph, None)
        if answer.status == 404:
            # No such graph, or no store at this URL. Only a store lets us make the graph and then drop it.
            self._require(self._write("POST", graph, f"<{graph}> <{graph}> <{graph}> .\n".encode()))
            answer = self._write("DELETE", graph, None)
        self._require(answer)

    def _add(self, graph: str, triples: list[bytes]) -> list[Rejection]:
        rejections, batches = [], -(-len(triples) // _TRIPLES_AT_ONCE)
        for number in range(batches):  # of even size, so that a bad triple is never alone in the last
            batch = triples[len(triples) * number // batches : len(triples) * (number + 1) // batches]
            if not (answer := self._offer(graph, batch)).ok:
                rejections += self._sift(graph, batch, answer)
        return rejections

    def _sift(self, graph: str, batch: list[bytes], refusal: Answer) -> list[Rejection]:
        """Halves a refused batch until the triples at fault are found, and delivers the rest.

        A triple is at fault only if it is refused twice, and a witness, which the store has taken before,
        is taken again after each refusal.
        """
        candidates = batch[:: max(1, len(batch) // _WITNESSES_TRIED)]
        witness = next((triple for triple in candidates if self._offer(graph, [triple]).ok), None)
        if witness is None:
            raise Unavailable(f"no triple at all is taken; {self._problem(refusal)}")
        rejections, server_errors, parts = [], 0, [batch]
        while parts:
            part = parts.pop()
            if self._offer(graph, part).ok:
                continue
            if len(part) > 1:
                parts += [part[len(part) // 2 :], part[: len(part) // 2]]
                continue
            self._require(self._offer(graph, [witness]))
            if (answer := self._offer(graph, part)).ok:
                continue
            self._require(self._offer(graph, [witness]))
            # A store with a full disk may still take what it already has.
            server_errors += answer.status == 500
            if server_errors > min(_MOST_SERVER_ERRORS, len(batch) // 2):
                raise Unavailable(f"too many triples fail for the fault to be theirs; {self._problem(answer)}")
            rejections.append(Rejection(graph, part[0].decode(errors="replace"), self._problem(answer)))
        return rejections

    def _offer(self, graph: str, triples: list[bytes], method: str = "POST") -> Answer:
        """Raises Unavailable for a refusal that cannot be about the triples."""
        answer = self._write(method, graph, b"\n".join(triples) + b"\n")
        if answer.status not in _MAYBE_THE_TRIPLES:
            self._require(answer)
        return answer

    def _write(self, method: str, graph: str, body: bytes | None) -> Answer:
        url, headers = naming_graph(self._settings.graph_store_url, graph), {"Content-Type": "application/n-triples"}
        return self._client.call(
            method, url, headers, body, seconds=_WRITE_SECONDS, most_bytes=_LONGEST_ACKNOWLEDGEMENT
        )

    def _require(self, answer: Answer) -> None:
        if not answer.ok:
            raise Unavailable(self._problem(answer))
        # A home page, a login form or a query endpoint says 200 to anything.
        is_page = answer.media_type in ("text/html", "application/xhtml+xml") and answer.body.strip()
        if answer.status == 200 and (is_page or b"sparql-service-description" in answer.body):
            raise Unavailable("graph_store_url answers with a page, so it is not a Graph Store endpoint")

    def _problem(self, answer: Answer) -> str:
        advice = _ADVICE.get(answer.status)
        return self._client.describe(answer) + (f" ({advice})" if advice else "")

    def query(self, query: SparqlQuery) -> SparqlResult:
        check_query(query.text)
        types = _TABLE_TYPES if query_form(query.text) in ("SELECT", "ASK") else _GRAPH_TYPES
        # We choose, since a store may offer HTML too.
        chosen = choose_type(query.accept, [*types, *(name for name, same in _SYNONYMS.items() if same in types)])
        answer = self._ask(query, _SYNONYMS.get(chosen, chosen))
        if answer.status in (400, 406):
            code = "bad_query" if answer.status == 400 else "not_acceptable"
            raise Error(self._problem(answer), code=code, status=answer.status)
        if not answer.ok:
            raise Error(self._problem(answer), code="store_failed", status=502)
        if answer.media_type not in (*types, *_SYNONYMS):
            problem = f"expected a query result from query_url, got {answer.media_type or 'no type':.100}"
            raise Error(self._client.redactor.text(problem), code="store_failed", status=502)
        if "x-sparql-maxrows" in answer.headers or answer.headers.get("x-sql-state") == "S1TAT":  # Virtuoso
            raise Error("the store cut the result short, at a limit of its own", code="store_failed", status=502)
        return SparqlResult(f"{answer.media_type}; charset=utf-8", self._client.redactor.bytes(bytes(answer.body)))

    def _ask(self, query: SparqlQuery, accept: str) -> Answer:
        settings = self._settings
        if not settings.query_url:
            raise Error("to query the store, set query_url under [triple_store]", code="no_query_url", status=501)
        form = {"query": query.text, "default-graph-uri": query.default_graphs, "named-graph-uri": query.named_graphs}
        try:
            return self._client.call(
                "POST",
                settings.query_url,
                {"Content-Type": "application/x-www-form-urlencoded", "Accept": accept},
                urlencode(form, doseq=True).encode(),
                seconds=settings.query_seconds,
                most_bytes=int(settings.max_result_mb * 1e6),
            )
        except TooSlow as error:
            raise Error(f"{error} (query_seconds)", code="query_timeout", status=504) from None
        except TooLarge as error:
            raise Error(f"{error} (max_result_mb); add a LIMIT", code="result_too_large", status=413) from None
        except Unavailable as error:
            raise Error(str(error), code="store_failed", status=502) from None


def _lines(content: bytes) -> list[bytes]:
    return [line for line in content.split(b"\n") if line]
