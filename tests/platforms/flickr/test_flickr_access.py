"""Errors, credentials, pacing, and what only a user's token sees."""

import json

import pytest

from apicrawler.cli.checking import check
from apicrawler.config import FlickrSettings
from apicrawler.demo.flickr import KEY, TOKEN, photo_id
from apicrawler.demo.simulator import json_answer
from apicrawler.errors import BadCredential, GiveUp, Retry, Skip, Wait
from apicrawler.fetch.limits import Limiter
from apicrawler.home import Home
from apicrawler.platforms.flickr import Flickr
from tests.support.archive import Archive, everything_in
from tests.support.daemons import gaps_of, write_config
from tests.support.oauth import oauthlib_accepts
from tests.support.strategies import reply, start

OAUTH = {"api_key": KEY, "api_secret": "the-api-secret", "access_token": TOKEN, "access_token_secret": "token-secret"}
FLICKR, AS_USER = Flickr(FlickrSettings(api_key=KEY)), Flickr(FlickrSettings(**OAUTH))
TARGETS = {"search": "helium", "posts": "1"}


def failure(code):
    return reply({"stat": "fail", "code": code, "message": "why"})


def stored(home):
    return everything_in(home / "data") + everything_in(home / "logs")


@pytest.fixture
def as_user(serve, flickr):
    return lambda **changes: serve(
        platforms={"flickr": flickr.settings() | OAUTH | {"requests_per_second": 0} | changes}
    )


@pytest.mark.parametrize(
    ("strategy", "response", "setback"),
    [
        *[("search", failure(code), GiveUp) for code in (1, 3, 11, 12, 18, 111, 112, 116)],
        *[("search", failure(code), Retry) for code in (0, 10, 105, 201)],
        *[("search", failure(code), BadCredential) for code in (96, 97, 98, 99, 100)],
        *[(strategy, failure(code), Skip) for strategy, code in [("timeline", 2), ("group", 1), ("group", 2)]],
        *[(strategy, failure(code), Skip) for strategy, code in [("users", 1), ("users", 5), ("posts", 1)]],
        ("search", reply(b"oauth_problem=signature_invalid", 401), BadCredential),
        ("search", reply(b"<html>", 429), Wait),
        ("search", reply(b"<html>", 502), Retry),
        ("search", reply(b"<html>"), Retry),
        ("search", reply({"stat": "ok"}), Retry),
        ("posts", reply({"stat": "ok"}), Retry),
    ],
)
def test_the_error_table(strategy, response, setback):
    [request] = start(FLICKR, strategy, TARGETS.get(strategy, "1@N01")).follow
    with pytest.raises(setback):
        FLICKR.strategies[strategy].parse(request, response)


def test_calls_are_a_second_apart_whatever_the_method():
    limiter = Limiter(clock=lambda: 100)
    search, photo = (FLICKR.limit(start(FLICKR, *crawl).follow[0]) for crawl in TARGETS.items())
    assert limiter.take("flickr", search, None, "a") is None
    assert limiter.take("flickr", photo, None, "b").until == 101


def test_the_key_survives_nowhere_even_when_it_is_echoed(api, flickr, world, home):
    world.fill(2)
    flickr.intercept = lambda call: (
        json_answer({"stat": "fail", "code": 105, "message": call.target}) if len(flickr.calls) == 1 else None
    )
    crawl = api.run("flickr", "search", "helium")
    assert len(Archive(crawl).check().posts) == 2
    assert flickr.calls[0].query["api_key"] == KEY
    assert KEY.encode() not in stored(home) + json.dumps([crawl, api.get("/account")]).encode()


def test_a_refused_token_fails_the_spider_and_its_echo_is_redacted(as_user, home):
    crawl = as_user(access_token="a-revoked-token").run("flickr", "search", "helium")
    assert "token_rejected" in crawl["spiders"][0]["error"]
    assert b"debug_sbs" in stored(home)
    assert not [secret for secret in (KEY, "a-revoked-token") if secret.encode() in stored(home)]


def test_non_public_photos_and_their_comments_are_withheld_unless_asked_for(as_user, flickr, world, home):
    api, public, private = as_user(), world.add(), world.add(public=False)
    comment = world.add(parent=private)
    crawl = api.run("flickr", "search", "helium", "about helium", options={"comments": True})
    assert (Archive(crawl).check().post_ids, gaps_of(crawl)) == (
        [photo_id(public)],
        [("non_public", "helium about helium")],
    )
    [call] = flickr.calls
    assert oauthlib_accepts(
        flickr.origin + call.target, call.headers["authorization"], "the-api-secret", "token-secret"
    )
    assert gaps_of(api.run("flickr", "comments", photo_id(private))) == [("non_public", photo_id(private))]
    everything = stored(home)
    assert not [text for text in (private.text, comment.text, *OAUTH.values()) if text.encode() in everything]
    crawl = api.run("flickr", "search", "helium", options={"comments": True, "include_non_public": True})
    assert crawl["statistics"]["total_items"] == 3


def test_a_wholly_private_page_does_not_end_the_listing(as_user, world):
    [oldest] = world.fill(1, seconds=9000)
    for photo in world.fill(510):
        photo.public = False
    assert Archive(as_user().run("flickr", "search", "helium")).post_ids == [photo_id(oldest)]


@pytest.mark.parametrize(
    "body",
    [
        b'{"photos":{"photo":[{"id":"1","title":"hidden"}]}}',
        b'{"photos":{"photo":[{"id":"1","title":"hidden","ispub',
        b'{"photos":{"photo":[{"id":"1","ispublic":1,"geo_is_public":0,"latitude":"hidden"}]}}',
        b'{"photo":{"visibility":{"ispublic":1},"geoperms":{"ispublic":0},"location":{"latitude":"hidden"}}}',
    ],
)
def test_what_is_not_shown_to_be_public_is_removed(body):
    assert b"hidden" not in AS_USER.withhold(body)


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [({}, 0, "(access_token): OK"), ({"api_key": "wrong-key"}, 1, "error 100"), ({"access_token": "x"}, 1, "OAuth")],
)
def test_check_tries_the_key_and_the_token(flickr, home, capsys, changes, status, said):
    write_config(home, platforms={"flickr": flickr.settings() | OAUTH | changes})
    assert check(Home(home)) == status
    assert said in capsys.readouterr().out
