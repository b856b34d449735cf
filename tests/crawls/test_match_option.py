"""`options.match`, and seed lists of search terms."""

import time

import pytest
from sqlalchemy import update

from apicrawler.dates import iso
from apicrawler.demo.simulator import Answer
from apicrawler.store import schema
from tests.platforms.test_registry import SIMULATED
from tests.support.daemons import eventually


def list_targets(api, crawl_id):
    return [row["target"] for row in api.get(f"/crawl/{crawl_id}/coverage")]


@pytest.fixture
def keywords(api, world):
    world.fill(3, "helium")
    world.fill(2, "neon")
    api.call("PUT", "/uploads/seedlists/keywords", data="helium\nneon\n")


@pytest.mark.parametrize("platform", SIMULATED)
def test_each_query_keeps_its_own_mark(serve_platform, world, platform):
    world.add("helium", at=time.time() - 60, author=world.accounts[0])
    world.add("neon", at=time.time() - 86400, author=world.accounts[1])
    api = serve_platform(platform)
    crawl_id = api.create(platform, "search", "helium", "neon", period="1s", options={"match": "any"})
    assert api.wait_for_spiders(crawl_id, 1)["spiders"][0]["statistics"]["total_items"] == 2
    assert list_targets(api, crawl_id) == ["helium", "neon"]
    with api.service.engine.context.database.read() as db:
        names = db.scalars(schema.memory.select().with_only_columns(schema.memory.c.name)).all()
    assert {name.partition("\n")[0] for name in names if "\n" in name} == {"helium", "neon"}
    world.add("neon", author=world.accounts[1])
    api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 3)


@pytest.mark.parametrize(
    ("queries", "is_gotosocial"), [(("noble gas", "heavy metal"), False), (("element -gas", "element -metal"), True)]
)
def test_mastodon_runs_every_query_of_several_words(api, world, mastodon, queries, is_gotosocial):
    mastodon.is_gotosocial = is_gotosocial
    for post, text in zip(world.fill(2), ["element: noble gas", "element: heavy metal"], strict=True):
        post.text = text
    crawl = api.run("mastodon", "search", *queries, options={"match": "any"})
    assert crawl["statistics"]["total_items"] == 2


def test_facebook_page_that_fails_is_a_gap_of_every_query_that_found_it(serve_platform, world):
    for topic in ("helium", "neon"):
        world.add(topic, author=world.accounts[0])
    api = serve_platform("facebook")
    api.simulator.intercept = lambda call: Answer(status=500) if call.path.endswith("/posts") else None
    crawl = api.run("facebook", "search", "helium", "neon", options={"match": "any"})
    assert [row["complete"] for row in api.get(f"/crawl/{crawl['id']}/coverage")] == [False, False]


def test_repeat_of_separate_queries_pays_for_no_post_twice(api, keywords):
    crawl_id = api.create("twitter", "search", "helium", "neon", period="1s", options={"match": "any"})
    assert api.wait_for_spiders(crawl_id, 2)["counted_items"] == 5


def test_parameters_form_one_query_by_default(api, keywords):
    crawl = api.run("twitter", "search", "helium", "neon")
    assert (crawl["statistics"]["total_items"], list_targets(api, crawl["id"])) == (0, ["helium neon"])


def test_each_line_of_a_seed_list_is_a_query(api, keywords):
    crawl = api.run("twitter", "search", seed_list="keywords")
    assert (crawl["statistics"]["total_items"], crawl["options"]) == (5, {"match": "any"})
    assert list_targets(api, crawl["id"]) == ["helium", "neon"]


def test_stored_seed_list_search_without_match_stays_one_query(api, keywords, twitter):
    crawl_id = api.create("twitter", "search", seed_list="keywords", start_date=iso(time.time() + 3600))
    with api.service.engine.context.database.write() as db:
        db.execute(
            update(schema.crawls).values(spec=api.service.row(crawl_id).spec | {"options": {}}, due_at=time.time())
        )
    api.service.engine.schedule.refresh()
    assert eventually(lambda: twitter.calls)[0].query["query"] == "helium neon"
    assert list_targets(api, crawl_id) == ["helium neon"]


@pytest.mark.parametrize(
    ("fields", "bad_field"),
    [
        ({"seed_list": "keywords", "options": {"match": "all"}}, "options.match"),
        ({"parameters": ["helium"], "options": {"match": "some"}}, "options.match"),
        ({"strategy": "timeline", "parameters": ["synthetic_0"], "options": {"match": "any"}}, "options.match"),
        ({"parameters": ["helium", "x" * 513], "options": {"match": "any"}}, "parameters"),
    ],
)
def test_invalid_match_is_refused(api, keywords, fields, bad_field):
    response = api.call("POST", "/crawls", {"platform": "twitter", "strategy": "search"} | fields)
    assert (response.status_code, list(response.json()[1]["fields"])) == (400, [bad_field])


def test_query_length_limit_applies_to_each_query(api):
    crawl = {"platform": "twitter", "strategy": "search", "parameters": ["a" * 300, "b" * 300]}
    assert api.call("POST", "/crawls?dry_run=true", crawl).status_code == 400
    assert api.call("POST", "/crawls?dry_run=true", crawl | {"options": {"match": "any"}}).status_code == 200


def test_cost_estimate_counts_each_query_and_the_final_pass(serve_platform):
    api = serve_platform("youtube")
    crawl = {"platform": "youtube", "strategy": "search", "parameters": ["helium", "neon"], "max_items": 45}

    def get_max_cost(**fields):
        return api.call("POST", "/crawls?dry_run=true", crawl | fields).json()["max_cost"]["amount"]

    two_runs = {"period": "2h", "end_date": iso(time.time() + 3600)}
    assert get_max_cost(options={"match": "any"}) == get_max_cost(**two_runs) > get_max_cost()
