"""A user's token: its signatures, and the protected posts that it sees."""

import json
from urllib.parse import quote, urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.config import TwitterSettings
from apicrawler.fetch.oauth1 import authorization
from apicrawler.platforms.twitter import Twitter
from tests.support.archive import Archive, everything_in
from tests.support.daemons import gaps_of
from tests.support.oauth import oauthlib_accepts

OAUTH = {key: f"the-{key}" for key in ("consumer_key", "consumer_secret", "access_token", "access_token_secret")}
AS_USER = Twitter(TwitterSettings(**OAUTH))
USERS = [{"id": "1", "protected": False}, {"id": "2", "protected": True}]


@given(st.dictionaries(st.sampled_from(["query", "tweet.fields", "a", "a1"]), st.text()), st.text(), st.text())
def test_any_parameters_and_secrets_are_signed_as_oauthlib_expects(params, consumer_secret, token_secret):
    url = "https://api.example/2/tweets"
    header = authorization(url, params, ("key", consumer_secret), ("token", token_secret))
    sent = f"{url}?{urlencode(params, quote_via=quote)}"
    assert oauthlib_accepts(sent, header, consumer_secret, token_secret)
    assert not oauthlib_accepts(sent, header, consumer_secret + "x", token_secret)


@pytest.fixture
def api(serve, twitter):
    return serve(platforms={"twitter": {"base_url": twitter.base_url, **OAUTH}})


def test_what_goes_over_the_wire_is_what_was_signed(api, twitter):
    api.run("twitter", "search", "café +~*&=%20", "#日本")
    [call] = twitter.calls
    secrets = OAUTH["consumer_secret"], OAUTH["access_token_secret"]
    assert oauthlib_accepts(twitter.origin + call.target, call.headers["authorization"], *secrets)


def test_protected_posts_reach_no_file_and_the_record_says_so(api, world, home):
    public, closed = world.fill(2)
    closed.author.protected = True
    crawl = api.run("twitter", "search", "helium")
    [record] = Archive(crawl).check().responses
    assert (record.fields["APICrawler-Redacted"], gaps_of(crawl)) == ("non-public posts", [("non_public", "helium")])
    stored = everything_in(home / "data") + everything_in(home / "logs")
    assert public.text.encode() in stored
    assert not [text for text in (closed.text, *closed.links, *OAUTH.values()) if text.encode() in stored]


def test_protected_posts_are_kept_on_request(api, world):
    world.accounts[0].protected = True
    world.fill(3, author=world.accounts[0])
    crawl = api.run("twitter", "timeline", "@synthetic_0", options={"include_non_public": True})
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (3, [])


def test_a_protected_post_takes_its_retweets_media_poll_and_place_along():
    public = {"id": "10", "author_id": "1", "text": "open", "attachments": {"media_keys": ["shared"]}}
    retweet = {"id": "11", "author_id": "1", "text": "RT", "referenced_tweets": [{"type": "retweeted", "id": "12"}]}
    attachments = {"media_keys": ["shared", "own"], "poll_ids": ["7"]}
    includes = {
        "users": USERS,
        "tweets": [{"id": "12", "author_id": "2", "text": "a", "attachments": attachments, "geo": {"place_id": "p"}}],
        "media": [{"media_key": "shared"}, {"media_key": "own"}],
        "polls": [{"id": "7", "options": []}],
        "places": [{"id": "p", "full_name": "Home"}],
    }
    left = json.loads(AS_USER.withhold(json.dumps({"data": [public, retweet], "includes": includes}).encode()))
    kept = {"users": USERS[:1], "tweets": [], "media": [{"media_key": "shared"}], "polls": [], "places": []}
    assert left == {"data": [public], "includes": kept}


@pytest.mark.parametrize(
    "rest",
    ['],"includes":{"us', "]}", '],"includes":{"users":[{"id":"2"}]}}'],
    ids=["cut short", "no authors", "protected not asked for"],
)
def test_a_post_that_is_not_shown_to_be_public_is_withheld(rest):
    assert b"secret" not in AS_USER.withhold(b'{"data":[{"id":"9","author_id":"2","text":"secret"}' + rest.encode())


def test_a_protected_profile_loses_its_pinned_post():
    body = {"data": USERS, "includes": {"tweets": [{"id": "9", "author_id": "2", "text": "secret"}]}}
    assert json.loads(AS_USER.withhold(json.dumps(body).encode())) == {"data": USERS, "includes": {"tweets": []}}
