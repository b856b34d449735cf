"""Platforms and disks that misbehave. Each fault costs only itself, and is admitted."""

import errno
import gzip
import itertools
import json
import shutil
import time

import pytest

from apicrawler.crawls import intake
from apicrawler.demo.simulator import Answer, json_answer
from apicrawler.demo.twitter import problem
from apicrawler.outputs import files
from tests.support.archive import Archive
from tests.support.daemons import NOWHERE, eventually, gaps_of


def page(*post_ids, following=None):
    data = {"data": [{"id": str(post_id), "text": f"post {post_id}"} for post_id in post_ids]} if post_ids else {}
    return json_answer(data | {"meta": {"next_token": following} if following else {}})


def first(count, make_answer):
    """Answers the first calls, and leaves the rest to the simulator."""
    calls = itertools.count()
    return lambda call: make_answer() if next(calls) < count else None


def test_cursors_that_run_in_a_circle_end_with_a_gap(api, twitter):
    pages = {None: page(1, following="A"), "A": page(2, following="B"), "B": page(3, following="A")}
    twitter.intercept = lambda call: pages[call.query.get("next_token")]
    crawl = api.run("twitter", "search", "helium")
    assert (len(twitter.calls), gaps_of(crawl)) == (3, [("cursor_loop", "helium")])
    assert Archive(crawl).check().post_ids == ["1", "2", "3"]


def test_an_empty_page_with_a_cursor_is_not_the_end(api, twitter):
    pages = {None: page(following="A"), "A": page(following="B"), "B": page(3)}
    twitter.intercept = lambda call: pages[call.query.get("next_token")]
    crawl = api.run("twitter", "search", "helium")
    assert (Archive(crawl).post_ids, gaps_of(crawl)) == (["3"], [])


def test_empty_pages_without_end_become_a_gap(api, twitter, monkeypatch):
    monkeypatch.setattr(intake, "MAX_EMPTY_PAGES", 20)
    twitter.intercept = lambda call: page(following=f"page{len(twitter.calls)}")
    assert gaps_of(api.run("twitter", "search", "helium")) == [("cursor_loop", "helium")]
    assert len(twitter.calls) == 21


def test_deleted_and_protected_targets_are_noted_and_the_others_go_on(api, world):
    world.fill(50)
    world.accounts[2].protected = True
    crawl = api.run("twitter", "timeline", "@nobody", "@synthetic_2", "999", "@synthetic_1")
    assert sorted(gaps_of(crawl)) == [("not_found", "999"), ("not_found", "@nobody"), ("protected", "@synthetic_2")]
    assert (crawl["spiders"][0]["status"], crawl["statistics"]["total_items"]) == ("finished", 10)


def test_a_malformed_item_costs_only_itself(api, twitter):
    body = {
        "data": [{"id": "1", "text": "a"}, {"id": None}, 7, {"id": "3", "text": ["?"]}, {"id": "4", "text": "b"}],
        "meta": {},
    }
    twitter.intercept = lambda call: json_answer(body)
    crawl = api.run("twitter", "search", "helium")
    archive = Archive(crawl).check()
    assert (archive.post_ids, gaps_of(crawl)) == (["1", "4"], [("malformed_item", "helium")])
    assert archive.responses[0].json() == body


def test_hostile_text_and_links_leave_every_output_valid(api, twitter):
    text = 'half \ud83d, NUL \0, CR \r, LF \n, "quotes" \\ \\ud83d \u2028 and \U0001f600'
    links = [
        "https://example.org/a b>c",
        "https://example.org/%zz#a#b",
        "https://example.org/\r\nx\ty",
        "javascript:alert(1)",
    ]
    links += ["ftp://example.org/", "http://127.0.0.1/private", "http://[", "https://bücher.example/é\ud800"]
    tweet = {
        "id": "1",
        "text": text,
        "author_id": "a b>",
        "lang": "en_US",
        "entities": {"urls": [{"expanded_url": link} for link in links], "hashtags": [{"tag": "a b>\0"}]},
    }
    twitter.intercept = lambda call: json_answer(
        {"data": [tweet], "includes": {"users": [{"id": "a b>", "username": "x\ty >"}]}}
    )
    archive = Archive(api.run("twitter", "search", "helium")).check(thoroughly=True)
    assert archive.values(archive.posts[0], "sioc:content") == [text.replace("\ud83d", "\ufffd")]
    assert [link for link, _ in archive.outlinks] == [
        "https://example.org/a%20b%3Ec",
        "https://example.org/%25zz#a%23b",
        "https://example.org/xy",
        "https://xn--bcher-kva.example/%C3%A9%EF%BF%BD",
    ]


def dripping():
    for _ in range(400):
        time.sleep(0.05)
        yield b" "


