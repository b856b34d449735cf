"""Whatever is sent, the answer is an error in the usual form, and never a 500."""

import json

from apicrawler.crawls.spec import CrawlSpec
from apicrawler.server.bodies import MAX_BODY
from apicrawler.validation import MAX_NESTING
from tests.server.replies import raw_refusal, refusal
from tests.support.daemons import TOKEN

ODD = [True, -1, 1.5, 1e308, 10**400, "", "\ud800", "a\0", [], [[]], ["\ud800"], {"\ud800": "\ud800"}, "9999-12-31"]
POST = f"POST /crawls HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n".encode()
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"


def test_unknown_routes_methods_and_queries(serve):
    api = serve()
    for call, expected in {
        "GET /nowhere": (404, "no_route"),
        "GET /crawl/%ff%00": (404, "not_found"),
        "GET /crawl/1/spiders": (404, "not_found"),
        "GET /crawl/1/gaps": (404, "not_found"),
        "POST /stop/1": (404, "not_found"),
        "POST /resume/1": (404, "not_found"),
        "DEL /crawl/1": (404, "not_found"),
        "GET /stop/1": (405, "method_not_allowed"),
        "OPTIONS /crawls": (405, "method_not_allowed"),
        "__INIT__ /crawls": (405, "method_not_allowed"),
        "DEL /crawl/1?purge=maybe": (400, "invalid"),
        "DEL /crawl/1?purge=false&purge=true": (400, "invalid"),
    }.items():
        assert refusal(api.call(*call.split())) == expected, call
    for query in ("limit=-1", "limit=", "limit=²", f"offset={10**30}", "status=done", "campaign=a", "%ff=%00", "=&"):
        assert refusal(api.call("GET", f"/crawls?{query}")) == (400, "invalid"), query
    assert api.call("PUT", "/crawls").headers["Allow"] == "POST, GET"
    head = api.call("HEAD", "/crawls")
    assert (head.status_code, head.content, head.headers["API-Version"]) == (200, b"", "1")


def test_broken_http(serve):
    api = serve()
    for request, expected in {
        b"nonsense\r\n\r\n": (400, "bad_http"),
        b"get /health HTTP/1.1\r\n\r\n": (400, "bad_http"),
        b"GET //[ HTTP/1.1\r\n\r\n": (400, "bad_http"),
        b"GET /\xff HTTP/1.1\r\n\r\n": (400, "bad_http"),
        b"GET /health HTTP/1.1\r\n indented: 1\r\n\r\n": (400, "bad_http"),
        b"GET /health HTTP/2.0\r\n\r\n": (505, "bad_http"),
        b"GET /" + b"a" * 2**16 + b" HTTP/1.1\r\n\r\n": (414, "too_large"),
        POST + b"Padding: " + b"a" * 2**16 + b"\r\n\r\n": (413, "too_large"),
        POST + b"Transfer-Encoding: gzip\r\n\r\n": (501, "bad_http"),
        POST + b"Content-Length: many\r\n\r\n": (400, "bad_http"),
        POST + b"Content-Length: -5\r\n\r\n": (400, "bad_body"),
        POST + b"Content-Length: 50\r\n\r\n[]": (400, "bad_body"),
        POST + b"Content-Length: 99999999999999999999\r\n\r\n": (413, "too_large"),
        CHUNKED + b"zz\r\n": (400, "bad_body"),
        CHUNKED + b"5\r\n[]": (400, "bad_body"),
        CHUNKED + b"ffffffffffffffffffff\r\n": (413, "too_large"),
    }.items():
        assert raw_refusal(api, request) == expected, request[-80:]


def test_a_fault_of_ours_is_a_500_that_tells_nothing(serve, monkeypatch):
    api = serve()
    monkeypatch.setattr(api.service, "find", lambda *_: {}["private detail"])
    reply = api.call("GET", "/crawls")
    assert refusal(reply) == (500, "internal") and "private" not in reply.text


def test_the_limits_on_size_and_nesting(api, later):
    fitting = json.dumps(later).encode().ljust(MAX_BODY)
    for send in (bytes, lambda body: iter([body[:100], body[100:]])):
        assert api.call("POST", "/crawls", data=send(fitting)).status_code == 201
        assert refusal(api.call("POST", "/crawls", data=send(fitting + b" "))) == (413, "too_large")
        assert refusal(api.call("POST", "/crawls", data=send(fitting * 3))) == (413, "too_large")
    for depth, code in ((MAX_NESTING, "invalid"), (MAX_NESTING + 1, "too_deep"), (100_000, "too_deep")):
        assert refusal(api.call("POST", "/crawls", data="[" * depth + "1" + "]" * depth)) == (400, code)
    for body in (b"", b"{", b"\xff", b"NaN", b"1" * 5000):
        assert refusal(api.call("POST", "/crawls", data=body)) == (400, "bad_json")


def test_odd_values_anywhere(api, later):
    api.stop(api.call("POST", "/crawls", later | {"id": "held"}).json()["id"])
    tagged = later | {"platform": "mastodon", "strategy": "hashtag"}
    for odd in ODD:
        calls = [("/crawls", later | {name: odd}) for name in (*CrawlSpec.model_fields, "\ud800")]
        calls += [("/crawls", tagged | {"options": {name: odd}}) for name in ("since", "server", "\ud800")]
        calls += [("/resume/held", {name: odd, "unknown": 1}) for name in ("max_items", "end_date", "\ud800")]
        calls += [(path, odd) for path in ("/crawls", "/crawl/add_direct", "/resume/held")]
        for path, body in calls:
            reply = api.call("POST", path, body)
            assert reply.status_code == 201 or refusal(reply)[0] == 400, (path, ascii(body))
    assert api.show("held") in api.get("/crawls")


def test_plans_that_outlast_the_calendar(api, later):
    far = api.call("POST", "/crawls", later | {"start_date": "8985-01-01", "period": "120mo"})
    assert far.status_code == 201
    assert [spider["dates"]["start_date"][:4] for spider in api.get("/crawls")[0]["spiders"]] == ["8985", "8995"]
    assert api.get(f"/crawl/{far.json()['id']}/spiders?offset=1000000") == []
