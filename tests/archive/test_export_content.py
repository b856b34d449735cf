"""Page versions, parents of replies, alternative text and poll options in exports."""

import csv
import gzip
import io
import itertools
import json
from contextlib import closing

import openpyxl
import pyarrow.parquet
import pytest
import rdflib

from apicrawler.analysis.keywords import Keywords
from apicrawler.archive.export.entries import Entry, Origin
from apicrawler.archive.export.pseudonyms import Pseudonyms
from apicrawler.archive.export.tables import write_csv, write_jsonl, write_parquet
from apicrawler.archive.export.turtle import write_turtle
from apicrawler.archive.export.workbook import write_xlsx
from apicrawler.config import Settings
from apicrawler.crawls.results.findings import post_subject
from apicrawler.demo.google_plus import SimulatedGooglePlus
from apicrawler.demo.simulator import Answer
from apicrawler.model import Account, Post
from apicrawler.platforms.registry import Registry
from tests.archive.test_export import export, rows
from tests.support.sites import LOOPBACK, Site

SCHEMA, SIOC = rdflib.Namespace("http://schema.org/"), rdflib.Namespace("http://rdfs.org/sioc/ns#")
POST = Post(
    "1",
    "https://example.org/1",
    "https://example.org/1",
    author=Account("77777", "https://example.org/77777", handle="zoe_example"),
    alt_texts=['A "neon" sign\nat night', "A photo of zoe_example"],
    poll_options=["Argon", "@other_user"],
)
ENTRY = Entry(POST, Origin(None, "c", Registry(Settings())["mastodon"], []), "urn:uuid:1", 0)


def write_entry(writer, entry=ENTRY):
    writer([entry], file := io.BytesIO())
    return file.getvalue()


def test_each_distinct_version_of_page_has_one_row(serve):
    api, request_numbers = serve(web=LOOPBACK), itertools.count()

    def get_front_page(call):
        """The versions are A, B, B, A and then C. The compressed bytes differ in every response."""
        number = next(request_numbers)
        body = gzip.compress(f"<p>Version {'ABBAC'[min(number, 4)]}".encode(), mtime=number + 1)
        return Answer(body, headers={"Content-Type": "text/html", "Content-Encoding": "gzip"})

    with Site() as site:
        site.pages = {"/": get_front_page, "/static": Answer(b"Unchanged", headers={"Content-Type": "text/plain"})}
        urls = [f"{site.origin}/", f"{site.origin}/static"]
        api.create("web", "pages", *urls, id="site", period="1s", options={"interval": 0})
        api.wait_for_spiders("site", 5)
        api.stop("site")
    assert sorted(row["text"] for row in rows(api)) == ["Unchanged", "Version A", "Version B", "Version C"]
    assert sorted(export(api, "ids").decode().split()) == urls


@pytest.mark.parametrize("pseudonymize", ["false", "true"])
def test_reply_to_is_iri_of_parent_from_another_response(api, world, pseudonymize):
    for parent in world.fill(2):
        world.add("neon", parent=parent, at=parent.time + 1)
    # The replies are exported before their parents, which only the second crawl has.
    api.run("mastodon", "hashtag", "neon")
    api.run("mastodon", "hashtag", "helium")
    exported_rows = rows(api, pseudonymize=pseudonymize)
    replies, parents = exported_rows[:2], exported_rows[2:]
    parent_iris = {row["iri"] for row in parents}
    assert len(parent_iris) == 2
    assert {row["reply_to"] for row in replies} == parent_iris
    graph = rdflib.Graph().parse(data=export(api, "turtle", pseudonymize=pseudonymize), format="turtle")
    assert set(map(str, graph.objects(None, SIOC.reply_of))) == parent_iris


def test_reply_to_of_google_plus_comment_is_iri_of_post(serve, world):
    [parent] = world.fill(1)
    world.add("neon", parent=parent, at=parent.time + 1)
    with SimulatedGooglePlus(world) as simulator:
        api = serve(platforms={"google_plus": simulator})
        api.run("google_plus", "search", "helium", options={"comments": True})
    post, comment = rows(api)
    assert comment["reply_to"] == post["iri"]


def test_command_reports_gaps_of_exported_crawl(api, world, commands, tmp_path):
    world.fill(30)
    api.run("twitter", "search", "helium", id="capped", max_items=10)
    result = commands.run("export", "--crawl", "capped", "--format", "jsonl", "--output", tmp_path / "posts.jsonl")
    assert result.returncode == 0
    assert 'The crawl "capped" has 1 gap(s): max_items.' in result.stderr


def test_alt_text_and_poll_options_are_last_columns_of_each_table():
    expected = [("record_id", "urn:uuid:1"), ("alt_text", POST.alt_texts), ("poll_options", POST.poll_options)]
    assert list(json.loads(write_entry(write_jsonl)).items())[-3:] == expected
    [parquet_row] = pyarrow.parquet.read_table(io.BytesIO(write_entry(write_parquet))).to_pylist()
    assert list(parquet_row.items())[-3:] == expected
    expected_cells = ['A "neon" sign at night\nA photo of zoe_example', "Argon\n@other_user"]
    _, csv_row = csv.reader(io.StringIO(write_entry(write_csv).decode(), newline=""))
    assert csv_row[-2:] == expected_cells
    _, xlsx_row = openpyxl.load_workbook(io.BytesIO(write_entry(write_xlsx))).active.values
    assert list(xlsx_row[-2:]) == expected_cells


def test_alt_text_and_poll_options_are_in_triples():
    graph, subject = rdflib.Graph().parse(data=write_entry(write_turtle), format="turtle"), rdflib.URIRef(POST.iri)
    assert set(map(str, graph.objects(subject, SCHEMA.caption))) == set(POST.alt_texts)
    assert set(map(str, graph.objects(subject, SCHEMA.suggestedAnswer))) == set(POST.poll_options)


def test_alt_text_and_poll_options_are_pseudonymized():
    with closing(Pseudonyms(b"key")) as pseudonyms:
        pseudonyms.learn(POST)
        row = json.loads(write_entry(write_jsonl, pseudonyms.entry(ENTRY)))
        assert row["alt_text"] == [POST.alt_texts[0], f"A photo of {row['author']}"]
        assert row["poll_options"] == ["Argon", f"@{pseudonyms.of('other_user')}"]


def test_keywords_are_counted_in_alt_text_and_poll_options():
    text = post_subject(POST).load().content.decode()
    assert Keywords(["neon", "argon", "xenon"]).count(text, is_html=False) == {0: 1, 1: 1}
