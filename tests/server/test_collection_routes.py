import json
from pathlib import Path

from apicrawler.crawls import insights
from apicrawler.demo.simulator import Answer, Simulator
from tests.server.replies import refusal


def test_a_campaign_is_summed_up_and_stopped_whole(api, world, later):
    world.fill(20)
    done = api.run("twitter", "timeline", "@synthetic_1", "@nobody_at_all", campaign_id="a/b")
    api.call("POST", "/crawls", [later | {"id": 1, "campaign_id": "a/b"}, later | {"id": 2}])
    first, other = api.get("/campaigns")
    assert (first["id"], first["total_crawls"], first["running_crawls"], first["total_gaps"]) == ("a/b", 2, 1, 1)
    assert (first["statistics"], other["id"]) == (done["statistics"], "default")
    assert api.call("POST", "/campaign/a%2Fb/stop").json() == {"stopped": [1]}
    shown = api.get("/campaign/a%2Fb")
    assert (shown["status"], [crawl["id"] for crawl in shown["crawls"]]) == ("stopped", [done["id"], 1])
    assert api.show(2)["status"] == "running"
    assert refusal(api.call("POST", "/campaign/none/stop")) == (404, "not_found")


def test_items_insights_and_files_agree_with_the_crawl(api, world):
    world.fill(600)
    crawl = api.run("twitter", "timeline", "@synthetic_1", "@synthetic_2", id="c")
    total = crawl["statistics"]["total_items"]
    rows = [json.loads(line) for line in api.call("GET", "/crawl/c/items").content.splitlines()]
    assert len(rows) == len({row["id"] for row in rows}) == total > 200
    assert list(rows[0]) == ["platform", "id", "url", "created", "author_id", "author", "text", "links"]
    seen = api.get("/crawl/c/insights")
    assert (seen["items_read"], seen["complete"]) == (total, True)
    assert sum(step["count"] for step in seen["posts_over_time"]) == total
    assert {author["value"] for author in seen["top_authors"]} == {"synthetic_1", "synthetic_2"}
    files = api.get("/crawl/c/files")
    assert {file["output"] for file in files} == {"description", "warc", "triples", "outlinks"}
    url, warc = next(file["url"] for file in files if file["output"] == "warc"), Path(crawl["spiders"][0]["warcs"][0])
    assert api.call("GET", url).content == warc.read_bytes()
    assert refusal(api.call("GET", "/crawl/c/files/..%2Fcrawl.json")) == (404, "not_found")
    warc.unlink()
    assert refusal(api.call("GET", url)) == refusal(api.call("GET", "/crawl/c/items")) == (410, "file_gone")


def test_insights_admit_that_they_ran_out_of_time(api, world, monkeypatch):
    world.fill(20)
    api.run("twitter", "timeline", "@synthetic_1", id="c")
    monkeypatch.setattr(insights, "_READING_SECONDS", -1)
    assert api.get("/crawl/c/insights")["complete"] is False


def test_a_website_gives_each_page_with_content_once(serve):
    class Site(Simulator):
        def answer(self, call):
            return Answer(b"<p>Text", 200 if call.path == "/" else 404, {"Content-Type": "text/html"})

    with Site() as site:
        api, url = serve(web={"allow_networks": ["127.0.0.1"]}), f"{site.base_url}/"
        api.wait_for_spiders(api.create("web", "pages", url, f"{url}gone", id="c", period="1s"), 2)
        api.stop("c")
    assert [json.loads(line)["url"] for line in api.call("GET", "/crawl/c/items").content.splitlines()] == [url]
    assert [step["count"] for step in api.get("/crawl/c/insights")["posts_over_time"]] == [1]


def test_file_list_is_paged(api, world):
    world.fill(3)
    path = f"/crawl/{api.run('twitter', 'search', 'helium')['id']}/files"
    files = api.get(path)
    assert len(files) == 5
    assert api.get(f"{path}?limit=2&offset=1") == files[1:3]
    assert api.get(f"{path}?limit=2&reverse=true") == [files[4], files[3]]
