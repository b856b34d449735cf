import itertools
import time
import tracemalloc

from apicrawler.dates import DAY, iso, listed
from apicrawler.demo.simulator import Answer, Window
from apicrawler.model import Gap
from apicrawler.store import spiders


def coverage(api, crawl_id):
    return {row["target"]: row for row in api.get(f"/crawl/{crawl_id}/coverage")}


def reasons(row):
    return [[gap["reason"] for gap in window["gaps"]] for window in row["windows"]]


def test_each_target_is_complete_or_says_why_not(api, world):
    world.fill(20)
    found = coverage(api, api.run("twitter", "timeline", "@synthetic_1", "@nobody")["id"])
    assert (found["@synthetic_1"]["complete"], reasons(found["@synthetic_1"])) == (True, [[]])
    assert (found["@nobody"]["complete"], reasons(found["@nobody"])) == (False, [["not_found"]])


def test_a_gap_with_dates_spoils_only_those(api, world):
    world.fill(20)
    since = int(time.time() - 10 * DAY)
    row = coverage(api, api.run("twitter", "search", "helium", options={"since": iso(since)})["id"])["helium"]
    assert reasons(row) == [["out_of_reach"], []]
    early, late = row["windows"]
    assert (early["since"], early["until"]) == (listed(since), late["since"])
    assert listed(since + 2.9 * DAY) < late["since"] < listed(since + 3.1 * DAY)


def test_a_recent_search_without_a_start_does_not_claim_all_time(api, world):
    world.fill(20)
    (window,) = coverage(api, api.run("twitter", "search", "helium")["id"])["helium"]["windows"]
    assert window["complete"] and listed(time.time() - 7.1 * DAY) < window["since"] < listed(time.time() - 6.9 * DAY)


def test_a_later_spider_makes_good_a_failed_one(api, world, twitter):
    world.fill(20)
    calls = itertools.count()
    twitter.intercept = lambda call: Answer(status=500) if next(calls) < 4 else None
    crawl = api.stop(api.wait_for_spiders(api.create("twitter", "search", "helium", period="2s"), 2)["id"])
    assert crawl["spiders"][0]["status"] == "failed"
    assert reasons(coverage(api, crawl["id"])["helium"])[0] == []


def test_a_spider_under_way_or_stopped_leaves_only_its_unfinished_targets_open(api, world, twitter):
    world.fill(5, author=world.accounts[0])
    world.fill(150, author=world.accounts[1])
    twitter.windows["/users/:id/tweets"] = Window(2, 600)
    crawl_id = api.create("twitter", "timeline", "1000", "1001")
    api.wait(crawl_id, lambda crawl: crawl["spiders"][0]["waiting_reason"])
    assert {target: reasons(row) for target, row in coverage(api, crawl_id).items()} == {
        "1000": [[]],
        "1001": [["running"]],
    }
    api.stop(crawl_id)
    assert {target: reasons(row) for target, row in coverage(api, crawl_id).items()} == {
        "1000": [[]],
        "1001": [["ordered"]],
    }


def test_a_crawl_that_has_not_started_is_not_complete(api):
    crawl_id = api.create("twitter", "search", "helium", start_date=iso(time.time() + DAY))
    row = coverage(api, crawl_id)["helium"]
    assert (row["complete"], row["windows"]) == (False, [])


def test_complete_coverage_states_its_limits(api, world, commands):
    world.fill(3)
    crawl_id = api.run("twitter", "search", "helium")["id"]
    row = coverage(api, crawl_id)["helium"]
    assert row["complete"]
    assert "deleted" in [limit["reason"] for limit in row["limits"]]
    output = commands.run("show", crawl_id).stdout
    assert all(limit["message"] in output for limit in row["limits"])


def test_coverage_reads_only_gaps_that_it_reports(api):
    crawl_id = api.run("twitter", "timeline", "@synthetic_1", "@synthetic_2")["id"]
    with api.service.engine.context.database.write() as db:
        spider_id = spiders.latest(db, api.service.row(crawl_id).id).id
        targets = ["@synthetic_1", "@synthetic_2"] * 10_000
        spiders.add_gaps(db, spider_id, [Gap("not_found", f"post {n}", target) for n, target in enumerate(targets)])
    tracemalloc.start()
    try:
        [row] = api.service.coverage(crawl_id, limit=1)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert reasons(row) == [["not_found"] * 20]
    assert peak_bytes < 2_000_000


def test_coverage_on_x_ends_before_the_posts_that_search_has_not_indexed(api):
    crawl_id = api.run("twitter", "search", "helium")["id"]
    [window] = coverage(api, crawl_id)["helium"]["windows"]
    assert window["until"] < listed(time.time() - 30)
