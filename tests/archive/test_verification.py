import gzip
import json
import shutil
import zipfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apicrawler.archive.package_verification import verify_package
from apicrawler.archive.scanning import scan_file
from apicrawler.archive.selection import select_crawls
from apicrawler.archive.verification import verify_folder, verify_home
from apicrawler.archive.wacz import write_wacz
from apicrawler.cli.verifying import verify
from apicrawler.client import Client
from apicrawler.config_loading import DEMO_MARKER
from apicrawler.crawls.folders import sealed
from apicrawler.demo.simulator import Answer
from apicrawler.home import Home
from apicrawler.redaction import Redactor
from tests.support.daemons import TOKEN, eventually, write_config
from tests.support.sites import Site, html

SECRET = "s3cr3t/with+signs=0123456789"
FLIPS = settings(max_examples=150, suppress_health_check=list(HealthCheck))
NONE = Redactor([])


def blamed(report):
    return {Path(finding.file).name for finding in report.problems}


@contextmanager
def changed(path, content):
    original = path.read_bytes()
    path.write_bytes(content)
    try:
        yield
    finally:
        path.write_bytes(original)


def flipped(path, place, mask):
    content = bytearray(path.read_bytes())
    content[place % len(content)] ^= mask
    return changed(path, content)


@pytest.fixture
def folder(api, world):
    world.fill(12)
    return Path(api.run("twitter", "search", "helium", id="c")["folder"])


def test_any_flipped_byte_names_its_file_alone(folder, tmp_path):
    copy = Path(shutil.copytree(folder, tmp_path / "copy"))
    paths = sorted(copy.iterdir())
    assert (verify_folder(copy).problems, verify_folder(copy).files, len(paths)) == ([], 5, 5)

    @FLIPS
    @given(st.sampled_from(paths), st.integers(-80, 12) | st.integers(0, 10**6), st.integers(1, 255))
    def check(path, place, mask):
        with flipped(path, place, mask):
            assert blamed(verify_folder(copy)) == {path.name}

    check()


def test_cuts_absences_strangers_and_counts(folder, api):
    def problems():
        found = verify_folder(folder).problems
        assert {f"{folder.name}/{each.file}" for each in found} == {
            "/".join(each["file"].split("/")[-2:]) for each in api.get("/crawl/c/verify")["problems"]
        }
        return [(each.file, each.problem.split(":")[0]) for each in found]

    warc, spider = next(folder.glob("*.warc.gz")), folder / "spider-00001.json"
    content = warc.read_bytes()
    with changed(warc, content[: content.rindex(content[:8])]):
        assert gzip.decompress(warc.read_bytes())
        assert problems() == [(warc.name, "it is cut short")]
    described = json.loads(spider.read_text())
    described["statistics"]["total_responses"] += 1
    with changed(spider, sealed(described).encode() + b"\n"):
        assert (spider.name, "2 responses are recorded; the files hold 1") in [
            (each.file, each.problem) for each in verify_folder(folder).problems
        ]
        assert not api.get("/campaign/default/verify")["ok"]
    assert api.get("/campaign/default/verify")["ok"]
    warc.rename(folder / "other.warc.gz")
    assert problems() == [(warc.name, "it is missing"), ("other.warc.gz", "it is unexpected")]


@pytest.mark.parametrize(
    ("old", "new", "digests"),
    [(b"HTTP/1.1 200", b"HTTP/1.1 201", ["block"]), (b'"data"', b'"date"', ["block", "payload"])],
)
def test_record_digests_catch_what_gzip_does_not(folder, tmp_path, old, new, digests):
    content = gzip.decompress(next(folder.glob("*.warc.gz")).read_bytes())
    (path := tmp_path / "a.warc.gz").write_bytes(gzip.compress(content.replace(old, new, 1)))
    with path.open("rb") as file:
        assert scan_file(file, path.name, NONE).problems == [f"record 2 does not match its {d} digest" for d in digests]


