"""A repeating crawl with `options.comments` collects replies that are posted after their parent was fetched."""

import time

import pytest
from sqlalchemy import func, select

from apicrawler.dates import DAY, iso
from apicrawler.demo.simulator import Answer, json_answer
from apicrawler.store import reply_checks, schema
from tests.crawls.test_final_pass import create_crawl, run_final_pass, wait_for_first_pass
from tests.platforms.test_registry import SIMULATED, parameter
from tests.support.archive import Archive
from tests.support.daemons import eventually, gaps_of

OPTIONS = {"comments": True}


def wait_for_items(api, crawl_id, item_count):
    return api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == item_count)


def count_checks(api):
    with api.service.engine.context.database.read() as db:
        return db.scalar(select(func.count()).select_from(schema.reply_checks))


def get_limit_reasons(api, crawl_id):
    return [limit["reason"] for limit in api.get(f"/crawl/{crawl_id}/coverage")[0]["limits"]]


@pytest.mark.parametrize("platform", SIMULATED)
def test_later_spider_collects_late_reply(serve_platform, world, platform):
    parent, api = world.add(at=time.time() - 3 * 3600, author=world.accounts[0]), serve_platform(platform)
    world.add(at=time.time() - 60, author=parent.author)  # moves the mark past the parent
    crawl_id = api.create(platform, "timeline", parameter(platform, "timeline", parent), period="1s", options=OPTIONS)
    api.wait_for_spiders(crawl_id, 1)
    world.add("neon", author=world.accounts[1], parent=parent)
    crawl = wait_for_items(api, crawl_id, 3)
    assert gaps_of(crawl) == []


def test_final_pass_checks_every_post_regardless_of_schedule(api, world):
    parent, end_time = world.add(at=time.time() - 600), int(time.time()) + 4
    crawl_id = api.create("mastodon", "hashtag", "helium", period="2s", end_date=iso(end_time), options=OPTIONS)
    world.add("neon", at=end_time - 0.1, parent=parent)
    assert api.wait(crawl_id)["statistics"]["total_items"] == 2


def test_listed_post_has_a_check_even_if_it_was_first_collected_as_a_reply(api, world):
    parent = world.add(at=time.time() - 600)
    wait_for_first_pass(api, crawl_id := create_crawl(api, options=OPTIONS))
    world.add(parent=parent)
    assert run_final_pass(api, crawl_id)["statistics"]["total_items"] == 2
    assert count_checks(api) == 2


def test_deleted_parent_is_a_limit_and_not_a_gap(api, world):
    parent = world.add(at=time.time() - 600)
    crawl_id = api.create("mastodon", "hashtag", "helium", period="1s", options=OPTIONS)
    api.wait_for_spiders(crawl_id, 1)
    world.posts.remove(parent)
    assert gaps_of(api.wait_for_spiders(crawl_id, 3)) == []
    assert {"late_replies", "deleted"} <= set(get_limit_reasons(api, crawl_id))


def test_failed_check_is_a_gap_and_stays_due(api, world, mastodon):
    parent = world.add(at=time.time() - 600)
    mastodon.intercept = lambda call: Answer(status=500) if call.path.endswith("/context") else None
    crawl_id = api.create("mastodon", "hashtag", "helium", period="1s", options=OPTIONS)
    assert gaps_of(api.wait_for_spiders(crawl_id, 3))[:2] == [("failed", "helium")] * 2
    world.add("neon", parent=parent)
    mastodon.intercept = lambda _: None
    wait_for_items(api, crawl_id, 2)


def test_single_run_states_late_replies_as_a_limit(api, world):
    world.fill(1)
    assert "late_replies" in get_limit_reasons(api, api.run("mastodon", "hashtag", "helium", options=OPTIONS)["id"])
    assert "late_replies" not in get_limit_reasons(api, api.run("mastodon", "hashtag", "helium")["id"])


def test_checks_back_off_and_end_after_seven_days(api):
    crawl_id = api.service.row(api.run("mastodon", "hashtag", "helium")["id"]).id
    check_hours = []
    with api.service.engine.context.database.write() as db:
        reply_checks.add_checks(db, crawl_id, [reply_checks.ReplyCheck(1, "helium", b"{}", 0, 7 * DAY)])
        for hour in range(0, 240, 6):
            if list(reply_checks.read_due_batches(db, crawl_id, hour * 3600, include_all=False)):
                check_hours.append(hour)
            reply_checks.reschedule_checks(db, crawl_id, 0, hour * 3600, include_all=False)
    assert count_checks(api) == 0
    assert check_hours == [6, 24, 96, 168]


def test_check_does_not_repeat_a_reported_gap(api, world, mastodon):
    world.add(at=time.time() - 600)
    context = json_answer({"ancestors": [], "descendants": ["malformed"]})
    mastodon.intercept = lambda call: context if call.path.endswith("/context") else None
    crawl_id = api.create("mastodon", "hashtag", "helium", period="1s", options=OPTIONS)
    eventually(lambda: sum(call.path.endswith("/context") for call in mastodon.calls) == 2)
    crawl = api.wait_for_spiders(crawl_id, api.service.row(crawl_id).spiders_started)
    assert gaps_of(crawl) == [("malformed_item", "helium")]


@pytest.mark.parametrize("subject", ["post", "account"])
def test_takedown_deletes_pending_checks(api, world, subject):
    world.add(at=time.time() - 600)
    crawl = api.stop(
        api.wait_for_spiders(api.create("mastodon", "hashtag", "helium", period="1h", options=OPTIONS), 1)["id"]
    )
    archive = Archive(crawl)
    [post_iri] = archive.posts
    [post_url] = archive.values(post_iri, "schema:url")
    assert count_checks(api) == 1
    url = post_url if subject == "post" else post_url.rpartition("/")[0]
    assert api.call("POST", "/forget", {"urls": [url], "yes": True}).json()["status"] == "complete"
    assert count_checks(api) == 0
