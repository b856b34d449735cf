import threading
from pathlib import Path

import pytest

from apicrawler.crawls import schedule
from tests.support.daemons import eventually

NAMES = [f"nobody{n}" for n in range(5)]


@pytest.fixture(autouse=True)
def long_list(api, monkeypatch):
    monkeypatch.setattr("apicrawler.crawls.staging._AT_ONCE", 2)
    api.call("PUT", "/uploads/seedlists/l", data="\n".join(NAMES))


def test_other_spiders_start_while_a_list_is_staged(api, monkeypatch):
    attempts, go_on, start = [], threading.Event(), schedule.start_in_stages

    def held_up(*arguments):
        attempts.append(arguments)
        go_on.wait(30)
        if len(attempts) == 1:
            raise OSError("the disk is full")
        start(*arguments)

    monkeypatch.setattr(schedule, "start_in_stages", held_up)
    staged = api.create("mastodon", "users", seed_list="l")
    eventually(lambda: attempts)
    assert api.run("mastodon", "users", "nobody")["spiders"][0]["status"] == "finished"
    assert (len(attempts), api.show(staged)["spiders"][0]["status"]) == (1, "waiting")
    go_on.set()
    (spider,) = api.wait(staged)["spiders"]
    assert (len(attempts), sorted(gap["target"] for gap in spider["gaps"])) == (2, NAMES)


def test_a_list_that_fails_halfway_leaves_no_part_to_resume(api, monkeypatch):
    strategy = type(api.service.engine.context.platforms["mastodon"].strategies["users"])
    start = strategy.start

    def failing(self, query):
        if NAMES[2] in query.parameters:
            raise ValueError("odd target")
        return start(self, query)

    monkeypatch.setattr(strategy, "start", failing)
    crawl = api.run("mastodon", "users", seed_list="l")
    assert (crawl["spiders"][0]["status"], "odd target" in crawl["spiders"][0]["error"]) == ("failed", True)
    assert api.call("POST", f"/resume/{crawl['id']}").json()[1]["code"] == "nothing_to_resume"


@pytest.mark.parametrize(("options", "pages"), [({}, 5), ({"max_urls": 5}, 5), ({"max_urls": 3}, 3)])
def test_max_urls_holds_for_the_whole_list(api, options, pages):
    seeds = "".join(f"http://127.0.0.1:1/{name}\n" for name in NAMES)
    api.call("PUT", "/uploads/seedlists/urls", data=seeds)
    crawl_id = api.create("web", "pages", seed_list="urls", options=options)
    crawl = api.wait(crawl_id, lambda crawl: crawl["spiders"][0]["dates"]["actual_start_date"] != "None")
    assert [gap["reason"] for gap in crawl["spiders"][0]["gaps"]].count("max_urls") == (pages < 5)
    assert Path(crawl["folder"], "seeds.txt").read_text() == seeds
    with api.service.engine.context.database.read() as db:
        assert db.exec_driver_sql("SELECT pages FROM spiders").scalar_one() == pages
