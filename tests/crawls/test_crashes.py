"""Nothing lost and nothing doubled, with real processes and real signals."""

import random
import signal
import time
from collections import Counter

from apicrawler.demo.mastodon import status_uri
from apicrawler.demo.twitter import post_id
from tests.support.archive import Archive
from tests.support.daemons import eventually, gaps_of, write_config


def test_after_kills_at_random_points_each_page_and_post_is_there_once(commands, home, world, twitter, mastodon):
    posts, chance = world.fill(1500), random.Random(2)
    twitter.intercept = lambda call: call.query.update(max_results="25") or time.sleep(0.1)
    mastodon.intercept = lambda call: call.query.update(limit="10") or time.sleep(0.03)
    mastodon.window.calls = mastodon.window.remaining = 10_000
    write_config(home, platforms={"twitter": twitter, "mastodon": mastodon}, output={"rotate_mb": 0.015})
    process, api = commands.serve()
    crawl_ids = [api.create("twitter", "search", "helium", max_items=0), api.create("mastodon", "hashtag", "helium")]
    progress = []
    for _ in range(8):
        time.sleep(chance.uniform(0.05, 1.2))
        progress.append(api.show(crawl_ids[0])["statistics"]["total_items"])
        process.kill()
        process.wait()
        for path in home.rglob("*.open"):  # as if the kill had come in the middle of a write
            with path.open("ab") as file:
                file.write(b"\x1f\x8b half a member")
        process, api = commands.serve()
    assert any(0 < count < len(posts) for count in progress), "no kill fell inside the crawl"

    expected = [sorted(str(post_id(post)) for post in posts), sorted(map(status_uri, posts))]
    for crawl_id, its_posts, pages in zip(crawl_ids, expected, (60, 152), strict=True):
        crawl = api.wait(crawl_id)
        archive = Archive(crawl).check()
        assert (archive.post_ids, gaps_of(crawl)) == (its_posts, [])
        fetched = Counter(record.fields["WARC-Target-URI"] for record in archive.responses)
        assert (len(fetched), set(fetched.values())) == (pages, {1})
        assert len(archive.outlinks) == len(set(archive.outlinks)) == len(posts)


def test_sigterm_finishes_the_files_though_a_reply_hangs_and_a_restart_carries_on(commands, home, world, twitter):
    world.fill(250)
    twitter.intercept = lambda call: time.sleep(60) if len(twitter.calls) == 2 else None
    write_config(home, platforms={"twitter": twitter})
    process, api = commands.serve()
    crawl_id = api.create("twitter", "search", "helium")
    eventually(lambda: len(twitter.calls) == 2)
    process.send_signal(signal.SIGTERM)
    assert process.wait(20) == 0
    assert not list(home.rglob("*.open"))
    assert list(home.rglob("*.warc.gz"))

    _, api = commands.serve()
    archive = Archive(api.wait(crawl_id)).check()
    assert (len(archive.posts), len(archive.responses)) == (250, 3)


def test_a_second_daemon_on_the_same_home_is_refused(commands):
    _, api = commands.serve()
    second = commands.run("serve", "--port", 0)
    assert (second.returncode, "already running" in second.stderr) == (2, True)
    assert api.get("/health")["status"] == "ok"
