"""Totals that Bluesky states are compared with what it lists, and what no total reveals is a coverage limit."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apicrawler.dates import DAY, iso_milliseconds, parse_date
from apicrawler.demo.bluesky import SimulatedBluesky, did, uri
from apicrawler.demo.simulator import json_answer
from apicrawler.demo.world import World
from apicrawler.model import Request
from apicrawler.platforms.base import Query
from apicrawler.platforms.bluesky import Bluesky
from apicrawler.platforms.bluesky.strategies import FEED, PROFILE
from tests.support.by_hand import CrawlByHand
from tests.support.strategies import NOW, reply


class TimelineCrawl:
    """A repeating timeline of one account, which starts with `post_count` posts spread over ten days."""

    def __init__(self, simulator, post_count=350):
        self.simulator, self.world, self.author = simulator, simulator.world, simulator.world.accounts[0]
        self.crawl, self.collected_ids = CrawlByHand("bluesky", simulator), set()
        self.posts = self.world.fill(post_count, seconds=10 * DAY, author=self.author)

    def add_post(self, age=1, public=True):
        return self.world.add(at=self.crawl.now - age, author=self.author, public=public)

    def run_spider(self, **query):
        """Return the spider's gap reasons, and advance the clock by an hour."""
        self.simulator.calls.clear()
        page = self.crawl.spider("timeline", did(self.author), **query)
        self.collected_ids |= {post.id for post in page.items}
        self.crawl.now += 3600
        return [gap.reason for gap in page.gaps]

    def count_feed_requests(self):
        return sum(call.path.endswith(FEED) for call in self.simulator.calls)

    def run_after_first_profile_request(self, action):
        def intercept(call):
            self.simulator.intercept = lambda _: None
            response = self.simulator.answer(call)
            action()
            return response

        self.simulator.intercept = intercept


@pytest.fixture
def timeline(bluesky):
    return TimelineCrawl(bluesky)


@pytest.mark.parametrize("since", [None, NOW - 9 * DAY])
def test_repeat_collects_backdated_post_and_then_reads_one_page_again(timeline, since):
    assert timeline.run_spider(since=since) == []
    backdated, new = timeline.add_post(age=8 * DAY), timeline.add_post()
    assert timeline.run_spider(since=since) == []
    assert {uri(backdated), uri(new)} <= timeline.collected_ids
    assert timeline.run_spider(since=since) == []
    assert timeline.count_feed_requests() == 1


def test_unlisted_posts_are_reported_once_each(timeline):
    timeline.posts[5].public = False
    assert timeline.run_spider() == ["posts_missing"]
    assert timeline.run_spider() == []
    timeline.add_post(age=8 * DAY)
    assert timeline.run_spider() == []
    timeline.add_post(public=False)
    assert timeline.run_spider() == ["posts_missing"]


def test_earlier_deletion_does_not_mask_backdated_post(timeline):
    timeline.run_spider()
    timeline.world.posts.remove(timeline.posts[5])
    assert (timeline.run_spider(), timeline.count_feed_requests()) == ([], 1)
    backdated = timeline.add_post(age=8 * DAY)
    assert timeline.run_spider() == []
    assert uri(backdated) in timeline.collected_ids


def test_post_deleted_during_spider_is_no_gap(timeline):
    timeline.run_after_first_profile_request(lambda: timeline.world.posts.remove(timeline.posts[5]))
    assert timeline.run_spider() == []


def test_post_written_during_spider_causes_no_full_read(timeline):
    timeline.run_spider()
    timeline.run_after_first_profile_request(timeline.add_post)
    assert timeline.run_spider() == []
    assert (timeline.run_spider(), timeline.count_feed_requests()) == ([], 1)


def test_mark_without_checkpoint_causes_one_full_read(timeline):
    timeline.crawl.memory[f"timeline:{did(timeline.author)}"] = timeline.posts[-1].time
    assert (timeline.run_spider(), len(timeline.collected_ids)) == ([], 350)
    assert (timeline.run_spider(), timeline.count_feed_requests()) == ([], 1)


