"""A repeated download follows the daemon's rewriting, and removes nothing but its own superseded files."""

import gzip
import hashlib
from pathlib import Path

import pytest

from apicrawler import Client
from apicrawler.archive.verification import verify_folder
from apicrawler.client.downloads import fill
from apicrawler.demo.twitter import post_id
from tests.support.daemons import TOKEN, eventually

WARC, FIRST, SECOND = (
    f"twitter-20270301080000-00001-00000{serial}-3f9c2a71d0.{ending}.gz"
    for serial, ending in enumerate(["warc", "nq", "nq"])
)


@pytest.fixture
def client(serve, twitter):
    with Client(serve(platforms={"twitter": twitter}).url, TOKEN) as client:
        yield client


@pytest.fixture
def copy(tmp_path):
    return tmp_path / "copy"


def in_two_runs(client):
    """Its spider has two files of each kind."""
    client.create("twitter", "search", ["helium"], id="gas", max_items=100)
    client.wait("gas")
    client.resume("gas", max_items=0)
    return client.wait("gas")


def shown(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def whole(entry, start):
    yield entry["name"].encode()[start:]


def download(folder, *names, read=whole):
    entries = [{"name": name, "size": len(name), "sha256": hashlib.sha256(name.encode()).hexdigest()} for name in names]
    return list(fill(folder, entries, read, "a crawl"))


@pytest.mark.parametrize("change", ["rebuild", "forget"])
def test_merged_files_go(client, world, copy, change):
    unwanted = world.add("helium hushhush", at=world.clock() - 86400)
    world.fill(150)
    crawl = in_two_runs(client)
    before = client.download("gas", copy)
    if change == "rebuild":
        client.call("POST", "/crawl/gas/rebuild")
    else:
        client.forget([f"https://x.com/i/status/{post_id(unwanted)}"], yes=True)
    after = client.download("gas", copy)
    assert len(after) < len(before)
    assert shown(copy) == shown(crawl["folder"])
    assert any(b"hushhush" in gzip.decompress(path.read_bytes()) for path in copy.glob("*.gz")) == (change == "rebuild")
    assert verify_folder(copy).problems == []


def test_the_files_of_an_earlier_crawl_with_that_id_stay(client, world, copy):
    world.fill(150)
    in_two_runs(client)
    earlier = client.download("gas", copy)
    client.delete("gas", purge=True)
    eventually(lambda: client.list() == [])
    in_two_runs(client)
    client.download("gas", copy)
    assert all(path.exists() for path in earlier)


def test_what_it_found_there_stays(copy):
    copy.mkdir()
    (copy / SECOND).write_text(SECOND)
    assert [each.was_there for each in download(copy, FIRST, SECOND)] == [False, True]
    download(copy, FIRST)
    assert set(shown(copy)) == {FIRST, SECOND}


def test_what_was_changed_since_stays(copy):
    download(copy, FIRST, SECOND)
    (copy / SECOND).write_text("x" * len(SECOND))
    download(copy, FIRST)
    assert set(shown(copy)) == {FIRST, SECOND}


def test_what_nothing_has_replaced_stays(copy):
    download(copy, WARC, FIRST, results := "spider-00002-crawled-001.zip")
    download(copy, FIRST)
    assert set(shown(copy)) == {WARC, FIRST, results}


def test_nothing_goes_until_the_rest_has_come_and_then_its_parts_go_too(copy):
    def breaking_off(entry, start):
        yield b"t"
        raise ConnectionError

    download(copy, SECOND)
    with pytest.raises(ConnectionError):
        download(copy, WARC, read=breaking_off)
    assert len(shown(copy)) == 2
    download(copy, FIRST)
    assert set(shown(copy)) == {FIRST}


def test_a_file_of_the_user_or_of_another_crawl_is_backed_up(copy, capsys):
    copy.mkdir()
    (copy / "seeds.txt").write_text("the user's list")
    (copy / WARC).write_text("damaged")
    for source, content in (("crawl a", b"a1"), ("crawl a", b"a2"), ("crawl b", b"b")):
        entry = {"name": "seeds.txt", "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        list(fill(copy, [entry], lambda *_, content=content: iter([content]), source))
    download(copy, WARC)
    expected = {"seeds.txt.~1~": b"the user's list", "seeds.txt.~2~": b"a2", "seeds.txt": b"b", WARC: WARC.encode()}
    assert shown(copy) == expected
    assert "renamed to seeds.txt.~1~" in capsys.readouterr().err
