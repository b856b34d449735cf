"""Photos that are hidden from searches, stated totals, and the token owner's state."""

import pytest

from apicrawler.dates import DAY
from apicrawler.demo.flickr import KEY, TOKEN, nsid, photo_id
from apicrawler.errors import Wait
from apicrawler.model import Request
from apicrawler.platforms.flickr.errors import check
from tests.support.archive import Archive
from tests.support.by_hand import CrawlByHand
from tests.support.daemons import gaps_of
from tests.support.strategies import NOW, reply

OAUTH = {"api_key": KEY, "api_secret": "the-api-secret", "access_token": TOKEN, "access_token_secret": "token-secret"}


@pytest.fixture
def crawl(flickr):
    return CrawlByHand("flickr", flickr)


@pytest.fixture
def user_api(serve, flickr):
    return serve(platforms={"flickr": flickr.settings() | OAUTH | {"requests_per_second": 0}})


def get_reasons(page):
    return [gap.reason for gap in page.gaps]


def get_ids(page):
    return {item.id for item in page.items}


def test_timeline_includes_photos_that_are_hidden_from_searches(crawl, flickr, world):
    photos = world.fill(10, author=world.accounts[0])
    flickr.unsearchable_photos = {photo.number for photo in photos[:7]}
    page = crawl.spider("timeline", nsid(world.accounts[0]))
    assert (get_ids(page), page.gaps) == (set(map(photo_id, photos)), [])


@pytest.mark.parametrize(("strategy", "target"), [("timeline", "1000@N01"), ("group", "helium")])
@pytest.mark.parametrize("hidden_count", [0, 1])
def test_hidden_photo_beyond_the_listing_depth_is_a_gap(crawl, flickr, world, strategy, target, hidden_count):
    photos = world.fill(1100, seconds=100 * DAY, author=world.accounts[0])
    flickr.cap, flickr.unsearchable_photos = 1000, {photo.number for photo in photos[:hidden_count]}
    page = crawl.spider(strategy, target)
    assert get_ids(page) == set(map(photo_id, photos[hidden_count:]))
    assert get_reasons(page) == ["result_cap"] * hidden_count


@pytest.mark.parametrize(("strategy", "target"), [("timeline", "1000@N01"), ("group", "helium")])
def test_photo_shortfall_is_reported_once(crawl, flickr, world, strategy, target):
    flickr.unlisted_posts = {world.fill(10, author=world.accounts[0])[3].number}
    assert get_reasons(crawl.spider(strategy, target)) == ["posts_missing"]
    assert get_reasons(crawl.spider(strategy, target)) == []


def test_repeat_finds_an_old_photo_that_became_public(crawl, flickr, world):
    author = world.accounts[0]
    oldest, *_ = world.fill(600, seconds=600 * DAY, author=author)
    oldest.public = False
    crawl.spider("timeline", nsid(author))
    oldest.public = True
    assert photo_id(oldest) in get_ids(crawl.spider("timeline", nsid(author)))
    flickr.calls.clear()
    crawl.spider("timeline", nsid(author))
    assert len(flickr.calls) == 1


def test_repeat_collects_more_uploads_than_its_first_page_holds(crawl, world):
    author = world.accounts[0]
    world.fill(30, seconds=30 * DAY, author=author)
    crawl.spider("timeline", nsid(author))
    crawl.now += DAY
    uploads = world.fill(45, author=author)
    assert set(map(photo_id, uploads)) <= get_ids(crawl.spider("timeline", nsid(author)))


def test_stored_empty_search_falls_back_to_the_photostream(crawl):
    params = {"method": "flickr.photos.search", "user_id": "1@N01", "page": "1", "per_page": "500"}
    window = {"mark": "timeline:1@N01", "newest": None, "since": None, "until": NOW, "count": 0, "alone": False}
    request = Request("/", params, target="1@N01", state={"window": window, "stream_mark": None})
    page = crawl.platform.strategies["timeline"].parse(request, reply({"stat": "ok", "photos": {}}))
    assert [request.params["method"] for request in page.follow] == ["flickr.people.getPublicPhotos"]


def test_comment_shortfall_is_reported_once(crawl, flickr, world):
    photo = world.add(at=NOW - DAY)
    flickr.unlisted_posts = {world.add(parent=photo).number}
    assert get_reasons(crawl.spider("comments", photo_id(photo))) == ["replies_missing"]
    assert get_reasons(crawl.spider("comments", photo_id(photo))) == []


def test_comments_option_reports_shortfall(api, flickr, world):
    flickr.unlisted_posts = {world.add(parent=world.add()).number}
    assert gaps_of(api.run("flickr", "search", "helium", options={"comments": True})) == [("replies_missing", "helium")]


def test_timeline_includes_private_photos_on_request(user_api, world):
    photos = [world.add(at=world.clock() - 60, author=world.accounts[0], public=public) for public in (True, False)]
    result = user_api.run("flickr", "timeline", "synthetic_0", options={"include_non_public": True})
    assert Archive(result).post_ids == sorted(map(photo_id, photos))


def test_own_favorites_are_not_archived(user_api, world):
    photo = world.add()
    result = user_api.run("flickr", "posts", photo_id(photo))
    archive = Archive(result)
    (response,) = archive.responses
    assert b"isfavorite" not in response.body
    assert response.fields["APICrawler-Redacted"] == "viewer"
    assert (archive.post_ids, gaps_of(result)) == ([photo_id(photo)], [])


def test_retry_after_above_an_hour_is_obeyed():
    with pytest.raises(Wait) as raised:
        check(Request("/"), reply(b"", 429, retry_after=7200))
    assert raised.value.seconds == 7200