FAULTS = {
    "5xx": (lambda: Answer(b"<html>Bad gateway</html>", 502), None),
    "html": (lambda: Answer(b"<html>Sign in to this network</html>"), None),
    "cut": (lambda: Answer([b'{"data": ['], headers={"Content-Length": "5000"}), "disconnect"),
    "cut chunks": (lambda: Answer([b'a\r\n{"data": [\r\n'], headers={"Transfer-Encoding": "chunked"}), "disconnect"),
    "bad gzip": (
        lambda: Answer(gzip.compress(b"{}" * 999)[:-12] + b"\xff" * 12, headers={"Content-Encoding": "gzip"}),
        "disconnect",
    ),
    "drips": (lambda: Answer(dripping()), "time"),
    "floods": (lambda: Answer(itertools.repeat(b" " * 65536, 5000)), "length"),
    "inflates": (lambda: Answer(gzip.compress(b" " * 20_000_000), headers={"Content-Encoding": "gzip"}), "length"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_archived_and_the_request_repeated(serve, world, twitter, fault):
    make_answer, truncated = FAULTS[fault]
    world.fill(20)
    twitter.intercept = first(1, make_answer)
    api = serve(platforms={"twitter": twitter}, fetch={"timeout_seconds": 1.5, "max_body_mb": 1})
    crawl = api.run("twitter", "search", "helium")
    archive = Archive(crawl).check(thoroughly=True)
    assert (len(archive.posts), gaps_of(crawl)) == (20, [])
    assert [record.fields.get("WARC-Truncated") for record in archive.responses] == [truncated, None]


def test_a_gzipped_and_chunked_reply_is_stored_as_a_true_record(api, twitter):
    body = gzip.compress(page(1, 2).body)
    chunks = [b"%x\r\n%s\r\n" % (len(part), part) for part in (body[:20], body[20:], b"")]
    twitter.intercept = lambda call: Answer(
        chunks, headers={"Transfer-Encoding": "chunked", "Content-Encoding": "gzip"}
    )
    archive = Archive(api.run("twitter", "search", "helium")).check(thoroughly=True)
    head = archive.responses[0].http
    assert (head["Transfer-Encoding"], head["X-Crawler-Transfer-Encoding"]) == (None, "chunked")
    assert (head["Content-Encoding"], head["Content-Length"]) == ("gzip", str(len(body)))
    assert archive.post_ids == ["1", "2"]


def test_a_platform_that_is_down_fails_its_own_crawl_only_and_a_resume_mends_it(serve, world, twitter, mastodon):
    world.fill(20)
    api = serve(platforms={"twitter": twitter.settings() | {"base_url": NOWHERE}, "mastodon": mastodon})
    crawl = api.run("twitter", "search", "helium")
    assert (crawl["stop_reason"], gaps_of(crawl)) == ("failed", [("failed", "helium")])
    assert "Connection refused" in crawl["spiders"][0]["error"]
    assert api.run("mastodon", "hashtag", "helium")["statistics"]["total_items"] == 20

    api = serve(platforms={"twitter": twitter})
    crawl = api.wait(api.resume(crawl["id"]))
    assert (crawl["spiders"][0]["status"], crawl["spiders"][0]["error"], gaps_of(crawl)) == ("finished", None, [])
    assert len(Archive(crawl).check().posts) == 20


def test_a_429_waits_for_the_reset_on_the_servers_clock(api, world, twitter):
    world.fill(5)
    headers = {
        "Date": "Sat, 01 Jan 2000 00:00:00 GMT",
        "x-rate-limit-remaining": "0",
        "x-rate-limit-reset": "946684801",
    }
    twitter.intercept = first(1, lambda: Answer(status=429, headers=headers))
    assert api.run("twitter", "search", "helium")["statistics"]["total_items"] == 5
    assert twitter.calls[1].time - twitter.calls[0].time >= 1


@pytest.mark.parametrize(
    ("status", "kind", "words"), [(429, "usage-capped", "usage cap"), (402, "credits-depleted", "no credit")]
)
def test_a_spent_cap_parks_the_whole_credential_and_nothing_else(api, world, twitter, status, kind, words):
    world.fill(5)
    twitter.intercept = lambda call: problem(status, kind, "spent", period="Monthly")
    for strategy in ("search", "users"):
        crawl = api.wait(api.create("twitter", strategy, "helium"), lambda crawl: crawl["spiders"][0]["waiting_reason"])
        assert words in crawl["spiders"][0]["waiting_reason"]
    assert len(twitter.calls) == 1
    assert api.run("mastodon", "hashtag", "helium")["statistics"]["total_items"] == 5


def test_a_refused_token_fails_the_spider_at_once_and_says_what_to_check(serve, twitter):
    api = serve(platforms={"twitter": twitter.settings() | {"bearer_token": "a-revoked-token"}})
    crawl = api.run("twitter", "timeline", "1000", "1001", "1002")
    assert (crawl["spiders"][0]["status"], len(twitter.calls), gaps_of(crawl)) == ("failed", 1, [("failed", None)])
    assert "[platforms.twitter]" in crawl["spiders"][0]["error"]


def test_on_a_full_disk_fetched_pages_are_held_until_there_is_room(api, world, twitter, monkeypatch):
    world.fill(250)
    append = files.append

    def half_then_full(path, committed, chunks):
        append(path, committed, [b"half a record"])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(files, "append", half_then_full)
    crawl_id = api.create("twitter", "search", "helium")
    eventually(lambda: "No space left" in api.call("GET", "/health").text)
    monkeypatch.setattr(files, "append", append)
    assert len(Archive(api.wait(crawl_id)).check(thoroughly=True).posts) == 250
    assert len(twitter.calls) == 3
    eventually(lambda: api.call("GET", "/health").ok)


def test_files_removed_under_a_spider_fail_it_with_a_gap(serve, world, twitter):
    world.fill(900)
    api = serve(platforms={"twitter": twitter.settings() | {"requests_per_second": 2}})
    crawl = api.wait(api.create("twitter", "search", "helium"), lambda crawl: crawl["statistics"]["total_items"])
    shutil.rmtree(crawl["folder"])
    crawl = api.wait(crawl["id"])
    assert crawl["spiders"][0]["status"] == "failed"
    assert ("file_damaged", None) in gaps_of(crawl)
    assert json.loads((Archive(crawl).folder / "crawl.json").read_text())["stop_reason"] == "failed"
