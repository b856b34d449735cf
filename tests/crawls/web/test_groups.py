"""A spider whose hosts are in several groups, so that its slices run at the same time."""

import random
import threading
import time
from collections import Counter
from contextlib import ExitStack

import pytest
from sqlalchemy import select

from apicrawler.crawls.web import turn, web_slice
from apicrawler.demo.simulator import Answer
from apicrawler.store import claims, frontier, groups
from apicrawler.store.schema import partitions, requests
from tests.support.archive import Archive
from tests.support.clusters import Cluster
from tests.support.daemons import eventually, gaps_of, write_config
from tests.support.sites import LOOPBACK, Site, html

ANYWHERE = {"interval": 0, "scope": "all"}
THROTTLED = Answer(status=429, headers={"Retry-After": "600"})


class Net:
    """Sites whose pages link to each other at random, and each show an image of another."""

    def __init__(self, sites, pages=8):
        self.sites, chance = sites, random.Random(1)
        urls = [f"{site.origin}/{number}" for site in sites for number in range(pages)]
        self.seed, self.links = urls[0], {url: chance.sample(urls, 4) for url in urls}
        for site in sites:
            site.pages = {"/i.png": Answer(b"png")}
            for number in range(pages):
                image = f'<img src="{chance.choice(sites).origin}/i.png">'
                site.pages[f"/{number}"] = html(*self.links[f"{site.origin}/{number}"], head=image)

    def depths(self, most=100):
        found, line = {self.seed: 0}, [self.seed]
        for url in line:
            for link in self.links[url]:
                if link not in found and found[url] < most:
                    found[link] = found[url] + 1
                    line.append(link)
        return found

    def fetched(self):
        """In the order of their requests."""
        calls = sorted((call.time, site.origin + call.path) for site in self.sites for call in site.calls)
        return [url for _, url in calls if not url.endswith("/robots.txt")]

    def pages(self):
        return [url for url in self.fetched() if url in self.links]


@pytest.fixture(scope="module")
def many_sites():
    with ExitStack() as stack:
        yield [stack.enter_context(Site()) for _ in range(12)]


@pytest.fixture
def net(many_sites):
    for site in many_sites:
        site.calls.clear()
    return Net(many_sites)


@pytest.fixture(autouse=True)
def six_groups(monkeypatch):
    monkeypatch.setitem(groups.COUNTS, "sqlite", 6)


@pytest.fixture
def apart(web, many_sites, net):
    """Two sites in different groups."""
    with database_of(web).read() as db:
        one, two, *_ = {groups.of_host(db, site.origin[7:]): site for site in many_sites}.values()
    return one, two


def database_of(web):
    return web.service.engine.context.database


def rows(web, table):
    with database_of(web).read() as db:
        return db.execute(select(table)).all()


def test_several_groups_archive_what_one_does(web, net, monkeypatch):
    crawl = web.crawl(net.seed, scope="all", max_depth=3)
    several = Counter(net.fetched())
    assert sorted(net.pages()) == sorted(net.depths(3))
    assert (crawl["statistics"]["total_items"], max(several.values())) == (len(net.depths(3)), 1)
    Archive(crawl).check()
    monkeypatch.setitem(groups.COUNTS, "sqlite", 1)
    web.crawl(net.seed, scope="all", max_depth=3)
    assert Counter(net.fetched()) == several + several


def test_breadth_first_holds_over_all_groups(web, net):
    web.crawl(net.seed, scope="all", max_depth=4, order="breadth_first")
    depths = net.depths(4)
    assert [depths[url] for url in net.pages()] == sorted(depths.values())


def test_a_group_sleeps_until_another_ends_the_depth(web, apart):
    (one, two), may_answer = apart, threading.Event()
    one.pages = {"/": html("/slow", two.origin + "/a"), "/slow": lambda call: may_answer.wait(60) and html()}
    two.pages = {"/a": html("/deeper"), "/deeper": html()}
    crawl_id = web.create("web", "site", one.origin, options=ANYWHERE | {"order": "breadth_first"})
    eventually(lambda: any(row.due_at > time.time() + 600 for row in rows(web, partitions)))
    assert two.fetched == ["/a"]
    may_answer.set()
    web.wait(crawl_id)
    assert two.fetched == ["/a", "/deeper"]


def test_max_items_is_met_exactly_and_a_resume_gets_the_rest(web, net):
    crawl = web.run("web", "pages", *net.links, max_items=17, options={"interval": 0})
    assert (crawl["stop_reason"], crawl["counted_items"], len(net.pages())) == ("max_items", 17, 17)
    assert gaps_of(web.wait(web.resume(crawl["id"], max_items=0))) == []
    assert sorted(net.pages()) == sorted(net.links)


def test_max_urls_holds_over_all_groups(web, net):
    web.crawl(net.seed, scope="all", max_depth=9, max_urls=30)
    assert len(net.pages()) == len(set(net.pages())) == 30


