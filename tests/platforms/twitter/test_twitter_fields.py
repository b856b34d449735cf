"""Crawls continue with X's "post" names if it rejects the "tweet" names."""

import pytest

from apicrawler.config import TwitterSettings
from apicrawler.demo.twitter import post_id, problem
from apicrawler.errors import GiveUp
from apicrawler.platforms.twitter import Twitter
from tests.support.daemons import gaps_of
from tests.support.reference import specification
from tests.support.strategies import reply, start

X = Twitter(TwitterSettings(bearer_token="the-bearer-token"))
REJECTION = problem(400, "invalid-request", "", errors=[{"message": "The query parameter [tweet.fields] is unknown"}])


def get_fallback_request(strategy, target):
    [request] = start(X, strategy, target).follow
    return X.strategies[strategy].parse(request, reply(REJECTION.body, 400)).follow[0]


@pytest.mark.parametrize(
    ("strategy", "path"),
    [
        ("search", "/tweets/search/recent"),
        ("timeline", "/users/{id}/tweets"),
        ("users", "/users"),
        ("posts", "/tweets"),
    ],
)
def test_fallback_request_matches_the_newer_specification(strategy, path):
    spec = specification("twitter", "openapi-2.167")
    declared = spec["paths"]["/2" + path]["get"]["parameters"]
    declared = [spec["components"]["parameters"][p["$ref"].rpartition("/")[2]] if "$ref" in p else p for p in declared]
    allowed = {parameter["name"]: parameter["schema"].get("items", {}).get("enum") for parameter in declared}
    parameters = X.sign(get_fallback_request(strategy, "12")).params
    assert {"post.fields", "expansions"} <= parameters.keys() <= allowed.keys()
    for name, values in parameters.items():
        assert not allowed[name] or set(values.split(",")) <= set(allowed[name])


def test_second_rejection_is_final():
    with pytest.raises(GiveUp, match="is unknown"):
        X.strategies["search"].parse(get_fallback_request("search", "helium"), reply(REJECTION.body, 400))


@pytest.mark.parametrize(("budget", "post_count"), [({}, 120), ({"daily_budget": 1.3}, 25)])
def test_crawl_completes_when_tweet_names_are_rejected(serve, world, twitter, budget, post_count):
    posts = world.fill(post_count)
    twitter.intercept = lambda call: REJECTION if "tweet.fields" in call.query else None
    api = serve(platforms={"twitter": twitter.settings() | budget})
    crawl = api.run("twitter", "search", "helium")
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (post_count, [])
    assert api.run("twitter", "posts", str(post_id(posts[0])))["statistics"]["total_items"] == 1
