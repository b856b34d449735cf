import json
import os
import resource
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from apicrawler.config import TripleStoreSettings
from apicrawler.delivery import embedded
from apicrawler.delivery.base import Parcel, SparqlQuery, Unavailable
from apicrawler.delivery.embedded import EmbeddedStore
from apicrawler.errors import Error
from apicrawler.home import Home
from tests.support.daemons import eventually

ENDLESS = "{ ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l . ?m ?n ?o }"


def parcel(count, graph="urn:g", extra=b""):
    lines = "".join(f'<urn:s{n}> <urn:p> "é{n}" <{graph}> .\n' for n in range(count))
    return Parcel("campaign", "twitter", graph, extra + lines.encode())


def count(store, pattern="{ ?s ?p ?o }", **options):
    result = store.query(SparqlQuery(f"SELECT (COUNT(*) AS ?count) {pattern}", **options))
    return int(json.loads(result.body)["results"]["bindings"][0]["count"]["value"])


def refusal(store, text, **options):
    with pytest.raises(Error) as caught:
        store.query(SparqlQuery(text, **options))
    return caught.value.code


@pytest.fixture
def opened(tmp_path):
    stores = []

    def open_store(**settings):
        stores.append(store := EmbeddedStore(Home(tmp_path), TripleStoreSettings(**settings)))
        if store.is_new():
            store.refill_queued()
        return store

    yield open_store
    for store in stores:
        store.close()


def test_small_writes_do_not_pile_up_in_the_log_and_so_in_memory(opened, tmp_path):
    store = opened()
    for number in range(10):
        store.send([parcel(8000, f"urn:g{number}")])
    assert sum(log.stat().st_size for log in tmp_path.rglob("db/*.log")) < 20 * 2**20
    store.close()
    assert count(opened(), "{ GRAPH ?g { ?s ?p ?o } }") == 80_000


@pytest.mark.parametrize("size", [3, 60_000])
def test_bad_lines_are_set_aside_and_the_rest_arrive(opened, size):
    store = opened()
    receipt = store.send([parcel(size, extra=b'<urn:a b> <urn:p> "x" <urn:g> .\n<urn:a> <urn:p> "\xff\n')])
    assert (receipt.delivered, len(receipt.rejections), count(store)) == (size, 2, size)


def test_datasets_and_replacing(opened):
    store = opened()
    store.send([parcel(2), parcel(3, "urn:h")])
    assert count(store, "{ SELECT DISTINCT * { ?s ?p ?o } }") == 3
    assert count(store, "FROM <urn:g> { ?s ?p ?o }") == 2
    assert count(store, '{ ?from ?p ?o FILTER(?o != " FROM <a>") } # from <urn:g>') == 5
    assert count(store, "FROM <urn:g> { ?s ?p ?o }", default_graphs=["urn:h"]) == 3
    assert count(store, "{ GRAPH ?g { ?s ?p ?o } }", named_graphs=["urn:g"]) == 2
    assert count(store, "FROM NAMED <urn:g> { ?s ?p ?o }") == 0
    assert refusal(store, "ASK {}", default_graphs=["no iri"]) == "bad_query"
    store.replace("urn:g", b"<urn:x> <urn:y> <urn:z> .\n")
    store.replace("urn:h", b"")
    assert count(store) == count(store, "{ GRAPH ?g {} }") == 1


def test_formats(opened):
    store = opened()
    store.send([parcel(1)])
    for form, accept, part in [
        ("SELECT ?o", "text/csv", "o\r\né0"),
        ("SELECT ?o", "text/csv;q=0.1, text/*", '?o\n"é0"'),
        ("SELECT ?o", "*/*, application/sparql-results+xml", "<literal>é0"),
        ("CONSTRUCT WHERE", "*/*", '<urn:s0> <urn:p> "é0" .'),
    ]:
        assert part in store.query(SparqlQuery(form + " { ?s ?p ?o }", accept)).body.decode()
    assert refusal(store, "ASK {}", accept="image/png") == "not_acceptable"
    assert refusal(store, "ASK {") == "bad_query"


