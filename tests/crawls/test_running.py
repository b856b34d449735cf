"""Whole crawls on the simulators: repeats, marks, limits, turns and stops."""

import itertools
import json
import threading
import time
from collections import Counter

from apicrawler.dates import iso
from apicrawler.demo.mastodon import status_uri
from apicrawler.demo.simulator import Answer, Window, json_answer
from apicrawler.demo.twitter import post_id
from apicrawler.store.schema import seen
from tests.support.archive import Archive
from tests.support.daemons import eventually, gaps_of


def ids(posts):
    return sorted(str(post_id(post)) for post in posts)


def items_of(crawl):
    return [spider["statistics"]["total_items"] for spider in crawl["spiders"]]


def test_a_search_becomes_three_valid_outputs_in_a_folder_that_describes_itself(api, world):
    posts = world.fill(250)
    crawl = api.run("twitter", "search", "helium", id="a/b", campaign_id="../up")
    archive = Archive(crawl).check(thoroughly=True)
    assert archive.post_ids == ids(posts)
    assert (crawl["stop_reason"], crawl["spiders"][0]["status"], gaps_of(crawl)) == ("ended", "finished", [])
    assert crawl["spiders"][0]["warcs"] == [str(path) for path in archive.warcs]
    assert archive.folder.parent.parent.name == "crawls"
    description = json.loads((archive.folder / "crawl.json").read_text())
    assert (description["id"], description["statistics"]) == ("a/b", crawl["statistics"])
    files = json.loads((archive.folder / "spider-00001.json").read_text())["files"]
    assert {file["name"]: file["size"] for file in files} == {
        p.name: p.stat().st_size for p in archive.folder.glob("*.gz")
    }


def test_a_repeat_asks_only_for_what_is_new(api, world, twitter):
    old = world.fill(120)
    crawl_id = api.create("twitter", "search", "helium", period="1s")
    api.wait_for_spiders(crawl_id, 1)
    new = [world.add() for _ in range(3)]
    api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 123)
    crawl = api.stop(crawl_id)
    assert twitter.calls[2].query["since_id"] == str(post_id(old[-1]))
    assert Archive(crawl).check().post_ids == ids(old + new)
    assert crawl["counted_items"] == 123


def test_what_a_spider_has_observed_is_not_remembered_after_it(api):
    crawl = api.create("twitter", "users", "synthetic_1", period="1h")
    assert api.wait_for_spiders(crawl, 1)["statistics"]["total_items"] == 1
    with api.service.engine.context.database.read() as db:
        assert not db.execute(seen.select()).all()


def test_a_mastodon_repeat_pages_forward_without_a_hole(api, world):
    posts = world.fill(50)
    crawl_id = api.create("mastodon", "hashtag", "#helium", period="1s")
    api.wait_for_spiders(crawl_id, 1)
    posts += [world.add() for _ in range(130)]
    posts.append(world.add(at=time.time() - 120))  # arrives late from another server
    api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == len(posts))
    assert Archive(api.stop(crawl_id)).check().post_ids == sorted(map(status_uri, posts))


def test_the_next_spider_covers_what_a_failed_one_missed(api, world, twitter):
    posts, failures = world.fill(250), itertools.count()
    twitter.intercept = lambda call: Answer(status=503) if "next_token" in call.query and next(failures) < 4 else None
    crawl = api.stop(api.wait_for_spiders(api.create("twitter", "search", "helium", period="1s"), 2)["id"])
    assert [spider["status"] for spider in crawl["spiders"][:2]] == ["failed", "finished"]
    assert "503" in crawl["spiders"][0]["error"]
    assert gaps_of(crawl)[0] == ("failed", "helium")
    assert items_of(crawl)[:2] == [100, 150]
    assert Archive(crawl).check().post_ids == ids(posts)


def test_one_failing_target_holds_back_only_its_own_mark(api, world, twitter):
    world.fill(50)
    twitter.intercept = lambda call: Answer(status=500) if "/1001/" in call.path else None
    api.stop(api.wait_for_spiders(api.create("twitter", "timeline", "1000", "1001", period="1s"), 2)["id"])
    assert ["since_id" in call.query for call in twitter.calls if "/1000/" in call.path][:2] == [False, True]
    assert not any("since_id" in call.query for call in twitter.calls if "/1001/" in call.path)


