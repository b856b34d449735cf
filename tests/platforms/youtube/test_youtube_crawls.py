"""Whole collections on the simulator."""

import json
import time

from apicrawler.cli.checking import check
from apicrawler.dates import DAY, listed, next_midnight
from apicrawler.demo.google import error
from apicrawler.demo.simulator import Answer
from apicrawler.demo.youtube import channel_id, comment_id, video_id
from apicrawler.home import Home
from tests.support.archive import Archive, everything_in
from tests.support.daemons import gaps_of, write_config
from tests.support.reference import recorded_json, recording, specification

PACIFIC = "America/Los_Angeles"
PLAYLIST = "PL0123456789abcdef"


def calls_to(youtube, name):
    return [call for call in youtube.calls if call.path.endswith(f"/{name}")]


def ids(posts):
    return sorted(comment_id(post) if post.parent else video_id(post) for post in posts)


def collected(crawl):
    return Archive(crawl).check().post_ids


def is_parked(crawl):
    return "daily quota" in (crawl["spiders"][0].get("waiting_reason") or "")


def test_2000_videos_arrive_whole_and_once(api, world, youtube, home):
    videos = world.fill(2000, seconds=900)
    world.fill(20, "neon")
    youtube.search_cap = 487
    crawl = api.run("youtube", "search", "helium")
    archive = Archive(crawl).check()
    assert archive.post_ids == ids(videos)
    assert gaps_of(crawl) == []
    assert {url for url, _ in archive.outlinks} >= {video.links[0] for video in videos}
    assert youtube.key.encode() not in everything_in(home / "data") + everything_in(home / "logs")


def test_videos_of_one_second_past_the_cap_are_a_dated_gap(api, world, youtube):
    youtube.search_cap, older = 100, world.add(at=time.time() - 5000)
    for _ in range(120):
        world.add(at=older.time + 1000)
    crawl = api.run("youtube", "search", "helium")
    assert gaps_of(crawl) == [("result_cap", "helium")]
    assert crawl["spiders"][0]["gaps"][0]["since"] != "None"
    assert video_id(older) in collected(crawl)


def test_a_refused_search_parks_across_a_restart_and_carries_on_at_midnight(serve, world, youtube):
    videos, midnight = world.fill(160), next_midnight(time.time(), PACIFIC)
    settings = youtube.settings()
    youtube.searches_per_day, youtube.clock = 3, lambda: midnight - 3
    api = serve(platforms={"youtube": settings})
    crawl_id = api.create("youtube", "search", "helium")
    api.wait(crawl_id, lambda crawl: is_parked(crawl) and crawl["statistics"]["total_items"] == 150)
    api = serve(platforms={"youtube": settings})
    youtube.clock = lambda: midnight + 1
    crawl = api.wait(crawl_id)
    refused, following = calls_to(youtube, "search")[3:5]
    assert following.time - refused.time >= 3
    assert (collected(crawl), gaps_of(crawl)) == (ids(videos), [])


def test_searches_are_counted_across_a_restart_and_the_rest_goes_on(serve, world, youtube):
    videos, youtube.searches_per_day = world.fill(120), 2
    api = serve(platforms={"youtube": youtube})
    api.wait(api.create("youtube", "search", "helium"), is_parked)
    api = serve(platforms={"youtube": youtube})
    parked = api.wait(api.create("youtube", "search", "neon"), is_parked)
    assert parked["spiders"][0]["waiting_until"] == listed(next_midnight(time.time(), PACIFIC))
    assert collected(api.run("youtube", "posts", video_id(videos[0]))) == ids(videos[:1])
    assert len(calls_to(youtube, "search")) == 2


def test_a_repeated_search_asks_only_for_what_is_new(api, world, youtube):
    old = world.fill(120, seconds=30 * DAY)
    crawl_id = api.create("youtube", "search", "helium", period="1s")
    api.wait_for_spiders(crawl_id, 1)
    before, new = len(youtube.calls), world.add()
    api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 121)
    assert collected(api.stop(crawl_id)) == ids([*old, new])
    assert not any("pageToken" in call.query for call in youtube.calls[before:])


def test_a_timeline_follows_a_rename_and_looks_up_only_new_videos(api, world, youtube):
    author = world.accounts[0]
    old = world.fill(230, author=author)
    crawl_id = api.create("youtube", "timeline", "@synthetic_0", "@synthetic_1", "@nobody", period="1s")
    assert set(gaps_of(api.wait_for_spiders(crawl_id, 1))) == {("not_found", "@nobody")}
    before, author.handle = len(youtube.calls), "renamed"
    backdated = world.add(at=old[-10].time, author=author)
    api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 231)
    assert collected(api.stop(crawl_id)) == ids([*old, backdated])
    later = youtube.calls[before:]
    assert {call.query["id"] for call in later if call.path.endswith("/videos")} == {video_id(backdated)}
    assert {call.query.get("pageToken") for call in later} == {None, "P50"}


