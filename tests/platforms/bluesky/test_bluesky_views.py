"""Links, edit dates and alternative text in views, and the removal of the operator's state from them."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.platforms.bluesky.privacy import without_private_viewer
from apicrawler.platforms.bluesky.views import feed_item, to_post, to_profile
from tests.support.reference import recorded_json

URL = "https://www.example.org/articles/2027/helium?page=2"
IMAGES = [{"alt": "A balloon"}, {"alt": " "}, {"alt": "A tank"}]


def build_view(text="", link=None, **record):
    facets = [{"features": [{"uri": link}]}] if link else []
    return {
        "uri": "at://did:plc:a/app.bsky.feed.post/1",
        "cid": "bafy",
        "author": {"did": "did:plc:a"},
        "record": {"text": text, "facets": facets, **record},
    }


def test_profile_links_become_outlinks():
    links = [{"url": "https://example.org/a"}, {"url": "javascript:alert(1)"}, "malformed"]
    profile = to_profile({"did": "did:plc:a", "links": links, "website": "https://example.org/b"})
    assert profile.links == ["https://example.org/a", "https://example.org/b"]


def test_edit_date_becomes_modified():
    assert to_post(build_view()).modified is None
    post = to_post(build_view() | {"editedAt": "2027-01-02T03:04:05.000Z"})
    assert post.modified == datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "facet_link", "expected_links"),
    [
        ("See https://example.org/a.", None, ["https://example.org/a"]),
        ("here and https://example.org/a", URL, [URL, "https://example.org/a"]),
        ("www.example.org/articles/202\u2026", URL, [URL]),
        (f"{URL} is on https://www.example.org/articles", URL, [URL, "https://www.example.org/articles"]),
    ],
)
def test_url_without_facet_becomes_outlink(text, facet_link, expected_links):
    assert to_post(build_view(text, facet_link)).links == expected_links


@given(st.integers(len("https://www.ex"), len(URL)), st.sampled_from(["...", "\u2026"]), st.booleans())
def test_truncated_display_form_of_facet_is_no_outlink(length, ellipsis, has_scheme):
    text = URL[0 if has_scheme else len("https://") : length] + ellipsis
    assert to_post(build_view(f"Read {text} now", URL)).links == [URL]


def test_recorded_posts_give_no_truncated_outlink():
    views = [*recorded_json("bluesky", "unusual_posts")["posts"], *recorded_json("bluesky", "search_posts")["posts"]]
    views += [item["post"] for item in recorded_json("bluesky", "author_feed")["feed"]]
    links = [link.partition("://")[2] for view in views for link in to_post(view).links]
    texts = " ".join(view["record"]["text"] for view in views)
    assert links
    assert [link for link in links if f"{link}..." in texts] == []


@pytest.mark.parametrize(
    ("embed", "expected_alt_texts"),
    [
        ({"images": IMAGES}, ["A balloon", "A tank"]),
        ({"items": IMAGES}, ["A balloon", "A tank"]),
        ({"media": {"images": IMAGES}, "record": {}}, ["A balloon", "A tank"]),
        ({"video": {}, "alt": "A launch"}, ["A launch"]),
        ({"images": [{"alt": 5}, None]}, []),
    ],
)
def test_alt_texts_of_post_and_repost(embed, expected_alt_texts):
    view = build_view(embed=embed) | {"embed": embed}
    reason = {"$type": "app.bsky.feed.defs#reasonRepost", "by": {"did": "did:plc:b"}}
    assert to_post(view).alt_texts == expected_alt_texts
    assert feed_item({"post": view, "reason": reason}).post.alt_texts == expected_alt_texts


@pytest.mark.parametrize(
    "state",
    [{"following": "at://a"}, {"like": "at://a"}, {"blockedBy": True}, {"knownLikers": {"count": 1}}, {"muted": True}],
)
def test_operator_state_is_removed_and_records_are_kept(state):
    def build_document(viewer, default_viewer):
        quoted = {"cid": "bafy", "author": {"did": "did:plc:b", **viewer}, "value": {"viewer": {"like": "kept"}}}
        return {"posts": [build_view(viewer={"like": "kept"}) | {"embed": {"record": quoted}, **default_viewer}]}

    body = json.dumps(build_document({"viewer": {"muted": False} | state}, {"viewer": {"bookmarked": False}}))
    assert json.loads(without_private_viewer(body.encode())) == build_document({}, {})


@pytest.mark.parametrize("embedding_disabled", [False, True])
def test_response_without_operator_state_is_not_rewritten(embedding_disabled):
    view = build_view('"viewer": {"muted": true}')
    view["viewer"] = {"bookmarked": False, "embeddingDisabled": embedding_disabled}
    view["author"]["associated"] = {"activitySubscription": {"allowSubscriptions": "followers"}}
    assert without_private_viewer(json.dumps({"posts": [view]}).encode()) is None
