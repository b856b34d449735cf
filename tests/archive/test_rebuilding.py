"""Rebuilding gives what the crawl gave, and survives a kill."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from apicrawler.dates import iso
from apicrawler.demo.bluesky import SimulatedBluesky
from apicrawler.demo.flickr import SimulatedFlickr
from apicrawler.demo.youtube import SimulatedYouTube
from apicrawler.platforms.twitter import replies
from tests.support.archive import Archive
from tests.support.daemons import eventually
from tests.support.sites import LOOPBACK, Site, html, redirect

KILLED = """
import os, sys
from apicrawler.archive import replacing
from apicrawler.cli.commands import app
finish, calls = replacing.finish_swaps, []
def dying(*arguments):
    calls.append(1)
    if len(calls) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)
    finish(*arguments)
replacing.finish_swaps = dying
app(["rebuild", "--crawl", "c", "--home", sys.argv[1]])
"""


@pytest.fixture(autouse=True)
def posts(world):
    for post in world.fill(110)[:3]:
        world.add(parent=post)


def rebuilt(api, crawl_id):
    (report,) = api.call("POST", f"/crawl/{crawl_id}/rebuild").json()
    assert (report["error"], bool(report["spiders_rebuilt"])) == (None, True)
    assert api.get(f"/crawl/{crawl_id}/verify")["problems"] == []
    return Archive(api.show(crawl_id)).check()


def assert_same_again(api, crawl):
    before = Archive(crawl)
    after = rebuilt(api, crawl["id"])
    assert before.quads and set(after.quads) == set(before.quads)
    assert sorted(after.outlinks) == sorted(before.outlinks)


def count(api, pattern):
    reply = api.call("GET", "/sparql", params={"query": f"SELECT (COUNT(*) AS ?n) {{ {pattern} }}"})
    return int(reply.json()["results"]["bindings"][0]["n"]["value"])


def test_social_platforms_come_out_the_same(serve, world, twitter, mastodon):
    with SimulatedBluesky(world) as bluesky, SimulatedFlickr(world) as flickr, SimulatedYouTube(world) as youtube:
        others = {"twitter": twitter, "bluesky": bluesky, "flickr": flickr, "youtube": youtube}
        api = serve(platforms=others | {"mastodon": mastodon}, output={"rotate_mb": 0.02})
        ids = [api.create(name, "search", "helium", max_items=0) for name in others]
        ids.append(api.create("mastodon", "hashtag", "helium", max_items=0, options={"comments": True}))
        for crawl in list(map(api.wait, ids)):
            assert_same_again(api, crawl)


def test_a_website_with_revisits_and_redirects_comes_out_the_same(serve):
    api = serve(web=LOOPBACK)
    with Site() as site:
        start = html(
            "/a", "/moved", "/missing", "/blocked", head='<title>T</title><link rel="stylesheet" href="/s.css">'
        )
        site.pages = {"/": start, "/a": html("/"), "/moved": redirect("/b"), "/b": html()}
        api.create("web", "site", site.origin, id="c", period="1s", options={"interval": 0, "blocklist": "blocked"})
        api.wait_for_spiders("c", 2)
        crawl = api.stop("c")
    assert "revisit" in {record.kind for record in Archive(crawl).records} and b"redirectsTo" in Archive(crawl).nquads
    assert_same_again(api, crawl)


def test_linked_pages_come_out_the_same(serve, world, twitter):
    api = serve(web=LOOPBACK, platforms={"twitter": twitter})
    with Site() as site:
        site.pages = {"/short": redirect("/story"), "/story": html("/other")}
        world.add("argon", at=world.clock() - 60).links[:] = [f"{site.origin}/short#part"]
        crawl = api.run("twitter", "search", "argon", follow_links={"interval": 0})
    assert site.fetched == ["/short", "/story"]
    assert_same_again(api, crawl)


def test_a_mended_parser_replaces_the_files_and_the_graph(api, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(replies, "_whole_text", lambda tweet: "wrong")
        broken.setattr(replies, "web_links", lambda links: [])
        crawl = api.run("twitter", "search", "helium", id="c", max_items=30)
    assert eventually(lambda: count(api, '?s ?p "wrong"')) and not Archive(crawl).outlinks
    after = rebuilt(api, "c")
    assert after.outlinks and b'"wrong"' not in after.nquads
    eventually(lambda: not count(api, '?s ?p "wrong"') and count(api, "?s ?p ?o") == len(set(after.quads)))


def test_lost_triples_come_back_but_a_damaged_warc_changes_nothing(api):
    crawl = api.run("twitter", "search", "helium", id="c", max_items=30)
    before = Archive(crawl)
    next(Path(crawl["folder"]).glob("*.nq.gz")).unlink()
    after = rebuilt(api, "c")
    assert after.post_ids == before.post_ids
    before.warcs[0].write_bytes(before.warcs[0].read_bytes()[:-900])
    (report,) = api.call("POST", "/campaign/default/rebuild").json()
    assert before.warcs[0].name in report["error"]
    assert after._content("*.nq.gz") == after.nquads


@pytest.mark.parametrize("swap", [2, 3])
def test_a_kill_half_way_loses_nothing(serve, twitter, home, swap):
    sections = {"platforms": {"twitter": twitter}, "output": {"rotate_mb": 0.01}}
    before = Archive(serve(**sections).run("twitter", "search", "helium", id="c", max_items=200))
    assert subprocess.run([sys.executable, "-c", KILLED, home, str(swap)]).returncode == -signal.SIGKILL
    api = serve(**sections)
    after = Archive(api.show("c"))
    assert (set(after.quads), set(after.outlinks)) == (set(before.quads), set(before.outlinks))
    assert api.get("/crawl/c/verify")["problems"] == []
    assert set(rebuilt(api, "c").quads) == set(before.quads)


def ends_of(archive):
    return archive.values(archive.crawl["graph"], "prov:endedAtTime")


def test_a_crawl_that_is_stopped_between_spiders_has_an_end_each_time(api):
    api.create("twitter", "search", "helium", id="c", period="1h")
    assert not ends_of(Archive(api.wait_for_spiders("c", 1)))
    for times in (1, 2):
        stopped = Archive(api.stop("c")).check()
        assert len(ends_of(stopped)) == times
        assert api.get("/crawl/c/verify")["problems"] == []
        api.call("POST", "/resume/c")
    eventually(lambda: count(api, f"<{stopped.crawl['graph']}> <http://www.w3.org/ns/prov#endedAtTime> ?at") == 2)
    assert_same_again(api, api.stop("c"))


def test_a_crawl_whose_last_spider_found_nothing_has_an_end(api):
    crawl = api.run("twitter", "search", "helium", period="1s", end_date=iso(time.time() + 2.9))
    assert crawl["spiders"][-1]["statistics"]["total_items"] == 0
    assert len(ends_of(Archive(crawl).check())) == 1
    assert_same_again(api, crawl)
