"""Politeness, robots.txt, the address rule, and hosts that misbehave."""

import itertools
import random
import threading
import time
from collections import Counter
from itertools import pairwise

from apicrawler.demo.simulator import Answer
from tests.support.archive import Archive
from tests.support.daemons import NOWHERE, eventually, gaps_of, write_config
from tests.support.sites import LOOPBACK, html


def pauses(site):
    return [later.time - earlier.time for earlier, later in pairwise(site.calls)]


def test_two_crawls_share_one_hosts_interval_and_take_turns(web, site):
    site.otherwise = lambda call: html(*(f"{n}" for n in range(4)))
    crawl_ids = [web.create("web", "site", f"{site.origin}/{name}/", options={"interval": 200}) for name in "ab"]
    assert [web.wait(crawl_id)["statistics"]["total_items"] for crawl_id in crawl_ids] == [5, 5]
    assert sum(pauses(site)) >= 0.19 * (len(site.calls) - 1)
    assert {path[1] for path in site.fetched[:4]} == {"a", "b"}


def test_a_longer_crawl_delay_wins(web, site):
    site.pages = {"/robots.txt": Answer(b"User-agent: APICrawler\nCrawl-delay: 1"), "/": html("/a")}
    web.crawl(site.origin)
    assert sum(pauses(site)) >= 1.9


def test_a_hanging_host_and_a_throttled_one_delay_no_other(web, site, other):
    released = threading.Event()
    other.pages["/"] = lambda call: released.wait(60) and html()
    site.otherwise = lambda call: html(*(f"/{n}" for n in range(20)))
    with type(site)() as throttled:
        throttled.pages["/"] = Answer(status=429, headers={"Retry-After": "600"})
        crawl_id = web.create("web", "site", other.origin, throttled.origin, site.origin, options={"interval": 0})
        web.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 21, seconds=20)
        released.set()
        web.wait(
            crawl_id, lambda crawl: crawl["spiders"][0]["waiting_reason"] and crawl["statistics"]["total_items"] == 22
        )
        assert throttled.fetched == ["/"]


def test_retry_after_is_honoured_and_the_page_then_comes(web, site):
    answers = iter([Answer(status=503, headers={"Retry-After": "1"}), html()])
    site.pages["/"] = lambda call: next(answers)
    assert web.crawl(site.origin)["statistics"]["total_items"] == 1
    assert pauses(site)[-1] >= 1


def test_a_failing_robots_txt_blocks_the_host_until_it_can_be_read(web, site):
    site.pages = {"/robots.txt": Answer(status=500), "/": html()}
    crawl = web.crawl(site.origin)
    assert (site.fetched, crawl["stop_reason"]) == ([], "failed")
    assert "robots.txt" in crawl["spiders"][0]["error"]
    del site.pages["/robots.txt"]
    crawl = web.wait(web.resume(crawl["id"]))
    assert (site.fetched, gaps_of(crawl)) == (["/"], [])


def test_robots_txt_may_be_ignored_only_within_a_scope(web, site):
    site.pages = {"/robots.txt": Answer(b"User-agent: *\nDisallow: /"), "/": html()}
    assert gaps_of(web.crawl(site.origin, respect_robots=False, scope="all")) == [("robots", site.origin)]
    assert web.crawl(site.origin, respect_robots=False)["statistics"]["total_items"] == 1


def test_dead_hosts_and_broken_pages_are_gaps_and_the_crawl_finishes(web, site):
    site.pages = {
        "/": html("/broken", head=f'<img src="{NOWHERE}/a.png"><img src="{NOWHERE}/b.png">'),
        "/broken": Answer(status=500),
    }
    crawl = web.crawl(site.origin)
    assert (crawl["stop_reason"], gaps_of(crawl)) == ("ended", [("unreachable", site.origin)] * 3)


def test_a_body_that_drips_is_cut_and_marked(web, site):
    site.pages["/"] = lambda call: Answer(
        (time.sleep(0.05) or b"<p>more</p>" for _ in range(200)), headers={"Content-Type": "text/html"}
    )
    crawl = web.crawl(site.origin, timeout_ms=500)
    assert (Archive(crawl).check().responses[-1].fields["WARC-Truncated"], gaps_of(crawl)) == (
        "time",
        [("truncated", site.origin)],
    )


def test_requests_that_fail_together_do_not_give_their_host_up(serve, site):
    together, numbers = threading.Barrier(8), itertools.count()

    def restart_once(call):
        if call.path != "/robots.txt" and next(numbers) < together.parties:
            together.wait(20)
            return Answer(status=503)
        return html()

    site.pages, site.otherwise = {"/": html(*range(20))}, restart_once
    api = serve(web=LOOPBACK, fetch={"backoff_seconds": 0.5, "attempts": 4})
    crawl = api.run("web", "site", site.origin, options={"interval": 0, "connections_per_host": together.parties})
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (21, [])


def test_other_types_are_not_downloaded(web, site):
    site.pages = {
        "/": html("/big.zip"),
        "/big.zip": Answer(b"x" * 999_999, headers={"Content-Type": "application/zip"}),
    }
    archive = Archive(web.crawl(site.origin, mime_types=["text"])).check()
    assert (len(archive.subjects("schema:WebPage")), archive.responses[-1].body) == (1, b"")


def test_loopback_is_refused_over_rest_and_allowed_when_typed(serve, commands, site):
    site.pages["/"] = html(head=f'<img src="{site.origin.replace("127.0.0.1", "127.0.0.2")}/a.png">')
    api = serve()
    crawl = api.run("web", "site", site.origin)
    assert (site.calls, gaps_of(crawl)) == ([], [("address_refused", site.origin)])
    assert "allow_networks" in crawl["spiders"][0]["error"]
    pretended = {"id": "p", "platform": "web", "strategy": "site", "parameters": [site.origin]}
    api.call("POST", "/crawls?attendant=command-0123456789abcdef", pretended)
    api.wait("p")
    assert site.calls == []

    typed = commands.run("crawl", "web", "site", site.origin, "-o", "interval=0")
    assert (typed.returncode, site.fetched) == (0, ["/"])
    assert "127.0.0.2" in typed.stdout and "allow_networks" in typed.stdout


def test_after_kills_each_page_is_there_once(commands, home, site):
    chance = random.Random(3)
    site.otherwise = lambda call: (
        time.sleep(0.01) or html(*(f"/{(int(call.path[1:]) * 7 + n) % 900}" for n in range(1, 9)))
    )
    write_config(home, web=LOOPBACK)
    process, api = commands.serve()
    crawl_id = api.create(
        "web", "site", site.origin + "/0", options={"interval": 0, "connections_per_host": 2, "max_depth": 99}
    )
    for before in itertools.islice(iter(lambda: len(site.calls), None), 4):
        eventually(lambda: len(site.calls) > before + 20 or api.show(crawl_id)["status"] == "stopped")  # noqa: B023
        time.sleep(chance.random() * 0.7)
        process.kill()
        process.wait()
        process, api = commands.serve()
    archive = Archive(api.wait(crawl_id)).check()
    archived = Counter(
        r.fields["WARC-Target-URI"] for r in archive.responses if "robots" not in r.fields["WARC-Target-URI"]
    )
    assert (len(archived), set(archived.values()), len(archive.subjects("schema:WebPage"))) == (900, {1}, 900)
    assert len(site.fetched) > 900, "no kill cost a fetch, so none fell inside the crawl"
