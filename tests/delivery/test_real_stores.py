"""Delivery to real Oxigraph and Virtuoso servers, and queries of them."""

import json

import pytest

from apicrawler.config import TripleStoreSettings
from apicrawler.delivery.base import Parcel, SparqlQuery, Unavailable
from apicrawler.delivery.remote_store import RemoteStore
from apicrawler.result_types import RESULT_TYPES
from tests.support.archive import Archive
from tests.support.daemons import eventually, write_config
from tests.support.triple_stores import STORES, Oxigraph

POSTS = "SELECT ?post { ?post a <http://rdfs.org/sioc/ns#Post> }"


@pytest.fixture(scope="module", params=STORES)
def store(request, tmp_path_factory):
    store = request.param(tmp_path_factory.mktemp("store"))
    request.addfinalizer(store.stop)
    store.start()
    return store


def remote(store, **changes):
    return RemoteStore(TripleStoreSettings(**store.settings() | changes))


def parcel(graph, objects):
    return Parcel("c", "twitter", graph, "".join(f"<urn:x:s> <urn:x:p> {o} <{graph}> .\n" for o in objects).encode())


def test_a_crawl_arrives_whole_is_queried_and_is_purged(store, serve, twitter, world):
    for _ in range(30):
        world.add("helium")
    api = serve(platforms={"twitter": twitter}, triple_store=store.settings())
    crawl = api.run("twitter", "search", "helium", id="a crawl & é/#?")
    archive = Archive(crawl)
    eventually(lambda: store.count(crawl["graph"]) == len(set(archive.quads)))
    reply = api.call("GET", "/sparql", params={"query": POSTS, "default-graph-uri": crawl["graph"]})
    assert {row["post"]["value"] for row in reply.json()["results"]["bindings"]} == set(archive.posts) != set()
    assert api.call("GET", "/sparql", params={"query": "SELECT nonsense"}).json()[1]["code"] == "bad_query"
    graph = api.call("GET", "/sparql", params={"query": f"DESCRIBE <{archive.posts[0]}>"})
    assert graph.headers["Content-Type"].startswith("text/turtle")
    api.service.delete(crawl["id"], purge=True)
    eventually(lambda: store.count(crawl["graph"]) == 0)


def test_the_backlog_outlasts_an_outage_and_a_restart(store, serve, twitter, world):
    world.add("helium")
    store.stop()
    try:
        api = serve(platforms={"twitter": twitter}, triple_store=store.settings())
        crawl = api.run("twitter", "search", "helium", id="outage")
        api = serve(platforms={"twitter": twitter}, triple_store=store.settings())
        assert api.call("GET", "/sparql", params={"query": POSTS}).status_code == 502
    finally:
        store.start()
    eventually(lambda: store.count(crawl["graph"]) == len(set(Archive(crawl).quads)))


def test_the_commands_fill_and_query_a_store_added_later(store, home, commands, twitter, world):
    world.add("helium")
    write_config(home, platforms={"twitter": twitter})
    [crawl] = json.loads(commands.run("crawl", "twitter", "search", "helium", "--id", "cli", "--json").stdout)
    write_config(home, triple_store=store.settings())
    assert commands.run("deliver", "--again").returncode == 0
    done = commands.run("sparql", f"SELECT * {{ GRAPH <{crawl['graph']}> {{ ?s ?p ?o }} }}")
    assert len(json.loads(done.stdout)["results"]["bindings"]) == len(set(Archive(crawl).quads))


def test_one_bad_triple_is_set_aside(store):
    objects = [f'"{number}"' for number in range(4500)]
    objects[77] = '"never closed'
    receipt = remote(store).send([parcel("urn:x:bad", objects)])
    assert [rejection.item for rejection in receipt.rejections] == ['<urn:x:s> <urn:x:p> "never closed .']
    assert receipt.delivered == store.count("urn:x:bad") == 4499


def test_text_arrives_unchanged(store):
    text = 'é 日本 😀 "quoted" \\ <urn:x:text> .\nnext'
    remote(store).send([parcel("urn:x:text", [json.dumps(text, ensure_ascii=False)])])
    assert store.select("SELECT ?o { GRAPH <urn:x:text> { ?s ?p ?o } }") == [{"o": text}]


def test_a_graph_is_replaced_and_dropped(store):
    for value in ("old", "new"):
        remote(store).replace("urn:x:kept", f'<urn:x:s> <urn:x:p> "{value}" .\n'.encode())
    assert store.select("SELECT ?o { GRAPH <urn:x:kept> { ?s ?p ?o } }") == [{"o": "new"}]
    for _ in range(2):
        remote(store).replace("urn:x:kept", b"")
        assert store.count("urn:x:kept") == 0


@pytest.mark.parametrize("path", ["/", "/nowhere", "/sparql", "/query", "/sparql-graph-crud"])
def test_a_wrong_url_takes_nothing(store, path):
    wrong = remote(store, graph_store_url=store.url + path)
    with pytest.raises(Unavailable):
        wrong.send([parcel("urn:x:wrong", ['"a"', '"b"'])])
    with pytest.raises(Unavailable):
        wrong.replace("urn:x:wrong", b"")


def test_a_wrong_password_takes_nothing(store):
    wrong = remote(store, user="dba", password="not-the-password")
    if isinstance(store, Oxigraph):  # it asks for no login
        assert wrong.send([parcel("urn:x:login", ['"a"'])]).delivered == 1
    else:
        with pytest.raises(Unavailable, match="401"):
            wrong.send([parcel("urn:x:login", ['"a"'])])


@pytest.mark.parametrize(
    ("form", "name"), [*(("SELECT *", n) for n in ("json", "xml", "csv", "tsv")), ("CONSTRUCT", "json")]
)
def test_results_come_in_the_format_asked_for(store, form, name):
    remote(store).send([parcel("urn:x:formats", ['"helium"'])])
    result = remote(store).query(SparqlQuery(f"{form} WHERE {{ ?s ?p ?o }}", RESULT_TYPES[name], ["urn:x:formats"]))
    assert result.content_type.partition(";")[0] in RESULT_TYPES[name]
    assert b"helium" in result.body
