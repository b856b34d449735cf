import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.crawls.campaigns.document import declared_crawls, read_campaign
from tests.server.replies import refusal
from tests.support.daemons import eventually

EXAMPLE = Path(__file__).parents[2] / "config" / "example-campaign.toml"
X = {"platform": "twitter", "strategy": "search"}
NOW = {"id": "gas", "keywords": ["helium"], "crawls": {"x": X}}
LATER = NOW | {"start_date": "2200-01-01", "period": "1d"}


def apply(api, document, query=""):
    reply = api.call("POST", f"/campaigns?{query}", document)
    assert reply.status_code == 200, reply.text
    return {crawl["id"]: crawl["action"] for crawl in reply.json()["crawls"]}


def test_applying_again_reads_nothing_again(api, world, twitter):
    world.fill(30)
    document = NOW | {"crawls": {"x": X, "toots": {"platform": "mastodon", "strategy": "hashtag"}}}
    assert set(apply(api, document, "dry_run=true").values()) == {"created"} and api.get("/crawls") == []
    ids = list(apply(api, document))
    assert [api.wait(name)["statistics"]["total_items"] for name in ids] == [30, 30]
    before, calls = api.get("/crawls"), len(twitter.calls)
    assert apply(api, document) == {"gas-x-helium": "unchanged", "gas-toots-helium": "unchanged"}
    assert apply(api, document | {"max_items": 9000}) == dict.fromkeys(ids, "changed")
    assert api.get("/crawls") == [crawl | {"max_items": 9000} for crawl in before] and len(twitter.calls) == calls


def test_keywords_come_and_go_without_touching_the_rest(api):
    apply(api, LATER)
    neon = LATER | {"keywords": ["neon"]}
    assert apply(api, neon) == {"gas-x-neon": "created", "gas-x-helium": "not_in_file"}
    assert api.show("gas-x-helium")["status"] == "running"
    assert apply(api, neon, "stop_missing=true")["gas-x-helium"] == "stopped"
    assert api.call("DELETE", "/crawl/gas-x-helium").status_code == 200
    eventually(lambda: len(api.get("/crawls")) == 1)
    assert apply(api, LATER)["gas-x-helium"] == "deleted" and len(api.get("/crawls")) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"id": "Gas"},
        {"period": "2d"},
        {"since": "2020-01-01"},
        {"start_date": "2201-01-01"},
        {"crawls": {"renamed": X}},
    ],
)
def test_what_would_start_a_crawl_anew_changes_nothing(api, change):
    apply(api, LATER)
    before = api.get("/crawls")
    reply = api.call("POST", "/campaigns", LATER | {"keywords": ["neon", "helium"], "max_items": 7} | change)
    assert refusal(reply) == (409, "would_restart") and api.get("/crawls") == before


def test_an_earlier_end_cancels_the_next_spider(api):
    document = NOW | {"period": "30d"}
    apply(api, document)
    api.wait_for_spiders("gas-x-helium", 1)
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    assert apply(api, document | {"end_date": tomorrow}) == {"gas-x-helium": "changed"}
    [spider] = api.show("gas-x-helium")["spiders"]
    assert spider["status"] == "waiting", "for its final pass"
    assert spider["waiting_until"] > tomorrow.replace("T", "_")

    apply(api, document | {"end_date": (datetime.now(UTC) + timedelta(days=40)).isoformat()})
    next_start = api.show("gas-x-helium")["spiders"][1]["dates"]["start_date"]
    assert api.get("/crawl/gas-x-helium/overview")["waiting_until"] == next_start


def test_shared_fields_go_only_where_they_fit(api):
    site = {"platform": "web", "strategy": "site", "parameters": ["http://127.0.0.1:1/"]}
    analysis = {"method": "keywords", "items": ["helium"]}
    document = LATER | {
        "since": "2020-01-01",
        "follow_links": True,
        "analysis": analysis,
        "crawls": {"x": X, "site": site},
    }
    apply(api, document)
    assert ["since" in crawl["options"] for crawl in api.get("/crawls")] == [True, False]
    assert set(apply(api, document | {"since": "2020-01-01T01:00+01:00"}).values()) == {"unchanged"}


def test_problems_are_named_by_their_place_in_the_file(api):
    reply = api.call("POST", "/campaigns", LATER | {"since": "soon", "crawls": {"x": X | {"perod": 1}, "y": X}})
    assert set(reply.json()[1]["fields"]) == {"since", "crawls.x.perod"}


@given(st.lists(st.text(min_size=1).map(lambda text: " ".join(text.split())), min_size=1, unique=True))
def test_each_keyword_has_an_id_of_its_own(keywords):
    declared = declared_crawls(read_campaign(NOW | {"keywords": keywords}), set())
    ids = {crawl.fields["id"] for crawl in declared}
    assert len(ids) == len(keywords) and all(name.isprintable() and len(name) < 60 for name in ids)


def test_the_command_applies_the_example(api, commands):
    first = commands.run("apply", EXAMPLE)
    assert "Campaign archiving: 3 created." in first.stdout, first.stderr
    again = json.loads(commands.run("apply", EXAMPLE, "--json").stdout)
    assert [crawl["action"] for crawl in again["crawls"]] == ["unchanged"] * 3