def test_max_items_stops_the_crawl_and_a_resume_goes_on_from_there(api, world, twitter):
    posts = world.fill(400)
    crawl = api.run("twitter", "search", "helium", max_items=130)
    assert [call.query["max_results"] for call in twitter.calls] == ["100", "30"]
    assert (crawl["stop_reason"], crawl["spiders"][0]["status"], gaps_of(crawl)) == (
        "max_items",
        "stopped",
        [("max_items", None)],
    )
    assert "larger max_items" in api.call("POST", f"/resume/{crawl['id']}").text
    crawl = api.wait(api.resume(crawl["id"], max_items=0))
    assert (crawl["stop_reason"], gaps_of(crawl), crawl["counted_items"]) == ("ended", [], 400)
    assert Archive(crawl).check().post_ids == ids(posts)


def test_on_twitter_a_crawl_stops_at_a_thousand_by_default(api, world):
    world.fill(1200)
    assert api.run("twitter", "search", "helium")["statistics"]["total_items"] == 1000


def test_max_items_splits_a_look_up(api, world, twitter):
    posts = world.fill(30)
    crawl = api.run("twitter", "posts", *ids(posts), max_items=12)
    assert (items_of(crawl), len(twitter.calls)) == ([12], 1)
    assert Archive(api.wait(api.resume(crawl["id"], max_items=0))).check().post_ids == ids(posts)


def test_on_twitter_max_items_counts_what_is_returned_again(api, world):
    posts = world.fill(5)
    crawl = api.run("twitter", "posts", *ids(posts), period="1s", max_items=10)
    assert (crawl["stop_reason"], items_of(crawl)) == ("max_items", [5, 5])


def test_since_and_until_bound_the_posts(api, world):
    posts = world.fill(300, seconds=30 * 3600)
    since, until = int(posts[100].time) - 1, int(posts[200].time) - 1
    options = {"since": iso(since), "until": iso(until)}
    assert Archive(api.run("twitter", "search", "helium", options=options)).post_ids == ids(posts[100:200])
    assert Archive(api.run("mastodon", "hashtag", "helium", options=options)).post_ids == sorted(
        map(status_uri, posts[100:200])
    )


def test_a_post_that_two_targets_return_is_written_once(api, world):
    for post in world.fill(60):
        post.tags.append("neon")
    assert len(Archive(api.run("mastodon", "hashtag", "helium", "neon")).check().posts) == 60


def test_a_waiting_spider_holds_no_thread_says_until_when_and_stops_at_once(serve, world, twitter):
    world.fill(250)
    twitter.windows["/tweets/search/recent"] = Window(1, 600)
    api = serve(platforms={"twitter": twitter.settings() | {"threads": 1}})
    waiting = api.create("twitter", "search", "helium")
    spider = api.wait(waiting, lambda crawl: crawl["spiders"][0]["waiting_reason"])["spiders"][0]
    assert spider["status"] == "waiting"
    assert spider["waiting_until"] > iso(time.time() + 500).replace("T", "_")
    assert api.run("twitter", "users", "@synthetic_1")["statistics"]["total_items"] == 1

    crawl = api.stop(waiting)
    assert (crawl["stop_reason"], crawl["spiders"][0]["status"], gaps_of(crawl)) == (
        "ordered",
        "stopped",
        [("ordered", None)],
    )
    assert len(Archive(crawl).check().posts) == 100


def test_a_limit_is_shared_by_crawls_and_survives_a_restart(serve, world, twitter):
    world.fill(250)
    twitter.windows["/tweets/search/recent"] = Window(1, 600)
    api = serve(platforms={"twitter": twitter})
    api.wait(api.create("twitter", "search", "helium"), lambda crawl: crawl["spiders"][0]["waiting_reason"])
    api = serve(platforms={"twitter": twitter})
    api.wait(api.create("twitter", "search", "neon"), lambda crawl: crawl["spiders"][0]["waiting_reason"])
    assert len(twitter.calls) == 1
    assert api.get("/platforms")[0]["quota"][0]["remaining"] == 0


