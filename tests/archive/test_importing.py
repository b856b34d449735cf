"""Crawl folders from another home, and the files of twarc2."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from apicrawler.cli.report import summary
from apicrawler.config_loading import load_settings
from apicrawler.crawls.folders import sealed
from apicrawler.crawls.forgotten import key_of
from apicrawler.home import Home
from apicrawler.server.daemon import running_daemon
from apicrawler.store import forgotten
from tests.support.archive import Archive, everything_in
from tests.support.daemons import Api, eventually, write_config
from tests.support.sites import LOOPBACK, Site, html

ANN = {"id": "1", "username": "ann", "name": "Ann", "protected": False}
BOB = {"id": "2", "username": "bob", "name": "Bob", "protected": True}
ORIGIN = {"url": "https://api.twitter.com/2/tweets/search/all", "retrieved_at": "2022-03-04T05:06:07+00:00"}


@pytest.fixture(autouse=True)
def posts(world):
    for post in world.fill(20)[:3]:
        world.add(parent=post)


def post(number, text="hello", author="1", **more):
    return {"id": str(number), "text": text, "author_id": author, "created_at": "2022-01-01T00:00:00.000Z", **more}


def jsonl(*lines):
    return b"".join((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n" for line in lines)


def imported(api, content, **fields):
    assert api.call("PUT", "/uploads/data/file", data=content).status_code == 201
    return api.call("POST", "/imports", {"upload": "file", **fields})


def forget(api, number):
    with api.service.engine.context.database.write() as db:
        forgotten.add(db, [key_of("twitter", "post", str(number))])


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_raw_and_flattened_lines(serve, pack):
    api = serve()
    forget(api, 14)
    original = post(5, "the whole original", type="retweeted") | {"author": ANN}
    content = jsonl(
        {"data": [post(10), post(11, "a secret", "2")], "includes": {"users": [ANN, BOB]}, "__twarc": ORIGIN},
        b'{"id": "cut',
        b"",
        post(10) | {"author": ANN},
        post(12, "RT @ann: the wh…", referenced_tweets=[original]) | {"author": ANN},
        post(13, "a secret", "2") | {"author": BOB},
        {"id": 7, "text": "a number as id"},
        post(14, "a secret that was forgotten") | {"author": ANN},
        {"data": post(15), "includes": {"users": [ANN]}},
        *(post(number) | {"author": ANN} for number in range(100, 350)),
    )
    crawl = api.wait(imported(api, pack(content), id="c").json()["id"])
    archive, (spider,) = Archive(crawl).check(), crawl["spiders"]
    assert archive.post_ids == sorted(map(str, [10, 12, 15, *range(100, 350)]))
    assert archive.values("https://x.com/i/status/12", "sioc:content") == ["RT @ann: the whole original"]
    assert [gap["message"][:7] for gap in spider["gaps"] if gap["reason"] == "bad_line"] == ["Line 2:", "Line 7:"]
    assert (spider["status"], crawl["counted_items"]) == ("finished", 0)
    assert {record.kind for record in archive.responses} == {"resource"}
    assert archive.responses[0].fields["WARC-Date"].startswith("2022-03-04")
    assert b"a secret" not in everything_in(crawl["folder"])
    api.call("POST", "/crawl/c/rebuild")
    assert set(Archive(api.show("c")).check().quads) == set(archive.quads)
    assert "twarc" not in api.get("/platforms")[0]["strategies"]


def test_a_file_without_posts_fails(commands, tmp_path):
    (tmp_path / "old.jsonl").write_bytes(jsonl({"id_str": "1", "text": "hello"}))
    done = commands.run("import", tmp_path / "old.jsonl")
    assert done.returncode == 1 and "line 1: it is from X's API 1.1" in done.stdout + done.stderr


@pytest.fixture
def elsewhere(tmp_path):
    write_config(tmp_path / "other")
    home = Home(tmp_path / "other")
    with running_daemon(home, load_settings(home), "127.0.0.1", 0, auth=True) as daemon:
        api = Api(daemon.url)
        api.service = daemon.service
        yield api
        api.session.close()


def zipped(folder, tmp_path):
    return Path(shutil.make_archive(tmp_path / "packed", "zip", folder.parent, folder.name)).read_bytes()


def test_a_folder_is_verified_and_taken_once(api, elsewhere, tmp_path):
    crawl = api.run("twitter", "search", "helium", id="../c", campaign_id="../..", max_items=30)
    before = Archive(crawl)
    copy = Path(shutil.copytree(crawl["folder"], tmp_path / "copy"))
    described = json.loads((copy / "crawl.json").read_text())
    (copy / "crawl.json").write_text(sealed(described | {"suffix": "../../x"}) + "\n")
    assert "suffix" in imported(elsewhere, zipped(copy, tmp_path)).json()[1]["message"]
    (copy / "crawl.json").write_text(sealed(described) + "\n")
    (copy / before.warcs[0].name).write_bytes(before.warcs[0].read_bytes()[:-1])
    assert before.warcs[0].name in imported(elsewhere, zipped(copy, tmp_path)).json()[1]["message"]
    assert elsewhere.get("/crawls") == []

    taken = imported(elsewhere, zipped(before.folder, tmp_path)).json()
    assert Path(taken["folder"]).parents[1] == tmp_path / "other/data/crawls"
    for key in ("id", "status", "graph", "statistics", "parameters", "dates"):
        assert taken[key] == crawl[key]
    assert taken["spiders"][0]["gaps"] == crawl["spiders"][0]["gaps"]
    eventually(lambda: elsewhere.call("GET", "/sparql", params={"query": "ASK {?s ?p ?o}"}).json()["boolean"])
    assert elsewhere.call("POST", "/crawl/..%2Fc/rebuild").json()[0]["error"] is None
    assert set(Archive(elsewhere.show("../c")).check().quads) == set(before.quads)
    assert elsewhere.get("/crawl/..%2Fc/verify")["problems"] == []
    assert elsewhere.call("POST", "/resume/..%2Fc").json()[1]["code"] == "nothing_to_resume"
    cut_short = {"stop_reason": "ordered", "all_spiders": [], "coverage": []}
    advice = ["To go on" in summary(one | cut_short, []) for one in (crawl, taken)]
    assert advice == [True, False]
    assert imported(elsewhere, zipped(before.folder, tmp_path)).json()[1]["code"] == "already_imported"


def test_a_website_with_an_analysis_is_taken(serve, elsewhere, tmp_path):
    with Site() as site:
        site.pages = {"/": html("/a"), "/a": html("/")}
        analysis = {"method": "keywords", "items": ["link"]}
        crawl = serve(web=LOOPBACK).run("web", "site", site.origin, id="c", options={"interval": 0}, analysis=analysis)
    taken = imported(elsewhere, zipped(Path(crawl["folder"]), tmp_path))
    assert taken.status_code == 201, taken.text
    assert taken.json()["statistics"] == crawl["statistics"]
    assert elsewhere.get("/crawl/c/verify")["problems"] == []
    assert elsewhere.call("GET", "/crawl/c/export", params={"format": "ids"}).text.count(site.origin) == 2
    elsewhere.call("DELETE", "/uploads/data/file")
    receipt = elsewhere.call("POST", "/forget", {"urls": [f"{site.origin}/a"], "yes": True}).json()
    assert (receipt["status"], elsewhere.get("/crawl/c/verify")["problems"]) == ("complete", [])


def test_a_folder_brings_back_nothing_that_was_forgotten(api, elsewhere, tmp_path):
    before = Archive(api.run("twitter", "search", "helium", max_items=30))
    forget(elsewhere, before.post_ids[0])
    assert imported(elsewhere, zipped(before.folder, tmp_path)).json()[1]["code"] == "forgotten"
    assert elsewhere.get("/crawls") == []
