import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from apicrawler.cli.checking import check
from apicrawler.config import BlueskySettings
from apicrawler.demo.bluesky import PASSWORD, did
from apicrawler.demo.simulator import Answer, Window, json_answer
from apicrawler.fetch.calls import Line
from apicrawler.fetch.logins import Login
from apicrawler.home import Home
from apicrawler.model import Request, Response
from apicrawler.platforms.bluesky import Bluesky
from apicrawler.redaction import Redactor
from tests.support.archive import Archive, everything_in
from tests.support.daemons import write_config
from tests.support.reference import recording


def posted(bluesky):
    return [call.path.rpartition(".")[2] for call in bluesky.calls if call.method == "POST"]


def test_one_login_serves_threads_restarts_and_expiry(start, bluesky, world, home):
    world.fill(3)
    tokens = set()

    def searches(api):
        for crawl in [api.create("bluesky", "search", "helium") for _ in range(4)]:
            assert api.wait(crawl)["statistics"]["total_items"] == 3
        tokens.update(bluesky.access_tokens, bluesky.refresh_tokens)

    searches(start())
    api = start(base_url=f"{bluesky.base_url}/xrpc")
    searches(api)
    assert posted(bluesky) == ["createSession"]
    bluesky.access_tokens.clear()
    searches(api)
    assert posted(bluesky) == ["createSession", "refreshSession"]
    bluesky.access_tokens.clear()
    bluesky.refresh_tokens.clear()
    searches(api)
    assert posted(bluesky)[2:] == ["refreshSession", "createSession"]
    (saved,) = Home(home).sessions.glob("*.json")
    assert saved.stat().st_mode & 0o777 == 0o600
    assert PASSWORD not in saved.read_text()
    saved.unlink()
    write_config(home)
    kept = everything_in(home)
    assert [secret for secret in (*tokens, PASSWORD, "createSession") if secret.encode() in kept] == []


def test_two_processes_share_a_login(bluesky, home):
    write_config(home, platforms={"bluesky": bluesky})
    command = [sys.executable, "-m", "apicrawler", "check", "--home", home]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(subprocess.call, [command] * 2)) == [0, 0]
    assert posted(bluesky) == ["createSession"]


def test_a_refused_password_is_tried_once(bluesky, home, capsys):
    write_config(home, platforms={"bluesky": bluesky.settings() | {"app_password": "a-wrong-password"}})
    assert [check(Home(home)), check(Home(home))] == [1, 1]
    assert capsys.readouterr().out.count("AuthenticationRequired") == 2
    assert len(posted(bluesky)) == 1
    write_config(home, platforms={"bluesky": bluesky})
    assert check(Home(home)) == 0


def test_a_limited_login_is_not_repeated(bluesky, home, capsys):
    bluesky.logins = Window(0, 3600)
    write_config(home, platforms={"bluesky": bluesky})
    assert [check(Home(home)), check(Home(home))] == [1, 1]
    assert "limit on logins" in capsys.readouterr().out
    assert len(posted(bluesky)) == 1


@pytest.mark.parametrize("anonymous", [True, False])
def test_reads_log_in_only_where_the_host_insists(start, bluesky, world, anonymous):
    world.fill(150, author=world.accounts[0])
    bluesky.anonymous_reads = anonymous
    assert start().run("bluesky", "timeline", did(world.accounts[0]))["statistics"]["total_items"] == 150
    assert len(posted(bluesky)) == (not anonymous)


def test_the_default_hosts(tmp_path):
    platform, sent = Bluesky(BlueskySettings(identifier="a.example", app_password=PASSWORD)), []

    def send(call):
        sent.append(call.url)
        return Response(200, recording("bluesky", "create_session"))

    fetcher = SimpleNamespace(fetch_in_private=lambda call, _: send(call))
    platform.log_in(Request("m"), Login(tmp_path, fetcher, Redactor([]), Line()))
    signed, anonymous = platform.sign(Request("m")), platform.sign(Request("m", signed=False))
    assert sent == ["https://bsky.social/xrpc/com.atproto.server.createSession"]
    assert (signed.url, signed.guarded) == ("https://puffball.us-east.host.bsky.network/xrpc/m", True)
    assert (anonymous.url, anonymous.secret_headers) == ("https://public.api.bsky.app/xrpc/m", {})


@pytest.mark.parametrize(
    "answer",
    [Answer(b"<html>a proxy</html>", 400), Answer(b"", 401), json_answer({"error": "UpstreamFailure"}, 400)],
)
def test_only_blueskys_own_refusal_of_a_login_is_remembered(bluesky, home, answer):
    write_config(home, platforms={"bluesky": bluesky})
    bluesky.intercept = lambda call: answer
    assert check(Home(home)) == 1
    bluesky.intercept = lambda call: None
    assert check(Home(home)) == 0


@pytest.mark.parametrize(("viewer", "is_kept"), [({"muted": False}, True), ({"muted": True}, False)])
def test_whom_the_login_has_muted_is_not_archived(start, bluesky, world, viewer, is_kept):
    def as_seen(call):
        answer = bluesky.answer(call)
        answer.body = answer.body.replace(b'"labels"', b'"viewer": %s, "labels"' % json.dumps(viewer).encode())
        return answer

    world.fill(3)
    bluesky.intercept = as_seen
    archive = Archive(start().run("bluesky", "search", "helium"))
    [record] = archive.responses
    assert (len(archive.posts), b"muted" in record.body) == (3, is_kept)
    assert record.fields.get("APICrawler-Redacted") == (None if is_kept else "viewer")
