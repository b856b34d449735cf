"""A repeating crawl collects every post up to its end_date."""

import time

import pytest

from apicrawler.dates import iso, listed
from apicrawler.demo.simulator import Answer
from apicrawler.platforms.twitter.platform import Twitter
from apicrawler.store import crawls
from tests.platforms.test_registry import SIMULATED, parameter
from tests.support.archive import Archive
from tests.support.daemons import eventually, gaps_of


def create_crawl(api, platform="mastodon", strategy="hashtag", targets=("helium",), **fields):
    """Return the id of a crawl with one spider, whose final pass is an hour away."""
    return api.create(platform, strategy, *targets, period="2h", end_date=iso(time.time() + 3600), **fields)


def expire_crawl(api, crawl_id):
    """Move the end_date of a crawl that is between two runs to the next whole second, and return that time."""
    end_time, crawl = int(time.time()) + 1, api.service.row(crawl_id)
    with api.service.engine.context.database.write() as db:
        assert crawls.change(db, crawl.id, crawl.status, end_at=end_time, due_at=crawl.due_at and end_time)
    return end_time


def run_final_pass(api, crawl_id):
    """Return the crawl after a final pass that starts now."""
    expire_crawl(api, crawl_id)
    api.service.engine.schedule.refresh()
    return api.wait(crawl_id)


def wait_for_first_pass(api, crawl_id):
    return api.wait(crawl_id, lambda crawl: "end_date" in (crawl["spiders"][0]["waiting_reason"] or ""))


def get_windows(api, crawl_id):
    windows = api.get(f"/crawl/{crawl_id}/coverage")[0]["windows"]
    return [(window["until"], [gap["reason"] for gap in window["gaps"]]) for window in windows]


@pytest.mark.parametrize("platform", SIMULATED)
def test_last_spider_collects_posts_up_to_end_date(serve_platform, world, monkeypatch, platform):
    monkeypatch.setattr(Twitter, "indexing_delay", 0)  # the simulator indexes at once
    author, api = world.accounts[0], serve_platform(platform)
    first_post = world.add(at=time.time() - 60, author=author)
    end_time = int(time.time()) + 4
    world.add(at=end_time - 1, author=author)
    world.add(at=end_time + 0.2, author=author)
    target = parameter(platform, "timeline", first_post)
    crawl_id = api.create(platform, "timeline", target, period="10s", end_date=iso(end_time))

    crawl = api.wait(crawl_id)
    assert (crawl["stop_reason"], gaps_of(crawl)) == ("ended", [])
    assert [spider["status"] for spider in crawl["spiders"]] == ["finished"]
    archive = Archive(crawl).check()
    assert len(archive.posts) == 2
    assert len(archive.values(f"{crawl['graph']}:spider:1", "prov:endedAtTime")) == 1
    assert get_windows(api, crawl_id) == [(listed(end_time), [])]


def test_final_pass_on_x_waits_for_the_search_index(api):
    end_time = int(time.time()) + 20
    crawl_id = api.create("twitter", "search", "helium", period="20s", end_date=iso(end_time))
    [spider] = wait_for_first_pass(api, crawl_id)["spiders"]
    assert (spider["status"], spider["dates"]["actual_end_date"]) == ("waiting", "None")
    assert spider["waiting_until"] > listed(end_time + 30)


def test_spider_that_starts_within_the_indexing_delay_has_a_final_pass(api, monkeypatch):
    monkeypatch.setattr(Twitter, "indexing_delay", 600)
    crawl_id = create_crawl(api, "twitter", "search", options={"until": iso(time.time() - 1)})
    crawl = api.wait(crawl_id, lambda crawl: crawl["status"] == "stopped" or crawl["spiders"][0]["waiting_reason"])
    assert (crawl["status"], crawl["spiders"][0]["status"]) == ("running", "waiting")


def test_crawl_stopped_before_final_pass_is_incomplete_until_resumed(api, world, monkeypatch):
    world.fill(1)
    wait_for_first_pass(api, crawl_id := create_crawl(api))
    crawl = api.stop(crawl_id)
    assert Archive(crawl).check().values(f"{crawl['graph']}:spider:1", "prov:endedAtTime")
    world.add()
    end_time = expire_crawl(api, crawl_id)
    eventually(lambda: time.time() > end_time)
    assert get_windows(api, crawl_id)[-1] == (listed(end_time), ["not_requested"])

    monkeypatch.setattr("apicrawler.crawls.final_pass._MAX_DELAY_SECONDS", 0)
    assert len(Archive(api.wait(api.resume(crawl_id))).posts) == 2
    assert get_windows(api, crawl_id) == [(listed(end_time), [])]
    assert api.call("POST", f"/resume/{crawl_id}").status_code == 400


def test_final_pass_survives_restart(api, serve, mastodon, world):
    wait_for_first_pass(api, crawl_id := create_crawl(api))
    world.add()
    expire_crawl(api, crawl_id)
    crawl = serve(platforms={"mastodon": mastodon}).wait(crawl_id)
    assert (crawl["stop_reason"], len(Archive(crawl).check().posts)) == ("ended", 1)


def test_final_pass_covers_failed_first_pass(api, mastodon, world):
    world.fill(3)
    mastodon.intercept = lambda _: Answer(status=500)
    api.wait(crawl_id := create_crawl(api), lambda crawl: crawl["spiders"][0]["status"] == "failed")
    mastodon.intercept = lambda _: None
    crawl = run_final_pass(api, crawl_id)
    assert (crawl["stop_reason"], gaps_of(crawl), crawl["statistics"]["total_items"]) == ("ended", [], 3)


def test_final_pass_of_staged_seed_list_reports_each_gap_once(api, world, monkeypatch):
    monkeypatch.setattr("apicrawler.crawls.staging._AT_ONCE", 2)
    api.call("PUT", "/uploads/seedlists/accounts", data="synthetic_0\nsynthetic_1\nnobody")
    wait_for_first_pass(api, crawl_id := create_crawl(api, strategy="timeline", targets=(), seed_list="accounts"))
    for author in world.accounts[:2]:
        world.add(author=author)
    crawl = run_final_pass(api, crawl_id)
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (2, [("not_found", "nobody")])


def test_imported_crawl_keeps_coverage_of_final_pass(api, commands, tmp_path):
    wait_for_first_pass(api, crawl_id := create_crawl(api))
    crawl = run_final_pass(api, crawl_id)
    commands.home = tmp_path / "other"
    assert commands.run("import", crawl["folder"]).returncode == 0
    assert f"to {crawl['dates']['end_date']} UTC, complete" in commands.run("show", crawl_id).stdout


@pytest.mark.parametrize(
    ("strategy", "target", "options"), [("users", "synthetic_0", {}), ("hashtag", "helium", {"until": "2020-01-01"})]
)
def test_crawl_without_posts_left_to_collect_ends_at_once(api, strategy, target, options):
    crawl_id = create_crawl(api, strategy=strategy, targets=[target], options=options)
    assert api.wait(crawl_id)["stop_reason"] == "ended"
