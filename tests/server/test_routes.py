import time
from pathlib import Path

from apicrawler.dates import iso
from apicrawler.store import crawls, spiders
from tests.server.replies import refusal
from tests.support.daemons import eventually


def ids(api, query=""):
    return [crawl["id"] for crawl in api.get(f"/crawls?{query}")]


def test_a_finished_crawl_as_it_is_listed(api, world):
    world.fill(20)
    crawl = api.run("twitter", "timeline", "@synthetic_1", id=7)
    assert api.get("/crawls/") == [crawl]
    assert (crawl["id"], crawl["campaign_id"], crawl["stop_reason"]) == (7, "default", "ended")
    (spider,) = crawl["spiders"]
    assert (spider["status"], spider["gaps"], spider["dates"]["end_date"]) == ("finished", [], "None")
    assert spider["warcs"] == [spider["output_warc"]] and Path(spider["output_warc"]).is_file()
    assert spider["statistics"]["total_items"] == 4 and spider["running time in seconds"] >= 0
    assert time.strptime(spider["dates"]["actual_end_date"], "%Y-%m-%d_%H:%M:%S")
    assert refusal(api.call("POST", "/resume/7")) == (400, "nothing_to_resume")


def test_a_list_is_created_whole_or_not_at_all(api, later):
    reply = api.call("POST", "/crawls", [later, later | {"period": "soon", "colour": 1}])
    assert refusal(reply) == (400, "invalid")
    assert set(reply.json()[1]["fields"]) == {"[1].period", "[1].colour"}
    assert refusal(api.call("POST", "/crawls", [later | {"id": 1}, later | {"id": "1"}])) == (409, "id_taken")
    assert ids(api) == []
    reply = api.call("POST", "/crawls", [later | {"id": 123}, later | {"id": "b"}])
    assert (reply.status_code, [crawl["id"] for crawl in reply.json()]) == (201, [123, "b"])
    assert refusal(api.call("POST", "/crawls", [later, later | {"id": "123"}])) == (409, "id_taken")
    assert ids(api) == [123, "b"]


def test_a_missing_credential_is_named(serve, later):
    reply = serve().call("POST", "/crawls", later)
    assert refusal(reply) == (400, "missing_credential") and "bearer_token" in reply.text


def test_odd_ids_are_echoed_and_stay_inside_the_home(api, later, home):
    for name in ("a/b", "../../up", "a%2Fb", "é ?#+", "add_direct", "x" * 200, 10**30, 1.5):
        assert api.call("POST", "/crawls", later | {"id": name, "campaign_id": name}).status_code == 201
        crawl = api.stop(name)
        assert (crawl["id"], crawl["campaign_id"], crawl["status"]) == (name, name, "stopped")
        assert Path(crawl["folder"]).resolve().parents[1] == home.resolve() / "data" / "crawls"


def test_filters_and_paging(api, later):
    tagged = later | {"platform": "mastodon", "strategy": "hashtag"}
    api.call("POST", "/crawls", [later | {"id": 1, "campaign_id": 5}, later | {"id": 2}, tagged | {"id": 3}])
    api.stop(2)
    expected = {
        "campaign_id=5": [1],
        "platform=mastodon": [3],
        "status=stopped": [2],
        "status=being+deleted": [],
        "status=running&platform=twitter": [1],
        "limit=1&offset=1": [2],
        "offset=2": [3],
        "limit=0": [],
    }
    assert {query: ids(api, query) for query in expected} == expected


def test_planned_spiders_are_listed_from_the_start(api, later):
    crawl = api.call("POST", "/crawls", later | {"period": 6, "end_date": "2200-01-02"}).json()
    assert [(spider["status"], spider["dates"]["start_date"]) for spider in crawl["spiders"]] == [
        ("waiting", f"2200-01-01_{hour:02}:00:00") for hour in (0, 6, 12, 18)
    ]
    crawl = api.call("POST", "/crawls", later | {"id": 1, "period": "1h", "end_date": "2200-01-11"}).json()
    assert (crawl["total_spiders"], [spider["id"] for spider in crawl["spiders"]]) == (240, list(range(1, 101)))
    assert [spider["id"] for spider in api.get("/crawl/1/spiders?offset=237&limit=10")] == [238, 239, 240]