def test_a_group_that_gets_work_after_its_last_look_does_not_sleep(web, site):
    site.pages["/"] = THROTTLED
    web.wait(web.create("web", "site", site.origin, options=ANYWHERE), lambda c: c["spiders"][0]["waiting_reason"])
    with database_of(web).write() as db:
        now, due_in = time.time(), []
        for is_woken in (True, False):
            claim = claims.take(db, claims.first_in_line(db, "daemon", "web", 1)[0], "daemon")
            claims.wake_groups(db, claim.spider_id, [claim.partition] * is_woken, now)
            claims.release(db, claim, now, now + 600, "pacing")
            due_in.append(db.scalar(select(partitions.c.due_at)) - now)
    assert due_in[0] < 60 < due_in[1]


def test_linked_pages_pass_to_the_next_spider_group_by_group(web, world, apart):
    one, two = apart
    one.pages["/a"] = THROTTLED
    two.pages["/b"] = lambda call: time.sleep(2.5) or html(head='<img src="/i.png">')
    world.add().links = [one.origin + "/a", two.origin + "/b"]
    crawl_id = web.create("twitter", "search", "helium", period="1s", follow_links={"interval": 0})
    web.wait_for_spiders(crawl_id, 2)
    assert (one.fetched, two.fetched) == (["/a"], ["/b", "/i.png"])
    assert [host["host"] for host in eventually(lambda: throttled_hosts(web, crawl_id))] == [one.origin[7:]]


def throttled_hosts(web, crawl_id):
    return web.get(f"/crawl/{crawl_id}/overview")["throttled_hosts"]


def test_a_turn_ends_but_not_at_the_cost_of_a_slow_download_or_its_neighbours(web, site, monkeypatch):
    def slow(call):
        eventually(lambda: "/14" in site.fetched)
        return html()

    monkeypatch.setattr(web_slice, "_TURN", 0.2)
    monkeypatch.setattr(turn, "_FIRST_PATIENCE", 0.2)
    site.pages = {"/": html("/slow", *map(str, range(40))), "/slow": slow}
    site.otherwise = lambda call: time.sleep(0.05) or html()
    crawl_id = web.create("web", "site", site.origin, options={"interval": 0, "connections_per_host": 2})
    eventually(lambda: any(row.claim > 2 for row in rows(web, partitions)))
    crawl = web.wait(crawl_id)
    assert (crawl["statistics"]["total_items"], len(site.fetched), gaps_of(crawl)) == (42, 42, [])


@pytest.mark.parametrize(("before", "after"), [(1, 6), (6, 1)])
def test_a_running_crawl_is_regrouped(web, net, monkeypatch, before, after):
    monkeypatch.setitem(groups.COUNTS, "sqlite", before)
    for site in net.sites:
        site.pages["/0"] = THROTTLED
    web.create("web", "pages", *(site.origin + "/0" for site in net.sites), options={"interval": 0})
    eventually(lambda: (held := rows(web, partitions)) and all(row.due_at > time.time() + 60 for row in held))
    with database_of(web).write() as db:
        monkeypatch.setitem(groups.COUNTS, "sqlite", after)
        frontier.regroup(db)
        places = {(row.host, row.partition) for row in db.execute(select(requests))}
        assert places == {(site.origin[7:], groups.of_host(db, site.origin[7:])) for site in net.sites}
        assert {(row.name, row.platform) for row in db.execute(select(partitions))} == {(g, "web") for _, g in places}


def test_a_foreground_crawl_on_postgresql(commands, home, cluster, net):
    write_config(home, cluster=cluster, web=LOOPBACK)
    options = ANYWHERE | {"max_depth": 3, "order": "breadth_first"}
    ended = commands.run("crawl", "web", "site", net.seed, *(f"--option={name}={v}" for name, v in options.items()))
    assert ended.returncode == 0, ended.stderr
    depths = net.depths(3)
    assert [depths[url] for url in net.pages()] == sorted(depths.values())


def test_workers_share_a_crawl_and_its_max_items(commands, cluster, net):
    machines = Cluster(commands, cluster, web=LOOPBACK)
    api = machines.serve()
    machines.add_workers(2, "--threads", 3)
    crawl = api.run("web", "site", net.seed, max_items=40, options=ANYWHERE | {"max_depth": 20, "interval": 50})
    assert (crawl["stop_reason"], crawl["counted_items"], len(net.pages())) == ("max_items", 40, 40)
    crawl = api.wait(api.resume(crawl["id"], max_items=0))
    assert sorted(net.pages()) == sorted(net.depths())
    assert max(Counter(net.fetched()).values()) == 1
    assert len(crawl["spiders"][0]["warcs"]) > 2  # one writer would have made one before the resume, and one after
    Archive(crawl).check()
