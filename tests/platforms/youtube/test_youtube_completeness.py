"""Stated totals, videos that become public, and errors that are not about the target."""

import pytest

from apicrawler.dates import DAY
from apicrawler.demo.google import error
from apicrawler.demo.world import SimAccount
from apicrawler.demo.youtube import channel_id, video_id
from apicrawler.errors import BadCredential, Wait
from apicrawler.platforms.base import Query
from apicrawler.platforms.youtube import errors
from tests.support.by_hand import CrawlByHand
from tests.support.daemons import gaps_of
from tests.support.strategies import NOW, reply

PLAYLIST = "PL0123456789abcdef"


@pytest.fixture
def crawl(youtube):
    youtube.clock = lambda: NOW
    return CrawlByHand("youtube", youtube)


def get_reasons(page):
    return [gap.reason for gap in page.gaps]


def count_entry_calls(youtube):
    return sum(call.path.endswith("/playlistItems") for call in youtube.calls)


def test_batch_of_more_than_five_channels_is_returned_whole(crawl, world):
    world.accounts += [SimAccount(2000 + number, f"extra_{number}") for number in range(10)]
    page = crawl.spider("users", *map(channel_id, world.accounts))
    assert (len(page.items), page.gaps) == (15, [])


@pytest.mark.parametrize("strategy", ["timeline", "playlist"])
def test_video_shortfall_is_reported_once(crawl, youtube, world, strategy):
    author = world.accounts[0]
    videos = youtube.playlists[PLAYLIST] = world.fill(70, author=author)
    target = PLAYLIST if strategy == "playlist" else channel_id(author)
    youtube.unlisted_posts = {videos[3].number}
    assert get_reasons(crawl.spider(strategy, target)) == ["posts_missing"]
    videos.append(world.add(author=author))
    assert get_reasons(crawl.spider(strategy, target)) == []


def test_repeat_finds_an_old_video_that_became_public(crawl, youtube, world):
    author = world.accounts[0]
    oldest, *_ = world.fill(300, seconds=300 * DAY, author=author)
    oldest.public = False
    crawl.spider("timeline", channel_id(author))
    oldest.public = True
    assert video_id(oldest) in {video.id for video in crawl.spider("timeline", channel_id(author)).items}
    youtube.calls.clear()
    crawl.spider("timeline", channel_id(author))
    assert count_entry_calls(youtube) == 1


def test_lagging_video_count_causes_no_rescan(crawl, youtube, world):
    author = world.accounts[0]
    world.fill(300, author=author)
    crawl.spider("timeline", channel_id(author))
    old_profile = youtube.answer(youtube.calls[0])
    world.add(author=author)
    youtube.intercept = lambda call: old_profile if call.path.endswith("/channels") else None
    crawl.spider("timeline", channel_id(author))
    crawl.spider("timeline", channel_id(author))
    youtube.intercept = lambda _: None
    youtube.calls.clear()
    crawl.spider("timeline", channel_id(author))
    assert count_entry_calls(youtube) == 1


@pytest.mark.parametrize("unlisted", ["thread", "reply"])
def test_comment_shortfall_is_reported_once(crawl, youtube, world, unlisted):
    video = world.add(at=NOW - DAY)
    threads = [world.add(at=NOW - 900, parent=video) for _ in range(110)]
    replies = [world.add(at=NOW - 800, parent=threads[0]) for _ in range(110)]
    youtube.unlisted_posts = {(threads if unlisted == "thread" else replies)[5].number}
    page = crawl.spider("comments", video_id(video))
    assert (len({comment.id for comment in page.items}), get_reasons(page)) == (219, ["replies_missing"])
    assert get_reasons(crawl.spider("comments", video_id(video))) == []


def test_comments_option_reports_shortfall(api, youtube, world):
    youtube.unlisted_posts = {world.add(parent=world.add()).number}
    result = api.run("youtube", "search", "helium", options={"comments": True})
    assert gaps_of(result) == [("replies_missing", "helium")]


def test_later_check_does_not_repeat_the_gap_of_an_old_thread(crawl, world):
    (video,) = crawl.spider("posts", video_id(world.add())).items
    video.counts = {}
    comments = crawl.platform.strategies["comments"]
    (threads,) = comments.under(video, Query([], now=NOW, since=NOW - 600)).follow
    top = {"id": "a", "snippet": {"publishedAt": "2020-01-01T00:00:00Z"}}
    body = {"kind": "", "items": [{"snippet": {"topLevelComment": top, "totalReplyCount": 9}}]}
    (replies,) = comments.parse(threads, reply(body)).follow
    assert comments.parse(replies, reply({"kind": ""})).gaps == []


def test_restricted_key_is_not_a_protected_target():
    with pytest.raises(BadCredential):
        errors.check(reply(error(403, "forbidden", "Requests from referer <empty> are blocked.").body, 403))


def test_retry_after_above_an_hour_is_obeyed():
    with pytest.raises(Wait) as raised:
        errors.check(reply(error(429, "rateLimitExceeded", "").body, 429, retry_after=7200))
    assert raised.value.seconds == 7200