def test_the_listing_shows_the_hundred_spiders_around_now(api, later):
    api.call("POST", "/crawls", later | {"id": 1, "period": "1h"})
    with api.service.engine.context.database.write() as db:
        crawl_id = crawls.named(db, "1").id
        for number in range(1, 121):
            spider_id = spiders.add(db, crawl_id=crawl_id, number=number, planned_at=number, started_at=number)
            spiders.change(db, spider_id, status="finished", ended_at=number)
        crawls.change(db, crawl_id, "running", spiders_started=120, next_slot=120)
    listed = [(spider["id"], spider["status"]) for spider in api.show(1)["spiders"]]
    assert listed == [(number, "finished" if number <= 120 else "waiting") for number in range(71, 171)]
    assert [spider["id"] for spider in api.get("/crawl/1/spiders?limit=200")] == list(range(1, 201))


def test_stop_resume_and_delete(api, later):
    api.call("POST", "/crawls", later | {"id": 1, "period": "1d", "end_date": "2200-01-03"})
    assert refusal(api.call("DEL", "/crawl/1")) == refusal(api.call("POST", "/resume/1")) == (400, "not_stopped")
    assert api.call("POST", "/stop/1").text == "OK"
    assert api.call("POST", "/crawl/1/stop/").text == "Crawl was already stopped or finished"
    assert refusal(api.call("POST", "/resume/1", {"end_date": iso(time.time() - 60)})) == (400, "invalid")
    crawl = api.show(1)
    assert (crawl["stop_reason"], [spider["status"] for spider in crawl["spiders"]]) == ("ordered", ["stopped"] * 2)
    crawl = api.show(api.resume(1, end_date="2200-01-04", max_items=5))
    assert (crawl["status"], crawl["total_spiders"], crawl["max_items"]) == ("running", 3, 5)
    api.stop(1)
    assert api.call("DELETE", "/crawl/1").json()["status"] == "being deleted"
    eventually(lambda: ids(api) == [])


def test_add_direct_takes_fields_by_position(api):
    row = ["twitter", "search", ["helium"], "elections", "2200-01-01_08:00:00", "2200-01-02_08:00:00", 12, 99]
    reply = api.call("POST", "/crawl/add_direct/", row, headers={"Content-Type": "text/plain"})
    assert (reply.status_code, reply.json(), api.show(99)["total_spiders"]) == (200, 99, 2)
    reply = api.call("POST", "/crawl/add_direct", [row[:5], [*row[:5], None, None, "b"]])
    assert reply.json() == ids(api)[1:] and reply.json()[1] == "b"
    for bad in ([], row[:2], [*row, 1], [row[:5], 1]):
        assert refusal(api.call("POST", "/crawl/add_direct", bad)) == (400, "invalid")
    assert len(ids(api)) == 3


def test_platforms(serve, twitter):
    listed = {platform["name"]: platform for platform in serve(platforms={"twitter": twitter}).get("/platforms")}
    assert (listed["twitter"]["has_credentials"], listed["mastodon"]["has_credentials"]) == (True, False)
    assert set(listed["twitter"]["strategies"]) == {"search", "timeline", "users", "posts", "comments"}
    assert "full_archive" in listed["twitter"]["strategies"]["search"]["options"]
    assert listed["twitter"]["queue"] == {"running": 0, "ready": 0, "waiting": 0}
    assert [(quota["bucket"], quota["remaining"]) for quota in listed["twitter"]["quota"]] == [
        ("/tweets/search/recent", 450)
    ]
