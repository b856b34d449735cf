"""Targets, recordings, errors and costs, without a server."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.config import YouTubeSettings
from apicrawler.dates import parse_date
from apicrawler.demo.google import error
from apicrawler.errors import BadCredential, GiveUp, Retry, Skip, Wait
from apicrawler.platforms.base import Plan
from apicrawler.platforms.youtube import YouTube, errors, targets
from apicrawler.platforms.youtube.replies import outlinks
from apicrawler.urls import clean_url
from tests.support.reference import recorded_json, recording
from tests.support.strategies import NOW, reply, start

YOUTUBE = YouTube(YouTubeSettings(api_key="a-key-for-tests"))
CHANNEL, VIDEO, PLAYLIST = "UC_x5XG1OV2P6uZZ5FSM9Ttw", "D-lhorsDlUQ", "PLOU2XLYxmsIKpaV8h0AGE05so0fAwwfTw"


def first(strategy, *parameters, **query):
    return start(YOUTUBE, strategy, *parameters, **query).follow[0]


def parse(strategy, request, body):
    return YOUTUBE.strategies[strategy].parse(request, reply(recording("youtube", body) if type(body) is str else body))


@pytest.mark.parametrize(
    ("read", "pasted", "expected"),
    [
        (targets.video_id, f"https://m.youtube.com/watch?app=desktop&v={VIDEO}&t=3s", VIDEO),
        (targets.video_id, f"youtu.be/{VIDEO}?si=x", VIDEO),
        (targets.video_id, f"https://www.youtube.com/shorts/{VIDEO}", VIDEO),
        (targets.playlist_id, f"https://www.youtube.com/watch?v={VIDEO}&list={PLAYLIST}&index=2", PLAYLIST),
        (targets.channel, f"https://www.youtube.com/channel/{CHANNEL}/videos", ("id", CHANNEL)),
        (targets.channel, "https://www.youtube.com/@Caf%C3%A9/shorts", ("forHandle", "café")),
        (targets.channel, "youtube.com/user/Google", ("forUsername", "google")),
        (targets.search_query, ["helium", "noble gas", "a|b -c"], 'helium "noble gas" a|b -c'),
    ],
)
def test_targets_as_people_paste_them(read, pasted, expected):
    assert read(pasted) == expected


@pytest.mark.parametrize("read", [targets.video_id, targets.channel, targets.playlist_id])
@pytest.mark.parametrize(
    "pasted",
    [f"https://example.org/watch?v={VIDEO}", f"{VIDEO},{VIDEO}", "youtube.com/c/name", "youtube.com/embed/videoseries"],
)
def test_other_things_are_refused(read, pasted):
    with pytest.raises(ValueError, match="expected a"):
        read(pasted)


def test_links_lose_punctuation_and_redirects():
    text = "(https://a.org/x), https://b.org/A_(b). https://www.youtube.com/redirect?v=1&q=https%3A%2F%2Fc.org%2F"
    assert outlinks(text) == ["https://a.org/x", "https://b.org/A_(b)", "https://c.org/"]


@given(st.sampled_from(["http://", "https://a.org/", "https://youtube.com/redirect?q="]), st.text())
def test_any_text_gives_only_clean_links(head, tail):
    assert all(clean_url(link) == link for link in outlinks(head + tail))


def test_a_recorded_search_leads_to_its_videos_and_its_next_page():
    page = parse("search", first("search", "surfing"), "search_page1")
    assert (page.items, page.next.params["pageToken"]) == ([], "CBkQAA")
    assert len(page.follow[0].params["id"].split(",")) == 25
    capped = parse("search", parse("search", page.next, "search_page1").next, "search_empty_at_cap")
    assert "pageToken" not in capped.next.params
    assert capped.next.params["publishedBefore"] < "2020"


def test_endless_empty_search_pages_are_a_gap():
    body = {"kind": "youtube#searchListResponse", "nextPageToken": "more"}
    assert parse("search", first("search", "a"), body).next
    page = parse("search", first("search", "a").but(empty_pages=2), body)
    assert (page.next, page.marks, [gap.reason for gap in page.gaps]) == (None, {}, ["cursor_loop"])


def test_recorded_look_ups_name_what_is_absent():
    page = parse("posts", first("posts", VIDEO, "a" * 11), "videos")
    assert (page.items[0].author.id, page.items[0].links[0]) == (CHANNEL, "http://bit.ly/2YabdS5")
    assert [gap.target for gap in page.gaps] == ["a" * 11]
    (profile,) = parse("users", first("users", CHANNEL), "channels").items
    assert (profile.handle, profile.counts["posts"], len(profile.media)) == ("googledevelopers", 5652, 2)
    assert [gap.target for gap in parse("users", first("users", "@x"), "lookup_unknown_id").gaps] == ["@x"]


def test_a_recorded_timeline_reads_the_uploads_and_admits_the_cap():
    (uploads,) = parse("timeline", first("timeline", CHANNEL), "channels").follow
    assert uploads.params["playlistId"] == "UU" + CHANNEL[2:]
    page = parse("timeline", uploads.with_state(uploaded=5), "playlist_items_uploads")  # the recording has 5 entries
    assert (page.marks[f"uploads:{CHANNEL}"], page.gaps) == (page.follow[0].params["id"].split(","), [])
    (gap,) = parse("timeline", uploads.with_state(count=19_995, uploaded=30_000), "playlist_items_uploads").gaps
    assert (gap.reason, gap.until) == ("result_cap", parse_date("2023-07-18T21:00:17Z"))


def test_a_recorded_playlist_is_not_looked_up_twice():
    page = parse("playlist", first("playlist", PLAYLIST), "playlist_items_last_page")
    assert len(page.follow[0].params["id"].split(",")) == 3
    assert not parse("playlist", first("playlist", PLAYLIST, memory=page.marks), "playlist_items_last_page").follow


def test_recorded_threads_lead_to_their_replies():
    (threads,) = parse("comments", first("comments", VIDEO), "videos").follow
    page = parse("comments", threads, "comment_threads_page1")
    assert page.items[-1].text.startswith("Lot's of good light")
    assert (page.items[-1].links, page.items[-1].reply_to) == ([], f"https://www.youtube.com/watch?v={VIDEO}")
    assert page.follow[-1].params["parentId"] == page.items[-1].id
    replies = parse("comments", page.follow[-1], "comments_replies_page1")
    assert replies.items[0].reply_to.endswith(f"{VIDEO}&lc=Ugw5zYU6n9pmIgAZWvN4AaABAg")
    assert replies.next.params["pageToken"] == recorded_json("youtube", "comments_replies_page1")["nextPageToken"]


def setback(status, reason, message="", time=NOW):
    with pytest.raises((BadCredential, GiveUp, Retry, Skip, Wait)) as raised:
        errors.check(reply(error(status, reason, message).body, status, time))
    return raised.value


@pytest.mark.parametrize(
    ("status", "reason", "message", "kind"),
    [
        (403, "userRateLimitExceeded", "", Wait),
        (403, "commentsDisabled", "", Skip),
        (403, "forbidden", "", Skip),
        (404, "videoNotFound", "", Skip),
        (400, "processingFailure", "This can be a transient error.", Retry),
        (400, "badRequest", "API key not valid.", BadCredential),
        (400, "invalidParameter", "", GiveUp),
        (503, "backendError", "", Retry),
    ],
)
def test_the_error_table(status, reason, message, kind):
    assert type(setback(status, reason, message)) is kind


@pytest.mark.parametrize(("name", "status"), [("error_400_key_invalid_old", 400), ("error_403_api_not_enabled", 403)])
def test_recorded_refusals_of_the_key(name, status):
    with pytest.raises(BadCredential):
        errors.check(reply(recording("youtube", name), status))


def test_only_daily_limits_wait_for_pacific_midnight():
    short_day = parse_date("2027-03-14T01:00-08:00")
    assert setback(403, "quotaExceeded", time=short_day).seconds == 22 * 3600 + 1
    assert setback(429, "rateLimitExceeded", "Search Queries per day", short_day).seconds == 22 * 3600 + 1
    assert setback(429, "rateLimitExceeded", "Queries per minute", short_day).seconds == 60
    assert setback(403, "quotaExceeded", time=parse_date("2027-03-14T00:02-08:00")).seconds == 10


@pytest.mark.parametrize(
    ("plan", "units"),
    [
        (Plan("posts", [VIDEO] * 51, {}, 0, 4), 8),
        (Plan("users", ["@a", "@b", CHANNEL], {}, 0, 1), 3),
        (Plan("timeline", ["@a"], {}, 0, 1), 801),
        (Plan("timeline", ["@a"], {}, 100, 1), 9),
        (Plan("comments", [VIDEO], {}, 100, 1), 102),
        (Plan("search", ["a"], {}, 0, 1), None),
        (Plan("search", ["a"], {}, 100, None), None),
    ],
)
def test_the_most_that_a_crawl_costs(plan, units):
    assert YOUTUBE.most_cost(plan).amount == units
