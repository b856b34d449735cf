import json
import re
import shutil
from types import SimpleNamespace
from urllib.parse import quote

import pyoxigraph
import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.crawls import ics, specifications
from apicrawler.delivery.base import SparqlResult
from apicrawler.errors import Error, NotFound
from tests.support.daemons import NOWHERE
from tests.support.reference import ROOT
from tests.support.triple_stores import STORES

EXAMPLE = re.search(r"```turtle\n(.*?)```", (ROOT / "docs/specifications.md").read_text(), re.S)[1]
PREFIXES = f"@prefix ac: <urn:apicrawler:> . @prefix rdf: <{rdflib.RDF}> . @prefix xsd: <{rdflib.XSD}> .\n"
SEARCH = 'a ac:Crawl ; ac:platform "twitter" ; ac:strategy "search"'


def put(api, name, body, content_type="text/turtle"):
    return api.call("PUT", f"/specifications/{name}", data=body.encode(), headers={"Content-Type": content_type})


def add(api, crawl_id, path="/add_from_triple_store"):
    return api.call("POST", path, {"crawl_id": crawl_id})


def failure(reply):
    return reply.status_code, reply.json()[1]["code"]


def test_the_example_is_kept_survives_a_rebuild_and_starts(api, serve, twitter, home):
    assert put(api, 42, EXAMPLE.replace("500", "7")).status_code == 201
    assert put(api, 42, EXAMPLE).status_code == 200
    returned = api.call("GET", "/specifications/42", headers={"Accept": "application/ld+json"}).text
    assert put(api, 42, returned, "application/ld+json").status_code == 200
    assert put(api, 42, api.call("GET", "/specifications/42").text).status_code == 200
    serve(triple_store={"graph_store_url": NOWHERE})
    (index,) = [path for path in (home / "data").iterdir() if path.is_dir() and "triple" in path.name]
    shutil.rmtree(index)
    api = serve(platforms={"twitter": twitter})
    reply = add(api, 42, "/crawl/add_from_triple_store/")
    assert reply.status_code == 200, reply.text
    expected = {"campaign_id": "gases", "parameters": ["helium", "balloon"], "period": 6, "max_items": 500}
    assert api.show(42).items() >= (expected | {"options": {"full_archive": True}}).items()
    assert failure(add(api, "42")) == (500, "id_taken")
    assert failure(add(api, 'a "quoted\\u0022 id')) == (404, "not_found")
    assert api.call("GET", "/specifications/43").status_code == 404


@pytest.mark.parametrize("kind", STORES)
def test_crawls_start_from_another_store(kind, serve, twitter, tmp_path, request):
    store = kind(tmp_path)
    request.addfinalizer(store.stop)
    store.start()
    api = serve(platforms={"twitter": twitter}, triple_store=store.settings())
    flat = f'{PREFIXES}<urn:s> {SEARCH} ; ac:parameter "b", "a" ; ac:endDate "2999-01-01T08:00:00Z"^^xsd:dateTime'
    odd = 'é "q" \\u0022 }'
    for name, body, expected in [
        (7, f"{flat} ; ac:crawlId 7 .", {"parameters": ["a", "b"]}),
        (odd, f"{flat} .", {"id": odd}),
        (42, EXAMPLE, {"parameters": ["helium", "balloon"], "options": {"full_archive": True}, "period": 6}),
    ]:
        assert put(api, quote(str(name)), body).status_code == 201
        reply = add(api, name)
        assert reply.status_code == 200, (name, reply.text)
        assert reply.json().items() >= expected.items()
    assert api.show(7)["dates"]["end_date"] == "2999-01-01_08:00:00"
    assert failure(add(api, 8)) == (404, "not_found")


@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_line_endings_and_a_byte_order_mark_change_nothing(ending):
    graph = ics.read_document(f"# a comment\n{EXAMPLE}".replace("\n", ending).encode("utf-8-sig"), "42", is_json=False)
    assert ics.crawl_fields(graph, rdflib.URIRef("urn:example:ics/42"))["parameters"] == ["helium", "balloon"]


def test_anything_else_is_a_500(serve):
    api = serve(triple_store={"graph_store_url": NOWHERE, "query_url": NOWHERE})
    for body in (b"", b"{", b"[]", b"{}", b'{"crawl_id": null}', b'{"crawl_id": true}', b'{"crawl_id": 1}'):
        reply = api.call("POST", "/add_from_triple_store", data=body)
        assert reply.status_code == 500 and reply.json()[1]["code"] != "internal", body
    assert put(api, 42, EXAMPLE).status_code == 202
    assert failure(add(api, 42)) == (500, "store_behind")


