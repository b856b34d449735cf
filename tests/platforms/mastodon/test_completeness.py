"""Accounts, hashtag feeds and threads that a server gives only in part."""

import pytest

from apicrawler.demo.mastodon import SITE, SimulatedMastodon, status_id
from apicrawler.demo.simulator import Answer, json_answer
from apicrawler.errors import GiveUp, Wait
from apicrawler.model import Post
from apicrawler.platforms.base import Query
from apicrawler.platforms.mastodon import threads
from tests.platforms.mastodon.helpers import get_iris, get_reasons, get_uris
from tests.support.archive import Archive
from tests.support.daemons import gaps_of
from tests.support.strategies import NOW, reply, start

HOUR = 3600


@pytest.fixture
def author(world):
    return world.accounts[0]


def remove_token(crawl):
    crawl.platform = type(crawl.platform)(crawl.platform.settings.model_copy(update={"tokens": {}}))


@pytest.mark.parametrize("strategy", ["timeline", "users"])
def test_suspended_account_is_a_gap(crawl, world, mastodon, author, strategy):
    world.fill(3, author=author)
    mastodon.suspended_accounts.add(author.number)
    page = crawl.spider(strategy, author.handle)
    assert get_reasons(page) == ["suspended"]
    assert page.items == []


def test_repeat_reports_a_suspension_and_resumes_from_its_mark(crawl, world, mastodon, author):
    world.fill(3, author=author)
    crawl.spider("timeline", author.handle)
    last_post = world.add(at=NOW + 60, author=author)
    crawl.now += HOUR
    mastodon.suspended_accounts.add(author.number)
    assert get_reasons(crawl.spider("timeline", author.handle)) == ["suspended"]
    mastodon.suspended_accounts.clear()
    assert get_iris(crawl.spider("timeline", author.handle)) == get_uris([last_post])


def test_repeat_names_the_account_after_a_move(crawl, world, mastodon, author):
    world.fill(3, author=author)
    assert crawl.spider("timeline", author.handle).gaps == []
    last_post = world.add(author=author)
    mastodon.moved_accounts[author.number] = world.accounts[1]
    page = crawl.spider("timeline", author.handle)
    assert get_iris(page) == get_uris([last_post])
    assert get_reasons(page) == ["moved"]
    assert f"{SITE}/@synthetic_1" in page.gaps[0].message


def test_profile_url_on_a_web_domain_is_found(crawl, world, mastodon):
    assert len(crawl.spider("users", f"{mastodon.origin}/@synthetic_0").items) == 1


def test_profile_url_on_another_servers_web_domain_is_found(serve, world, mastodon, author):
    posts = world.fill(3, author=author)
    api = serve(platforms={"mastodon": mastodon}, web={"allow_networks": ["127.0.0.0/8"]})
    with SimulatedMastodon(world) as own_server:
        crawl = api.run("mastodon", "timeline", f"{own_server.origin}/@synthetic_0")
    assert gaps_of(crawl) == []
    assert set(Archive(crawl).post_ids) == get_uris(posts)


def test_gotosocial_account_is_found_by_its_bare_id(crawl, world, mastodon, author):
    mastodon.is_gotosocial = True
    posts = world.fill(50, author=author)
    page = crawl.spider("timeline", mastodon.get_account_id(author))
    assert (get_iris(page), page.gaps) == (get_uris(posts), [])


@pytest.mark.parametrize(
    ("listed_count", "hidden_count", "expected_reasons"),
    [(0, 0, []), (90, 30, []), (1, 3, []), (0, 1, ["posts_missing"]), (45, 60, ["posts_missing"])],
)
def test_large_shortfall_is_reported_once(crawl, world, mastodon, author, listed_count, hidden_count, expected_reasons):
    posts = world.fill(listed_count + hidden_count, author=author)
    mastodon.local_only_posts = {post.number for post in posts[:hidden_count]}
    assert get_reasons(crawl.spider("timeline", author.handle)) == expected_reasons
    assert crawl.spider("timeline", author.handle).gaps == []