def test_a_playlist_admits_private_videos_and_outlives_a_page_token(api, world, youtube):
    videos = world.fill(70)
    youtube.playlists[PLAYLIST] = [*videos, world.add(public=False)]
    refusals = [error(400, "invalidPageToken", "Invalid.")]
    youtube.intercept = lambda call: refusals.pop() if refusals and "pageToken" in call.query else None
    crawl = api.run("youtube", "playlist", PLAYLIST)
    assert (collected(crawl), gaps_of(crawl), refusals) == (ids(videos), [("not_found", PLAYLIST)], [])


def test_comments_get_every_reply_and_later_ones_in_old_threads(api, world):
    video = world.add(at=time.time() - 100)
    tops = [world.add(parent=video) for _ in range(110)]
    replies = [world.add(parent=tops[0]) for _ in range(130)]
    crawl_id = api.create("youtube", "comments", f"https://youtu.be/{video_id(video)}", period="1s")
    api.wait_for_spiders(crawl_id, 1)
    late = world.add(parent=tops[1])
    api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 241)
    assert collected(api.stop(crawl_id)) == ids([*tops, *replies, late])


def test_the_comments_option_skips_videos_without_any(api, world, youtube):
    discussed, closed, _ = videos = world.fill(3)
    top = world.add(parent=discussed)
    replies = [world.add(parent=top) for _ in range(7)]
    youtube.comments_disabled.add(video_id(closed))
    crawl = api.run("youtube", "search", "helium", options={"comments": True})
    assert (collected(crawl), gaps_of(crawl)) == (ids([*videos, top, *replies]), [("unavailable", "helium")])
    assert len(calls_to(youtube, "commentThreads")) == 2


def test_max_items_holds_within_the_estimate_and_a_resume_loses_nothing(api, world, youtube):
    videos = world.fill(130)
    spec = {"platform": "youtube", "strategy": "search", "parameters": ["helium"], "max_items": 70}
    estimate = api.call("POST", "/crawls?dry_run=true", spec).json()["max_cost"]["amount"]
    crawl = api.run("youtube", "search", "helium", max_items=70)
    assert len(collected(crawl)) == 70
    assert len(youtube.calls) <= estimate <= 3 * len(youtube.calls)
    assert collected(api.wait(api.resume(crawl["id"], max_items=1000))) == ids(videos)


def test_recordings_become_checked_files(api, youtube):
    bodies = {"search": recording("youtube", "search_page1"), "videos": recording("youtube", "videos")}
    last_page = recording("youtube", "search_empty_at_cap")
    youtube.intercept = lambda call: Answer(
        last_page if "pageToken" in call.query else bodies[call.path.split("/")[-1]]
    )
    archive = Archive(api.run("youtube", "search", "surfing")).check(thoroughly=True)
    assert archive.post_ids == sorted(video["id"] for video in recorded_json("youtube", "videos")["items"])
    assert ("http://bit.ly/2YabdS5", "https://www.youtube.com/watch?v=D-lhorsDlUQ") in archive.outlinks


def conform(value, schema, schemas):
    schema = schemas[schema["$ref"]] if "$ref" in schema else schema
    assert isinstance(value, {"object": dict, "array": list, "string": str, "integer": int}[schema["type"]])
    if isinstance(value, dict):
        for name, child in value.items():
            conform(child, schema["properties"][name], schemas)
    elif isinstance(value, list):
        for child in value:
            conform(child, schema["items"], schemas)


def test_requests_and_replies_follow_the_specification(api, world, youtube):
    spec = specification("youtube", "youtube.v3")
    top = world.add(parent=world.fill(60)[0])
    for _ in range(6):
        world.add(parent=top)
    api.run("youtube", "search", "helium", options={"comments": True, "since": "2020-01-01"})
    api.run("youtube", "timeline", "youtube.com/user/synthetic_0", "@synthetic_1", channel_id(world.accounts[2]))
    calls = youtube.calls
    assert len({call.path for call in calls}) == 6
    for call in calls:
        method = spec["resources"][call.path.split("/")[-1]]["methods"]["list"]
        assert call.path == "/" + method["path"]
        for name, value in call.query.items():
            rule = (spec["parameters"] | method["parameters"])[name]
            assert value in rule.get("enum", [value])
            assert "maximum" not in rule or int(value) <= int(rule["maximum"])
        item = spec["schemas"][method["response"]["$ref"]]["properties"]["items"]["items"]["$ref"]
        assert set(call.query["part"].split(",")) <= set(spec["schemas"][item]["properties"])
        conform(json.loads(youtube.answer(call).body), method["response"], spec["schemas"])


def test_check_tells_a_good_key_from_a_bad_one(home, youtube, capsys):
    write_config(home, platforms={"youtube": youtube})
    assert check(Home(home)) == 0
    write_config(home, platforms={"youtube": youtube.settings() | {"api_key": "a-wrong-key"}})
    assert check(Home(home)) == 1
    assert "API key not valid" in capsys.readouterr().out
