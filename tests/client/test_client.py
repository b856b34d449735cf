"""The Python client, against a daemon on simulators and against servers that are no daemon."""

import subprocess
import sys
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler import Client, ClientError
from apicrawler import client as errors
from apicrawler.cli.connection import connect
from apicrawler.client.downloads import fill
from apicrawler.client.wire import segment
from apicrawler.demo.simulator import Answer
from apicrawler.demo.twitter import post_id
from apicrawler.home import Home
from apicrawler.tokens import Tokens
from tests.support.daemons import NOWHERE, TOKEN, eventually
from tests.support.sites import Site, redirect

LATER = {"start_date": date(2999, 1, 1)}


@pytest.fixture
def client(api):
    with Client(api.url, TOKEN) as client:
        yield client


@pytest.fixture
def site():
    with Site() as site:
        yield site


def test_a_crawl_from_its_price_to_its_deletion(client, world, tmp_path):
    posts = sorted(str(post_id(post)) for post in world.fill(250))
    assert client.dry_run("twitter", "search", ["helium"], max_items=100)["max_cost"]["amount"] > 0
    assert client.list() == []
    name = client.create("twitter", "search", ["helium"], max_items=100)["id"]
    assert client.wait(name)["stop_reason"] == "max_items"
    assert [gap["reason"] for gap in client.gaps(name)] == ["max_items"]
    client.resume(name, max_items=0)
    crawl = client.wait(name)
    assert sorted(item["id"] for item in client.items(name)) == posts
    rows = client.query("SELECT ?id { ?post a <http://rdfs.org/sioc/ns#Post> ; <http://rdfs.org/sioc/ns#id> ?id }")
    assert sorted(row["id"] for row in rows) == posts
    with pytest.raises(errors.BadRequest, match="SELECT"):
        client.query("ASK {}")

    originals = {path.name: path.read_bytes() for path in Path(crawl["folder"]).iterdir()}
    assert {path.name: path.read_bytes() for path in client.download(name, tmp_path / "copy")} == originals != {}
    assert all(each.was_there for each in client.downloads(name, tmp_path / "copy"))
    assert (client.stop(name), client.delete(name)["status"]) == (False, "being deleted")
    eventually(lambda: client.list() == [])
    assert Path(crawl["folder"]).is_dir()


@pytest.mark.parametrize("name", [7, "a/b?c#d %2F é"])
def test_an_id_stays_an_id(client, name):
    client.create_all([{"id": name, "platform": "twitter", "strategy": "search", "parameters": ["a"], **LATER}])
    assert (client.stop(name), client.show(name)["id"]) == (True, name)


@given(st.text(min_size=1))
def test_any_id_is_one_segment(name):
    assert unquote(segment(name)) == name
    assert not set(segment(name)) & set("/?#.")


def test_each_refusal_has_its_exception(client, api, home):
    client.create("twitter", "search", ["a"], id="taken", **LATER)
    reader = Client(api.url, Tokens(Home(home)).create("reader", read_only=True, networks=(), rate=None))
    for kind, code, action in [
        (errors.NotFound, "not_found", lambda: client.show("lost")),
        (errors.NotFound, "not_found", lambda: client.delete("..", purge=True)),
        (errors.NotFound, "not_found", lambda: list(client.items("lost"))),
        (errors.Conflict, "id_taken", lambda: client.create("twitter", "search", ["a"], id="taken")),
        (errors.BadRequest, "not_stopped", lambda: client.delete("taken")),
        (errors.AccessDenied, "unauthorized", Client(api.url, "wrong").list),
        (errors.AccessDenied, "read_only", lambda: reader.stop("taken")),
        (errors.WaitTimeout, "wait_timeout", lambda: client.wait("taken", timeout=0.05)),
        (errors.Unreachable, "unreachable", Client(NOWHERE).list),
        (errors.NoDaemon, "no_daemon", lambda: Client.find(home / "mistyped")),
        (errors.BadRequest, "bad_url", lambda: Client("localhost:8080")),
        (errors.BadRequest, "bad_token", lambda: Client(api.url, "a\nb")),
    ]:
        with pytest.raises(ClientError) as raised:
            action()
        assert (type(raised.value), raised.value.code) == (kind, code)
    assert not (home / "mistyped").exists()
    with pytest.raises(errors.BadRequest) as raised:
        client.create("twitter", "search", ["a"], perod="1h")
    assert list(raised.value.fields) == ["perod"]


def test_a_tokens_rate_is_waited_for_within_the_timeout(api, home):
    token = Tokens(Home(home)).create("slow", read_only=False, networks=(), rate=1)
    patient = Client(api.url, token)
    assert patient.list() == patient.list() == []
    with pytest.raises(errors.RateLimited):
        for _ in range(5):
            Client(api.url, token, timeout=0.9).list()


@pytest.mark.parametrize("answer", [Answer(b"<html>"), Answer(b"<html>", status=502), redirect("/elsewhere")])
def test_a_server_that_is_no_daemon_is_said_to_be_none(site, answer):
    site.otherwise = lambda call: answer
    with pytest.raises(errors.ServerError):
        Client(site.origin).list()
    assert site.fetched == ["/crawls"]


def test_the_homes_token_goes_to_its_own_daemon_alone(api, home, site, monkeypatch):
    site.otherwise = lambda call: Answer(b"[]")

    def sent(url):
        connect(Home(home), url).list()
        return {name.lower(): value for name, value in site.calls[-1].headers.items()}.get("authorization")

    assert sent(site.origin) == f"Bearer {TOKEN}"
    assert sent(site.origin.replace("//", "//api:in%2Furl@")) == "Bearer in/url"
    monkeypatch.delenv("APICRAWLER_TOKEN")
    Home(home).token()
    assert sent(site.origin) is None
    assert connect(Home(home), api.url.replace("127.0.0.1", "localhost")).list() == []


@pytest.mark.parametrize(("name", "said"), [("../a.gz", "not the name"), ("a.warc.gz", "damaged")])
def test_a_bad_file_is_not_kept(tmp_path, name, said):
    with pytest.raises(errors.BadDownload, match=said):
        list(fill(tmp_path / "copy", [{"name": name, "size": 3}], lambda entry, start: iter([b"bad"]), "a crawl"))
    assert [path for path in tmp_path.rglob("[!.]*") if path.is_file()] == []


def test_the_package_and_its_help_import_nothing_heavy():
    script = "import sys, apicrawler.cli.commands; print(*sys.modules); apicrawler.Client; print(*sys.modules)"
    before, after = (set(line.split()) for line in subprocess.check_output([sys.executable, "-c", script]).splitlines())
    assert not before & {b"requests", b"pydantic", b"sqlalchemy"}
    assert after & {b"requests", b"pydantic", b"sqlalchemy"} == {b"requests"}
