"""`options.comments`, which is one mechanism for all platforms."""

import time

import pytest

from apicrawler.demo.simulator import Answer
from tests.support.archive import Archive
from tests.support.daemons import gaps_of


@pytest.fixture
def thread(world):
    world.fill(3)
    root = world.add(at=time.time() - 600)
    reply = world.add("neon", at=time.time() - 500, parent=root)
    world.add("neon", at=time.time() - 400, parent=reply)


@pytest.mark.parametrize(("platform", "strategy"), [("twitter", "search"), ("mastodon", "hashtag")])
def test_replies_come_with_their_posts_only_when_asked_for(api, thread, platform, strategy):
    assert len(Archive(api.run(platform, strategy, "helium")).posts) == 4
    crawl = api.run(platform, strategy, "helium", options={"comments": True})
    assert (len(Archive(crawl).check().posts), gaps_of(crawl)) == (6, [])


def test_replies_that_failed_are_a_gap_and_hold_back_the_mark(api, thread, twitter):
    twitter.intercept = lambda call: Answer(status=500) if "conversation_id" in call.query["query"] else None
    crawl_id = api.create("twitter", "search", "helium", period="1s", options={"comments": True})
    gap = api.wait_for_spiders(crawl_id, 1)["spiders"][0]["gaps"][0]
    assert (gap["target"], gap["message"].startswith("Replies to https://x.com/")) == ("helium", True)
    twitter.intercept = lambda call: None
    api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 6)