def test_a_bad_document_is_refused_with_its_cause(api, tmp_path):
    def turtle(rest):
        return f"{PREFIXES}[] {SEARCH} ; {rest} ."

    for body, cause in [
        ("not turtle", "expected Turtle"),
        ("", "found 0"),
        (turtle('ac:parameter "a" ; ac:crawlId 2'), "the path says"),
        (turtle('ac:parameter "a" ; ac:maxItem 5'), "did you mean"),
        (turtle('ac:parameter "a" ; ac:maxItems 5, 6'), "max_items"),
        (turtle('ac:parameter "a" ; ac:parameters ("b")'), "two different"),
        (turtle("ac:parameter <urn:a b>"), "expected Turtle"),
        (turtle('ac:parameters _:l . _:l rdf:first "a" ; rdf:rest _:l'), "holds itself"),
        (turtle("ac:options " + "(" * 3000 + ")" * 3000), "expected Turtle"),
    ]:
        reply = put(api, 1, body)
        assert reply.status_code == 400 and cause in reply.text, body
    (file := tmp_path / "context.json").write_text('{"@context": {}}')
    crawl = {"@type": "Crawl", "platform": "twitter", "strategy": "search", "parameter": "a"}
    for place in (file.as_uri(), NOWHERE):
        for context in (place, [{}, [place]], {"@import": place}, {"a": {"@id": "urn:a", "@context": place}}):
            assert failure(put(api, 1, json.dumps({"@context": context} | crawl), "application/json"))[1] == (
                "remote_context"
            )
    assert failure(put(api, 1, json.dumps(crawl | {"maxitems": 5}), "application/json")) == (400, "invalid")
    assert api.call("GET", "/specifications/1").status_code == 404
    assert put(api, 1, json.dumps(crawl), "application/json").status_code == 201


@pytest.fixture(params=[False, True], ids=["own default graph", "union"])
def find(request, monkeypatch):
    """Looks for a specification in a store that someone else has filled."""
    monkeypatch.setattr(specifications, "has_arrived", lambda *_: True)

    def look(trig, crawl_id="7"):
        store = pyoxigraph.Store()
        store.load(PREFIXES + trig, pyoxigraph.RdfFormat.TRIG)
        graphs = [pyoxigraph.DefaultGraph(), *(store.named_graphs() if request.param else ())]

        def query(asked):
            rows = store.query(
                asked.text, default_graph=list(map(pyoxigraph.NamedNode, asked.default_graphs)) or graphs
            )
            return SparqlResult(asked.accept, rows.serialize(format=pyoxigraph.QueryResultsFormat.JSON))

        context = SimpleNamespace(deliveries=SimpleNamespace(store=SimpleNamespace(query=query)))
        return specifications.find(context, crawl_id)

    return look


@pytest.mark.parametrize("place", ["{ %s }", "<urn:g> { %s }", "<urn:g> { %s } <urn:h> { %s }"])
@pytest.mark.parametrize("crawl_id", [7, "7"])
def test_it_is_found_in_any_graph(find, place, crawl_id):
    one = f"""<urn:s> {SEARCH} ; ac:crawlId {json.dumps(crawl_id)} ; ac:parameters ("z" "a") ; ac:periodInHours 0.5 ;
        ac:endDate "2030-01-01T08:00:00Z"^^xsd:dateTime ; <urn:note> "ignored" ;
        ac:options [ ac:mimeTypes ("text") ; ac:more '{{"aB": [1]}}'^^rdf:JSON ; ac:seed <https://example.org/> ]"""
    assert find(place.replace("%s", one)) == {
        "id": crawl_id,
        "platform": "twitter",
        "strategy": "search",
        "parameters": ["z", "a"],
        "period": 0.5,
        "end_date": "2030-01-01T08:00:00+00:00",
        "options": {"mime_types": ["text"], "more": {"aB": [1]}, "seed": "https://example.org/"},
    }
    with pytest.raises(NotFound):
        find(place.replace("%s", one), "77")


@pytest.mark.parametrize(
    ("graph", "subject"), [("<urn:h>", "<urn:s>"), ("", "<urn:s>"), ("<urn:g>", "<urn:t>"), ("", "[]")]
)
def test_two_specifications_are_not_blended(find, graph, subject):
    with pytest.raises(Error, match="different specifications"):
        find(f"""<urn:g> {{ <urn:s> {SEARCH} ; ac:crawlId 7 ; ac:parameter "a" }}
            {graph} {{ {subject} {SEARCH} ; ac:crawlId "7" ; ac:parameter "b" }}""")


def test_one_iri_may_name_specifications_with_different_ids(find):
    both = f"""<urn:g> {{ <urn:s> {SEARCH} ; ac:crawlId 7 ; ac:parameters ("a") }}
        <urn:h> {{ <urn:s> {SEARCH} ; ac:crawlId 8 ; ac:parameters ("b") }}"""
    assert [find(both, crawl_id)["parameters"] for crawl_id in "78"] == [["a"], ["b"]]


@given(st.lists(st.sampled_from(["\\", '"', "u0022", "}", "#", "'"]) | st.text().filter(str.isprintable)).map("".join))
def test_an_id_is_data_in_a_query(text):
    query = f"SELECT ?x {{ BIND({specifications.sparql_text(text)} AS ?x) }}"
    assert [row["x"].value for row in pyoxigraph.Store().query(query)] == [text]
    assert [str(row.x) for row in rdflib.Graph().query(query)] == [text]


scalars = st.text() | st.integers() | st.booleans()


@given(st.lists(st.text()), st.dictionaries(st.text(), scalars | st.lists(scalars), max_size=4))
def test_json_ld_says_what_json_says(parameters, options):
    options = {f"_{key}": value for key, value in options.items()}
    document = {"@id": "urn:s", "parameters": {"@list": parameters}, "options": {"@type": "@json", "@value": options}}
    graph = ics.read_document(json.dumps(document | {"@type": "Crawl"}).encode(), "1", is_json=True)
    assert ics.crawl_fields(graph, rdflib.URIRef("urn:s")) == {"parameters": parameters, "options": options}
