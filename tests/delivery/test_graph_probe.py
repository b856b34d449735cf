"""An endpoint gets no crawl's triples, no PUT and no DELETE until it has shown that it honours `graph`."""

from collections import defaultdict

import pytest

from apicrawler.config import TripleStoreSettings
from apicrawler.delivery.base import Parcel, Unavailable
from apicrawler.delivery.remote_store import RemoteStore
from apicrawler.demo.simulator import Answer, Simulator
from tests.support.daemons import write_config

UNRELATED_TRIPLE = b'<urn:x:s> <urn:x:p> "unrelated" .'
CRAWL_TRIPLE = b'<urn:x:s> <urn:x:p> "crawled" .'
OPERATIONS = {
    "drop": lambda store: store.replace("urn:x:crawl", b""),
    "replace": lambda store: store.replace("urn:x:crawl", CRAWL_TRIPLE + b"\n"),
    "send": lambda store: store.send([Parcel("campaign", "twitter", "urn:x:crawl", CRAWL_TRIPLE + b"\n")]),
}


class GraphEndpoint(Simulator):
    """A conforming endpoint that, like RDF4J, answers 200 for a graph that does not exist."""

    def __init__(self):
        super().__init__()
        self.graphs = defaultdict(set, {"urn:x:unrelated": {UNRELATED_TRIPLE}})

    def settings(self):
        return {"graph_store_url": f"{self.origin}/store"}

    def select_triples(self, call):
        return self.graphs[call.query["graph"]]

    def answer(self, call):
        triples = self.select_triples(call)
        if call.method == "GET":
            return Answer(body=b"\n".join(triples))
        if call.method != "POST":
            triples.clear()
        triples.update(call.body.splitlines())
        return Answer()


class StatementsEndpoint(GraphEndpoint):
    """Applies every request to all of its data."""

    def select_triples(self, call):
        return self.graphs["urn:x:unrelated"]


class WriteOnlyEndpoint(StatementsEndpoint):
    def answer(self, call):
        return Answer(status=404) if call.method == "GET" else super().answer(call)


class Blazegraph(StatementsEndpoint):
    """Version 2.1.4: it refuses application/n-triples, and a DELETE removes every statement."""

    def answer(self, call):
        if call.method in ("POST", "PUT"):
            return Answer(status=400, body=b"Content-Type not recognized as RDF: application/n-triples")
        if call.method == "GET":
            return Answer(body=b"<urn:x:s> a <http://www.w3.org/ns/sparql-service-description#Service> .")
        return super().answer(call)


class BlazegraphAcceptingNTriples(Blazegraph):
    def answer(self, call):
        return StatementsEndpoint.answer(self, call) if call.method in ("POST", "PUT") else super().answer(call)


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.parametrize(
    "endpoint_class", [Blazegraph, BlazegraphAcceptingNTriples, StatementsEndpoint, WriteOnlyEndpoint]
)
def test_endpoint_that_ignores_graph_keeps_its_data(endpoint_class, operation):
    with endpoint_class() as endpoint, pytest.raises(Unavailable, match="Graph Store endpoint"):
        OPERATIONS[operation](RemoteStore(TripleStoreSettings(**endpoint.settings())))
    assert {call.method for call in endpoint.calls} <= {"GET", "POST"}
    assert UNRELATED_TRIPLE in endpoint.graphs["urn:x:unrelated"]
    assert CRAWL_TRIPLE not in endpoint.graphs["urn:x:unrelated"]


def test_conforming_endpoint_is_probed_once_and_keeps_no_probe():
    with GraphEndpoint() as endpoint:
        store = RemoteStore(TripleStoreSettings(**endpoint.settings()))
        for operation in OPERATIONS.values():
            operation(store)
    assert [call.method for call in endpoint.calls].count("GET") == 2
    assert {graph: triples for graph, triples in endpoint.graphs.items() if triples} == {
        "urn:x:unrelated": {UNRELATED_TRIPLE},
        "urn:x:crawl": {CRAWL_TRIPLE},
    }


def test_purge_on_blazegraph_is_reported_and_deletes_nothing(home, commands, twitter, world):
    world.add("helium")
    write_config(home, platforms={"twitter": twitter})
    assert commands.run("crawl", "twitter", "search", "helium", "--id", "purged").returncode == 0
    with Blazegraph() as endpoint:
        write_config(home, triple_store=endpoint.settings())
        assert commands.run("delete", "purged", "--purge", "--yes").returncode == 0
        result = commands.run("deliver")
    assert result.returncode == 1
    assert "Content-Type not recognized as RDF" in result.stdout
    assert endpoint.graphs["urn:x:unrelated"] == {UNRELATED_TRIPLE}