def test_runaway_queries_harm_nobody_else(opened, monkeypatch):
    store = opened(query_seconds=2, max_result_mb=0.1)
    store.send([parcel(200)])
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(refusal, store, f"SELECT (COUNT(*) AS ?count) {ENDLESS}")
        assert refusal(store, f"SELECT * {ENDLESS}") == "result_too_large"
        assert refusal(store, "ASK " + "{" * 50_000 + "}" * 50_000) == "query_too_complex"
        store.send([parcel(201)])
        assert slow.result() == "query_timeout"
    store.close()
    monkeypatch.setattr(embedded, "QUERY_MEMORY_MB", 20)
    store = opened()
    assert refusal(store, f"SELECT * {ENDLESS} ORDER BY ?a") == "query_too_complex"
    assert count(store) == 201


def test_service_reaches_nothing_even_past_the_check(opened, monkeypatch):
    store = opened()
    with socket.create_server(("127.0.0.1", 0)) as server:
        text = f"SELECT * {{ SERVICE <http://127.0.0.1:{server.getsockname()[1]}/> {{ ?s ?p ?o }} }}"
        assert refusal(store, text) == "service_refused"
        assert refusal(store, "DROP ALL") == "update_refused"
        monkeypatch.setattr(embedded, "check_query", lambda text: None)
        assert refusal(store, text) == "bad_query"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("part", ["", "db"])
def test_a_store_deleted_while_open_is_new(opened, tmp_path, part):
    store = opened()
    store.send([parcel(5)])
    assert not store.is_new()
    shutil.rmtree(tmp_path / "data/triple-store" / part)
    store.send([parcel(1)])
    assert store.is_new()
    store.refill_queued()
    store.send([parcel(2)])
    assert (store.is_new(), count(store)) == (False, 2)


@pytest.mark.parametrize("pattern", ["*.log", "*.sst", "MANIFEST*", "CURRENT"])
def test_a_damaged_store_is_new(opened, tmp_path, pattern):
    store = opened()
    store.send([parcel(5)])
    count(store)
    store.send([parcel(6)])
    store.close()
    for path in (tmp_path / "data/triple-store/db").glob(pattern):
        path.write_bytes(b"x" * path.stat().st_size)
    store = opened()
    assert refusal(store, "SELECT * { ?s ?p ?o }") == "store_damaged"
    assert store.is_new()


def test_a_second_process_is_told_and_a_killed_one_loses_nothing(opened, tmp_path, monkeypatch):
    script = f"""
import sys, pathlib
from apicrawler.delivery.embedded import *
store = EmbeddedStore(Home(pathlib.Path({str(tmp_path)!r})), TripleStoreSettings())
assert store.is_new()
store.refill_queued()
assert store._writer is None
store.send([{parcel(7)!r}])
assert "pyoxigraph" not in sys.modules
print(store._writer._process.pid, flush=True)
input()
"""
    monkeypatch.setattr(embedded, "_OTHER_PROCESS_SECONDS", 0.1)
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        assert b"APICRAWLER" not in Path(f"/proc/{child}/environ").read_bytes()
        assert os.getpriority(os.PRIO_PROCESS, child) >= 10
        store = opened()
        with pytest.raises(Unavailable, match="another process"):
            store.send([parcel(1)])
        parent.kill()
    eventually(lambda: not os.path.exists(f"/proc/{child}/exe"))
    assert (count(store), store.is_new()) == (7, False)


def test_damage_that_makes_a_query_run_away_is_found(opened, tmp_path):
    store = opened()
    store.send([parcel(60_000)])
    store.close()
    for path in (tmp_path / "data/triple-store/db").glob("*.sst"):
        if path.stat().st_size > 200_000:
            with path.open("r+b") as file:
                file.seek(50_000)
                file.write(b"x" * 500)
    store = opened(query_seconds=0.5)
    assert refusal(store, "SELECT * { ?s ?p ?o } ORDER BY ?s") in ("query_timeout", "query_too_complex")
    eventually(store.is_new, 10)


def test_it_takes_triples_again_after_a_write_has_failed(opened):
    store = opened()
    store.send([parcel(10)])
    limit = store._writer._process.pid, resource.RLIMIT_FSIZE
    usual = resource.prlimit(*limit, (1, resource.RLIM_INFINITY))
    with pytest.raises(Unavailable, match="too large"):
        store.send([parcel(20)])
    with suppress(ProcessLookupError):
        resource.prlimit(*limit, usual)
    store.send([parcel(20)])
    assert count(store) == 20
