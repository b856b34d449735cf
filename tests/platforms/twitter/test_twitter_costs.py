"""What is counted as spent."""

import pytest

from apicrawler.config import TwitterSettings
from apicrawler.demo.simulator import Answer
from apicrawler.platforms.twitter import Twitter
from tests.support.reference import recording
from tests.support.strategies import reply, start

X = Twitter(TwitterSettings(bearer_token="the-bearer-token"))


def spent(api):
    return next(row["daily"]["used"] for row in api.get("/account") if row["platform"] == "twitter")


def read(strategy, target, body):
    [request] = start(X, strategy, target).follow
    return X.strategies[strategy].parse(request, reply(body)), X.price(request)


@pytest.mark.parametrize(
    ("strategy", "name", "included"),
    [
        ("search", "search_recent_page", {"posts": 23, "users": 112}),
        ("timeline", "user_timeline_page", {"posts": 67, "users": 69}),
    ],
)
def test_a_real_page_costs_more_than_its_posts_and_less_than_was_set_aside(strategy, name, included):
    page, price = read(strategy, "2351222345", recording("twitter", name))
    assert page.included["users"] == included["users"]
    assert 0 < page.included["posts"] <= included["posts"]
    assert 1.3 < price.of(100, page.included) <= price.most


def test_a_post_in_its_own_edit_history_is_billed_once():
    post = {"id": "5", "text": "helium"}
    page, _ = read("posts", "5", {"data": [post], "includes": {"tweets": [post, {"id": "4", "text": "helim"}]}})
    assert (page.billed, page.included["posts"]) == ({"posts": 1}, 1)


@pytest.mark.parametrize(("settings", "cost"), [({}, 0.15), ({"includes_are_billed": False}, 0.1)])
def test_includes_cost_money_but_no_share_of_max_items(serve, world, twitter, settings, cost):
    world.fill(30)
    api = serve(platforms={"twitter": twitter.settings() | settings})
    assert api.run("twitter", "search", "helium", max_items=20)["statistics"]["total_items"] == 20
    assert spent(api) == cost


def test_a_budget_holds_where_every_post_brings_another_author(serve, world, twitter):
    world.accounts += [type(world.accounts[0])(2000 + n, f"other_{n}") for n in range(200)]
    world.fill(200)
    api = serve(platforms={"twitter": twitter.settings() | {"daily_budget": 1}})
    crawl = api.wait(
        api.create("twitter", "search", "helium"),
        lambda crawl: "daily budget" in (crawl["spiders"][0]["waiting_reason"] or ""),
    )
    assert crawl["statistics"]["total_items"] >= 40
    assert 0.8 < spent(api) <= 1


@pytest.mark.parametrize(("status", "cost"), [(200, 14), (503, 0)])
def test_a_page_that_x_sent_but_that_never_arrived_whole_is_paid_once(serve, twitter, status, cost):
    twitter.intercept = lambda call: Answer(b'{"data": [{"id": "5", "te', status)
    api = serve(platforms={"twitter": twitter}, fetch={"attempts": 2, "backoff_seconds": 0.01})
    assert api.run("twitter", "search", "helium")["spiders"][0]["status"] == "failed"
    assert spent(api) == cost