def test_shortfall_accumulates_over_repeats_that_list_nothing(crawl, world, author):
    world.fill(3, author=author)
    crawl.spider("timeline", author.handle)
    reasons = []
    for _ in range(3):
        crawl.now += HOUR
        for _ in range(5):
            world.add(author=author, public=False)
        reasons.append(get_reasons(crawl.spider("timeline", author.handle)))
    assert reasons == [[], ["posts_missing"], []]


@pytest.mark.parametrize("dates", [{"since": NOW - 100}, {"until": NOW - 190 * HOUR}])
def test_timeline_with_dates_is_not_compared_with_the_total(crawl, world, author, dates):
    world.fill(200, seconds=200 * HOUR, author=author)
    assert crawl.spider("timeline", author.handle, **dates).gaps == []


def test_mark_without_a_count_gives_no_shortfall(crawl, world, author):
    world.fill(100, seconds=100 * HOUR, author=author)
    crawl.spider("timeline", author.handle)
    [mark] = [value for name, value in crawl.memory.items() if name.startswith("timeline:")]
    del mark["statuses_count"], mark["rescanned"]
    assert crawl.spider("timeline", author.handle).gaps == []


@pytest.mark.parametrize(
    ("local_access", "remote_access", "has_token", "expected_indexes"),
    [
        ("public", "authenticated", False, [0]),
        ("disabled", "public", False, [1]),
        ("authenticated", "disabled", True, [0]),
        ("disabled", "authenticated", False, []),
    ],
)
def test_half_closed_feed_gives_its_open_half(
    crawl, world, mastodon, local_access, remote_access, has_token, expected_indexes
):
    posts = world.fill(2)
    mastodon.remote_accounts.add(posts[1].author.number)
    mastodon.hashtag_feeds, mastodon.remote_hashtag_feeds = local_access, remote_access
    if not has_token:
        remove_token(crawl)
    page = crawl.spider("hashtag", "helium")
    assert get_iris(page) == get_uris(posts[index] for index in expected_indexes)
    assert get_reasons(page) == ["feed_closed"]

    mastodon.hashtag_feeds = mastodon.remote_hashtag_feeds = "public"
    assert get_iris(crawl.spider("hashtag", "helium")) == get_uris(posts)


@pytest.mark.parametrize("is_gotosocial", [False, True])
@pytest.mark.parametrize("strategy", ["hashtag", "search"])
def test_rescan_collects_a_post_below_the_mark(crawl, world, mastodon, strategy, is_gotosocial):
    mastodon.is_gotosocial = is_gotosocial
    world.add(at=NOW - 20 * HOUR)
    world.add()
    crawl.spider(strategy, "helium")
    fetched_post = world.add(at=NOW - 5 * HOUR)
    collected_at = []
    for hour in range(1, 26):
        crawl.now = NOW + hour * HOUR
        iris = get_iris(crawl.spider(strategy, "helium"))
        collected_at += [hour] * (get_uris([fetched_post]) <= iris)
        assert not iris & get_uris(world.posts[:1])
    assert collected_at == [12]


def test_gotosocial_repeat_overlaps_the_previous_one(crawl, world, mastodon):
    mastodon.is_gotosocial = True
    world.add()
    crawl.spider("hashtag", "helium")
    late_post = world.add(at=NOW - 30)
    assert get_iris(crawl.spider("hashtag", "helium")) >= get_uris([late_post])


def test_page_of_late_deliveries_does_not_end_a_listing_at_since(crawl, world, mastodon):
    expected_post = world.add(at=NOW - HOUR)
    mastodon.delivery_delays = {world.add(at=NOW - 72 * HOUR).number: 72 * HOUR - 60 for _ in range(45)}
    assert get_iris(crawl.spider("hashtag", "helium", since=NOW - 2 * HOUR)) == get_uris([expected_post])


@pytest.fixture
def remote_thread(world, mastodon, author):
    root = world.add(at=world.clock() - HOUR, author=author)
    replies = [world.add("neon", at=root.time + n, author=world.accounts[1], parent=root) for n in (1, 2)]
    mastodon.remote_accounts.add(author.number)
    mastodon.unfetched_replies.add(replies[1].number)
    return [root, *replies]