def test_a_spider_carries_on_when_the_window_resets(api, world, mastodon):
    world.fill(100)
    mastodon.window = Window(3, 1)
    archive = Archive(api.run("mastodon", "hashtag", "helium")).check()
    assert (len(archive.posts), {record.status for record in archive.responses}) == (100, {200})


def test_paced_crawls_take_turns(serve, world, twitter):
    for topic in ("helium", "neon", "argon"):
        world.fill(600, topic)
    api = serve(platforms={"twitter": twitter.settings() | {"requests_per_second": 5}})
    crawls = [
        {"platform": "twitter", "strategy": "search", "parameters": [topic]} for topic in ("helium", "neon", "argon")
    ]
    for crawl in api.call("POST", "/crawls", crawls).json():
        api.wait(crawl["id"])
    assert min(Counter(call.query["query"] for call in twitter.calls[:12]).values()) >= 2
    assert len({call.query["query"] for call in twitter.calls[:6]}) == 3


def test_an_endless_crawl_lets_another_have_the_only_thread(serve, world, twitter):
    world.fill(5, "neon")
    pages = itertools.count()
    twitter.intercept = lambda call: (
        call.query["query"] == "helium"
        and json_answer({"data": [{"id": str(n := next(pages)), "text": "again"}], "meta": {"next_token": f"page{n}"}})
    )
    api = serve(platforms={"twitter": twitter.settings() | {"threads": 1, "requests_per_second": 0}})
    endless = api.create("twitter", "search", "helium", max_items=0)
    assert api.run("twitter", "search", "neon")["statistics"]["total_items"] == 5
    assert api.show(endless)["status"] == "running"


def test_a_stop_cuts_off_a_reply_that_hangs_and_a_resume_repeats_it(api, world, twitter):
    posts, released = world.fill(150), threading.Event()
    twitter.intercept = lambda call: "next_token" in call.query and not released.wait(30)
    crawl_id = api.create("twitter", "search", "helium")
    eventually(lambda: len(twitter.calls) == 2)
    assert items_of(api.stop(crawl_id)) == [100]
    released.set()
    archive = Archive(api.wait(api.resume(crawl_id))).check()
    assert (archive.post_ids, len(archive.responses)) == (ids(posts), 2)


def test_files_rotate_by_size_between_exchanges(serve, world, twitter):
    world.fill(900)
    api = serve(platforms={"twitter": twitter}, output={"rotate_mb": 0.015})
    archive = Archive(api.run("twitter", "search", "helium")).check(thoroughly=True)
    assert len(archive.warcs) > 2
    kinds = " ".join(record.kind for record in archive.records).replace(" response request metadata", "+")
    assert len(kinds.split()) == len(archive.warcs)
    assert all(part.startswith("warcinfo+") for part in kinds.split())


def test_files_rotate_by_age_while_the_spider_waits(serve, world, twitter):
    world.fill(150)
    twitter.windows["/tweets/search/recent"] = Window(1, 600)
    api = serve(platforms={"twitter": twitter}, output={"rotate_seconds": 0.5})
    crawl_id = api.create("twitter", "search", "helium")
    crawl = api.wait(crawl_id, lambda crawl: (crawl["spiders"][0]["output_warc"] or "").endswith(".warc.gz"))
    assert crawl["status"] == "running"


def test_runs_missed_while_the_daemon_was_down_become_one(serve, world, twitter):
    world.fill(5)
    api, end = serve(platforms={"twitter": twitter}), time.time() + 3.5
    crawl_id = api.create("twitter", "search", "helium", period="1s", end_date=iso(end + 1))
    api.wait_for_spiders(crawl_id, 1)
    api.service.engine.schedule.close = lambda close=api.service.engine.schedule.close: (
        close(),
        time.sleep(end + 1 - time.time()),
    )
    crawl = serve(platforms={"twitter": twitter}).wait(crawl_id)
    assert (crawl["stop_reason"], [spider["status"] for spider in crawl["spiders"]]) == (
        "ended",
        ["finished", "finished"],
    )
