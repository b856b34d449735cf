"""A password in a URL is never stored, sent or echoed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.demo.simulator import Answer
from apicrawler.redaction import quote_input
from apicrawler.urls import has_userinfo
from tests.support.archive import Archive, everything_in
from tests.support.sites import LOOPBACK, Site, html

PASSWORD = "q7Zx9"
URLS = [
    f"http://alice:{PASSWORD}@127.0.0.1:1/",
    f"HTTP://{PASSWORD}@127.0.0.1:1/",
    f"http://alice:a {PASSWORD}@127.0.0.1:1/",
    f"http://alice:{PASSWORD}/#?@127.0.0.1:1/",
    f"http://alice:{PASSWORD}{'x' * 100}@127.0.0.1:1/",
    f"http:\\\\alice:{PASSWORD}@127.0.0.1:1/",
    f"alice:{PASSWORD}@127.0.0.1:1/",
]


@pytest.mark.parametrize(("platform", "strategy"), [("web", "pages"), ("mastodon", "posts"), ("twitter", "users")])
def test_a_target_with_a_password_is_refused_without_an_echo(api, home, platform, strategy):
    for url in URLS:
        response = api.call("POST", "/crawls", {"platform": platform, "strategy": strategy, "parameters": [url]})
        assert response.status_code == 400, url
        assert PASSWORD not in response.text
    assert PASSWORD.encode() not in everything_in(home)


def test_a_mastodon_server_loses_its_password(api, home, mastodon):
    for url in URLS:
        options = {"server": url, "more_servers": [url]}
        crawl = {"platform": "mastodon", "strategy": "hashtag", "parameters": ["a"], "options": options}
        assert PASSWORD not in api.call("POST", "/crawls", crawl | {"start_date": "2200-01-01"}).text
    assert PASSWORD.encode() not in everything_in(home)


@pytest.mark.parametrize("content", ["{0}\nhttp://127.0.0.1:1/a\n", "url\nhttp://127.0.0.1:1/a\n{0}\n", "{0},{0}\n"])
def test_a_seed_list_with_a_password_is_refused_without_an_echo(api, commands, home, tmp_path, content):
    (path := tmp_path / "seeds.csv").write_text(content.format(URLS[0]))
    result = commands.run("crawl", "web", "pages", "--seeds", path)
    assert result.returncode == 2
    assert "REDACTED@127.0.0.1" in result.stderr
    assert PASSWORD.encode() not in everything_in(home)


def test_links_and_redirects_are_followed_without_their_passwords(serve, home):
    api = serve(web=LOOPBACK)
    with Site() as site:
        origin = site.origin.replace("://", f"://alice:{PASSWORD}@")
        site.pages = {
            "/": html(f"{origin}/link"),
            "/link": Answer(status=302, headers={"Location": f"{origin}/target"}),
            "/target": html(),
        }
        crawl = api.run("web", "site", site.origin, id="c", options={"interval": 0})
    assert site.calls[-1].path == "/target"
    assert not any("authorization" in call.headers for call in site.calls)
    archive = Archive(crawl)
    own_records = [(record.fields, record.kind == "response" or record.body) for record in archive.records]
    derived = (own_records, archive.nquads, archive.outlinks, api.get("/crawl/c/pages"), everything_in(home / "logs"))
    assert PASSWORD not in repr(derived)


def test_a_platforms_redirect_is_reported_without_its_password(api, home, mastodon):
    mastodon.intercept = lambda _: Answer(status=301, headers={"Location": URLS[0]})
    assert "REDACTED@127.0.0.1" in str(api.run("mastodon", "users", "alice"))
    assert PASSWORD.encode() not in everything_in(home)


@pytest.mark.parametrize(
    "target", ["https://example.org:8/@ann@b.org", "acct:ann@b.org", "@ann@b.org", "http://[::1]/@a"]
)
def test_an_at_sign_outside_the_authority_is_no_password(target):
    assert not has_userinfo(target)
    assert quote_input(target) == repr(target)


@given(st.sampled_from(["", "https://", "ftp://"]), st.text(":/?#@ %a1\\", max_size=8))
def test_no_password_is_quoted(scheme, rest):
    assert PASSWORD not in quote_input(f"{scheme}alice:{PASSWORD}{rest}{PASSWORD}@example.org/")
