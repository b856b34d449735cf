import os
import pty
import re
import subprocess
import sys
from unittest.mock import ANY

import pytest
import requests

from apicrawler.home import Home
from apicrawler.server import sessions
from apicrawler.tokens import Tokens
from tests.server.replies import refusal
from tests.support.daemons import TOKEN, Api

SESSION = "/dashboard/session"


def stranger(url):
    browser = Api(url)
    browser.session.headers.update({"Authorization": None, "Connection": "close"})
    return browser


def signed_in(url, **proof):
    browser = stranger(url)
    browser.session.headers["X-CSRF-Token"] = browser.call("POST", SESSION, proof).json()["csrf"]
    return browser


def test_only_the_dashboards_files_are_open(serve):
    browser = stranger(serve().url)
    page = browser.call("GET", "/", headers={"Accept": "text/html"})
    policy = page.headers["Content-Security-Policy"]
    assert page.status_code == 200 and "default-src 'none'" in policy and "unsafe" not in policy
    assert browser.get(SESSION)["name"] is None
    for path in ("/", "/crawls", "/campaigns", "/dashboard"):
        assert refusal(browser.call("GET", path)) == (401, "unauthorized")
    for name in ("routes.py", "..%2Froutes.py", "static/main.js", ""):
        assert refusal(browser.call("GET", f"/dashboard/{name}")) == (404, "no_route")
    assert refusal(browser.call("POST", "/dashboard/main.js")) == (405, "method_not_allowed")
    for proof in ({"token": "wrong"}, {"token": ""}, {"token": "é"}, {"ticket": TOKEN}):
        assert refusal(browser.call("POST", SESSION, proof)) == (401, "unauthorized")
    for proof in ({}, [], {"token": 1}, {"token": "\ud800"}):
        assert refusal(browser.call("POST", SESSION, proof))[0] == 400
    assert not browser.session.cookies


def test_the_cookie(serve):
    url = serve().url
    replies = [
        stranger(url).call("POST", SESSION, {"token": TOKEN}, headers={"Origin": origin})
        for origin in (url, url.replace("http:", "https:"))
    ]
    plain, secure = (reply.headers["Set-Cookie"] for reply in replies)
    assert plain.endswith("; HttpOnly; SameSite=Strict") and secure.endswith("; Secure") and TOKEN not in plain
    among_others = {"Cookie": f'odd={{"a": 1}}; {plain.partition(";")[0]}; bare'}
    among_others["X-CSRF-Token"] = replies[0].json()["csrf"]
    assert stranger(url).call("GET", "/crawls", headers=among_others).status_code == 200


def test_a_cookie_alone_reads_and_changes_nothing(serve, later):
    api = serve()
    browser, other = signed_in(api.url, token=TOKEN), signed_in(api.url, token=TOKEN)
    for csrf in (None, "", "é", other.session.headers["X-CSRF-Token"]):
        for call in ("GET /crawls", "POST /crawls", "DEL /crawl/1", f"DELETE {SESSION}"):
            assert refusal(browser.call(*call.split(), later, headers={"X-CSRF-Token": csrf})) == (403, "csrf")
        assert browser.call("GET", SESSION, headers={"X-CSRF-Token": csrf}).json()["link_key"] is None
    assert refusal(browser.call("POST", "/crawls", later, headers={"Origin": "http://127.0.0.1:1"}))[0] == 403
    assert browser.get("/crawls") == []


def test_a_links_key_only_reads_and_only_with_its_cookie(serve, later):
    url, as_link = serve().url, {"headers": {"X-CSRF-Token": None}}
    browser, other = signed_in(url, token=TOKEN), signed_in(url, token=TOKEN)
    path = f"/crawls?key={browser.get(SESSION)['link_key']}"
    assert browser.call("GET", path, **as_link).json() == []
    assert refusal(browser.call("POST", path, later, **as_link)) == (403, "csrf")
    assert refusal(other.call("GET", path, **as_link)) == (403, "csrf")
    assert refusal(stranger(url).call("GET", path)) == (401, "unauthorized")


def test_a_session_has_its_tokens_rights_and_ends_with_it(api, home, later):
    tokens = Tokens(Home(home))
    curator = signed_in(api.url, token=tokens.create("curator"))
    reader = signed_in(api.url, token=tokens.create("reader", read_only=True, rate=0.01))
    assert curator.call("POST", "/crawls", later).json()["created_by"] == "curator"
    assert reader.get(SESSION) == {"name": "reader", "read_only": True, "link_key": ANY}
    assert refusal(reader.call("POST", "/crawls", later)) == (403, "read_only")
    assert [reader.call("GET", "/crawls").status_code for _ in range(2)] == [200, 429]
    tied = {"token": tokens.create("tied", networks=["127.0.0.2"])}
    assert refusal(stranger(api.url).call("POST", SESSION, tied)) == (403, "foreign_address")

    tokens.revoke("curator")
    tokens.create("curator")
    ended = curator.call("GET", "/crawls")
    assert ended.status_code == 401 and ended.headers["WWW-Authenticate"].startswith("Bearer")
    assert curator.get(SESSION)["name"] is None


def test_signing_out_ends_the_session_on_the_server(serve):
    browser = signed_in(serve().url, token=TOKEN)
    kept = requests.utils.dict_from_cookiejar(browser.session.cookies)
    assert browser.call("DELETE", SESSION).ok and not browser.session.cookies
    assert browser.call("GET", "/crawls", cookies=kept).status_code == 401


def test_sessions_and_tickets_are_bounded(monkeypatch):
    kept = sessions.Sessions()

    def is_open(session):
        return kept.find({"HTTP_COOKIE": f"apicrawler={session.cookie}"}) is session

    main, first, second, *_ = [kept.open(None), *(kept.open("named") for _ in range(101))]
    assert [is_open(one) for one in (main, first, second)] == [True, False, True]
    monkeypatch.setattr(sessions, "SESSION_SECONDS", -1)
    monkeypatch.setattr(sessions, "TICKET_SECONDS", -1)
    assert not is_open(kept.open(None)) and not kept.redeem(kept.issue_ticket())


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_gets_the_address_that_signs_in(home, is_terminal):
    reading, writing = pty.openpty() if is_terminal else os.pipe()
    command = [sys.executable, "-m", "apicrawler", "serve", "--port", "0", "--home", home]
    with subprocess.Popen(command, stdout=writing, stderr=writing) as daemon, open(reading) as output:
        os.close(writing)
        try:
            said = "".join(output.readline() for _ in range(4))
            url = re.match(r"APICrawler is ready at (http://127.0.0.1:\d+)\n", said)[1]
            tickets = re.findall(rf"{url}/#ticket=(\S+)", said)
            assert len(tickets) == is_terminal and TOKEN not in said
            for ticket in tickets:
                assert signed_in(url, ticket=ticket).get("/crawls") == []
                assert stranger(url).call("POST", SESSION, {"ticket": ticket}).status_code == 401
                assert not any(ticket in log.read_text() for log in (home / "logs").rglob("*.log"))
        finally:
            daemon.kill()


def test_without_auth_there_is_no_sign_in(serve):
    browser = stranger(serve(auth=False).url)
    assert browser.get(SESSION)["name"] == "anonymous"
    assert refusal(browser.call("GET", SESSION, headers={"Via": "1.1 proxy"})) == (403, "proxied")
