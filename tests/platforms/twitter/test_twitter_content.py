"""Alternative text, polls, edits, withheld posts and partial errors in X's responses."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apicrawler.config import TwitterSettings
from apicrawler.platforms.twitter import Twitter
from tests.support.strategies import reply, start

X = Twitter(TwitterSettings(bearer_token="the-bearer-token"))


def parse_body(body, strategy="search", target="5"):
    return X.strategies[strategy].parse(start(X, strategy, target).follow[0], reply(body))


@settings(derandomize=True, max_examples=30)
@given(st.lists(st.text(), max_size=4), st.lists(st.text(), max_size=4))
def test_post_and_its_repost_have_alt_texts_and_poll_options_in_order(alt_texts, labels):
    media = [{"media_key": str(index), "alt_text": text} for index, text in enumerate(alt_texts)]
    attachments = {"media_keys": [entry["media_key"] for entry in media], "poll_ids": ["7"]}
    original = {"id": "5", "text": "", "attachments": attachments}
    repost = original | {"id": "6", "referenced_tweets": [{"type": "retweeted", "id": "5"}]}
    options = [{"position": index + 1, "label": label} for index, label in enumerate(labels)]
    includes = {"tweets": [original], "media": media[::-1], "polls": [{"id": "7", "options": options[::-1]}]}
    posts = parse_body({"data": [repost, original], "includes": includes}).items
    assert [post.alt_texts for post in posts] == [list(filter(None, alt_texts))] * 2
    assert [post.poll_options for post in posts] == [labels] * 2


def test_malformed_poll_does_not_drop_its_post():
    post = {"id": "5", "text": "a", "attachments": {"poll_ids": ["7"]}}
    page = parse_body({"data": [post], "includes": {"polls": [{"id": "7", "options": 3}]}})
    assert [item.poll_options for item in page.items] == [[]]


@pytest.mark.parametrize("key", ["edit_history_tweet_ids", "edit_history_post_ids"])
def test_only_an_edited_version_has_a_modification_date(key):
    versions = [{"id": i, "text": "a", "created_at": "2026-01-01T00:00:00.000Z", key: ["4", "5"]} for i in "45"]
    original, edited = parse_body({"data": versions}).items
    assert original.modified is None
    assert edited.modified.isoformat() == "2026-01-01T00:00:00+00:00"


@pytest.mark.parametrize("strategy", ["search", "posts"])
@pytest.mark.parametrize(
    ("withheld", "text", "gaps"),
    [
        ({"copyright": True, "country_codes": []}, "A notice.", [("unavailable", "5")]),
        ({"copyright": False, "country_codes": ["XX"]}, "A notice.", [("unavailable", "5")]),
        ({"country_codes": ["DE"]}, "This post has been withheld in Germany.", [("unavailable", "5")]),
        ({"copyright": False, "country_codes": ["DE"]}, "The real text.", []),
    ],
)
def test_post_with_withheld_content_is_kept_and_reported(strategy, withheld, text, gaps):
    page = parse_body({"data": [{"id": "5", "text": text, "withheld": withheld}]}, strategy)
    assert len(page.items) == 1
    assert [(gap.reason, gap.target) for gap in page.gaps] == gaps


def test_suspended_account_with_an_empty_result_is_not_an_empty_timeline():
    error = {"type": "/resource-not-found", "title": "Forbidden", "resource_type": "user", "parameter": "id"}
    page = parse_body({"errors": [error], "meta": {"result_count": 0}}, "timeline")
    assert [gap.reason for gap in page.gaps] == ["suspended"]
    assert page.marks == {}


@pytest.mark.parametrize(("section", "reasons"), [("data", ["protected"]), ("includes", [])])
def test_partial_error_is_a_gap_only_for_a_listed_post(section, reasons):
    error = {"type": "/not-authorized-for-resource", "resource_type": "tweet", "section": section}
    page = parse_body({"data": [{"id": "5", "text": "a"}], "errors": [error], "meta": {}})
    assert [gap.reason for gap in page.gaps] == reasons


@pytest.mark.parametrize(
    ("strategy", "reasons"),
    [
        ("search", {"moderation", "late_indexing", "partial_index"}),
        ("comments", {"moderation", "late_indexing"}),
        ("timeline", {"moderation"}),
        ("posts", set()),
    ],
)
def test_coverage_limits(strategy, reasons):
    assert {limit.reason for limit in X.strategies[strategy].get_coverage_limits({})} == reasons


@pytest.mark.parametrize("strategy", ["search", "timeline", "posts"])
def test_comments_option_adds_the_limits_of_thread_search(strategy):
    limits = X.strategies[strategy].get_coverage_limits({"comments": True})
    assert set(X.strategies["comments"].get_coverage_limits({})) <= set(limits)
