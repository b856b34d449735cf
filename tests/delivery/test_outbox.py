import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pyoxigraph
import pytest

from tests.support.archive import Archive
from tests.support.daemons import eventually, write_config
from tests.support.triple_stores import answer_probe


class GraphStore(BaseHTTPRequestHandler):
    def answer(self):
        store, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        graph = parse_qs(urlsplit(self.path).query)["graph"][0]
        probe_response, content = answer_probe(self.command, self.path), b""
        if not probe_response:
            store.asked.set()
            store.awake.wait(30)
        if probe_response:
            status, content = probe_response
        elif self.command in store.refused:
            status = store.refusal
        else:
            if self.command != "POST":
                store.graphs.pop(graph, None)
            for quad in pyoxigraph.parse(body, pyoxigraph.RdfFormat.N_TRIPLES):
                store.graphs.setdefault(graph, set()).add(quad.triple)
            status = 204
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def store():
    with ThreadingHTTPServer(("127.0.0.1", 0), GraphStore) as server:
        server.graphs, server.refused, server.refusal = {}, (), 503
        server.asked, server.awake = threading.Event(), threading.Event()
        server.awake.set()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.awake.set()
        server.shutdown()


@pytest.fixture
def config(store, twitter, world):
    world.fill(30)
    url = f"http://127.0.0.1:{store.server_port}/store"
    return {"platforms": {"twitter": twitter}, "triple_store": {"graph_store_url": url}}


def crawl(api, name="c"):
    return api.run("twitter", "search", "helium", id=name)


def graphs_of(*crawls):
    return {one["graph"]: {quad.triple for quad in Archive(one).quads} for one in crawls}


def deliver(api, **order):
    reply = api.call("POST", "/outputs/deliver", order)
    assert reply.status_code == 200, reply.text
    return reply.json()[0]


def delete(api, name, **query):
    assert api.call("DELETE", f"/crawl/{name}", params=query).ok
    eventually(lambda: api.call("GET", f"/crawl/{name}").status_code == 404)


@pytest.mark.parametrize("status", [401, 503])
def test_a_refused_backlog_goes_out_by_itself_after_a_restart(store, serve, config, status):
    store.refused, store.refusal = ["POST"], status
    done = crawl(api := serve(**config))
    state = deliver(api)
    assert (state["backlog"]["files"], state["delivered"], state["total_set_aside"]) == (1, 0, 0)
    assert str(status) in state["last_error"]
    store.refused = ()
    api = serve(**config)
    eventually(lambda: not api.get("/outputs")[0]["backlog"]["files"])
    assert store.graphs == graphs_of(done)
    assert api.get("/outputs")[0]["delivered"] == done["statistics"]["total_triples"]


def test_a_hanging_consumer_holds_up_no_crawl_and_a_kill_loses_nothing(store, home, commands, config):
    store.awake.clear()
    write_config(home, **config)
    process, api = commands.serve()
    first = crawl(api)
    assert store.asked.wait(30)
    second = crawl(api, "d")
    process.kill()
    process.wait()
    store.refused = ["POST"]
    store.awake.set()
    refused = commands.run("deliver")
    assert refused.returncode == 1
    assert "2 files" in refused.stdout and "503" in refused.stdout
    store.refused = ()
    assert commands.run("deliver").returncode == 0
    assert store.graphs == graphs_of(first, second)


def test_a_deleted_crawl_is_delivered_and_a_purged_one_is_not(store, serve, config, commands):
    store.refused = ["POST"]
    api = serve(**config)
    expected = graphs_of(crawl(api, "deleted"))
    crawl(api, "purged")
    assert api.call("DELETE", "/crawl/purged?purge=true").ok
    delete(api, "deleted")
    store.refused = ()
    assert not any(deliver(api)["backlog"].values())
    assert store.graphs == expected
    store.graphs.clear()
    again = commands.run("deliver", "--again", "deleted")
    assert (again.returncode, store.graphs) == (0, expected)
    assert "up to date" in again.stdout
    for order, status in [({"crawl_ids": ["purged"]}, 404), ({"to": ["heritrix"]}, 400), ({"crawl": 1}, 400)]:
        assert api.call("POST", "/outputs/deliver", {"again": True, **order}).status_code == status


def test_a_purge_during_a_delivery_leaves_no_graph(store, serve, config):
    store.awake.clear()
    crawl(api := serve(**config))
    assert store.asked.wait(30)
    assert api.call("DELETE", "/crawl/c?purge=true").ok
    store.awake.set()
    assert deliver(api)["delivered"]
    assert store.graphs == {}


def test_a_graph_that_cannot_be_dropped_holds_up_no_file(store, serve, config):
    store.refused = ["DELETE", "PUT"]
    api = serve(**config)
    purged = crawl(api, "purged")
    deliver(api)
    assert api.call("DELETE", "/crawl/purged?purge=true").ok
    later = crawl(api)
    eventually(lambda: deliver(api)["backlog"] == {"files": 0, "bytes": 0, "graphs": 1})
    assert purged["graph"] in store.graphs
    store.refused = ()
    deliver(api)
    assert store.graphs == graphs_of(later)


def test_a_moved_file_is_reported_and_can_be_sent_once_it_is_back(store, serve, config, tmp_path):
    store.refused = ["POST"]
    api = serve(**config)
    moved, other = crawl(api, "moved"), crawl(api)
    (path,) = Path(moved["folder"]).glob("*.nq.gz")
    deliver(api)
    path.rename(tmp_path / "away")
    store.refused = ()
    (aside,) = deliver(api)["set_aside"]
    assert aside["item"].endswith(path.name) and aside["graph"] == moved["graph"]
    assert store.graphs == graphs_of(other)
    (tmp_path / "away").rename(path)
    assert deliver(api, again=True, crawl_ids=["moved"])["total_set_aside"] == 0
    assert store.graphs == graphs_of(moved, other)


def test_a_foreground_crawl_delivers_or_says_what_is_left(store, home, commands, config):
    write_config(home, **config)
    store.refused = ["POST"]
    left = commands.run("crawl", "twitter", "search", "helium")
    assert left.returncode == 0 and "backlog is left for triple_store" in left.stderr
    store.refused = ()
    sent = commands.run("crawl", "twitter", "search", "helium")
    assert "backlog" not in sent.stderr and len(store.graphs) == 2