def test_profile_without_post_count_falls_back_to_mark(timeline):
    timeline.simulator.intercept = lambda call: json_answer({}) if call.path.endswith(PROFILE) else None
    assert (timeline.run_spider(), len(timeline.collected_ids)) == ([], 350)
    assert (timeline.run_spider(), timeline.count_feed_requests()) == ([], 1)


def test_stored_feed_request_without_counter_is_parsed():
    state = {"floor": None, "newest": NOW - 5, "until": None}
    request = Request(FEED, {"actor": "did:plc:a", "limit": "100"}, "timeline", "a", signed=False, state=state)
    page = Bluesky.strategies["timeline"].parse(request, reply({"feed": []}))
    assert (page.marks, page.follow, page.gaps) == ({"timeline:did:plc:a": NOW - 5}, [], [])


@settings(max_examples=25)
@given(st.lists(st.lists(st.tuples(st.sampled_from([1, 900, DAY, 9 * DAY]), st.booleans()), max_size=3), max_size=4))
def test_every_added_post_is_collected_or_reported(batches):
    with SimulatedBluesky(World()) as simulator:
        timeline = TimelineCrawl(simulator, 120)
        for batch in batches:
            added = [timeline.add_post(age, public) for age, public in batch]
            assert timeline.run_spider() == ([] if all(post.public for post in added) else ["posts_missing"])
            assert timeline.collected_ids == {uri(post) for post in timeline.world.posts if post.public}


def test_repeat_reports_only_new_unlisted_replies(bluesky, world):
    crawl = CrawlByHand("bluesky", bluesky)
    root = world.add()
    parent = world.add(parent=root)

    def count_gaps():
        return len(crawl.spider("comments", uri(root)).gaps)

    hidden = world.add(parent=parent, public=False)
    assert [count_gaps(), count_gaps()] == [1, 0]
    hidden.public = True
    assert count_gaps() == 0
    world.add(parent=parent, public=False)
    assert [count_gaps(), count_gaps()] == [1, 0]


@pytest.mark.parametrize("cap", [1000, 10_000])
@pytest.mark.parametrize("time_field", ["indexedAt", "createdAt"])
def test_search_passes_cap_by_either_time_field(time_field, cap):
    """The posts around the cap are an import: they claim to be a year older than their `indexedAt`."""
    posts = []
    for index in range(cap + 300):
        indexed_at = NOW - 60 - index
        created_at = indexed_at - (365 * DAY if cap - 400 <= index < cap + 100 else 0)
        view = {
            "uri": f"at://did:plc:a/app.bsky.feed.post/{index}",
            "author": {"did": "did:plc:a"},
            "record": {"createdAt": iso_milliseconds(created_at)},
            "indexedAt": iso_milliseconds(indexed_at),
        }
        posts.append((indexed_at if time_field == "indexedAt" else created_at, view))
    posts.sort(key=lambda post: -post[0])
    search, collected_ids, gaps = Bluesky.strategies["search"], set(), []
    [request] = search.start(Query(["a"], now=NOW)).follow
    while request:
        until, offset = parse_date(request.params["until"]), int(request.params.get("cursor", 0))
        matches = [view for time, view in posts if time < until][:cap]
        cursor = str(offset + 100) if offset + 100 < len(matches) else None
        page = search.parse(request, reply({"posts": matches[offset : offset + 100], "cursor": cursor}))
        collected_ids |= {post.id for post in page.items}
        gaps += page.gaps
        request = page.next
    assert (len(collected_ids), gaps) == (len(posts), [])


@pytest.mark.parametrize(
    ("strategy", "options", "expected_reasons"),
    [
        ("search", {}, {"moderation", "late_indexing"}),
        ("timeline", {}, {"late_indexing"}),
        ("timeline", {"since": "2027-01-01"}, {"late_indexing", "moderation"}),
        ("comments", {}, {"deleted_parent", "moderation"}),
        ("posts", {"comments": True}, {"deleted_parent", "moderation"}),
        ("posts", {}, set()),
        ("users", {}, set()),
    ],
)
def test_coverage_limits(strategy, options, expected_reasons):
    assert {limit.reason for limit in Bluesky.strategies[strategy].get_coverage_limits(options)} == expected_reasons
