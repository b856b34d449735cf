"""The options of a website crawl, each from the request to what the site is asked for."""

import pytest

from apicrawler.demo.simulator import Answer
from tests.support.archive import Archive
from tests.support.daemons import gaps_of
from tests.support.sites import Site, html, redirect, self_signed

PAGE = b"""<html><body><header><a href="/top">.</a></header><img src="/i.png">
<a href="/news?p=1">.</a><a href="/news?p=2">.</a><a href="/shop">.</a><footer><a href="/end">.</a></footer>"""


@pytest.mark.parametrize(
    ("options", "fetched"),
    [
        ({}, "/end /i.png /news?p=1 /news?p=2 /shop /top"),
        ({"include": r"/news\?p=\d$"}, "/i.png /news?p=1 /news?p=2"),
        ({"exclude_header_footer": True}, "/i.png /news?p=1 /news?p=2 /shop"),
        ({"preserve_query": False}, "/end /i.png /news /shop /top"),
        ({"max_urls_per_page": 2}, "/i.png /news?p=1 /top"),
        ({"requisites": False}, "/end /news?p=1 /news?p=2 /shop /top"),
        ({"strategy": "pages"}, "/i.png"),
    ],
    ids=str,
)
def test_what_is_fetched(web, site, options, fetched):
    site.pages["/"] = Answer(PAGE, headers={"Content-Type": "text/html"})
    site.otherwise = lambda call: html()
    crawl = web.crawl(site.origin, **options)
    assert (sorted(site.fetched), gaps_of(crawl)) == (["/", *fetched.split()], [])


@pytest.mark.parametrize(
    ("scope", "reached"),
    [("host", ["a"]), ("domain", ["a", "www.a"]), ("parent_domain", ["a", "b", "www.a"])],
)
def test_scopes_by_host_name(web, site, scope, reached):
    # libcurl answers every name under localhost with loopback, and asks no resolver.
    port = site.origin.rpartition(":")[2]
    urls = {name: f"http://{name}.site.localhost:{port}/" for name in ("a", "www.a", "b")}
    site.pages["/"] = html(*urls.values(), f"http://a.elsewhere.localhost:{port}/")
    crawl = web.crawl(urls["a"], scope=scope)
    hosts = sorted(call.headers["host"] for call in site.calls if call.path == "/")
    assert (hosts, gaps_of(crawl)) == ([f"{name}.site.localhost:{port}" for name in reached], [])


@pytest.fixture
def secure(tmp_path):
    with Site(self_signed(tmp_path)[0]) as site:
        site.pages = {"/": html("/a"), "/a": html()}
        yield site


def test_a_self_signed_certificate_is_refused_unless_allowed(web, secure):
    refused = web.crawl(secure.origin)
    assert (secure.calls, gaps_of(refused)[0]) == ([], ("unreachable", secure.origin))
    assert "certificate" in refused["spiders"][0]["gaps"][0]["message"]
    assert (gaps_of(web.crawl(secure.origin, allow_self_signed=True)), secure.fetched) == ([], ["/", "/a"])


@pytest.mark.parametrize("scope", ["subtree", "host", "domain"])
def test_a_seed_that_redirects_to_https_keeps_its_site_in_scope(web, site, secure, scope):
    site.pages["/"] = redirect(secure.origin + "/", 301)
    crawl = web.crawl(site.origin, scope=scope, allow_self_signed=True)
    assert (secure.fetched, gaps_of(crawl)) == (["/", "/a"], [])
    assert Archive(crawl).check().values(site.origin + "/", "ac:redirectsTo") == [secure.origin + "/"]
