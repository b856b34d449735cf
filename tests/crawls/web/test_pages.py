"""The list of a crawl's pages, and their content."""

import gzip
import hashlib
import json
import random
import tracemalloc
import uuid
from pathlib import Path

import pytest

from apicrawler.demo.simulator import Answer
from tests.support.daemons import eventually, gaps_of, write_config
from tests.support.sites import LOOPBACK, html, redirect


def pages(web, crawl, query=""):
    return web.get(f"/crawl/{crawl['id']}/pages{query}")["response"]["payload"]


def links(web, crawl, site):
    return {
        page["Url"].removeprefix(site.origin): [link["url"].removeprefix(site.origin) for link in page["Links"]]
        for page in pages(web, crawl)
    }


def content(web, crawl, url, stream=False, **query):
    return web.call("GET", f"/crawl/{crawl['id']}/content", params={"url": url, **query}, stream=stream)


@pytest.fixture
def example(site):
    style = '<link rel="stylesheet" href="site.css">'
    site.pages = {
        "/web_page.html": html("page_2.html", head=style),
        "/page_2.html": html("page_3.html", "web_page.html", head=style),
        "/page_3.html": html("page_2.html", head=style),
        "/site.css": Answer(b"p {}", headers={"Content-Type": "text/css"}),
    }
    site.pages["/web_page.html"].headers["Last-Modified"] = "Sat, 17 Nov 2018 17:50:52 GMT"
    return site.origin + "/web_page.html"


def test_depth_3_lists_three_pages_with_one_two_and_one_links(web, site, example):
    crawl = web.crawl(example, max_depth=3)
    first, second, third = pages(web, crawl)
    assert [len(page["Links"]) for page in (first, second, third)] == [1, 2, 1]
    assert first == {
        "Id": str(uuid.uuid5(uuid.NAMESPACE_URL, example)),
        "Url": example,
        "ContentType": "text/html",
        "LastModified": "2018-11-17T17:50:52.000Z",
        "Links": [{"id": second["Id"], "url": site.origin + "/page_2.html"}],
    }
    assert second["LastModified"] is None
    assert (pages(web, crawl, "?limit=1&offset=1"), pages(web, crawl, "?offset=3")) == ([second], [])
    assert content(web, crawl, site.origin + "/site.css").content == b"p {}"


def test_depth_0_lists_one_page_which_still_lists_its_link(web, site, example):
    assert links(web, web.crawl(example, max_depth=0), site) == {"/web_page.html": ["/page_2.html"]}


def test_what_the_blocklist_names_is_neither_fetched_nor_listed(web, site):
    site.otherwise = lambda call: html("/a/private.html", "/b/private_x.html", "/public")
    assert links(web, web.crawl(site.origin, blocklist="/private"), site) == {"/": ["/public"], "/public": ["/public"]}
    assert site.fetched == ["/", "/public"]


def test_a_subtree_goes_by_whole_segments(web, site):
    site.otherwise = lambda call: html("/partners/a", "/partnership")
    crawl = web.crawl(site.origin + "/partners", scope="subtree")
    assert site.fetched == ["/partners", "/partners/a"]
    assert links(web, crawl, site)["/partners"] == ["/partners/a", "/partnership"]


def test_a_repeat_lists_the_latest_spider_and_a_revisit_gives_its_original(web, site):
    same = html("/")
    site.pages = {"/same": same, "/old": html()}
    site.pages["/"] = lambda call: html("/same") if "/old" in site.fetched else html("/same", "/old")
    crawl = web.wait_for_spiders(web.create("web", "site", site.origin, period="1s", options={"interval": 0}), 2)
    eventually(lambda: links(web, crawl, site) == {"/": ["/same"], "/same": ["/"]})
    found = [content(web, crawl, site.origin + path).content for path in ("/same", "/", "/old")]
    assert found == [same.body, html("/same").body, html().body]


def test_a_social_crawl_lists_the_linked_pages_of_all_its_spiders(web, world, site):
    site.otherwise = lambda call: html()
    world.add().links = [site.origin + "/first"]
    crawl_id = web.create("twitter", "search", "helium", period="1s", follow_links={"interval": 0})
    crawl = web.wait_for_spiders(crawl_id, 1)
    world.add().links = [site.origin + "/second"]
    web.wait(crawl_id, lambda crawl: len(pages(web, crawl)) == 2)
    assert list(links(web, crawl, site)) == ["/first", "/second"]


