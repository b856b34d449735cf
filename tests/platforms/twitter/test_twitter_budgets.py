"""Budgets and estimates hold when each post brings all that its expansions allow."""

import json
from contextlib import closing

import pytest

from apicrawler.config import TwitterSettings
from apicrawler.demo.simulator import Incoming
from apicrawler.demo.twitter import post_id
from apicrawler.platforms.twitter import Twitter
from tests.support.archive import Archive
from tests.support.daemons import Commands, gaps_of, write_config
from tests.support.strategies import reply, start

X = Twitter(TwitterSettings(bearer_token="the-bearer-token"))


def get_daily_cost(api):
    return next(row["daily"]["used"] for row in api.get("/account") if row["platform"] == "twitter")


def wait_for_budget(api, crawl_id):
    return api.wait(crawl_id, lambda crawl: "budget of" in (crawl["spiders"][0]["waiting_reason"] or ""))


def record_bill(twitter):
    """Return a list that receives the list price of each object in the simulator's responses."""
    prices, create_answer = [], twitter.answer

    def create_billed_answer(call: Incoming):
        answer = create_answer(call)
        body = json.loads(answer.body)
        for kind, objects in {"data": body.get("data", []), **body.get("includes", {})}.items():
            is_profile = kind == "users" or (kind == "data" and call.path.endswith(("/users", "/users/by")))
            prices.extend([0.01 if is_profile else 0.005] * len(objects))
        return answer

    twitter.answer = create_billed_answer
    return prices


def test_reserve_equals_the_cost_of_the_largest_possible_post():
    includes = {
        "users": [{"id": str(number)} for number in range(3)],
        "tweets": [{"id": str(number), "text": ""} for number in range(10, 17)],
        "media": [{"media_key": str(number)} for number in range(12)],
        "polls": [{"id": "1"}],
        "places": [{"id": "1"}],
    }
    [request] = start(X, "posts", "5").follow
    page = X.strategies["posts"].parse(request, reply({"data": [{"id": "5", "text": ""}], "includes": includes}))
    assert X.price(request).of(1, page.included) == pytest.approx(0.14)
    assert X.price(request).most == pytest.approx(0.14)


@pytest.mark.parametrize(
    ("settings", "max_cost"),
    [
        ({"post_parameters": {"expansions": ""}}, 0.005),
        ({"post_parameters": {"expansions": "author_id"}}, 0.015),
        ({"post_parameters": {"expansions": "entities.mentions.username"}}, 1.505),
        ({"post_parameters": {"expansions": "a.future.expansion"}}, 1.505),
        ({"includes_are_billed": False}, 0.075),
        ({"includes_are_billed": False, "price_per_media": 0}, 0.005),
    ],
)
def test_reserve_follows_the_configured_expansions_and_prices(settings, max_cost):
    platform = Twitter(TwitterSettings(**settings))
    assert platform.price(start(platform, "posts", "5").follow[0]).most == pytest.approx(max_cost)


@pytest.mark.parametrize("budget", [{"daily_budget": 0.25}, {"monthly_budget": 1}, {"daily_budget": 3}], ids=str)
def test_budget_holds_with_media_and_the_crawl_completes_later(serve, home, world, twitter, budget):
    twitter.photos_per_post, bill = 4, record_bill(twitter)
    posts, [amount] = world.fill(130), budget.values()
    api = serve(platforms={"twitter": twitter.settings() | budget})
    crawl_id = api.create("twitter", "search", "helium")
    assert wait_for_budget(api, crawl_id)["statistics"]["total_items"] > 0
    assert get_daily_cost(api) == pytest.approx(sum(bill))
    assert amount - 0.14 < sum(bill) <= amount

    write_config(home, platforms={"twitter": twitter})
    api.call("POST", "/reload")
    crawl = api.wait(crawl_id)
    archive = Archive(crawl).check()
    assert archive.post_ids == sorted(str(post_id(post)) for post in posts)
    assert len({url for url, _ in archive.outlinks if url.startswith("https://media.example/")}) == 4 * len(posts)
    assert gaps_of(crawl) == []


@pytest.mark.parametrize(
    ("strategy", "target", "options"),
    [("search", "helium", {"comments": True}), ("timeline", "@synthetic_0", {"comments": True})],
)
def test_unexpanded_pages_give_the_same_posts_and_a_mark(serve, world, twitter, strategy, target, options):
    posts = world.fill(12, author=world.accounts[0])
    replies = [world.add("neon", at=post.time + 1, parent=post, author=world.accounts[1]) for post in posts[:2]]
    prices = {"price_per_post": 0, "price_per_user": 0, "price_per_media": 0.1, "daily_budget": 2}
    api = serve(platforms={"twitter": twitter.settings() | prices})
    crawl_id = api.create("twitter", strategy, target, options=options, period="1s")
    api.wait_for_spiders(crawl_id, 2)
    crawl = api.stop(crawl_id)
    assert Archive(crawl).check().post_ids == sorted(str(post_id(post)) for post in posts + replies)
    assert crawl["spiders"][0]["gaps"] == []
    assert not [call for call in twitter.calls if "max_results" in call.query and "expansions" in call.query]
    assert any(call.query.get("since_id") == str(post_id(posts[-1])) for call in twitter.calls)


def test_post_deleted_between_listing_and_lookup_is_a_gap(serve, world, twitter):
    posts = world.fill(3)
    twitter.intercept = lambda call: world.posts.remove(posts[0]) if "ids" in call.query else None
    api = serve(platforms={"twitter": twitter.settings() | {"daily_budget": 1}})
    crawl = api.run("twitter", "search", "helium")
    assert crawl["statistics"]["total_items"] == 2
    assert gaps_of(crawl) == [("not_found", "helium")]


def test_budget_below_one_post_names_the_required_amount(serve, world, twitter):
    world.fill(3)
    api = serve(platforms={"twitter": twitter.settings() | {"daily_budget": 0.1}})
    crawl = wait_for_budget(api, api.create("twitter", "search", "helium"))
    assert "can cost 0.14 USD" in crawl["spiders"][0]["waiting_reason"]


@pytest.mark.parametrize("budget", [{}, {"daily_budget": 1.3}], ids=str)
def test_dry_run_bounds_a_crawl_with_media(serve, world, twitter, budget):
    twitter.photos_per_post, bill = 4, record_bill(twitter)
    world.fill(40)
    api = serve(platforms={"twitter": twitter.settings() | budget})
    spec = {"platform": "twitter", "strategy": "search", "parameters": ["helium"], "max_items": 20}
    estimate = api.call("POST", "/crawls?dry_run=true", spec).json()["max_cost"]["amount"]
    assert api.run("twitter", "search", "helium", max_items=20)["statistics"]["total_items"] == 20
    assert estimate == pytest.approx(29 * 0.14 + (39 * 0.005 if budget else 0))
    assert sum(bill) <= estimate


def test_two_foreground_commands_share_a_budget(home, world, twitter):
    twitter.photos_per_post, bill = 4, record_bill(twitter)
    world.fill(40)
    write_config(home, platforms={"twitter": twitter.settings() | {"daily_budget": 1}})
    with closing(Commands(home)) as commands:
        processes = [commands.start("crawl", "twitter", "search", "helium") for _ in range(2)]
        for process in processes:
            assert any("daily budget" in line for line in process.stderr)
    assert 0.86 < sum(bill) <= 1
