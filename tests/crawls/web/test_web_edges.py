"""Website crawls across slices, restarts and spiders, and with large frontiers."""

import resource
import time
from itertools import pairwise

import pytest
from sqlalchemy import select

from apicrawler.crawls.web import permissions
from apicrawler.crawls.web.open_files import allow_open_files
from apicrawler.demo.simulator import Answer
from apicrawler.model import WEB, Request
from apicrawler.store import claims, frontier, work
from apicrawler.store.schema import partitions
from tests.support.daemons import eventually, gaps_of
from tests.support.sites import LOOPBACK, html, redirect

QUICK = {"interval": 0}
THROTTLED = Answer(status=429, headers={"Retry-After": "600"})


def ended(web, *seeds, **options):
    return web.wait(web.create("web", "site", *seeds, options=QUICK | options))


def waiting(api, crawl_id):
    return api.wait(crawl_id, lambda crawl: crawl["spiders"][0]["waiting_reason"])


def test_a_redirect_of_robots_txt_is_followed_though_the_interval_ends_the_slice(web, site):
    site.pages = {"/robots.txt": redirect("/rules"), "/rules": Answer(b""), "/": html()}
    ended(web, site.origin, interval=1200)
    assert [call.path for call in site.calls] == ["/robots.txt", "/rules", "/"]


def test_a_robots_txt_that_redirects_to_an_error_is_given_up(web, site):
    site.pages = {"/robots.txt": redirect("/rules"), "/rules": Answer(status=500)}
    assert (ended(web, site.origin)["stop_reason"], site.fetched) == ("failed", ["/rules"] * 4)


def test_a_robots_txt_that_redirects_to_the_seed_does_not_cost_it(web, site):
    site.pages = {"/robots.txt": redirect("/"), "/": html("/a"), "/a": html()}
    assert ended(web, site.origin)["statistics"]["total_items"] == 2


def test_a_redirect_of_robots_txt_keeps_the_interval_of_the_host_it_leads_to(web, site, other):
    site.pages = {"/robots.txt": redirect(other.origin + "/rules"), "/": html()}
    other.pages["/"] = html()
    ended(web, site.origin, other.origin, interval=300)
    assert min(later.time - earlier.time for earlier, later in pairwise(other.calls)) > 0.2


def test_retry_after_outlasts_a_restart(serve, site):
    site.otherwise = lambda call: THROTTLED
    api = serve(web=LOOPBACK)
    waiting(api, api.create("web", "site", site.origin + "/a", options=QUICK))
    api = serve(web=LOOPBACK)
    waiting(api, api.create("web", "site", site.origin + "/b", options=QUICK))
    assert [call.path for call in site.calls] == ["/robots.txt", "/a"]


def test_a_sites_pages_are_kept_for_a_resume_if_robots_txt_fails_after_a_restart(serve, site):
    site.pages = {"/": html("/a", "/b"), "/a": html(), "/b": html()}
    crawl = serve(web=LOOPBACK).run("web", "site", site.origin, max_items=1, options=QUICK)
    site.pages["/robots.txt"] = Answer(status=500)
    api = serve(web=LOOPBACK)
    assert api.wait(api.resume(crawl["id"], max_items=0))["stop_reason"] == "failed"
    del site.pages["/robots.txt"]
    assert (gaps_of(api.wait(api.resume(crawl["id"]))), site.fetched) == ([], ["/", "/a", "/b"])


def test_a_host_that_was_down_is_tried_again_within_a_long_slice(web, site, other, monkeypatch):
    def links_to_it_later(call):
        eventually(lambda: len(other.calls) == 3)
        time.sleep(1)
        del other.pages["/robots.txt"]
        return html(other.origin + "/late")

    monkeypatch.setattr(permissions, "_OBSTACLE_LASTS", 0.3)
    other.pages = {"/robots.txt": Answer(status=500), "/late": html()}
    site.pages = {"/": html(other.origin + "/early", "/slow"), "/slow": links_to_it_later}
    ended(web, site.origin, scope="all")
    assert other.fetched == ["/late"]