def test_a_download_verifies_and_a_credential_in_a_gzipped_body_is_found_unsaid(serve, home, tmp_path, capsys):
    api = serve(web={"allow_networks": ["127.0.0.0/8"]})
    packed = gzip.compress(b"filler " * 200_000 + quote(SECRET, safe="").encode())
    with Site() as site:
        site.pages = {"/": html("/a"), "/a": Answer(packed, headers={"Content-Encoding": "gzip"})}
        api.call("PUT", "/uploads/seedlists/sites.txt", data=site.origin)
        body = {"platform": "web", "strategy": "site", "seed_list": "sites.txt", "id": "c", "options": {"interval": 0}}
        assert api.call("POST", "/crawls", body).ok
        api.wait("c")
    with Client(api.url, TOKEN) as client:
        client.download("c", copy := tmp_path / "copy")
    assert verify(Home(home), copy, as_json=False) == verify(Home(home), None, as_json=False) == 0
    with flipped(copy / "seeds.txt", 3, 1):
        assert blamed(verify_folder(copy)) == {"seeds.txt"}
    write_config(other := tmp_path / "other", platforms={"twitter": {"bearer_token": SECRET}})
    capsys.readouterr()
    assert verify(Home(other), copy, as_json=False) == 0  # the site was not sent the token
    printed = capsys.readouterr().out
    assert f"{next(copy.glob('*.warc.gz')).name}: a configured credential occurs in a response" in printed
    assert "s3cr3t" not in printed


def test_a_running_crawl_raises_no_false_alarm(serve, twitter, world):
    world.fill(400)
    api = serve(platforms={"twitter": twitter})
    context, states = api.service.engine.context, []
    api.create("twitter", "search", "helium", id="c")

    def has_ended():
        states.append(verify_home(context.database, context.home, context.redactor).problems)
        return api.show("c")["status"] == "stopped"

    eventually(has_ended)
    assert not any(states)


def test_an_open_file_counts_as_far_as_it_is_committed(folder, api):
    warc = next(folder.glob("*.warc.gz"))
    with api.service.engine.context.database.write() as db:
        db.exec_driver_sql("UPDATE files SET writer = 'elsewhere' WHERE output = 'warc'")
    unfinished = warc.rename(f"{warc}.open")
    unfinished.write_bytes(unfinished.read_bytes() + b"\x1f\x8b half a member")
    assert api.get("/crawl/c/verify")["ok"]
    with flipped(unfinished, 100, 1):
        assert not api.get("/crawl/c/verify")["ok"]


def test_the_command_takes_a_demo_home(folder, home, commands):
    (home / DEMO_MARKER).touch()
    warc = next(folder.glob("*.warc.gz"))
    assert commands.run("verify").returncode == 0
    with flipped(warc, 5, 1):
        done = commands.run("verify", home)
    assert done.returncode == 1
    assert f"{warc.relative_to(home)}: its SHA-256" in done.stdout


def test_no_flip_changes_a_package_unnoticed(folder, api, tmp_path):
    context, path = api.service.engine.context, tmp_path / "c.wacz"
    with context.database.read() as db, path.open("wb") as file:
        write_wacz(db, context.home, select_crawls(db, "c"), file, context.platforms)

    def members():
        with zipfile.ZipFile(path) as package:
            return {name: package.read(name) for name in package.namelist()}

    original = members()
    assert verify_package(path, NONE).problems == []

    @FLIPS
    @given(st.integers(-700, 10**6), st.integers(1, 255))
    def check(place, mask):
        with flipped(path, place, mask):
            assert verify_package(path, NONE).problems

    check()
    for cut in (path.read_bytes()[:-1], path.read_bytes() + b"0"):
        with changed(path, cut):
            assert verify_package(path, NONE).problems
    with zipfile.ZipFile(path, "w") as package:
        for name, content in original.items():
            package.writestr(name, content)
    zipped_anew = verify_package(path, NONE)
    assert not zipped_anew.problems and "only its members" in zipped_anew.notes[0]
    with zipfile.ZipFile(path, "w") as package:
        for name, content in (original | {"pages/pages.jsonl": b"{}", "extra": b""}).items():
            package.writestr(name, content)
    assert blamed(verify_package(path, NONE)) == {"pages.jsonl", "extra"}
