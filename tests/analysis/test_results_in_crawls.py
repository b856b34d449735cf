"""Analysis in running crawls, its result files, and analysing an archive again."""

import io
import random
import threading
import time
from pathlib import Path

import pytest

from apicrawler.analysis import apps
from apicrawler.analysis.base import GOOD, Analysed
from apicrawler.demo.simulator import Answer
from apicrawler.eighty import read_results
from tests.support.daemons import eventually, gaps_of, write_config
from tests.support.results import analysed_again, contents, posted, rows
from tests.support.sites import LOOPBACK, Site, html

BALLOTS = {"method": "keywords", "items": ["ballot", "élection"]}
QUICK = {"interval": 0}
APP = {"method": "code", "code": "metadata"}


def page(body, content_type="text/html", **headers):
    return Answer(body.encode(), headers={"Content-Type": f"{content_type}; charset=utf-8", **headers})


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def web(serve):
    return serve(web=LOOPBACK)


@pytest.fixture
def app(monkeypatch):
    """Stands in for an app's processes. Set its `analyse`."""

    class App:
        def close(self):
            pass

    stand_in = App()
    monkeypatch.setattr(apps, "open_app", lambda *_: stand_in)
    return stand_in


def test_each_url_has_a_row_and_each_text_page_its_counts(web, site):
    site.pages = {
        "/robots.txt": page("User-agent: *\nDisallow: /secret", "text/plain"),
        "/": html("/a", "/secret", "/gone", "/b.pdf", head='<link rel="stylesheet" href="/s.css">'),
        "/a": page("<p>BALLOT ÉLECTION ballots<script>ballot</script>"),
        "/b.pdf": page("ballot", "application/pdf"),
        "/s.css": page("ballot {}", "text/css"),
    }
    crawl_id = web.create("web", "site", site.base_url + "/", options=QUICK, analysis=BALLOTS)
    assert posted(web, crawl_id)["analysis"] == BALLOTS
    base = f"/crawl/{crawl_id}"
    crawled = [(url.removeprefix(site.base_url), *rest[:3]) for url, *rest in rows(web, base, "crawled")]
    assert crawled[1:] == [
        ("/a", "200", "GOOD", "50"),
        ("/b.pdf", "200", "NO_PROCESS", "6"),
        ("/gone", "404", "NO_PROCESS", "0"),
        ("/secret", "ROBOTS", "NO_PROCESS", "0"),
    ]
    assert rows(web, base, "analyzed") == [[site.base_url + "/", *"0000"], [site.base_url + "/a", *"2321"]]
    assert web.get(f"{base}/spiders/1/analysis")["documents"] == {"GOOD": 2}
    assert web.show(crawl_id)["spiders"][0]["documents"] == {"GOOD": 2}

    calls = len(site.calls)
    assert rows(web, analysed_again(web, crawl_id, BALLOTS), "analyzed") == rows(web, base, "analyzed")
    pdfs = {"method": "regex", "items": ["l+"], "mime_types": ["application/pdf"], "result_type": "unique_total"}
    assert rows(web, analysed_again(web, crawl_id, pdfs), "analyzed") == [[site.base_url + "/b.pdf", "1", "1"]]
    assert len(site.calls) == calls


def test_an_unchanged_page_is_analysed_from_its_stored_capture(web, site):
    site.pages = {
        "/": lambda call: Answer(status=304) if site.fetched.count("/") > 1 else page("ballot", ETag='"1"'),
        "/same": page("ballot ballot"),
    }
    crawl_id = web.create(
        "web", "pages", site.base_url + "/", site.base_url + "/same", options=QUICK, analysis=BALLOTS, period="1s"
    )
    posted(web, crawl_id, 2)
    web.stop(crawl_id)
    for base in (f"/crawl/{crawl_id}", analysed_again(web, crawl_id, BALLOTS)):
        assert [row[1:4] for row in rows(web, base, "crawled", 2)] == [["304", "GOOD", "6"], ["200", "GOOD", "13"]]
        assert [row[2] for row in rows(web, base, "analyzed", 2)] == ["1", "2"]


