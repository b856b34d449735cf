"""One odd item costs no other item, no cursor and no later spider."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Raw

from apicrawler.config import Settings
from apicrawler.dates import DAY
from apicrawler.platforms.headers import server_time
from apicrawler.platforms.marks import ends_before
from apicrawler.platforms.odd_json import MAX_DEPTH, repaired
from apicrawler.platforms.pruning import pruned
from apicrawler.platforms.reading import counts, decode
from apicrawler.platforms.registry import Registry
from tests.support.strategies import NOW, reply, start

PLATFORMS = Registry(Settings(platforms={"twitter": {"bearer_token": "a-token-for-no-server"}}))
UNPARSABLE = {"deep": "[" * 600 + "]" * 600, "deeper": "[" * 20_000 + "]" * 20_000, "long": "9" * 5000, "vast": "1e999"}


def first_page(platform, strategy, parameter, body):
    request = start(PLATFORMS[platform], strategy, parameter).follow[0]
    return PLATFORMS[platform].strategies[strategy].parse(request, reply(body))


@given(st.recursive(st.none() | st.integers() | st.text('[]{}"\\1eN'), st.lists, max_leaves=20))
def test_a_repair_leaves_sound_json_alone(value):
    assert repaired(json.dumps(value).encode()) == json.dumps(value).encode()


def test_a_repair_keeps_all_levels_up_to_the_limit():
    def nested(depth, inner):
        return b"[" * depth + inner + b"]" * depth

    assert repaired(nested(MAX_DEPTH, b"1")) == nested(MAX_DEPTH, b"1")
    assert repaired(nested(MAX_DEPTH, b'["]"],2')) == nested(MAX_DEPTH, b"null,2")


@pytest.mark.parametrize("odd", UNPARSABLE)
def test_a_value_that_no_parser_takes_costs_nothing_else(odd):
    body = f'[{{"uri": "a", "x": {UNPARSABLE[odd]}}}, {{"uri": "b", "x": 0, "visibility": "direct"}}]'.encode()
    assert len(decode(body, list[Raw])) == 2
    for left in (PLATFORMS["mastodon"].withhold(body), pruned("mastodon", body, lambda kind, name: name == "b")):
        assert [post["uri"] for post in decode(left, list[dict])] == ["a"]


@pytest.mark.parametrize("odd", [{"author_id": {}}, {"attachments": "a"}, {"referenced_tweets": [1]}, {"geo": [1]}])
def test_an_odd_post_beside_a_protected_one_keeps_the_page(odd):
    posts = [{"id": "1", "text": "a"} | odd, {"id": "2", "text": "b", "author_id": "3"}]
    body = json.dumps({"data": posts, "includes": {"users": [{"id": "3", "protected": True}]}}).encode()
    for left in (PLATFORMS["twitter"].withhold(body), pruned("twitter", body, lambda kind, name: name == "2")):
        assert json.loads(left)["data"] == posts[:1]


def test_an_id_from_the_future_is_no_mark():
    page = first_page("twitter", "search", "a", {"data": [{"id": "9" * 19, "text": "a"}, {"id": "5", "text": "b"}]})
    assert page.marks["search"]["id"] == "5"


def test_an_id_that_makes_no_path_is_not_remembered():
    page = first_page("twitter", "timeline", "@a", {"data": [{"id": "../b", "username": "a"}]})
    assert not page.learned and page.gaps[0].reason == "malformed_item"


def test_an_owner_that_is_no_string_is_a_gap():
    page = first_page("flickr", "posts", "1", {"stat": "ok", "photo": {"id": "1", "owner": 5}})
    assert not page.items and page.gaps[0].reason == "malformed_item"


def test_it_takes_two_old_dates_to_end_a_listing():
    assert [ends_before(times, 5) for times in ([9, 8, 0], [9, 1, 0], [0], [])] == [False, True, True, False]


def test_absurd_numbers_are_passed_over():
    assert counts(likes=10**30, shares=True, views=3) == {"views": 3}
    assert abs(server_time(reply(b"", date="Fri, 31 Dec 9999 23:59:59 -2359")) - NOW) < DAY
