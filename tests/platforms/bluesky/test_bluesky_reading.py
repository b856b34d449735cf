import json

import pyoxigraph
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.errors import BadCredential, GiveUp, Retry, Skip, Wait
from apicrawler.model import Response
from apicrawler.platforms.base import Query
from apicrawler.platforms.bluesky import Bluesky, targets
from apicrawler.platforms.bluesky.errors import check
from apicrawler.platforms.bluesky.views import to_post
from tests.support.reference import recorded_json


@pytest.mark.parametrize(
    ("status", "name", "message", "setback"),
    [
        (429, "RateLimitExceeded", "", Wait),
        (502, "", "", Retry),
        (400, "UpstreamFailure", "", Retry),
        (400, "InvalidRequest", "Profile not found", Skip),
        (400, "AccountTakedown", "", Skip),
        (400, "BlockedByActor", "", Skip),
        (400, "InvalidRequest", "bad limit", GiveUp),
        (400, "BadQueryString", "", GiveUp),
        (403, "", "", GiveUp),
        (404, "NotFound", "", GiveUp),
        (401, "AuthMissing", "", BadCredential),
    ],
)
def test_errors(status, name, message, setback):
    with pytest.raises(setback):
        check(Response(status, json.dumps({"error": name, "message": message}).encode() if name else b"<html>"))


def test_retry_after_overrides_earlier_rate_limit_reset():
    with pytest.raises(Wait) as raised:
        check(Response(429, b"", {"ratelimit-reset": "1060", "retry-after": "7200"}, time=1000))
    assert raised.value.seconds == 7200


@pytest.mark.parametrize("target", ["@A.example", "at://a.example", "https://bsky.app/profile/a.example/?ref=x"])
def test_accounts_as_pasted(target):
    assert targets.account(target) == "a.example"


@pytest.mark.parametrize("target", ["name", "a.example/x", "https://x.com/a.example", "did:plc:", "10.0.0.1"])
def test_what_is_no_account(target):
    with pytest.raises(ValueError, match="whole handle"):
        targets.account(target)


@given(st.text("a1.:%/#?~ é>", max_size=6), st.text("a1.:%/#?~ é>", max_size=4))
def test_a_uri_is_refused_or_gives_a_legal_iri(name, key):
    try:
        iri = targets.post_iri(targets.post_uri(f"did:web:{name}", key))
    except ValueError:
        return
    assert targets.post(pyoxigraph.NamedNode(iri).value) == (f"did:web:{name}", key)


def test_links_media_and_quotes_are_found():
    views = recorded_json("bluesky", "unusual_posts")["posts"]
    posts = {kind: [] for kind in ("external", "images", "video", "recordWithMedia")}
    for view in views:
        kind = view.get("embed", {}).get("$type", "").removesuffix("#view").rpartition(".")[2]
        posts.get(kind, []).append(to_post(view))
    assert [bool(post.links) for post in posts["external"]] == [True] * 6
    assert [bool(post.media) for post in posts["images"] + posts["video"]] == [True] * 13
    assert [bool(post.quotes.text) for post in posts["recordWithMedia"]] == [True] * 3


def test_a_recorded_profile():
    profile, users = recorded_json("bluesky", "profile"), Bluesky.strategies["users"]
    (request,) = users.start(Query([profile["handle"]])).follow
    page = users.parse(request, Response(200, json.dumps({"profiles": [profile]}).encode()))
    assert page.items[0].counts == {"followers": profile["followersCount"], "posts": profile["postsCount"]}
    assert (page.learned, page.gaps) == ({f"account:{profile['handle']}": profile["did"]}, [])
