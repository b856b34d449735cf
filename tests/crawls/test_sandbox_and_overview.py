import shutil
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.dates import END_OF_TIME, listed, utc
from apicrawler.demo.simulator import Answer
from tests.support.daemons import eventually
from tests.support.sites import LOOPBACK, Site, html

QUICK = {"interval": 0}


@pytest.fixture
def site():
    with Site() as site:
        yield site


def overview(api, crawl_id):
    return api.get(f"/crawl/{crawl_id}/overview")


def test_a_sandbox_crawl_runs_once_and_ends_at_100_whatever_resumes_it(api, world):
    world.fill(300, "helium")
    crawl = api.run("mastodon", "hashtag", "helium", environment="sandbox", period="1s", max_items=30)
    assert (crawl["period"], crawl["total_spiders"], crawl["stop_reason"]) == (None, 1, "max_items")
    for max_items in (0, 101):
        assert "sandbox" in api.call("POST", f"/resume/{crawl['id']}", {"max_items": max_items}).text
    assert "Resume it" in crawl["spiders"][0]["gaps"][-1]["message"]
    crawl = api.wait(api.resume(crawl["id"], max_items=100))
    assert crawl["statistics"]["total_items"] == 100
    assert "create the crawl again" in crawl["spiders"][0]["gaps"][-1]["message"]
    assert api.call("POST", f"/resume/{crawl['id']}").status_code == 400


def test_the_bound_holds_within_a_page(api, world):
    world.fill(300, "helium")
    crawl = api.run("twitter", "search", "helium", environment="sandbox", max_items=97)
    crawl = api.wait(api.resume(crawl["id"], max_items=100)) if crawl["counted_items"] < 100 else crawl
    assert 90 < crawl["statistics"]["total_items"] <= 100


def test_a_sandbox_site_and_linked_pages_are_bounded(serve, site, mastodon, world):
    api = serve(web=LOOPBACK, platforms={"mastodon": mastodon})
    site.otherwise = lambda call: html(*(f"/{n}" for n in range(300)), head='<link rel="stylesheet" href="/s.css">')
    api.run("web", "site", site.origin, environment="sandbox", options=QUICK)
    assert len(site.fetched) == 100
    for number in range(120):
        world.add("helium").links[:] = [f"{site.origin}/linked{number}"]
    crawl = api.run(
        "mastodon",
        "hashtag",
        "helium",
        environment="sandbox",
        follow_links=QUICK | {"max_depth": 1, "blocklist": "example"},
    )
    assert (crawl["counted_items"], len(site.fetched)) == (50, 150)


def test_a_sandbox_crawl_is_delivered_nowhere(serve, mastodon, world, home, tmp_path):
    def graphs(api):
        api.call("POST", "/outputs/deliver", {"again": True})
        reply = api.call("POST", "/sparql", data={"query": "SELECT DISTINCT ?g { GRAPH ?g { ?s ?p ?o } }"})
        return {row["g"]["value"] for row in reply.json()["results"]["bindings"]}

    (actions := tmp_path / "action").mkdir()
    settings = {"platforms": {"mastodon": mastodon}, "heritrix": {"action_dir": str(actions)}}
    api = serve(**settings)
    for tag in ("trial", "earnest"):
        world.add(tag)
    trial = api.run("mastodon", "hashtag", "trial", environment="sandbox")
    earnest = api.run("mastodon", "hashtag", "earnest")
    assert trial["statistics"]["total_outlinks"] and trial["statistics"]["total_triples"]
    assert graphs(api) == {earnest["graph"]}
    assert "sandbox" in api.call("POST", "/outputs/deliver", {"again": True, "crawl_ids": [trial["id"]]}).text
    api.service.engine.context.deliveries.close()
    (store,) = [path.parent.parent for path in home.rglob("CURRENT")]
    shutil.rmtree(store / "db")
    assert graphs(serve(**settings)) == {earnest["graph"]}
    sent = "".join(path.read_text() for path in actions.iterdir() if path.is_file())
    assert "example.org/earnest" in sent and "example.org/trial" not in sent


def test_the_overview_follows_a_crawl_through_a_stop_and_a_resume(serve, site):
    api, go_on = serve(web=LOOPBACK | {"threads": 1}), threading.Event()
    site.otherwise = lambda call: (len(site.fetched) <= 4 or go_on.wait(20)) and html()
    first = api.create("web", "pages", *(f"{site.origin}/{n}" for n in range(10)), options=QUICK)
    eventually(lambda: overview(api, first)["urls_to_do"] == 6)
    other = {"platform": "web", "strategy": "pages", "parameters": [f"{site.origin}/other"], "options": QUICK}
    queued = [crawl["id"] for crawl in api.call("POST", "/crawls", [other] * 2).json()]  # due at the same instant
    eventually(lambda: overview(api, queued[1])["spiders"])
    assert [overview(api, crawl)["queue_number"] for crawl in (first, *queued)] == [0, 1, 2]
    assert overview(api, first)["seconds_left"] is not None and overview(api, queued[0])["seconds_left"] is None
    api.stop(first)
    assert (overview(api, first)["urls_to_do"], overview(api, first)["queue_number"]) == (6, None)
    go_on.set()
    crawl, view = api.wait(api.resume(first)), overview(api, first)
    assert (view["urls_to_do"], view["seconds_left"], view["spiders"]) == (0, 0, {"finished": 1})
    assert view["statistics"] == crawl["statistics"] and view["cpu_seconds"] > 0


def test_the_overview_names_throttled_hosts_and_errors(serve, site):
    api = serve(web=LOOPBACK)
    site.otherwise = lambda call: Answer(status=429, headers={"Retry-After": "600"})
    crawl_id = api.create("web", "site", site.origin, options=QUICK)
    view = eventually(lambda: view if (view := overview(api, crawl_id))["waiting_reason"] else None)
    (host,) = view["throttled_hosts"]
    assert site.origin.endswith(host["host"]) and "429" in host["reason"]
    assert (view["urls_to_do"], view["seconds_left"]) == (1, None)
    failed = overview(api, api.run("mastodon", "hashtag", "cats")["id"])
    assert ([error["spider"] for error in failed["errors"]], failed["gaps"]) == ([1], {"failed": 1})
    assert failed["throttled_hosts"] == []


def test_a_listing_shows_the_same_as_each_crawl(api):
    later = {"start_date": "2999-01-31", "timezone": "Europe/Paris"}
    ids = [api.create("mastodon", "hashtag", "cats", period=period, **later) for period in (None, "1d", "1mo")]
    assert api.get("/crawls") == [api.show(crawl_id) for crawl_id in ids]


@given(st.integers(-2 * 10**12, int(END_OF_TIME) * 1000))
def test_listed_dates_are_those_of_strftime(milliseconds):
    assert listed(milliseconds / 1000) == utc(milliseconds / 1000).strftime("%Y-%m-%d_%H:%M:%S")
