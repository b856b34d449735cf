"""Our clock is set, or is wrong, while the platforms' clocks are right."""

import time
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.config import BlueskySettings
from apicrawler.crawls.periods import Timetable, parse_period
from apicrawler.crawls.web.hosts import Hosts
from apicrawler.dates import DAY, iso
from apicrawler.demo.simulator import Answer
from apicrawler.fetch.limits import Limit, Limiter
from apicrawler.model import Request
from apicrawler.platforms.base import Query
from apicrawler.platforms.bluesky import Bluesky
from apicrawler.platforms.bluesky.strategies import Search as BlueskySearch
from apicrawler.platforms.facebook.ads import Ads
from apicrawler.platforms.mastodon import listings as mastodon
from apicrawler.platforms.replies import read_page
from apicrawler.platforms.twitter import listings as twitter_listings
from apicrawler.platforms.youtube.strategies import Playlist
from tests.support.daemons import eventually
from tests.support.strategies import NOW, reply

AHEAD = NOW + 3 * DAY
SEARCH = Limit("key", "search", calls=1, seconds=100)


@pytest.fixture
def step(monkeypatch):
    def step(seconds):
        before = time.time
        monkeypatch.setattr(time, "time", lambda: before() + seconds)

    return step


def right_reply(body):
    return reply(body, time=AHEAD, date=formatdate(NOW, usegmt=True))


@given(st.sampled_from(["15m", "1d", "1mo"]), st.integers(0, 50), st.integers(0, 100 * DAY))
def test_after_a_step_back_the_next_spider_is_at_most_two_periods_away(period, ran, back):
    table = Timetable(NOW, None, parse_period(period), "Europe/Paris")
    now = table.time_of(ran) + 1 - back
    slot = table.rewound(ran + 1, now)
    assert table.time_of(slot - 2) <= now <= table.time_of(slot)
    assert table.catch_up(slot, table.time_of(slot) + 1) == slot
    if back < 0.9 * table.period.seconds:
        assert slot == ran + 1


def test_a_limit_outlasts_a_step_back_by_no_more_than_its_length():
    limiter = Limiter(clock=lambda: AHEAD)
    assert limiter.take("p", SEARCH, None, 1) is None
    limiter.park("q", SEARCH, 900, "parked", whole_credential=True)
    restarted = Limiter(limiter.changes().items(), clock=lambda: NOW)
    assert [each["until"] for each in restarted.quota("q", (), None)] == [NOW + 900]
    assert [restarted.take(platform, SEARCH, None, 1).until for platform in "pq"] == [NOW + 100, NOW + 900]


def test_who_was_in_line_before_a_step_back_holds_up_nobody(step):
    limiter, hosts = Limiter(clock=lambda: time.time()), Hosts()
    assert [bool(limiter.take("p", SEARCH, 0.1, asker)) for asker in ("first", "gone")] == [False, True]
    assert [bool(hosts.take("h", asker, 10, 5, time.time())) for asker in ("first", "gone")] == [False, True]
    step(-DAY)
    assert limiter.take("p", SEARCH, 0.1, "new") and hosts.take("h", "new", 10, 5, time.time())
    step(10)
    assert (limiter.take("p", SEARCH, 0.1, "new"), hosts.take("h", "new", 10, 5, time.time())) == (None, None)


@pytest.mark.parametrize("restart", [False, True])
def test_a_step_back_brings_the_next_spider_and_a_retry_along(serve, world, twitter, mastodon, step, restart):
    world.fill(3)
    twitter.intercept = lambda call: Answer(status=503)
    settings = {"platforms": {"twitter": twitter, "mastodon": mastodon}, "fetch": {"backoff_seconds": 60}}
    api = serve(**settings)
    repeating, retrying = api.create("mastodon", "hashtag", "helium", period="1h"), api.create("twitter", "search", "a")
    api.wait_for_spiders(repeating, 1)
    api.wait(retrying, lambda crawl: crawl["spiders"][0]["waiting_reason"])
    twitter.intercept = lambda call: None
    if restart:
        api.service.engine._clock_watch._lead -= DAY  # this one does not see it
    step(-DAY)
    api = serve(**settings) if restart else api
    assert api.wait(retrying)["spiders"][0]["status"] == "finished"
    soon = iso(time.time() + 3600).replace("T", "_")
    eventually(lambda: api.show(repeating)["spiders"][1]["dates"]["start_date"] <= soon)


def test_a_clock_that_is_ahead_puts_no_mark_in_the_future():
    bounds = {"now": AHEAD, "since": None, "until": None}
    [request] = twitter_listings.begin(Request("/users/1/tweets", state={"account": "1"}), bounds, "m", None).follow
    assert twitter_listings.read(request, right_reply({"meta": {"result_count": 0}})).marks["m"]["time"] == NOW
    [request] = mastodon.begin(Request("/tag", state=bounds | {"authors": []}), "m", {})
    assert mastodon.read(request, right_reply([])).marks["m"]["time"] == NOW
    for strategy, target, body in [
        (Playlist(), "PL" + "a" * 32, {"kind": "", "items": []}),
        (Ads(), "a", {"data": []}),
    ]:
        [request] = strategy.start(Query([target], {"countries": ["FR"]}, AHEAD)).follow
        assert list(strategy.parse(request, right_reply(body)).marks.values()) == [NOW]


def test_a_quiet_search_learns_from_a_reply_that_our_clock_is_behind():
    bluesky, behind = Bluesky(BlueskySettings()), NOW - DAY
    [request] = BlueskySearch().start(Query(["a"], now=behind)).follow
    page = read_page(bluesky, "search", request, reply({"posts": []}, time=behind, date=formatdate(NOW, usegmt=True)))
    [request] = BlueskySearch().start(Query(["a"], now=behind + 900, memory=page.learned)).follow
    assert request.params["until"] > iso(NOW + 900)


def test_a_clock_that_is_behind_the_mark_still_asks_for_new_posts():
    bounds, mark = {"now": NOW, "since": None, "until": None}, {"id": "1", "time": AHEAD}
    assert twitter_listings.begin(Request(twitter_listings.RECENT), bounds, "m", mark).follow
    [request] = BlueskySearch().start(Query(["a"], now=NOW, memory={"search": AHEAD})).follow
    assert request.params["since"] < iso(AHEAD) < iso(AHEAD + DAY) < request.params["until"]
