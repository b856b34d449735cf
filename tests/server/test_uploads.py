import hashlib
import io
import json
import os
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from apicrawler.errors import Conflict
from apicrawler.home import Home
from apicrawler.model import Request
from apicrawler.store import crawls, spiders, work
from apicrawler.uploads import Uploads
from tests.support.daemons import TOKEN, Api, eventually, write_config

LATER = {"start_date": "2099-01-01"}


def stored(home):
    return sorted(path.name for path in (home / "data" / "uploads").glob("*/*"))


def test_put_get_list_and_delete(api, home):
    content = b"x" * (5 * 2**20)
    for body in (b"old", content, iter([content[:9], content[9:]])):
        reply = api.call("PUT", "/uploads/data/caf%C3%A9 1.bin", data=body)
        assert reply.status_code == 201, reply.text
    entry = reply.json()
    assert (entry["name"], entry["size"]) == ("café 1.bin", len(content))
    assert entry["sha1"] == hashlib.sha1(content).hexdigest()
    assert api.get("/uploads/data") == [entry] == [api.get("/uploads/data/café 1.bin")]
    assert (api.get("/uploads/seedlists"), len(stored(home))) == ([], 2)
    assert [api.call("DELETE", "/uploads/data/café 1.bin").status_code for _ in "12"] == [200, 404]
    assert stored(home) == []


def test_a_refused_upload_leaves_nothing(serve, home):
    api, large = serve(uploads={"max_data_mb": 1}), b"x" * (10**6 + 1)
    assert Api(api.url, "wrong").call("PUT", "/uploads/data/a", data=large).status_code == 401
    for body in (large, iter([large])):
        reply = api.call("PUT", "/uploads/data/a", data=body)
        assert (reply.status_code, "uploads.max_data_mb" in reply.text) == (413, True)
    for path, status in {"data/..%2Fa": 400, "data/a%00": 400, "datum/a": 404, "data/a?memory_mb=64": 400}.items():
        assert api.call("PUT", f"/uploads/{path}", data=b"a").status_code == status, path
    assert api.call("PUT", "/uploads/data/a", files={"file": b"a"}).status_code == 400
    address = urlsplit(api.url)
    with socket.create_connection((address.hostname, address.port)) as client:
        head = f"PUT /uploads/data/a HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 9\r\n\r\n"
        client.sendall(head.encode() + b"cut")
        client.shutdown(socket.SHUT_WR)
        assert b"ended after 3 of 9" in client.makefile("rb").read()
    assert stored(home) == []


def test_new_code_awaits_approval(api):
    entry = api.call("PUT", "/uploads/code/app.py?memory_mb=300", data=b"class App: ...").json()
    assert (entry["status"], entry["memory_mb"]) == ("awaiting_approval", 300)


def test_notes_and_pins_belong_to_one_content(tmp_path):
    uploads = Uploads(Home(tmp_path))
    first = uploads.put("code", "a", io.BytesIO(b"1"))
    assert uploads.note("code", "a", first.sha256, status="approved").notes == {"status": "approved"}
    pinned = uploads.pin(first)
    assert uploads.put("code", "a", io.BytesIO(b"2")).notes == {}
    with pytest.raises(Conflict):
        uploads.note("code", "a", first.sha256, status="approved")
    uploads.delete("code", "a")
    assert pinned.read_bytes() == b"1"


def test_a_crawl_keeps_its_list_and_shows_the_first_of_it(api):
    api.call("PUT", "/uploads/seedlists/l", data="url\n" + "".join(f"127.0.0.1:9/{n}\n" for n in range(50_001)))
    crawl_id = api.create("web", "pages", seed_list="l", **LATER)
    api.call("DELETE", "/uploads/seedlists/l")
    api.call("POST", f"/stop/{crawl_id}")
    (crawl,) = api.get("/crawls")
    assert (len(crawl["parameters"]), crawl["seed_list"], crawl["options"]) == (100, "l", {"max_urls": 150_001})
    assert (crawl["seeds"]["total"], crawl["seeds"]["skipped_lines"]) == (50_001, [1])
    assert len(Path(crawl["folder"], "seeds.txt").read_text().split()) == 50_001


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"seed_list": "absent"}, "seed_list"),
        ({"seed_list": ["l"]}, "seed_list"),
        ({"seed_list": "l", "parameters": ["a"]}, "seed_list"),
        ({"seed_list": "l", "seed_column": "who"}, "seed_column"),
        ({"parameters": ["a"], "seed_column": 1}, "seed_column"),
    ],
)
def test_bad_seed_fields(api, fields, named):
    api.call("PUT", "/uploads/seedlists/l", data="@a")
    reply = api.call("POST", "/crawls", {"platform": "twitter", "strategy": "users", **fields, **LATER})
    assert list(reply.json()[1]["fields"]) == [named]


def test_a_long_list_starts_in_stages_and_drops_a_broken_attempt(api, monkeypatch):
    monkeypatch.setattr("apicrawler.crawls.staging._AT_ONCE", 2)
    monkeypatch.setattr("apicrawler.store.spiders._DROPPED_AT_ONCE", 2)
    api.call("PUT", "/uploads/seedlists/l", data="\n".join(f"nobody{n}" for n in range(5)))
    crawl_id = api.create("mastodon", "users", seed_list="l", **LATER)
    engine = api.service.engine
    with engine.context.database.write() as db:
        crawl = crawls.named(db, crawl_id)
        stale = [work.Task.of(Request(f"/stale/{n}", target="stale")) for n in range(3)]
        work.add_requests(db, spiders.empty_stage(db, crawl.id, 2), stale)
        assert spiders.latest(db, crawl.id) is None
        crawls.change(db, crawl.id, "running", start_at=crawl.created_at, due_at=crawl.created_at)
    engine.schedule.refresh()
    (spider,) = api.wait(crawl_id)["spiders"]
    assert (spider["id"], spider["status"]) == (1, "finished")
    assert sorted(gap["target"] for gap in spider["gaps"]) == [f"nobody{n}" for n in range(5)]

    def has_no_requests():
        with engine.context.database.read() as db:
            return db.exec_driver_sql("SELECT count(*) FROM requests").scalar() == 0

    eventually(has_no_requests, 10)


@pytest.mark.parametrize("with_daemon", [False, True])
def test_the_command_takes_a_file(with_daemon, serve, mastodon, home, commands, tmp_path):
    (serve if with_daemon else lambda **sections: write_config(home, **sections))(platforms={"mastodon": mastodon})
    (tmp_path / "l.csv").write_text("who,party\nnobody,a\nno_one,b\n")
    done = commands.run("crawl", "mastodon", "users", "--seeds", str(tmp_path / "l.csv"), "--column", "who", "--json")
    assert json.loads(done.stdout)[0]["parameters"] == ["nobody", "no_one"]
    assert stored(home) == []


def test_a_draft_that_a_killed_process_left_is_removed(tmp_path):
    uploads = Uploads(Home(tmp_path))
    folder = uploads.path(uploads.put("data", "a", io.BytesIO(b"1"))).parent
    for name in (".draft-old", ".draft-new"):
        (folder / name).touch()
    os.utime(folder / ".draft-old", (0, 0))
    uploads.put("data", "a", io.BytesIO(b"2"))
    assert [path.name for path in folder.glob(".draft-*")] == [".draft-new"]