def test_replies_that_the_server_fetches_are_collected(api, mastodon, remote_thread):
    mastodon.refresh_response_count = 2
    crawl = api.run("mastodon", "hashtag", "helium", options={"comments": True})
    assert gaps_of(crawl) == []
    assert set(Archive(crawl).check().post_ids) == get_uris(remote_thread)


@pytest.mark.parametrize("strategy", ["hashtag", "comments"])
def test_remote_thread_without_a_refresh_is_a_gap(serve, mastodon, remote_thread, strategy):
    api = serve(platforms={"mastodon": {"base_url": mastodon.base_url}})
    target = "helium" if strategy == "hashtag" else str(status_id(remote_thread[0]))
    crawl = api.run("mastodon", strategy, target, options={"comments": True})
    assert gaps_of(crawl) == [("remote_thread", target)]


def test_refresh_that_does_not_end_is_a_gap(crawl):
    comments, body = crawl.platform.strategies["comments"], {"descendants": []}
    post = Post("a", "a", "a", alias=f"{SITE}/api/v1/statuses/1", local_id="1")
    [request] = comments.under(post, Query([], now=NOW, context=crawl.platform.context())).follow
    header = {"mastodon_async_refresh": 'id="a", retry=5'}
    [request] = comments.parse(request, reply(body, **header)).follow
    with pytest.raises(Wait) as raised:
        comments.parse(request, reply(body, time=NOW + 59, **header))
    assert raised.value.seconds == 5
    assert get_reasons(comments.parse(request, reply(body, time=NOW + 60, **header))) == ["remote_thread"]


def test_missing_replies_are_reported_only_when_more_are_missing(crawl, world, mastodon):
    root = world.add(at=NOW - HOUR)
    mastodon.intercept = lambda call: json_answer({"descendants": []}) if call.path.endswith("/context") else None
    reasons = []
    for new_reply_count in (1, 0, 1):
        for _ in range(new_reply_count):
            world.add(parent=root)
        reasons.append(get_reasons(crawl.spider("comments", str(status_id(root)))))
    assert reasons == [["replies_missing"], [], ["replies_missing"]]


def test_server_without_a_context_cap_gives_no_gap(crawl, world, mastodon, monkeypatch):
    monkeypatch.setattr(threads, "_CAP_WITH_TOKEN", 3)
    root = world.add(at=NOW - HOUR)
    for _ in range(4):
        world.add(parent=root)
    assert crawl.spider("comments", str(status_id(root))).gaps == []


@pytest.mark.parametrize("strategy", ["hashtag", "search", "users", "posts"])
def test_server_without_the_api_is_not_a_missing_target(crawl, mastodon, strategy):
    mastodon.intercept = lambda _: Answer(b"<html>Not Found</html>", 404)
    with pytest.raises(GiveUp, match="base_url"):
        crawl.spider(strategy, "1")


def test_retry_after_outlasts_the_rate_limit_window(crawl):
    [request] = start(crawl.platform, "posts", "1").follow
    response = reply({}, 429, retry_after=7200, x_ratelimit_reset="2027-01-15T08:01:00Z")
    with pytest.raises(Wait) as raised:
        crawl.platform.strategies["posts"].parse(request, response)
    assert raised.value.seconds == 7200


@pytest.mark.parametrize(
    ("strategy", "options", "expected_reasons"),
    [
        ("hashtag", {}, {"federation", "moderation", "late_indexing"}),
        ("timeline", {"comments": True}, {"moderation", "federation", "deleted_parent"}),
        ("comments", {}, {"federation", "deleted_parent"}),
        ("users", {}, set()),
    ],
)
def test_coverage_limits_depend_on_strategy_and_options(crawl, strategy, options, expected_reasons):
    limits = crawl.platform.strategies[strategy].get_coverage_limits(options)
    assert {limit.reason for limit in limits} == expected_reasons
