"""Delivery, replacement and purge on Apache Jena Fuseki, which also holds a graph that is not ours."""

import pytest
import requests

from apicrawler.config import TripleStoreSettings
from apicrawler.delivery.base import Parcel, Unavailable
from apicrawler.delivery.remote_store import RemoteStore
from tests.support.archive import Archive
from tests.support.daemons import eventually
from tests.support.fuseki import Fuseki

UNRELATED_GRAPH = "urn:test:unrelated"
POSTS_QUERY = "SELECT ?post { ?post a <http://rdfs.org/sioc/ns#Post> }"


@pytest.fixture(scope="module")
def fuseki(tmp_path_factory):
    with Fuseki(tmp_path_factory.mktemp("fuseki")) as server, requests.Session() as session:
        session.trust_env = False
        session.put(
            server.settings()["graph_store_url"],
            b'<urn:test:s> <urn:test:p> "unrelated" .\n',
            params={"graph": UNRELATED_GRAPH},
            headers={"Content-Type": "application/n-triples"},
            auth=server.auth,
            timeout=60,
        ).raise_for_status()
        yield server


def open_store(fuseki, **overrides):
    return RemoteStore(TripleStoreSettings(**fuseki.settings() | overrides))


def list_graphs(fuseki):
    return {row["g"] for row in fuseki.select("SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }")}


def list_objects(fuseki, graph):
    return [row["o"] for row in fuseki.select(f"SELECT ?o {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}")]


def test_crawl_is_delivered_queried_and_purged(fuseki, serve, twitter, world):
    for _ in range(30):
        world.add("helium")
    initial_graphs = list_graphs(fuseki)
    api = serve(platforms={"twitter": twitter}, triple_store=fuseki.settings())
    crawl = api.run("twitter", "search", "helium", id="a crawl & é/#?")
    archive = Archive(crawl)

    eventually(lambda: fuseki.count(crawl["graph"]) == len(set(archive.quads)), 90)
    bindings = api.call("GET", "/sparql", params={"query": POSTS_QUERY}).json()["results"]["bindings"]
    assert len(bindings) == 30
    assert {row["post"]["value"] for row in bindings} == set(archive.posts)

    api.service.delete(crawl["id"], purge=True)
    eventually(lambda: list_graphs(fuseki) == initial_graphs, 90)
    assert list_objects(fuseki, UNRELATED_GRAPH) == ["unrelated"]


def test_replacement_and_drop_change_only_their_graph(fuseki):
    store = open_store(fuseki)
    for value in ("old", "new"):
        store.replace("urn:test:replaced", f'<urn:test:s> <urn:test:p> "{value}" .\n'.encode())
    assert list_objects(fuseki, "urn:test:replaced") == ["new"]

    for _ in range(2):  # The second drop is of a graph that does not exist.
        store.replace("urn:test:replaced", b"")
        assert list_objects(fuseki, "urn:test:replaced") == []
    assert list_objects(fuseki, UNRELATED_GRAPH) == ["unrelated"]


def test_malformed_triple_is_rejected_and_others_are_delivered(fuseki):
    objects = ['"a"', '"unterminated', '"b"']
    content = "".join(f"<urn:test:s> <urn:test:p> {term} <urn:test:malformed> .\n" for term in objects).encode()
    receipt = open_store(fuseki).send([Parcel("campaign", "twitter", "urn:test:malformed", content)])
    assert [rejection.item for rejection in receipt.rejections] == ['<urn:test:s> <urn:test:p> "unterminated .']
    assert sorted(list_objects(fuseki, "urn:test:malformed")) == ["a", "b"]


def test_wrong_password_drops_nothing(fuseki):
    with pytest.raises(Unavailable, match="401"):
        open_store(fuseki, password="not-the-password").replace(UNRELATED_GRAPH, b"")
    assert list_objects(fuseki, UNRELATED_GRAPH) == ["unrelated"]
