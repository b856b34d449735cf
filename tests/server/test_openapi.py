"""The OpenAPI document is valid and whole, and true of real replies."""

import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import OpenAPIV31SpecValidator

from apicrawler.config import Settings
from apicrawler.crawls.spec import CrawlSpec
from apicrawler.platforms.registry import Registry
from apicrawler.server.app import ROUTES
from apicrawler.server.http import json_reply
from apicrawler.server.openapi import document
from apicrawler.store import workers
from tests.support.results import analysed_again, posted
from tests.support.sites import LOOPBACK, Site, html

KEYWORDS = {"method": "keywords", "items": ["link"]}
SPECIFICATION = """@prefix ac: <urn:apicrawler:> .
[] a ac:Crawl ; ac:platform "twitter" ; ac:strategy "search" ; ac:parameter "helium" ; ac:startDate "2200-01-01" ."""


@pytest.fixture
def described():
    return json.loads(json_reply(document(ROUTES, Registry(Settings()))).body)


def validator(described, schema):
    """Stricter than the document, which lets replies grow: a key that it does not name is an error."""
    named = {name: {"additionalProperties": False} | each for name, each in described["components"]["schemas"].items()}
    return Draft202012Validator(schema | {"components": {"schemas": named}})


def check_reply(described, reply):
    """Gives its operation."""
    method = reply.request.method
    route, _ = ROUTES.find(method, urlsplit(reply.url).path)
    operation = described["paths"][route.path][method.lower()]
    response = operation["responses"][str(reply.status_code)]
    if "$ref" in response:
        response = described["components"]["responses"][response["$ref"].rpartition("/")[2]]
    kind = reply.headers["Content-Type"].partition(";")[0]
    content = response["content"][kind]
    if kind == "application/json":
        validator(described, content["schema"]).validate(reply.json())
    elif kind == "application/x-ndjson":
        for line in reply.iter_lines():
            validator(described, content["schema"]).validate(json.loads(line))
    if reply.ok and reply.request.body and reply.request.headers.get("Content-Type") == "application/json":
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        validator(described, schema).validate(json.loads(reply.request.body))
    return operation["operationId"]


def test_every_route_describes_itself():
    silent = [route for route in ROUTES if not (route.description.summary and route.description.replies)]
    assert [f"{route.methods} {route.path}" for route in silent] == []


def test_the_document_is_valid(described):
    OpenAPIV31SpecValidator(described).validate()


def test_every_field_of_a_crawl_has_a_type(described):
    schemas = described["components"]["schemas"]
    fields = schemas["NewCrawl"]["properties"] | schemas["NewPackage"]["properties"]
    assert set(fields) == {*CrawlSpec.model_fields, "blanks"}
    assert [name for name, field in fields.items() if not {"type", "anyOf"} & set(field)] == []


def test_a_strategy_takes_its_own_options(described, later):
    takes = validator(described, {"$ref": "#/components/schemas/NewCrawl"}).is_valid
    for name, platform in Registry(Settings()).items():
        for strategy_name, strategy in platform.strategies.items():
            crawl = later | {"platform": name, "strategy": strategy_name}
            assert takes(crawl | {"options": strategy.options().model_dump(mode="json")})
            assert takes(crawl | {"options": {"interval": "fast", "blocklist": "a;b"}}) == (name == "web")
    assert not takes(later | {"strategy": "hashtag"})


def test_it_is_not_made_at_the_start():
    code = "import sys, apicrawler.server.daemon; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "apicrawler.server.openapi_routes" in loaded
    assert not {"apicrawler.server.openapi", "apicrawler.server.crawl_schema"} & set(loaded)


def test_a_clusters_replies_are_as_described(serve, cluster, described):
    api = serve(cluster=cluster)
    with api.service.engine.context.database.write() as db:
        workers.enlist(db, "one", 60, host="here", pid=1, version="1", platforms=["web"], threads=2)
        workers.renew(db, "one", 60, "cannot write")
    replies = [api.call("GET", path) for path in ("/workers", "/platforms", "/health")]
    assert [(reply.status_code, bool(reply.json())) for reply in replies] == [(200, True), (200, True), (503, True)]
    for reply in replies:
        check_reply(described, reply)


