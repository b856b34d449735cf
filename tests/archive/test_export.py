"""Exports of real crawls of the simulated platforms, read back by other libraries."""

import csv
import io
import json
import stat
from pathlib import Path

import networkx
import openpyxl
import pyarrow.parquet
import rdflib

from apicrawler.archive.export import workbook
from apicrawler.archive.export.rows import COLUMNS
from apicrawler.demo.bluesky import SimulatedBluesky
from apicrawler.demo.facebook import SimulatedFacebook
from apicrawler.demo.flickr import SimulatedFlickr
from apicrawler.demo.youtube import SimulatedYouTube
from tests.support.daemons import eventually
from tests.support.reference import ROOT
from tests.support.sites import LOOPBACK, Site, html

POST = rdflib.URIRef("http://rdfs.org/sioc/ns#Post")


def export(api, form, path="/campaign/default", **query):
    reply = api.call("GET", f"{path}/export", params={"format": form, **query})
    assert reply.status_code == 200, reply.text
    return reply.content


def rows(api, path="/campaign/default", **query):
    return [json.loads(line) for line in export(api, "jsonl", path, **query).splitlines()]


def sheets(content):
    return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(io.BytesIO(content))}


def test_every_format_has_each_post_once(api, world, monkeypatch):
    posts = world.fill(6)
    posts[0].text = '=1+1;"é"\x1b\r\n😀 helium'
    world.add(parent=posts[0], author=world.accounts[4], at=world.clock() - 50)
    api.run("twitter", "search", "helium")
    api.run("twitter", "search", "helium")
    api.wait_for_spiders(api.create("mastodon", "hashtag", "helium", period="1h"), 1)
    plain = rows(api)
    ids = [row["id"] for row in plain]
    assert len(set(ids)) == len(ids) == 14
    assert list(plain[0]) == list(COLUMNS)
    assert pyarrow.parquet.read_table(io.BytesIO(export(api, "parquet")))["id"].to_pylist() == ids
    table = list(csv.DictReader(io.StringIO(export(api, "csv").decode("utf-8-sig"), newline="")))
    assert [row["id"] for row in table] == ids
    assert table[6]["text"].startswith('\'=1+1;"é"\\x1b\r\n😀')
    graph = rdflib.Graph().parse(data=export(api, "turtle"), format="turtle")
    assert set(map(str, graph.subjects(rdflib.RDF.type, POST))) == {row["iri"] for row in plain}
    for hidden in ("false", "true"):
        network = networkx.read_gexf(io.BytesIO(export(api, "gexf", pseudonymize=hidden)))
        assert (len(network), [edge["replies"] for *_, edge in network.edges(data=True)]) == (10, [1, 1])

    monkeypatch.setattr(workbook, "MOST_ROWS", 7)
    book = sheets(export(api, "xlsx"))
    assert list(book) == ["Part 1 of 2", "Part 2 of 2"]
    assert [row[2] for sheet in book.values() for row in sheet[1:]] == ids
    assert book["Part 1 of 2"][7][7].startswith('=1+1;"é"_x001B_\r\n😀')
    assert book["Part 1 of 2"][1][4].isoformat()[:19] == plain[0]["created"][:19]

    middle = plain[3]["created"]
    assert [len(rows(api, platform="twitter", **{bound: middle})) for bound in ("since", "until")] == [4, 3]
    assert rows(api, until="2000-01-01") == []
    assert list(sheets(export(api, "xlsx", until="2000-01-01")).values()) == [[tuple(COLUMNS)]]


