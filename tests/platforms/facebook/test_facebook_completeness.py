"""Stated totals, refused fields, stale cursors and the token owner's state."""

import pytest

from apicrawler.dates import DAY
from apicrawler.demo.facebook import SimulatedFacebook, error, field_names, post_id
from apicrawler.errors import BadCredential, GiveUp, Retry, Skip, Wait
from apicrawler.platforms.base import Query
from apicrawler.platforms.facebook import errors
from tests.support.archive import Archive, everything_in
from tests.support.by_hand import CrawlByHand
from tests.support.daemons import gaps_of
from tests.support.strategies import NOW, reply, start


@pytest.fixture
def facebook(world):
    with SimulatedFacebook(world) as simulator:
        yield simulator


@pytest.fixture
def crawl(facebook):
    return CrawlByHand("facebook", facebook)


def get_reasons(page):
    return [gap.reason for gap in page.gaps]


@pytest.mark.parametrize(
    ("unlisted_count", "expected"), [(0, []), (1, ["replies_missing"]), (150, ["replies_missing"])]
)
def test_comment_shortfall_is_reported_once(crawl, facebook, world, unlisted_count, expected):
    post = world.add(at=NOW - DAY)
    comments = [world.add(at=post.time + 60 * number, parent=post) for number in range(1, 151)]
    facebook.unlisted_comments = {comment.number for comment in comments[:unlisted_count]}
    assert get_reasons(crawl.spider("comments", post_id(post))) == expected
    assert get_reasons(crawl.spider("comments", post_id(post))) == []


def test_comments_before_since_are_no_shortfall(crawl, world):
    post = world.add(at=NOW - 3 * DAY)
    world.add(at=NOW - 2 * DAY, parent=post)
    assert get_reasons(crawl.spider("comments", post_id(post), since=NOW - DAY)) == []


def test_comments_option_reports_shortfall_with_since_before_the_post(serve, facebook, world):
    facebook.unlisted_comments = {world.add(parent=world.add(author=world.accounts[0])).number}
    options = {"comments": True, "since": "2020-01-01"}
    result = serve(platforms={"facebook": facebook}).run("facebook", "timeline", "1000", options=options)
    assert gaps_of(result) == [("replies_missing", "1000")]


def test_later_check_for_comments_does_not_compare_totals(crawl, world):
    (post,) = crawl.spider("posts", post_id(world.add())).items
    post.counts = {}
    comments = crawl.platform.strategies["comments"]
    (request,) = comments.under(post, Query([], now=NOW, since=NOW - 600)).follow
    assert comments.parse(request, reply({"data": [], "summary": {"total_count": 9}})).gaps == []


def test_own_reaction_is_not_archived(serve, facebook, world, home):
    post = world.add()
    result = serve(platforms={"facebook": facebook}).run("facebook", "posts", post_id(post))
    assert Archive(result).post_ids == [post_id(post)]
    assert b"viewer_reaction" not in everything_in(home / "data")


@pytest.mark.parametrize(
    ("field", "expected"), [("is_published", []), ("followers_count", ["unavailable"]), ("website", ["unavailable"])]
)
def test_refused_page_field_does_not_fail_the_lookup(crawl, facebook, world, field, expected):
    facebook.refused_fields = {field}
    page = crawl.spider("users", "1000")
    assert [account.id for account in page.items] == ["1000"]
    assert get_reasons(page) == expected
    assert all(field in gap.message for gap in page.gaps)


def test_unpublished_page_is_withheld_when_another_field_is_refused(crawl, facebook, world):
    facebook.refused_fields, world.accounts[0].protected = {"cover"}, True
    page = crawl.spider("users", "1000")
    assert (page.items, get_reasons(page)) == ([], ["non_public"])


def test_personal_profile_is_not_read_as_a_page(crawl, facebook):
    facebook.intercept = lambda _: error(100, "(#100) Tried accessing nonexisting field (about) on node type (User)")
    with pytest.raises(GiveUp):
        crawl.spider("timeline", "1000")
    assert len(facebook.calls) == 1


def test_unknown_page_costs_one_call(crawl, facebook):
    with pytest.raises(Skip):
        crawl.spider("timeline", "nobody")
    assert len(facebook.calls) == 1


def test_repeat_withholds_page_that_was_unpublished_since(crawl, world):
    author = world.accounts[0]
    crawl.spider("timeline", "1000")
    author.protected = True
    world.add(author=author)
    page = crawl.spider("timeline", "1000")
    assert (page.items, get_reasons(page)) == ([], ["non_public"])


def test_ads_have_eu_fields_and_accept_all_countries(serve, facebook, world):
    world.fill(1)
    result = serve(platforms={"facebook": facebook}).run("facebook", "ads", "helium", options={"countries": ["all"]})
    (response,) = Archive(result).responses
    assert facebook.calls[0].query["ad_reached_countries"] == '["ALL"]'
    assert b"eu_total_reach" in response.body
    assert {"target_ages", "beneficiary_payers"} <= set(field_names(facebook.calls[0].query["fields"]))


def test_refused_eu_field_does_not_lose_ads(crawl, facebook, world):
    world.fill(130)
    facebook.refused_fields = {"beneficiary_payers"}
    page = crawl.spider("ads", "helium", options={"countries": ["FR"]})
    assert (len(page.items), get_reasons(page)) == (130, ["unavailable"])


@pytest.mark.parametrize("strategy", ["ads", "search"])
def test_missing_permission_fails_a_search(crawl, facebook, strategy):
    facebook.refused_fields = {"id"}
    with pytest.raises(GiveUp, match="permission"):
        crawl.spider(strategy, "helium", options={"countries": ["FR"]})


@pytest.mark.parametrize(("code", "message"), [(5, "Unauthorized source IP address"), (200, "API access blocked.")])
def test_blocked_address_or_app_is_a_credential_error(code, message):
    with pytest.raises(BadCredential):
        errors.check(reply(error(code, message).body, 400))


@pytest.mark.parametrize(("code", "expected"), [(4, Wait), (2, Retry), (None, Wait)])
def test_retry_after_is_obeyed(code, expected):
    with pytest.raises(expected) as raised:
        errors.check(reply(error(code, "later").body, 429, retry_after=7200))
    assert raised.value.seconds == 7200


@pytest.mark.parametrize(("cursor_age", "restarts"), [(5, False), (DAY, True)])
def test_empty_page_for_an_old_cursor_restarts_the_listing(crawl, cursor_age, restarts):
    timeline = crawl.platform.strategies["timeline"]
    (lookup,) = start(crawl.platform, "timeline", "4").follow
    (first,) = timeline.parse(lookup, reply({"id": "4"})).follow
    second = timeline.parse(first, reply({"data": [], "paging": {"next": "https://example.org/?after=a"}})).next
    page = timeline.parse(second, reply({"data": []}, time=NOW + cursor_age))
    assert (page.next and page.next.params) == (first.params if restarts else None)
    assert bool(page.marks) != restarts
