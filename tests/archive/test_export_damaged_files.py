"""A missing or damaged WARC costs an export only its own rows, is named, and makes the export fail."""

import csv
import io
import json
import zipfile
from pathlib import Path

import networkx
import openpyxl
import pyarrow.parquet
import pytest
import rdflib
import requests
from warcio.archiveiterator import ArchiveIterator

from apicrawler.archive.export.exporting import Export, Wanted
from apicrawler.archive.export.formats import MEDIA_TYPES
from apicrawler.client import Client
from apicrawler.client.errors import NotFound
from apicrawler.demo.simulator import Answer
from tests.support.daemons import TOKEN
from tests.support.sites import LOOPBACK, Site

SIOC = rdflib.Namespace("http://rdfs.org/sioc/ns#")


def flip_middle_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0x55
    path.write_bytes(content)


def replace_with_directory(path):
    path.unlink()
    path.mkdir()


DAMAGE_FUNCTIONS = {
    "missing": Path.unlink,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-200]),
    "corrupt": flip_middle_byte,
    "unreadable": replace_with_directory,
}


def count_posts(export_format, content):
    match export_format:
        case "jsonl" | "ids":
            return len(content.splitlines())
        case "csv":
            return len(list(csv.DictReader(io.StringIO(content.decode("utf-8-sig")))))
        case "xlsx":
            return openpyxl.load_workbook(io.BytesIO(content)).active.max_row - 1
        case "parquet":
            return pyarrow.parquet.read_table(io.BytesIO(content)).num_rows
        case "turtle":
            return len(set(rdflib.Graph().parse(data=content, format="turtle").subjects(rdflib.RDF.type, SIOC.Post)))
        case "gexf":
            return sum(count for _, count in networkx.read_gexf(io.BytesIO(content)).nodes(data="posts"))
        case "wacz":
            package = zipfile.ZipFile(io.BytesIO(content))
            warcs = b"".join(package.read(name) for name in package.namelist() if name.startswith("archive/"))
            records = (record for record in ArchiveIterator(io.BytesIO(warcs)) if record.rec_type == "response")
            return sum(len(json.load(record.content_stream())["data"]) for record in records)


@pytest.fixture
def first_warc(api, world):
    """The WARC of the first of two crawls in a campaign. It has 2 posts, and the other crawl has 3."""
    for index, text in enumerate(["neon"] * 2 + ["argon"] * 3):
        world.add(text, at=world.clock() - 100 + index)
    crawl = api.run("twitter", "search", "neon", id="first")
    api.run("twitter", "search", "argon", id="second")
    return Path(crawl["spiders"][0]["warcs"][0])


@pytest.mark.parametrize("damage", DAMAGE_FUNCTIONS)
def test_rest_export_sends_other_rows_names_file_and_aborts(api, first_warc, damage):
    DAMAGE_FUNCTIONS[damage](first_warc)
    for export_format in MEDIA_TYPES:
        response = api.call("GET", "/campaign/default/export", params={"format": export_format}, stream=True)
        assert response.headers["Damaged-Files"] == first_warc.name
        assert response.headers["Damaged-File-Count"] == "1"
        chunks = []
        with pytest.raises(requests.exceptions.ChunkedEncodingError):
            chunks.extend(response.iter_content(None))
        assert count_posts(export_format, b"".join(chunks)) == 3, export_format


def test_warc_that_a_takedown_rewrote_during_export_is_not_reported_as_damaged(api, first_warc):
    context = api.service._context
    first_row = api.call("GET", "/crawl/first/export").text.splitlines()[0]
    export = Export(context.home, context.database, context.platforms, Wanted("jsonl", campaign="default"))
    assert api.call("POST", "/forget", {"urls": [json.loads(first_row)["url"]], "yes": True}).status_code == 200
    export.write(io.BytesIO())
    assert export.damaged_files.problems == {first_warc: "a takedown rewrote it during this export, so export again"}


def test_rest_export_without_readable_rows_is_410(api, first_warc):
    first_warc.unlink()
    response = api.call("GET", "/crawl/first/export")
    assert response.status_code == 410
    assert response.json()[1]["files"] == [first_warc.name]
    assert "Damaged-Files" not in api.call("GET", "/crawl/second/export").headers


@pytest.mark.parametrize("damage", ["missing", "corrupt"])
def test_command_writes_other_rows_names_file_and_exits_with_1(first_warc, commands, tmp_path, damage):
    DAMAGE_FUNCTIONS[damage](first_warc)
    for export_format, *options in (["jsonl"], ["csv", "--pseudonymize"], ["wacz"]):
        output = tmp_path / f"posts.{export_format}"
        result = commands.run("export", "--campaign", "default", "--format", export_format, "-o", output, *options)
        assert result.returncode == 1
        assert first_warc.name in result.stderr
        assert count_posts(export_format, output.read_bytes()) == 3


def test_verify_names_warc_omitted_from_wacz(first_warc, commands, tmp_path):
    first_warc.unlink()
    commands.run("export", "--campaign", "default", "--format", "wacz", "--output", tmp_path / "posts.wacz")
    result = commands.run("verify", tmp_path / "posts.wacz", "--json")
    assert result.returncode == 1
    problem_files = [problem["file"] for problem in json.loads(result.stdout)["problems"]]
    assert problem_files == [f"posts.wacz/archive/{first_warc.name}"]


def test_incomplete_export_does_not_replace_existing_file(first_warc, commands, tmp_path):
    arguments = ("export", "--campaign", "default", "--format", "jsonl", "--output", tmp_path / "posts.jsonl")
    assert commands.run(*arguments).returncode == 0
    first_warc.unlink()
    assert "posts.incomplete.jsonl" in commands.run(*arguments).stderr
    assert count_posts("jsonl", (tmp_path / "posts.jsonl").read_bytes()) == 5
    assert count_posts("jsonl", (tmp_path / "posts.incomplete.jsonl").read_bytes()) == 3


def test_client_yields_other_items_and_then_raises(serve):
    api = serve(web=LOOPBACK)
    with Site() as site:
        # Each spider gets a new body, so no capture is a revisit of the file that is removed.
        site.otherwise = lambda call: Answer(b"%d" % len(site.calls), headers={"Content-Type": "text/plain"})
        api.create("web", "pages", f"{site.origin}/", id="site", period="1s", options={"interval": 0})
        api.wait_for_spiders("site", 2)
        warc = Path(api.stop("site")["spiders"][0]["warcs"][0])
    warc.unlink()
    items = []
    with Client(api.url, TOKEN) as client, pytest.raises(NotFound, match=warc.name) as error:
        items.extend(client.items("site"))
    assert error.value.code == "file_gone"
    assert [item["url"] for item in items] == [f"{site.origin}/"]
