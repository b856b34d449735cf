"""Which URLs a website crawl fetches."""

import random
import time

import pytest

from apicrawler.crawls.web import frontier
from apicrawler.demo.simulator import Answer
from tests.support.archive import Archive
from tests.support.daemons import gaps_of
from tests.support.sites import html, redirect


def reasons(crawl):
    return sorted({reason for reason, _ in gaps_of(crawl)})


def test_pages_and_requisites_are_archived_once_and_only_pages_are_items(web, site, other):
    style = '<link rel="stylesheet" href="/site.css">'
    site.pages = {
        "/": html(
            "/a",
            "/a#top",
            "/gone",
            f"{other.origin}/away",
            head=style + f'<script src="{other.origin}/lib.js"></script>',
        ),
        "/a": html("/", head=style),
        "/site.css": Answer(b"body { background: url(back.png) }", headers={"Content-Type": "text/css"}),
        "/back.png": Answer(b"png", headers={"Content-Type": "image/png"}),
    }
    other.pages["/lib.js"] = Answer(b"1")
    crawl = web.crawl(site.origin)
    archive = Archive(crawl).check(thoroughly=True)
    assert (sorted(site.fetched), other.fetched, gaps_of(crawl)) == (
        ["/", "/a", "/back.png", "/gone", "/site.css"],
        ["/lib.js"],
        [],
    )
    assert sorted(archive.subjects("schema:WebPage")) == [site.origin + "/", site.origin + "/a"]
    assert (site.origin + "/a", site.origin + "/") in archive.outlinks


def test_depth_is_the_shortest_path_even_if_that_is_found_last(web, site):
    site.pages = {
        "/": html("/slow", "/1"),
        "/slow": lambda call: time.sleep(1.5) or html("/3"),
        "/1": html("/2"),
        "/2": html("/3"),
        "/3": html("/4"),
        "/4": html("/5"),
    }
    web.crawl(site.origin, max_depth=3, connections_per_host=4)
    assert sorted(site.fetched) == ["/", "/1", "/2", "/3", "/4", "/slow"]


@pytest.mark.parametrize("order", ["comprehensive", "breadth_first"])
def test_a_random_site_is_crawled_to_exactly_its_depth(web, site, order, monkeypatch):
    monkeypatch.setattr(frontier, "_OFFERS_AT_ONCE", 5)  # so that links are stored in the middle of a commit too
    chance = random.Random(5)
    links = {page: chance.sample(range(300), 3) for page in range(300)}
    site.otherwise = lambda call: (
        time.sleep(chance.random() / 50) or html(*(f"/{n}" for n in links[int(call.path[1:])]))
    )
    depths, level = {0: 0}, [0]
    for depth in range(1, 5):
        level = [depths.setdefault(n, depth) and n for page in level for n in links[page] if n not in depths]
    web.crawl(site.origin + "/0", max_depth=4, connections_per_host=8, order=order)
    assert sorted(site.fetched) == sorted(f"/{n}" for n in depths)
    if order == "breadth_first":
        in_order = [depths[int(path[1:])] for path in site.fetched]
        assert in_order == sorted(in_order)


def test_an_image_that_is_also_linked_to_becomes_a_page(web, site):
    site.pages = {"/": html("/a", head='<img src="/i.png">'), "/a": html("/i.png"), "/i.png": Answer(b"png")}
    assert len(Archive(web.crawl(site.origin)).check().subjects("schema:WebPage")) == 3


def test_every_redirect_hop_is_archived_and_checked(web, site, other):
    site.pages = {
        "/robots.txt": Answer(b"User-agent: *\nDisallow: /secret"),
        "/": redirect("/home", 301),
        "/home": html("/away", "/sly", "/loop"),
        "/away": redirect(other.origin),
        "/sly": redirect("/secret"),
        "/loop": redirect("/loop2"),
        "/loop2": redirect("/loop"),
    }
    crawl = web.crawl(site.origin, max_depth=1)
    assert (sorted(site.fetched), other.calls) == (["/", "/away", "/home", "/loop", "/loop2", "/sly"], [])
    assert (reasons(crawl), len(Archive(crawl).check().responses)) == (["robots", "trap"], 7)


def test_a_seed_that_redirects_out_of_scope_is_a_gap_but_a_single_page_follows(web, site, other):
    site.pages["/"], other.pages["/"] = redirect(other.origin), html("/more")
    assert reasons(web.crawl(site.origin)) == ["out_of_scope"]
    assert (gaps_of(web.crawl(site.origin, strategy="pages")), other.fetched) == ([], ["/"])


def test_a_seed_may_be_a_sitemap(web, site):
    entries = "".join(f"<url><loc>{site.origin}/{name}</loc></url>" for name in "ab")
    sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>'
    site.pages = {
        "/sitemap.xml": Answer(sitemap.encode(), headers={"Content-Type": "application/xml"}),
        "/a": html("/c"),
        "/b": html(),
    }
    assert web.crawl(site.origin + "/sitemap.xml", max_depth=0)["statistics"]["total_items"] == 2


@pytest.mark.parametrize(
    "page",
    [
        lambda call: html("more/"),
        lambda call: html(f"/calendar?month={int(call.query.get('month', 0)) + 1}&year=2027"),
        lambda call: html(f"/?PHPSESSID={random.getrandbits(128):032x}"),
    ],
)
def test_traps_end_under_default_settings_and_are_named(web, site, page):
    site.otherwise = page
    assert reasons(web.crawl(site.origin)) == ["trap"]
    assert len(site.fetched) <= 6


def test_max_urls_counts_pages_only(web, site):
    site.otherwise = lambda call: (
        html(*(f"/{n}" for n in range(50)), head=f'<img src="{call.path}.png">')
        if "png" not in call.path
        else Answer(b"")
    )
    crawl = web.crawl(site.origin, max_urls=10)
    assert (crawl["statistics"]["total_items"], len(site.fetched), reasons(crawl)) == (10, 20, ["max_urls"])


def test_max_items_stops_a_website_crawl_exactly_and_it_resumes(web, site):
    site.otherwise = lambda call: html(*(f"/{n}" for n in range(30)))
    crawl = web.run("web", "site", site.origin, max_items=7, options={"interval": 0, "connections_per_host": 4})
    assert (crawl["stop_reason"], crawl["statistics"]["total_items"]) == ("max_items", 7)
    Archive(web.wait(web.resume(crawl["id"], max_items=0))).check()
    assert len(site.fetched) == len(set(site.fetched)) == 31


def test_a_repeat_makes_revisits_and_still_follows_their_links(web, site):
    def with_etag(call):
        page = Answer(status=304) if call.headers.get("if-none-match") == '"1"' else html("/same")
        page.headers["ETag"] = '"1"'
        return page

    site.pages = {"/": with_etag, "/same": html("/changes"), "/changes": lambda call: html(f"#{time.time()}")}
    crawl = web.stop(
        web.wait_for_spiders(web.create("web", "site", site.origin, period="2s", options={"interval": 0}), 2)["id"]
    )
    archive = Archive(crawl).check(thoroughly=True)
    first = {r.fields["WARC-Record-ID"]: r.fields["WARC-Target-URI"] for r in archive.records if r.kind == "response"}
    revisits = [r.fields for r in archive.records if r.kind == "revisit"][:2]
    assert [(first[r["WARC-Refers-To"]], r["WARC-Profile"].rpartition("/")[2]) for r in revisits] == [
        (site.origin + "/", "server-not-modified"),
        (site.origin + "/same", "identical-payload-digest"),
    ]
    assert [spider["statistics"]["total_items"] for spider in crawl["spiders"][:2]] == [3, 3]
