"""What is removed from a status before it is archived, and what is read from it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.config import MastodonSettings
from apicrawler.platforms.mastodon import Mastodon
from apicrawler.platforms.mastodon.ids import encode_ulid, is_ulid
from apicrawler.platforms.mastodon.viewer_state import remove_viewer_state
from apicrawler.platforms.pruning import POST, pruned
from tests.platforms.mastodon.helpers import get_iris, get_reasons, get_uris
from tests.support.archive import Archive, everything_in
from tests.support.daemons import gaps_of
from tests.support.strategies import reply, start

SERVER = "https://a.example"
PLATFORM = Mastodon(MastodonSettings(base_url=SERVER))
QUOTED = {"id": "2", "uri": f"{SERVER}/2", "content": "<p>quoted</p>", "account": {"id": "8", "acct": "other"}}


def build_status(**fields):
    return {"id": "1", "uri": f"{SERVER}/1", "account": {"id": "7", "acct": "name"}, **fields}


def parse_status(status):
    [request] = start(PLATFORM, "posts", "1").follow
    [post] = PLATFORM.strategies["posts"].parse(request, reply(status)).items
    return post


def test_viewer_state_reaches_no_file(api, home, world, mastodon):
    posts = world.fill(3)
    mastodon.bookmarked_posts.add(posts[0].number)
    crawl = api.run("mastodon", "search", "helium")
    archive = Archive(crawl).check()
    assert set(archive.post_ids) == get_uris(posts)
    assert gaps_of(crawl) == [("partial_index", "helium")]
    assert b"bookmarked" not in everything_in(home)
    assert "viewer" in archive.responses[0].fields["APICrawler-Redacted"]

    crawl = api.run("mastodon", "search", "helium", options={"include_non_public": True})
    assert b'"bookmarked": true' in Archive(crawl).responses[0].body


@pytest.mark.parametrize(
    ("fields", "expected_fields"),
    [
        *(({name: True}, {}) for name in ("bookmarked", "muted", "favourited", "reblogged")),
        ({"filtered": [{"filter": {"title": "secret"}, "keyword_matches": ["secret"]}]}, {}),
        ({"poll": {"voted": True, "own_votes": [1], "votes_count": 3}}, {"poll": {"votes_count": 3}}),
        ({"quote": {"state": "muted_account"}}, {"quote": {}}),
        (
            {"quote_approval": {"automatic": ["followers"], "current_user": "automatic"}},
            {"quote_approval": {"automatic": ["followers"]}},
        ),
        ({"pleroma": {"thread_muted": True, "local": True}}, {"pleroma": {"local": True}}),
        ({"emoji_reactions": [{"count": 1, "me": True}]}, {"emoji_reactions": [{"count": 1}]}),
    ],
)
def test_viewer_fields_are_removed_from_every_status(fields, expected_fields):
    body = json.dumps([build_status(reblog=build_status(**fields)), build_status(bookmarked=False)]).encode()
    expected = [build_status(reblog=build_status(**expected_fields)), build_status()]
    assert json.loads(remove_viewer_state(body)) == expected


@given(st.text() | st.just('"muted": true, "muted_account"'))
def test_response_without_private_state_is_not_rewritten(content):
    policy = {"automatic": ["public"], "current_user": "automatic"}
    status = build_status(content=content, muted=False, filtered=[], quote_approval=policy, quote={"state": "accepted"})
    assert remove_viewer_state(json.dumps(status).encode()) is None


@pytest.mark.parametrize(("strategy", "target"), [("hashtag", "helium"), ("timeline", "synthetic_0")])
def test_local_only_post_is_not_public(crawl, world, mastodon, strategy, target):
    mastodon.is_gotosocial = True
    posts = world.fill(2, author=world.accounts[0])
    mastodon.local_only_posts.add(posts[0].number)
    page = crawl.spider(strategy, target)
    assert (get_iris(page), get_reasons(page)) == (get_uris(posts[1:]), ["non_public"])
    crawl.memory.clear()
    assert get_iris(crawl.spider(strategy, target, options={"include_non_public": True})) == get_uris(posts)


@pytest.mark.parametrize(
    ("fields", "expected_body"),
    [
        ({"visibility": "local"}, b"[]"),
        ({"visibility": "public", "visibility_ex": "login"}, b"[]"),
        ({"visibility": "public", "visibility_ex": "public_unlisted", "local_only": False}, None),
    ],
)
def test_other_servers_audiences(fields, expected_body):
    assert PLATFORM.withhold(json.dumps([build_status(**fields)]).encode()) == expected_body


def test_alt_texts_and_poll_options_are_read_also_from_a_boost():
    status = build_status(
        media_attachments=[{"description": "A <red> kite"}, {"description": None}, {"description": "A chart"}],
        poll={"options": [{"title": "Yes"}, {"title": "No"}]},
    )
    for post in (parse_status(status), parse_status(build_status(reblog=status))):
        assert post.alt_texts == ["A <red> kite", "A chart"]
        assert post.poll_options == ["Yes", "No"]


@pytest.mark.parametrize(
    ("fields", "expected_text"),
    [
        ({"quote": QUOTED}, "quoted"),
        ({"pleroma": {"quote": QUOTED}}, "quoted"),
        ({"pleroma": {"quote": None, "quote_url": QUOTED["uri"]}}, ""),
        ({"quote": None, "akkoma": {"quote_apid": QUOTED["uri"]}}, ""),
    ],
)
def test_pleroma_and_akkoma_quotes_are_read_and_can_be_taken_down(fields, expected_text):
    quoted = parse_status(build_status(**fields)).quotes
    assert (quoted.iri, quoted.text) == (QUOTED["uri"], expected_text)
    body = json.dumps(build_status(**fields)).encode()
    assert b"quoted" not in (pruned("mastodon", body, lambda *name: name == (POST, QUOTED["uri"])) or body)


def test_akkoma_reply_names_its_parent():
    parent = "https://b.example/objects/1"
    assert parse_status(build_status(in_reply_to_id="_", akkoma={"in_reply_to_apid": parent})).reply_to == parent
    assert parse_status(build_status(in_reply_to_id="_")).reply_to == ""


@given(st.integers(0, 4_000_000_000), st.integers(1, 10_000))
def test_ulids_sort_by_time(timestamp, seconds):
    assert is_ulid(encode_ulid(timestamp))
    assert encode_ulid(timestamp) < encode_ulid(timestamp + seconds)
