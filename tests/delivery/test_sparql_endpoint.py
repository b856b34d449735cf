"""/sparql, its command and the remote store, against a store that misbehaves on demand."""

import base64
import json
import os
import pty
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

import pytest

from apicrawler.config import TripleStoreSettings
from apicrawler.delivery.base import Parcel, SparqlQuery, Unavailable
from apicrawler.delivery.remote_store import RemoteStore
from apicrawler.errors import Error
from tests.support.daemons import eventually, write_config
from tests.support.triple_stores import answer_probe

JSON = {"Content-Type": "application/sparql-results+json"}
VALUE = "\x1b[2J\x9b[red]é"
RESULT = json.dumps(
    {"head": {"vars": ["o"]}, "results": {"bindings": [{"o": {"type": "literal", "value": VALUE}}, {}]}},
    ensure_ascii=False,
).encode()
QUERY = "SELECT ?o { ?s ?p ?o FILTER(?o != 'é+&') }"
PARCEL = Parcel("c", "twitter", "urn:g", b"".join(b'<urn:s> <urn:p> "%d" <urn:g> .\n' % n for n in range(40)))


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if probe_response := answer_probe(self.command, self.path):
            (status, body), headers = probe_response, {}
        else:
            self.server.calls.append(self)
            status, headers, body = self.server.answer(self)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_DELETE = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def store():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        server.settings = {"graph_store_url": f"{url}/store", "query_url": f"{url}/query"}
        server.calls, server.answer = [], lambda call: (200, JSON, RESULT)
        server.remote = lambda **more: RemoteStore(TripleStoreSettings(**server.settings, **more))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def api(serve, store, twitter):
    return serve(triple_store=store.settings, platforms={"twitter": twitter})


def test_the_three_forms_of_a_query(api, store):
    graphs = {"default-graph-uri": ["urn:a", "urn:b"], "named-graph-uri": ["urn:c"]}
    extra = graphs | {"format": "json", "output": "json", "timeout": "0"}
    direct = {"Content-Type": "application/sparql-query; charset=UTF-8"}
    for reply in (
        api.call("GET", "/sparql", params=extra | {"query": QUERY}),
        api.call("POST", "/sparql", data=extra | {"query": QUERY}),
        api.call("POST", "/sparql", params=extra, data=QUERY.encode(), headers=direct),
    ):
        assert reply.content == RESULT
        assert "sandbox" in reply.headers["Content-Security-Policy"]
        assert "Triples-Pending" not in reply.headers
    assert [parse_qs(call.body.decode()) for call in store.calls] == [graphs | {"query": [QUERY]}] * 3


def test_bad_requests_never_reach_the_store(api, store):
    for options, code in [
        ({}, "invalid"),
        ({"data": {"query": [QUERY, QUERY]}}, "invalid"),
        ({"data": {"query": b"ASK {} #\xff"}}, "invalid"),
        ({"data": {"query": QUERY, "update": "DROP ALL"}}, "update_refused"),
        ({"data": {"query": "DROP ALL"}}, "update_refused"),
        ({"data": "DROP ALL", "headers": {"Content-Type": "application/sparql-update"}}, "update_refused"),
        ({"data": QUERY.encode(), "headers": {"Content-Type": "text/plain"}}, "unsupported_type"),
        ({"data": {"query": QUERY}, "headers": {"Accept": "text/html"}}, "not_acceptable"),
    ]:
        assert api.call("POST", "/sparql", **options).json()[1]["code"] == code
    assert not store.calls


def test_a_backlog_is_admitted(api, store, world):
    store.answer = lambda call: (200, JSON, RESULT) if call.path == "/query" else (503, {}, b"")
    world.add("helium")
    api.run("twitter", "search", "helium")
    assert api.call("GET", "/sparql", params={"query": QUERY}).headers["Triples-Pending"] == "true"


