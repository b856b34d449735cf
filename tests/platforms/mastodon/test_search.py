"""Keyword search, on Mastodon and on GoToSocial."""

import random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from apicrawler.demo.simulator import json_answer
from apicrawler.errors import Retry
from apicrawler.model import Post
from apicrawler.platforms.mastodon import search, search_terms
from tests.platforms.mastodon.helpers import get_iris, get_reasons, get_uris
from tests.support.archive import Archive
from tests.support.daemons import gaps_of
from tests.support.strategies import NOW, reply, start

HOUR = 3600


def fail_requests(mastodon, indexes):
    """Answer the requests at `indexes` as Mastodon does when its search engine fails."""
    mastodon.intercept = lambda _: json_answer({"statuses": []}) if len(mastodon.calls) - 1 in indexes else None


def test_posts_in_the_same_second_are_not_skipped(crawl, world):
    posts = world.fill(400, seconds=137)
    page = crawl.spider("search", "helium")
    assert get_iris(page) == get_uris(posts)
    assert get_reasons(page) == ["partial_index"]


def test_remote_oldest_result_gives_no_cursor_loop(api, world, mastodon):
    posts = world.fill(5)
    mastodon.delivery_delays[posts[0].number] = 2.4
    crawl = api.run("mastodon", "search", "helium")
    assert gaps_of(crawl) == [("partial_index", "helium")]
    assert set(Archive(crawl).check().post_ids) == get_uris(posts)


@pytest.mark.parametrize("seed", range(5))
def test_late_deliveries_lose_nothing_across_offset_restarts(crawl, world, mastodon, monkeypatch, seed):
    monkeypatch.setattr(search, "_MAX_OFFSET", 144)
    generator = random.Random(seed)
    posts = [world.add(at=NOW - generator.uniform(2 * HOUR, 4 * HOUR)) for _ in range(500)]
    mastodon.delivery_delays = {post.number: generator.uniform(-30, HOUR) for post in generator.sample(posts, 150)}
    page = crawl.spider("search", "helium")
    assert get_iris(page) == get_uris(posts)
    assert get_reasons(page) == ["partial_index"]


def test_offset_limit_that_cannot_be_avoided_is_a_gap(crawl, world, monkeypatch):
    monkeypatch.setattr(search, "_MAX_OFFSET", 36)
    world.fill(200, seconds=1)
    assert get_reasons(crawl.spider("search", "helium")) == ["partial_index", "result_cap"]


def test_deletions_between_pages_skip_nothing(crawl, world, mastodon):
    posts = world.fill(150)

    def delete_newest_posts(_):
        if len(mastodon.calls) == 2:
            del world.posts[-30:]

    mastodon.intercept = delete_newest_posts
    assert get_iris(crawl.spider("search", "helium")) == get_uris(posts)


def test_repeat_collects_a_late_delivery_in_one_request(crawl, world, mastodon):
    world.fill(200, seconds=48 * HOUR)
    crawl.spider("search", "helium")
    late_post = world.add(at=NOW - 30 * HOUR)
    mastodon.delivery_delays[late_post.number] = 30 * HOUR + 30
    crawl.now += 60
    mastodon.calls.clear()
    assert get_iris(crawl.spider("search", "helium")) == get_uris([late_post])
    assert len(mastodon.calls) == 1


def test_repeat_does_not_report_an_old_non_public_post_again(crawl, world):
    world.add(at=NOW - 2 * HOUR, public=False)
    world.add(at=NOW - HOUR)
    assert "non_public" in get_reasons(crawl.spider("search", "helium"))
    assert get_reasons(crawl.spider("search", "helium")) == ["partial_index"]


def test_one_failure_of_the_search_engine_loses_nothing(crawl, world, mastodon):
    posts = world.fill(100)
    fail_requests(mastodon, {1})
    assert get_iris(crawl.spider("search", "helium")) == get_uris(posts)


def test_outage_of_the_search_engine_is_retried_and_stores_no_mark(crawl, world, mastodon):
    world.fill(100)
    fail_requests(mastodon, range(1, 100))
    with pytest.raises(Retry, match="search engine"):
        crawl.spider("search", "helium")
    assert crawl.memory == {}


def test_empty_first_page_leaves_the_mark(crawl, world, mastodon):
    world.fill(3)
    crawl.spider("search", "helium")
    previous_marks = dict(crawl.memory)
    crawl.now += HOUR
    fail_requests(mastodon, range(100))
    crawl.spider("search", "helium")
    assert crawl.memory == previous_marks != {}


def test_since_and_until_bound_the_requests(crawl, world, mastodon):
    posts = world.fill(2000, seconds=2000 * HOUR)
    page = crawl.spider("search", "helium", since=posts[900].time, until=posts[950].time)
    assert get_iris(page) == get_uris(posts[900:950])
    assert len(mastodon.calls) == 3


def test_max_items_is_exact(api, world):
    world.fill(100)
    assert api.run("mastodon", "search", "helium", max_items=50)["statistics"]["total_items"] == 50


def test_stored_request_with_min_id_restarts_without_it(crawl):
    [request] = start(crawl.platform, "search", "helium").follow
    stored = request.with_params(min_id="5", max_id="9").with_state(highest="7", dated=True)
    page = crawl.platform.strategies["search"].parse(stored, reply({"statuses": []}))
    assert page.next.params == request.params
    assert page.next.state["floor_id"] == "5"


def test_gotosocial_repeat_collects_more_than_one_page(crawl, world, mastodon):
    mastodon.is_gotosocial = True
    old_posts = world.fill(90)
    assert get_iris(crawl.spider("search", "helium")) == get_uris(old_posts)
    new_posts = [world.add(at=NOW + number) for number in range(1, 46)]
    crawl.now += 60
    collected = get_iris(crawl.spider("search", "helium"))
    assert collected >= get_uris(new_posts)
    assert not collected & get_uris(old_posts[:60])


@pytest.mark.parametrize("is_gotosocial", [False, True])
@pytest.mark.parametrize(
    ("terms", "expected_indexes"),
    [(["noble gas"], [0, 1]), (['"noble gas"', "neon"], [1]), (["gas", "noble"], [0, 1, 2])],
)
def test_phrases_and_several_terms_match_alike(crawl, world, mastodon, is_gotosocial, terms, expected_indexes):
    mastodon.is_gotosocial = is_gotosocial
    posts = world.fill(4)
    for post, text in zip(posts, ["a noble gas", "Neon, a Noble gas", "gas that is noble", "noble"], strict=True):
        post.text = text
    assert get_iris(crawl.spider("search", *terms)) == get_uris(posts[index] for index in expected_indexes)


def test_gotosocial_query_keeps_operators_and_applies_exclusions():
    query, terms = search_terms.split_query('gas from:@name "noble gas" -neon')
    assert query == "noble gas from:@name"
    assert search_terms.matches_terms(Post("", "", "", "noble\ngas in neonatal care"), terms)
    assert not search_terms.matches_terms(Post("", "", "", "noble gas: neon"), terms)


@given(st.lists(st.text("abé.*( ", min_size=1).filter(str.strip), min_size=1))
@example(["a", "b b"])
def test_text_with_every_phrase_matches(phrases):
    query, terms = search_terms.split_query(" ".join(f'"{phrase}"' for phrase in phrases))
    assert query in " ".join(phrases)
    assert search_terms.matches_terms(Post("", "", "", " ".join(phrases).upper()), terms)
