"""`follow_links`: the pages that posts link to."""

import time

import pyoxigraph
import pytest

from apicrawler.demo.simulator import Answer
from apicrawler.outputs.terms import PREFIXES
from tests.support.archive import Archive
from tests.support.daemons import NOWHERE, gaps_of
from tests.support.sites import html, redirect

QUICK = {"interval": 0}


def post_linking(world, *links):
    post = world.add()
    post.links = list(links)
    return post


def test_links_are_resolved_archived_once_and_reachable_from_the_post(web, world, site, other):
    other.pages["/short"] = redirect(site.origin + "/story")
    site.pages = {"/story": html("/unrelated", head='<img src="/photo.png">'), "/photo.png": Answer(b"png")}
    post_linking(world, other.origin + "/short")
    post_linking(world, site.origin + "/story#part", NOWHERE + "/dead")
    crawl = web.run("twitter", "search", "helium", follow_links=QUICK)
    assert (other.fetched, site.fetched) == (["/short"], ["/story", "/photo.png"])
    assert (crawl["stop_reason"], gaps_of(crawl)) == ("ended", [("unreachable", NOWHERE + "/dead")])
    assert web.get(f"/crawl/{crawl['id']}/coverage")[0]["complete"]

    archive, store = Archive(crawl).check(), pyoxigraph.Store()
    store.extend(archive.quads)
    path = "?post a sioc:Post; sioc:links_to/(dcterms:isPartOf|ac:redirectsTo)* ?page."
    path += " ?page a schema:WebPage; prov:wasDerivedFrom ?record"
    rows = list(store.query(f"SELECT * {{ {path} }}", prefixes=PREFIXES, use_default_graph_as_union=True))
    (story,) = [r for r in archive.responses if r.fields["WARC-Target-URI"].endswith("/story")]
    assert [str(row["record"]) for row in rows] == [story.fields["WARC-Record-ID"]] * 2


def test_links_are_still_fetched_once_max_items_is_reached(web, world, site):
    site.otherwise = lambda call: html()
    for number in range(30):
        post_linking(world, f"{site.origin}/{number}")
    crawl = web.run("twitter", "search", "helium", max_items=10, follow_links=QUICK)
    assert (crawl["stop_reason"], crawl["counted_items"], len(site.fetched)) == ("max_items", 10, 10)


def test_the_cap_is_a_gap(web, world, site):
    post_linking(world, *(f"{site.origin}/{number}" for number in range(9)))
    crawl = web.run("twitter", "search", "helium", follow_links=QUICK | {"max_urls": 4})
    assert (len(site.fetched), gaps_of(crawl).count(("max_urls", "linked pages"))) == (4, 1)


def test_a_slow_site_holds_up_no_later_spider_and_each_url_is_fetched_once_a_crawl(web, world, site):
    site.otherwise = lambda call: html()
    links = [f"{site.origin}/{number}" for number in range(12)]
    post_linking(world, *links)
    crawl_id = web.create("twitter", "search", "helium", period="1s", follow_links={"interval": 500})
    web.wait_for_spiders(crawl_id, 1)
    assert len(site.fetched) < 12
    post_linking(world, links[0], site.origin + "/new")
    web.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 2 + 13)
    crawl = web.stop(crawl_id)
    assert (len(site.fetched), [gap for gap in gaps_of(crawl) if gap[0] != "ordered"]) == (13, [])
    Archive(crawl).check()


def test_spiders_that_are_shorter_than_a_hosts_pause_still_get_their_turn(web, world, site):
    refusals = [Answer(status=429, headers={"Retry-After": "4"})]
    site.otherwise = lambda call: refusals.pop() if refusals and call.path == "/story" else html()
    post_linking(world, site.origin + "/story")
    crawl_ids = [web.create("twitter", "search", "helium", period="1s", follow_links=QUICK) for _ in range(3)]
    for crawl_id in crawl_ids:
        web.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 2)
    assert site.fetched == ["/story"] * 4


def test_a_posts_link_cannot_lead_into_the_network(api, world, site):
    post_linking(world, site.origin + "/admin")
    crawl = api.run("twitter", "search", "helium", follow_links=True)
    assert (site.calls, gaps_of(crawl)) == ([], [("address_refused", site.origin + "/admin")])


@pytest.mark.parametrize(("given", "field"), [("yes", "follow_links"), ({"max_dept": 1}, "follow_links.max_dept")])
def test_a_bad_value_is_named(api, given, field):
    reply = api.call(
        "POST", "/crawls", {"platform": "twitter", "strategy": "search", "parameters": ["a"], "follow_links": given}
    )
    assert list(reply.json()[1]["fields"]) == [field]


def test_posts_and_pages_that_are_committed_together_both_reach_the_files(web, world, twitter, site):
    site.otherwise = lambda call: time.sleep(0.02) or html()
    for number, post in enumerate(world.fill(1500)):
        post.links = [f"{site.origin}/{number // 20}"]
    twitter.intercept = lambda call: time.sleep(0.12)
    archive = Archive(web.run("twitter", "search", "helium", max_items=0, follow_links=QUICK)).check()
    assert (len(archive.posts), len(archive.responses)) == (1500, 15 + 75 + 1)