def test_the_command_follows_links(commands, home, twitter, world, site):
    write_config(home, web=LOOPBACK, platforms={"twitter": twitter})
    site.pages["/story"] = html()
    world.add().links = [site.origin + "/story"]
    (crawl,) = json.loads(commands.run("crawl", "twitter", "search", "helium", "--follow-links", "--json").stdout)
    assert (site.fetched, crawl["statistics"]["total_items"]) == (["/story"], 2)


def test_content_is_only_ever_a_download(web, site):
    page = "<meta charset=koi8-r><script>alert('мир')</script>\r\n"
    headers = {"Content-Type": "text/html", "Content-Encoding": "gzip"}
    site.pages = {
        "/": redirect("/a;b.html?sid=0123456789abcdef01234567"),
        "/a;b.html": Answer(gzip.compress(page.encode("koi8-r")), headers=headers),
        "/wide": Answer("мир".encode("utf-16"), headers={"Content-Type": "text/plain; charset=latin1"}),
        "/empty": Answer(),
    }
    crawl = web.crawl(site.origin, site.origin + "/wide", site.origin + "/empty", strategy="pages")
    binary, text = content(web, crawl, site.origin + "/#top"), content(web, crawl, site.origin, format="text")
    assert (binary.content, binary.headers["Content-Type"]) == (page.encode("koi8-r"), "application/octet-stream")
    assert (text.content, text.headers["Content-Type"]) == (page.encode(), "text/plain; charset=utf-8")
    for reply in (binary, text):
        assert reply.headers["Content-Disposition"] == 'attachment; filename="a_b.html"'
        assert reply.headers["Content-Security-Policy"].startswith("sandbox;")
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert (reply.headers["Archived-Url"], reply.headers["Archived-Whole"]) == (site.origin + "/a;b.html", "true")
    assert content(web, crawl, site.origin + "/wide", format="text").text == "мир"
    assert [content(web, crawl, site.origin + "/empty", format=form).text for form in ("text", "binary")] == ["", ""]
    assert web.call("HEAD", f"/crawl/{crawl['id']}/content", params={"url": site.origin}).status_code == 200


def test_content_that_was_cut_says_so(serve, site):
    api = serve(web=LOOPBACK | {"max_file_mb": 0.1})
    site.pages["/"] = Answer(b"x" * 10**6, headers={"Content-Type": "video/mp4"})
    reply = content(api, api.run("web", "pages", site.origin, options={"interval": 0}), site.origin)
    assert reply.headers["Archived-Whole"] == "false" and 0 < len(reply.content) < 10**6


def test_content_that_is_not_there_says_why(web, site, other):
    site.pages = {"/": html("/gone", "/loop", "/away"), "/loop": redirect("/loop"), "/away": redirect(other.origin)}
    crawl = web.crawl(site.origin)
    reasons = {
        "/gone": "(404)",
        "/loop": "circle",
        "/away": f"redirects to {other.origin}",
        "/x": "is not in the crawl",
    }
    for path, reason in reasons.items():
        reply = content(web, crawl, site.origin + path)
        assert (reply.status_code, reply.json()[1]["code"]) == (404, "not_archived") and reason in reply.text
    assert list(content(web, crawl, None).json()[1]["fields"]) == ["url"]
    assert list(content(web, crawl, site.origin, format="html").json()[1]["fields"]) == ["format"]
    assert web.call("GET", "/crawl/none/pages").status_code == 404
    for warc in Path(crawl["folder"]).glob("*.warc.gz"):
        warc.unlink()
    assert content(web, crawl, site.origin).status_code == 410


def test_a_large_file_goes_in_and_out_in_flat_memory(web, site):
    piece, count, digest = random.Random(1).randbytes(1 << 20), 64, hashlib.sha1()
    site.pages = {
        "/": html(),
        "/film": lambda call: Answer(iter([piece] * count), headers={"Content-Type": "video/mp4"}),
    }
    web.crawl(site.origin)  # so that imports do not count
    tracemalloc.start()
    try:
        crawl = web.crawl(site.origin + "/film")
        for part in content(web, crawl, site.origin + "/film", stream=True).iter_content(1 << 16):
            digest.update(part)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (digest.digest(), gaps_of(crawl)) == (hashlib.sha1(piece * count).digest(), [])
    assert peak < count * len(piece) / 4