def test_a_url_that_a_resume_mends_keeps_one_row(web, site):
    site.pages["/"] = Answer(status=500)
    crawl_id = web.create("web", "site", site.base_url + "/", options=QUICK)
    posted(web, crawl_id)
    assert [row[1] for row in rows(web, f"/crawl/{crawl_id}", "crawled")] == ["500"]
    site.pages["/"] = html()
    posted(web, web.resume(crawl_id))
    assert [row[1] for row in rows(web, f"/crawl/{crawl_id}", "crawled")] == ["200"]


def test_an_apps_links_replace_the_pages_and_still_pass_the_rules(web, site, app):
    site.pages = {"/robots.txt": page("User-agent: *\nDisallow: /secret", "text/plain"), "/": html("/own")}
    site.otherwise = html("/own")
    links = ["hidden", "/hidden#again", "/secret", "http://127.0.0.2:1/", "file:///x"]
    app.analyse = lambda document: Analysed(
        GOOD, b"\0\n", [] if document.depth else links, incidents={"load_errors": 1}, printed="x" * 60_000
    )
    crawl_id = web.create("web", "site", site.base_url + "/", options=QUICK, analysis=APP)
    posted(web, crawl_id)
    assert [row[1] for row in rows(web, f"/crawl/{crawl_id}", "crawled")] == ["200", "200", "ROBOTS"]
    (content,) = contents(web, f"/crawl/{crawl_id}", "analyzed")
    assert list(read_results(io.BytesIO(content))) == [(site.base_url + path, b"\0\n") for path in ("/", "/hidden")]
    report = web.get(f"/crawl/{crawl_id}/spiders/1/analysis")
    assert (report["incidents"], len(report["printed"])) == ({"load_errors": 2}, 100_000)


def test_an_app_that_hangs_on_one_host_holds_up_neither_another_nor_a_stop(web, site, app):
    released = threading.Event()

    def analyse(document):
        if document.url.startswith(site.base_url + "/"):
            released.wait(30)
        return Analysed(GOOD, b"")

    app.analyse = analyse
    with Site() as other:
        site.pages["/"], other.pages["/"], other.otherwise = html(), html("/1", "/2"), html("/3")
        crawl_id = web.create("web", "site", site.base_url + "/", other.base_url + "/", options=QUICK, analysis=APP)
        web.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 4)
        assert web.stop(crawl_id)["statistics"]["total_items"] == 4
        released.set()
        posted(web, web.resume(crawl_id))
    assert [row[2] for row in rows(web, f"/crawl/{crawl_id}", "crawled")] == ["GOOD"] * 5


def test_a_stop_keeps_the_posts_that_a_slow_app_has_not_reached(api, world, twitter, app):
    world.fill(20)
    began, released = threading.Event(), threading.Event()
    app.analyse = lambda document: (began.set(), released.wait(30), Analysed(GOOD))[2]
    crawl_id = api.create("twitter", "search", "helium", analysis=APP)
    assert began.wait(30)
    crawl = api.stop(crawl_id)
    released.set()
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (20, [("not_analysed", "helium")])


def test_posts_are_analysed_once_each_live_and_again(api, world):
    world.fill(120)
    analysis = {"method": "keywords", "items": ["HELIUM"], "include_crawled_urls": False}
    for platform, strategy in (("twitter", "search"), ("mastodon", "hashtag")):
        crawl_id = api.create(platform, strategy, "helium", "Helium", analysis=analysis)
        posted(api, crawl_id)
        live = rows(api, f"/crawl/{crawl_id}", "analyzed")
        assert (len(live), len({row[0] for row in live}), {row[1] for row in live}) == (120, 120, {"1"})
        assert [entry["type"] for entry in api.get(f"/crawl/{crawl_id}/results")] == ["analyzed"]
        assert rows(api, analysed_again(api, crawl_id, analysis), "analyzed") == live