def test_real_replies_are_as_described(serve, twitter, later):
    api = serve(web=LOOPBACK, platforms={"twitter": twitter})
    described, replies = api.get("/openapi.json"), []
    api.session.hooks["response"].append(lambda reply, **_: replies.append(reply))
    with Site() as site:
        site.pages = {"/": html("/a", "/missing"), "/a": html()}
        api.run("web", "site", site.origin, id="site", options={"interval": 0}, analysis=KEYWORDS)
    api.wait_for_spiders(api.create("twitter", "search", "helium", id=7, period="6h"), 1)
    api.call("PUT", "/uploads/seedlists/names.txt", data="nobody_at_all\n")
    api.call("PUT", "/uploads/code/app.py", data="")
    listed = {"platform": "twitter", "strategy": "users", "seed_list": "names.txt", "id": "listed"}
    package = {"package": "website", "blanks": {"urls": [site.origin]}, "start_date": "2200-01-01"}
    for path in ("/crawls?dry_run=true", "/crawls"):
        for body in (listed, [later | {"period": 2, "follow_links": {"max_depth": 1}}], package):
            reply = api.call("POST", path, body)
            assert reply.ok, reply.text
    api.wait("listed")
    posted(api, "site")
    again = analysed_again(api, "site", KEYWORDS)
    for crawl in ("site", 7, "listed"):
        for part in ("spiders", "gaps", "coverage", "overview", "pages", "analyses", "insights", "items", "export"):
            api.call("GET", f"/crawl/{crawl}/{part}")
    for path in ("/crawl/site/results", f"{again}/results", "/crawl/site/files"):
        for wanted in ("", "bytes=0-1", "bytes=999999999-"):
            api.call("GET", api.get(path)[0]["url"], headers={"Range": wanted})
    api.call("GET", "/crawl/site/spiders/1/analysis")
    api.call("POST", "/crawl/site/rebuild")
    api.call("POST", "/campaign/default/rebuild")
    api.call("PUT", "/uploads/data/posts.jsonl", data='{"id": "1", "text": "hello"}')
    api.call("POST", "/imports", {"upload": "posts.jsonl"})
    api.call("GET", "/campaign/default/export?format=csv")
    assert api.get("/crawl/site/verify")["ok"]
    assert api.get("/campaign/default/verify")["ok"]
    for form in ("binary", "text"):
        api.call("GET", "/crawl/site/content", params={"url": f"{site.origin}/", "format": form})
    for name, path in (("one", "/add_from_triple_store"), ("two", "/crawl/add_from_triple_store")):
        api.call("PUT", f"/specifications/{name}", data=SPECIFICATION)
        api.call("GET", f"/specifications/{name}")
        api.call("POST", path, {"crawl_id": name})
        api.call("POST", path, {"crawl_id": name})
    api.call("POST", "/crawl/add_direct", ["twitter", "search", ["helium"], "old", "2200-01-01", None, 6, 123])
    for most in (10, 20):
        api.call("POST", "/campaigns", {"id": "applied", "max_items": most, "crawls": {"posts": later}})
    api.call("GET", "/sparql", params={"query": "ASK {}"})
    api.call("POST", "/sparql", data={"query": "DESCRIBE <urn:a>"})
    api.call("POST", "/outputs/deliver", {"again": True, "crawl_ids": [7]})
    for path in ("/stop/one", "/resume/one", "/crawl/one/stop", "/campaign/old/stop", "/reload", "/check"):
        api.call("POST", path)
    for path in ("/campaign/default", "/uploads/code", "/uploads/seedlists/names.txt", "/crawl/absent"):
        api.call("GET", path)
    for path in ("/crawl/one", "/uploads/code/app.py"):
        api.call("DELETE", path)
    api.call("POST", "/forget", {"urls": [f"{site.origin}/a"]})
    api.call("PUT", "/uploads/data/list", data=api.call("GET", "/forget/list").content)
    api.call("POST", "/forget/list", {"upload": "list"})
    api.call("POST", "/crawls", {"perod": 1})
    for path, operations in described["paths"].items():
        if "get" in operations and "{" not in path:
            api.call("GET", path)

    distinct = {(reply.request.method, reply.url, reply.content): reply for reply in replies}.values()
    checked = [(check_reply(described, reply), reply.ok) for reply in distinct]
    every = {operation["operationId"] for path in described["paths"].values() for operation in path.values()}
    assert every - {name for name, succeeded in checked if succeeded} == set()
