import time

import pytest

from apicrawler.cli.applying import apply
from apicrawler.cli.checking import check
from apicrawler.dates import iso
from apicrawler.home import Home
from tests.support.daemons import write_config


def data_only(twitter, **settings):
    return twitter.settings() | {"includes_are_billed": False, "price_per_media": 0, **settings}


def account(api, platform):
    return next(row for row in api.get("/account") if row["platform"] == platform and row["daily"]["used"])


def test_money_is_counted_at_the_configured_prices_and_survives_a_restart(serve, world, twitter):
    world.fill(150, author=world.accounts[1])
    platforms = {"twitter": data_only(twitter, price_per_post=0.01, price_per_user=0.25, monthly_budget=10)}
    serve(platforms=platforms).run("twitter", "timeline", "@synthetic_1")
    row = account(serve(platforms=platforms), "twitter")
    assert (row["unit"], row["daily"]["used"], row["daily"]["left"], row["monthly"]["left"]) == (
        "USD",
        1.75,
        None,
        8.25,
    )
    assert twitter.token not in str(row)


def test_a_budget_parks_all_spiders_before_it_is_overspent_and_a_larger_one_frees_them(serve, world, twitter):
    for topic in ("helium", "neon"):
        world.fill(300, topic)
    api = serve(platforms={"twitter": data_only(twitter, daily_budget=1.23)})
    crawl_ids = [api.create("twitter", "search", topic) for topic in ("helium", "neon")]
    crawls = [
        api.wait(i, lambda crawl: "daily budget" in (crawl["spiders"][0]["waiting_reason"] or "")) for i in crawl_ids
    ]
    assert crawls[0]["spiders"][0]["waiting_until"].endswith("_00:00:00")
    assert sum(int(call.query["max_results"]) for call in twitter.calls) == 246
    assert account(api, "twitter")["daily"]["left"] == 0

    api = serve(platforms={"twitter": data_only(twitter, daily_budget=5)})
    assert [api.wait(i)["statistics"]["total_items"] for i in crawl_ids] == [300, 300]


def test_elsewhere_calls_are_counted(api, world, mastodon):
    world.fill(50)
    api.run("mastodon", "hashtag", "helium")
    row = account(api, "mastodon")
    assert (row["unit"], row["daily"]["used"]) == ("calls", len(mastodon.calls))
    assert row["quota"][0]["remaining"] == 300 - len(mastodon.calls)


def dry_run(api, **fields):
    crawl = {"platform": "twitter", "strategy": "search", "parameters": ["helium"], **fields}
    return api.call("POST", "/crawls?dry_run=true", crawl)


def test_a_dry_run_plans_and_creates_nothing(api, twitter):
    start = int(time.time()) + 3600
    plan = dry_run(api, period="6h", start_date=iso(start), end_date=iso(start + 86400)).json()
    assert (plan["total_spiders"], len(plan["spiders"]), plan["max_cost"]["unit"]) == (4, 4, "USD")
    assert dry_run(api, max_items=0).json()["max_cost"]["amount"] is None
    assert dry_run(api, period="soon").status_code == 400
    assert (api.get("/crawls"), twitter.calls) == ([], [])


@pytest.mark.parametrize(
    "fields",
    [
        {"max_items": 103},
        {"strategy": "timeline", "parameters": ["@synthetic_1", "@synthetic_2"], "max_items": 50},
        {"strategy": "users", "parameters": ["@synthetic_1", "@synthetic_2"]},
    ],
)
def test_a_crawl_costs_no_more_than_its_dry_run_said_and_not_much_less(serve, twitter, world, fields):
    api = serve(platforms={"twitter": data_only(twitter)})
    world.fill(400)
    plan = dry_run(api, **fields).json()
    api.run("twitter", plan["strategy"], *plan["parameters"], max_items=plan["max_items"])
    assert 0.8 * plan["max_cost"]["amount"] <= account(api, "twitter")["daily"]["used"] <= plan["max_cost"]["amount"]


def test_check_tries_each_credential(home, twitter, mastodon, capsys):
    write_config(home, platforms={"twitter": twitter, "mastodon": mastodon})
    assert check(Home(home)) == 0
    assert capsys.readouterr().out.count(": OK") == 2

    write_config(
        home, platforms={"twitter": twitter.settings() | {"bearer_token": "a-revoked-token"}, "mastodon": mastodon}
    )
    assert check(Home(home)) == 1
    said = capsys.readouterr().out
    assert "twitter (bearer_token): FAILED: X answered 401" in said and said.count(": OK") == 1
    assert not (home / "data" / "crawls").exists()


@pytest.mark.parametrize(
    ("fields", "notice"),
    [
        ({"period": "1d"}, "stops for good at 1,000 items (max_items), counted over all its spiders"),
        ({"platform": "mastodon", "strategy": "hashtag", "max_items": 5}, "stops for good at 5 items (max_items). Set"),
    ],
)
def test_dry_run_states_where_max_items_ends_the_crawl(api, fields, notice):
    assert notice in dry_run(api, **fields).json()["max_cost"]["max_items_notice"]


def test_dry_run_without_max_items_has_no_notice(api):
    assert dry_run(api, max_items=0).json()["max_cost"]["max_items_notice"] is None


def test_apply_prints_the_max_items_notice(api, home, tmp_path, capsys):
    file = tmp_path / "campaign.toml"
    file.write_text('id = "a"\n[crawls.b]\nplatform = "twitter"\nstrategy = "timeline"\nparameters = ["@c"]\n')
    apply(file, dry_run=True, home=home)
    assert "USD. The crawl stops for good at 1,000 items" in capsys.readouterr().out