def test_a_cut_warc_fails_a_new_analysis(api, world):
    world.fill(150)
    crawl = api.run("twitter", "search", "helium")
    warc = Path(crawl["spiders"][0]["output_warc"])
    warc.write_bytes(warc.read_bytes()[:-900])
    api.call("POST", f"/crawl/{crawl['id']}/analyses", BALLOTS)
    assert "cannot be read" in eventually(lambda: api.get(f"/crawl/{crawl['id']}/analyses/1")["error"])
    assert api.call("GET", f"/crawl/{crawl['id']}/analyses/1/results").status_code == 409


def test_bad_analyses_are_refused_with_every_reason(api):
    analysis = {"method": "regex", "items": ["ok", r"(a)\1", r"\bé"], "code": "x"}
    crawl = {"platform": "twitter", "strategy": "search", "parameters": ["a"], "analysis": analysis}
    fields = api.call("POST", "/crawls", crawl).json()[1]["fields"]
    assert set(fields) == {"analysis.code", "analysis.items.1", "analysis.items.2"}
    crawl["analysis"] = {"method": "code", "code": "unknown"}
    assert set(api.call("POST", "/crawls", crawl).json()[1]["fields"]) == {"analysis.code"}


def test_downloads_take_ranges_and_the_command_resumes(api, world, commands, tmp_path, monkeypatch):
    from apicrawler.client.downloads import fill

    world.fill(50)
    crawl_id = api.create("twitter", "search", "helium", analysis=BALLOTS)
    posted(api, crawl_id)
    entry = api.get(f"/crawl/{crawl_id}/results")[0]
    whole = api.call("GET", entry["url"]).content
    for headers, status, content in [
        ({"Range": "bytes=10-"}, 206, whole[10:]),
        ({"Range": "bytes=1-2"}, 206, whole[1:3]),
        ({"Range": "bytes=-5"}, 206, whole[-5:]),
        ({"Range": "bytes=10-", "If-Range": '"older"'}, 200, whole),
    ]:
        reply = api.call("GET", entry["url"], headers=headers)
        assert (reply.status_code, reply.content) == (status, content)
    assert api.call("GET", entry["url"], headers={"Range": f"bytes={len(whole)}-"}).status_code == 416
    assert api.call("GET", f"/crawl/{crawl_id}/results/..%2Fcrawl.json").status_code == 404

    def breaking_off(entry, start):
        yield whole[:100]
        raise ConnectionError

    with pytest.raises(ConnectionError):
        list(fill(tmp_path, [entry], breaking_off, "a crawl"))
    assert "resumed at byte 100" in commands.run("results", crawl_id, "--to", tmp_path, "--url", api.url).stdout
    assert (tmp_path / entry["name"]).read_bytes() == whole
    assert commands.run("results", crawl_id, "--to", tmp_path).stdout.count("there already") == 2


def test_after_kills_each_document_has_one_row(commands, home, world, twitter, site):
    world.fill(2000)
    twitter.intercept = lambda call: time.sleep(0.15)
    site.pages["/"] = html(*(f"/{number}" for number in range(150)))
    site.otherwise = page("ballot")
    write_config(home, platforms={"twitter": twitter}, web=LOOPBACK, output={"rotate_mb": 0.005})
    process, api = commands.serve()
    posts = api.create("twitter", "search", "helium", max_items=0, analysis=BALLOTS)
    pages = api.create("web", "site", site.base_url + "/", options={"interval": 20}, analysis=BALLOTS)
    chance, progress = random.Random(3), []
    for _ in range(3):
        time.sleep(chance.uniform(0.9, 1.5))
        progress.append(api.show(posts)["statistics"]["total_items"])
        process.kill()
        process.wait()
        for path in home.rglob("*.open"):
            with path.open("ab") as file:
                file.write(b"\x1f\x8b half a member")
        process, api = commands.serve()
    assert any(count < 2000 for count in progress), "no kill fell inside the crawl"
    for crawl_id, count in ((posts, 2000), (pages, 151)):
        posted(api, crawl_id)
        for kind in ("crawled", "analyzed"):
            urls = [row[0] for row in rows(api, f"/crawl/{crawl_id}", kind)]
            assert len(urls) == len(set(urls)) == count
        assert api.get(f"/crawl/{crawl_id}/spiders/1/analysis")["documents"] == {"GOOD": count}