def test_a_throttled_link_does_not_hold_up_the_next_spider(web, world, site):
    site.pages["/a"] = THROTTLED
    world.add().links = [site.origin + "/a"]
    crawl_id = web.create("twitter", "search", "helium", period="2s", follow_links=QUICK)
    web.wait(crawl_id, lambda crawl: crawl["spiders"][0]["dates"]["actual_end_date"] != "None")
    assert site.fetched == ["/a"]


def test_links_are_not_left_to_a_spider_that_max_items_rules_out(web, world, site):
    site.otherwise = lambda call: html()
    world.add().links = [f"{site.origin}/{number}" for number in range(8)]
    crawl = web.run("twitter", "search", "helium", period="1s", max_items=1, follow_links={"interval": 300})
    assert (crawl["stop_reason"], len(site.fetched)) == ("max_items", 8)


def test_a_circle_of_redirects_is_a_gap_though_each_was_linked_to(web, site):
    site.pages = {"/": html("/a", "/b"), "/a": redirect("/b"), "/b": redirect("/a")}
    assert set(gaps_of(ended(web, site.origin))) == {("trap", site.origin)}


def test_requisites_that_nest_without_end_are_a_gap(web, site):
    site.pages["/"] = html(head='<link rel="stylesheet" href="/1">')
    site.otherwise = lambda call: Answer(
        f'@import "/{int(call.path[1:]) + 1}";'.encode(), headers={"Content-Type": "text/css"}
    )
    assert (gaps_of(ended(web, site.origin)), len(site.fetched)) == ([("trap", site.origin)], 6)


def test_breadth_first_sleeps_while_the_last_page_of_a_depth_waits(web, site):
    site.pages = {"/": html("/a", "/b"), "/a": html("/deeper"), "/b": THROTTLED}
    waiting_until = time.time() + 500
    web.create("web", "site", site.origin, options=QUICK | {"order": "breadth_first"})

    def sleeps():
        with web.service.engine.context.database.read() as db:
            return db.scalar(select(partitions.c.id).where(partitions.c.due_at > waiting_until))

    eventually(sleeps)
    assert site.fetched == ["/", "/a", "/b"]


def test_a_low_limit_on_open_files_is_raised():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
    try:
        allow_open_files()
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 256
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))


@pytest.mark.parametrize("hosts", [1, 2000])
def test_a_slices_queries_do_not_read_the_whole_frontier(web, site, hosts):
    site.pages["/"] = THROTTLED
    waiting(web, web.create("web", "site", site.origin, options=QUICK))
    steps = []
    with web.service.engine.context.database.write() as db:
        row = db.execute(select(partitions)).one()
        urls = [f"http://127.0.0.1:{number % hosts + 1}/{number}" for number in range(4000)]
        work.add_requests(db, row.spider_id, [work.Task.of(Request(url, depth=1)) for url in urls])
        db.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
        now = time.time()
        claim = claims.Claim(row.id, row.claim, WEB, WEB, row.spider_id, 1)
        frontier.waiting_hosts(db, claim, "", 10)
        assert frontier.due_at_host(db, claim, "127.0.0.1:1", 5, now, [], 10)
        claims.release(db, claim, now, now + 600, "pacing")
        db.connection.driver_connection.set_progress_handler(None, 1)
        frontier.hand_over(db, row.spider_id)  # these URLs are not to be fetched
    assert len(steps) < len(urls)


def test_an_image_is_still_a_requisite_if_max_urls_refuses_the_link_to_it(web, site):
    site.pages = {"/": html("/i.png", head='<img src="/i.png">'), "/i.png": Answer(b"png")}
    assert (ended(web, site.origin, max_urls=1)["statistics"]["total_items"], site.fetched) == (1, ["/", "/i.png"])