def test_slow_queries_leave_threads_for_the_rest(api, store):
    release = threading.Event()
    store.answer = lambda call: release.wait(30) and (200, JSON, RESULT)
    with ThreadPoolExecutor(8) as pool:
        running = [pool.submit(api.call, "GET", "/sparql", params={"query": QUERY}) for _ in range(8)]
        eventually(lambda: len(store.calls) == 8)
        refused, health = api.call("GET", "/sparql", params={"query": QUERY}), api.call("GET", "/health")
        release.set()
    assert (refused.status_code, health.status_code) == (503, 200)
    assert {call.result().status_code for call in running} == {200}


@pytest.mark.parametrize("options", [[], ["--format", "json"]])
def test_a_value_cannot_steer_the_terminal(api, home, options):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "apicrawler", "sparql", "-", "--home", home, *options]
    subprocess.run(command, input=QUERY.encode(), stdout=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    os.close(screen)
    os.close(terminal)
    assert "[2J\\x9b[red]é" in shown
    assert "\x1b[2J" not in shown
    assert ("bindings" in shown) == bool(options)


def test_a_pipe_gets_json(api, commands):
    assert commands.run("sparql", QUERY).stdout.encode() == RESULT


@pytest.mark.parametrize(
    ("answer", "settings", "code"),
    [
        ((200, {"Content-Type": "text/html"}, b"<script>"), {}, "store_failed"),
        ((200, JSON | {"X-SPARQL-MaxRows": "1"}, RESULT), {}, "store_failed"),
        ((200, JSON, RESULT), {"max_result_mb": 1e-5}, "result_too_large"),
        (None, {"query_seconds": 0.2}, "query_timeout"),
    ],
)
def test_what_is_not_a_whole_result_is_an_error(store, answer, settings, code):
    store.answer = lambda call: answer or (call.rfile.read(), (200, {}, b""))[1]  # waits for the client to hang up
    with pytest.raises(Error) as failure:
        store.remote(**settings).query(SparqlQuery(QUERY))
    assert failure.value.code == code


@pytest.mark.parametrize("status", [302, 400, 401, 403, 404, 413, 429, 500, 503])
def test_a_store_that_refuses_everything_sets_nothing_aside(store, status):
    store.answer = lambda call: (status, {}, b"")
    with pytest.raises(Unavailable, match=str(status)):
        store.remote().send([PARCEL])


def test_a_store_that_breaks_during_the_search_sets_nothing_aside(store):
    store.answer = lambda call: (204 if len(store.calls) == 2 else 500, {}, b"")
    with pytest.raises(Unavailable):
        store.remote().send([PARCEL])


@pytest.mark.parametrize(
    ("login", "header"),
    [
        ({"user": "me", "password": "s3cret"}, "Basic " + base64.b64encode(b"me:s3cret").decode()),
        ({"bearer_token": "s3cret"}, "Bearer s3cret"),
    ],
)
def test_a_login_is_sent_and_never_repeated(store, login, header):
    challenge = (401, {"WWW-Authenticate": 'Basic realm="store"'}, b"")
    store.answer = lambda call: (204, {}, b"") if call.headers["Authorization"] == header else challenge
    assert store.remote(**login).send([PARCEL]).delivered == 40
    store.answer = lambda call: (403, {}, f"{header} s3cret".encode())
    with pytest.raises(Unavailable, match=r"403: \w+ REDACTED REDACTED"):
        store.remote(**login).send([PARCEL])


def test_without_a_daemon_the_command_fills_the_embedded_store_first(home, commands, twitter, world):
    for _ in range(3):
        world.add("helium")
    write_config(home, platforms={"twitter": twitter})
    assert "holds no crawls" in commands.run("sparql", QUERY).stderr
    commands.run("crawl", "twitter", "search", "helium")
    done = commands.run("sparql", "SELECT (COUNT(*) AS ?n) { ?s a <http://rdfs.org/sioc/ns#Post> }", "--format", "csv")
    assert done.stdout.split() == ["n", "3"], done.stderr
