"""The coverage limits of Facebook, Flickr, YouTube and Google+."""

import pytest

from apicrawler.config import Settings
from apicrawler.platforms.registry import Registry
from tests.support.daemons import configuration


@pytest.mark.parametrize(
    ("platform", "strategy", "options", "expected"),
    [
        ("youtube", "search", {}, {"partial_index", "late_indexing"}),
        ("youtube", "timeline", {}, set()),
        ("youtube", "timeline", {"comments": True}, {"moderation"}),
        ("youtube", "comments", {}, {"moderation"}),
        ("flickr", "search", {}, {"moderation", "partial_index", "late_indexing"}),
        ("flickr", "timeline", {}, {"moderation"}),
        ("facebook", "timeline", {"comments": True}, {"moderation", "partial_index", "late_indexing"}),
        ("facebook", "posts", {}, set()),
        ("facebook", "ads", {}, {"partial_index", "late_indexing"}),
        ("google_plus", "comments", {}, {"partial_index", "late_indexing"}),
    ],
)
def test_strategy_states_its_coverage_limits(platform, strategy, options, expected):
    limits = Registry(Settings(**configuration()))[platform].strategies[strategy].get_coverage_limits(options)
    assert {limit.reason for limit in limits} == expected
