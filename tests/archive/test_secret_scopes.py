"""A secret is searched for only in responses of the service that receives it, by crawls and by verification."""

import base64
import gzip
import json
import shutil
from pathlib import Path

import pytest

from apicrawler.archive.package_verification import verify_package
from apicrawler.archive.scanning import LEAK
from apicrawler.archive.verification import verify_folder, verify_home
from apicrawler.demo.mastodon import SimulatedMastodon
from apicrawler.demo.simulator import Answer, Simulator, json_answer
from apicrawler.fetch.calls import Call, Line
from apicrawler.fetch.logins import Login
from apicrawler.logs import log
from apicrawler.redaction import Redactor, Service
from tests.support.archive import Archive
from tests.support.daemons import NOWHERE, eventually, write_config
from tests.support.sites import LOOPBACK, Site

HERITRIX = {"url": NOWHERE, "job": "job", "user": "admin", "password": "heritrix"}
TOKEN_A, TOKEN_B = "token-of-the-server-a", "token-of-the-server-b"


def respond_with_post(twitter, text, **fields):
    twitter.intercept = lambda _: json_answer({"data": [{"id": "1", "text": text, **fields}], "meta": {}})


def get_post_texts(crawl):
    archive = Archive(crawl)
    return [text for post in archive.posts for text in archive.values(post, "sioc:content")]


def get_leaking_files(report):
    return sorted(finding.file for finding in report.problems if finding.problem == LEAK)


def test_another_services_password_is_archived_verified_and_imported(serve, twitter, commands, tmp_path):
    respond_with_post(twitter, "we crawl with heritrix")
    api = serve(platforms={"twitter": twitter}, heritrix=HERITRIX)
    crawl = api.run("twitter", "search", "heritrix", id="c")
    assert get_post_texts(crawl) == ["we crawl with heritrix"]
    assert commands.run("verify").returncode == 0
    package = tmp_path / "c.wacz"
    package.write_bytes(api.call("GET", "/crawl/c/export?format=wacz").content)
    assert verify_package(package, api.service.engine.context.redactor).problems == []
    write_config(other_home := tmp_path / "other", heritrix=HERITRIX)
    commands.home = other_home
    result = commands.run("import", shutil.copytree(crawl["folder"], tmp_path / "copy"))
    assert result.returncode == 0, result.stderr


def test_messages_and_webhooks_keep_another_services_password(serve, twitter):
    twitter.intercept = lambda _: json_answer({"title": "Unauthorized", "detail": "no heritrix here"}, 401)
    with Simulator() as receiver:
        receiver.intercept = lambda _: Answer()
        secret = base64.b64encode(b"k" * 32).decode()
        webhooks = {"urls": {"a": receiver.origin}, "secret": secret, "events": ["spider.failed"]}
        api = serve(platforms={"twitter": twitter}, heritrix=HERITRIX, webhooks=webhooks)
        crawl = api.run("twitter", "search", "helium", id="heritrix")
        event = json.loads(eventually(lambda: receiver.calls)[0].body)["data"]
    assert "no heritrix here" in crawl["spiders"][0]["error"]
    assert (event["crawl_id"], event["error"]) == ("heritrix", crawl["spiders"][0]["error"])


def test_a_mastodon_token_is_redacted_only_in_its_own_servers_responses(serve, mastodon, world):
    world.fill(1)
    with SimulatedMastodon(world) as other:
        for server in (mastodon, other):

            def add_tokens(call, server=server):
                answer = server.answer(call)
                answer.body = answer.body.replace(b"<p>", f"<p>{TOKEN_A} {TOKEN_B} ".encode())
                return answer

            server.intercept = add_tokens
        tokens = {mastodon.origin: TOKEN_A, other.origin: TOKEN_B}
        api = serve(platforms={"mastodon": mastodon.settings() | {"tokens": tokens}}, web=LOOPBACK)
        for server, expected in ((mastodon, f"REDACTED {TOKEN_B}"), (other, f"{TOKEN_A} REDACTED")):
            crawl = api.run("mastodon", "hashtag", "helium", options={"server": server.origin})
            assert get_post_texts(crawl)[0].startswith(expected)
            report = api.get(f"/crawl/{crawl['id']}/verify")
            assert report["problems"] == []
            assert "a server that it was not sent to" in report["notes"][0]


def test_a_linked_page_is_not_a_response_of_the_posts_platform(serve, twitter):
    with Site() as site:
        site.pages = {"/": Answer(twitter.settings()["bearer_token"].encode(), headers={"Content-Type": "text/plain"})}
        respond_with_post(twitter, "a link", entities={"urls": [{"expanded_url": f"{site.origin}/"}]})
        api = serve(platforms={"twitter": twitter}, web=LOOPBACK)
        api.run("twitter", "search", "helium", id="c", follow_links={"interval": 0})
    report = api.get("/crawl/c/verify")
    assert (report["problems"], len(report["notes"])) == ([], 1)


@pytest.mark.parametrize("secret", ["unredacted", "an-unredacted-bearer-token"])
def test_verification_reports_a_secret_in_its_own_platforms_response(api, twitter, secret):
    body = gzip.compress(json.dumps({"data": [{"id": "1", "text": secret}], "meta": {}}).encode())
    twitter.intercept = lambda _: Answer(body, headers={"Content-Encoding": "gzip"})
    directory = Path(api.run("twitter", "search", "helium")["folder"])
    redactor = Redactor([])
    redactor.keep([secret], Service("twitter"))
    expected = sorted(path.name for pattern in ("*.warc.gz", "*.nq.gz") for path in directory.glob(pattern))
    assert get_leaking_files(verify_folder(directory, redactor)) == expected


def test_verification_reports_any_services_secret_in_requests_descriptions_and_logs(api, home):
    secret, context = "a-long-database-password", api.service.engine.context
    directory = Path(api.run("twitter", "search", secret)["folder"])
    (home / "logs" / "old.log").write_text("the password is heritrix")
    leaking = get_leaking_files(verify_home(context.database, context.home, Redactor([secret, "heritrix"])))
    assert {"old.log", "crawl.json", next(directory.glob("*.warc.gz")).name} <= {Path(name).name for name in leaking}


def test_a_login_token_in_use_is_redacted_after_many_other_logins(api, home):
    context = api.service.engine.context
    login = Login(home, context.fetcher, context.redactor, Line(), "bluesky")
    for number in range(100):
        login.protect(f"login-token-{number:03}")
    with Simulator() as server:
        server.intercept = lambda call: Answer(call.headers["authorization"].split()[1].encode())
        call = Call(server.origin, secret_headers={"Authorization": "Bearer login-token-000"})
        assert context.fetcher.fetch(call, Line(), platform="bluesky")[0].body == b"REDACTED"
    log("bluesky").warning("login-token-000 login-token-099")
    assert "login-token" not in (home / "logs" / "bluesky.log").read_text()