def test_ids_go_back_in_and_pseudonyms_hold_on_each_platform(serve, world, twitter, mastodon, home, commands, tmp_path):
    for post in world.fill(5):
        world.add("neon", parent=post, at=post.time + 1)
        post.text += " With @Synthetic_2, synthetic_3 and https://x.com/stranger/status/5"
    with (
        SimulatedBluesky(world) as bluesky,
        SimulatedYouTube(world) as youtube,
        SimulatedFlickr(world) as flickr,
        SimulatedFacebook(world) as facebook,
    ):
        platforms = {"twitter": twitter, "mastodon": mastodon, "bluesky": bluesky, "youtube": youtube}
        platforms |= {"flickr": flickr, "facebook": facebook}
        api = serve(platforms=platforms)
        for name in platforms:
            api.create(
                name, "hashtag" if name == "mastodon" else "search", "helium", id=name, options={"comments": True}
            )
        for name in platforms:
            api.wait(name)
            api.call("PUT", f"/uploads/seedlists/{name}.txt", data=export(api, "ids", platform=name))
            again = {"platform": name, "strategy": "posts", "seed_list": f"{name}.txt", "campaign_id": "again"}
            reply = api.call("POST", "/crawls", again | {"id": f"{name}-again"})
            assert reply.ok, reply.text
        for name in platforms:
            api.wait(f"{name}-again")
        posts = [row for row in rows(api) if row["kind"] == "post"]
        comments = [row for row in posts if row["reply_to"] and row["platform"] in ("youtube", "flickr", "facebook")]
        assert len({row["platform"] for row in comments}) == 3
        assert {row["reply_to"] for row in posts} - {row["iri"] for row in posts} == {None}
        before = {row["iri"] for row in posts if row not in comments}
        after = {row["iri"] for row in rows(api, "/campaign/again") if row["kind"] == "post"}
        assert export(api, "ids").count(b"://") == export(api, "ids").count(b"\n") == len(before)
        assert before == after
        assert {row["platform"] for row in rows(api, "/campaign/again")} == set(platforms)
    (tmp_path / "ids.txt").write_bytes(export(api, "ids", platform="twitter"))
    assert (
        "10 items"
        in (done := commands.run("crawl", "twitter", "posts", "--seeds", tmp_path / "ids.txt")).stdout + done.stderr
    )

    plain, hidden = rows(api), rows(api, pseudonymize="true")
    names = {
        row[column].lower() for row in plain for column in ("author", "author_name", "author_id", "id") if row[column]
    }
    for form in ("jsonl", "csv", "turtle", "gexf"):
        text = export(api, form, pseudonymize="true").decode().lower()
        assert [name for name in {*names, "synthetic_", "stranger"} if len(name) > 7 and name in text] == []
    assert len({row["iri"] for row in hidden}) == len(plain)
    pairs = [
        (old, new)
        for old, new in zip(plain, hidden, strict=True)
        if old["platform"] == "twitter" and not old["reply_to"]
    ]
    [second] = [new for old, new in pairs if old["author"] == "synthetic_2"]
    assert f"about helium. With @{second['author']}," in second["text"]
    assert all(old["author_id"] != new["author_id"] for old, new in pairs)
    assert stat.S_IMODE((home / "data/pseudonym.key").stat().st_mode) == 0o600
    (home / "data/pseudonym.key").unlink()
    assert rows(api, pseudonymize="true")[0]["author"] != hidden[0]["author"]


def test_pages_have_their_text_and_a_long_one_is_whole_in_xlsx(serve):
    api, long = serve(web=LOOPBACK), "😀" * 20_000 + " end"
    with Site() as site:
        site.pages = {
            "/": html("/long", head="<title>Front</title>"),
            "/long": html(head=f"<p><script>x</script>{long}"),
        }
        api.run("web", "site", site.origin, options={"interval": 0})
    front, other = rows(api)
    assert (front["kind"], front["text"][:7], front["links"]) == ("page", "Front\n\n", [other["url"]])
    assert other["text"] == long
    [[_, _, cells]] = sheets(export(api, "xlsx")).values()
    assert cells[7].removesuffix(workbook.CONTINUED) + "".join(cells[len(COLUMNS) + 1 :]) == long != cells[7]


def test_command_exports_deleted_crawl(api, world, commands, tmp_path):
    world.fill(3)
    crawl = api.run("twitter", "search", "helium", id="gone")
    api.call("DELETE", "/crawl/gone")
    eventually(lambda: not api.get("/crawls"))
    (folder := tmp_path / "out").mkdir()
    arguments = ("export", "--crawl", "gone", "--format", "jsonl", "--output", folder / "posts")
    assert "from 3 item(s)" in commands.run(*arguments).stderr
    whole = (folder / "posts").read_bytes()
    assert whole == export(api, "jsonl", f"/crawl/{Path(crawl['folder']).name}")
    assert export(api, "wacz").startswith(b"PK")
    assert [path.name for path in folder.iterdir()] == ["posts"]

    for query in (
        "format=cvs",
        "since=soon",
        "platform=x",
        "pseudonymize=1&format=wacz",
        "until=2020-01-01&format=wacz",
    ):
        reply = api.call("GET", f"/crawl/gone/export?{query}")
        assert (reply.status_code, list(reply.json()[1]["fields"])) == (400, [query.partition("=")[0]])


def test_every_column_is_in_the_manual():
    assert [name for name in COLUMNS if f"`{name}`" not in (ROOT / "docs/export.md").read_text()] == []
