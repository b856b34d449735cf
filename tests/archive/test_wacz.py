"""A deposit passes its format's own validator, and replays by itself."""

import gzip
import hashlib
import io
import json
import random
import struct
import subprocess
import zipfile
from pathlib import Path
from urllib.parse import quote

import html5lib
import pytest
from sqlalchemy import delete, insert, select, update
from warcio.archiveiterator import ArchiveIterator

from apicrawler.archive import wacz
from apicrawler.archive.selection import select_crawls
from apicrawler.archive.url_keys import url_key
from apicrawler.demo.simulator import Answer
from apicrawler.home import Home
from apicrawler.store import schema
from apicrawler.urls import clean_url
from tests.crawls.web.test_replay import PYWB
from tests.support.reference import need
from tests.support.sites import LOOPBACK, Site, html

STYLE = Answer(b"p { color: red }", headers={"Content-Type": "text/css"})


class Pipe:
    def __init__(self):
        self.content = bytearray()

    def write(self, piece):
        self.content += piece
        return len(piece)

    def flush(self):
        pass


@pytest.fixture
def web(serve, twitter):
    api = serve(web=LOOPBACK, platforms={"twitter": twitter})
    api.database = api.service._database
    return api


@pytest.fixture
def site():
    with Site() as site:
        site.front = html(head='<link rel="stylesheet" href="/Site.css?b=2&a=1">')
        site.front.headers["ETag"] = '"1"'
        site.pages = {
            "/": lambda call: Answer(status=304) if "if-none-match" in call.headers else site.front,
            "/Site.css?b=2&a=1": STYLE,
        }
        yield site


def deposit(api, home, **selection):
    pipe = Pipe()
    with api.database.read() as db:
        wacz.write_wacz(db, Home(home), select_crawls(db, **selection), pipe, api.service._context.platforms)
    return bytes(pipe.content)


def opened(package):
    return zipfile.ZipFile(io.BytesIO(package))


def index_of(archive):
    lines = gzip.decompress(archive.read("indexes/index.cdx.gz")).splitlines()
    assert lines == sorted(lines)
    return [{"time": line.split()[1].decode()} | json.loads(line.split(b" ", 2)[2]) for line in lines]


def pages_of(archive):
    return [json.loads(line)["url"] for line in archive.read("pages/pages.jsonl").splitlines()[1:]]


def rows_of(archive):
    page = html5lib.parse(archive.read("about/README.html"), namespaceHTMLElements=False)
    assert not [element for element in page.iter() if element.tag in ("script", "img", "a")]
    return [[cell.text or "" for cell in row] for row in page.iter("tr")]


def tool(folder, program, *arguments):
    need((PYWB / program).exists(), f"needs pywb and wacz in {PYWB.parent} (set PYWB_VENV)")
    done = subprocess.run([PYWB / program, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def twice(web, site):
    crawl_id = web.create("web", "pages", site.origin, period="2s", options={"interval": 0}, campaign_id="both")
    web.stop(web.wait_for_spiders(crawl_id, 2)["id"])
    return str(crawl_id)


@pytest.mark.slow
def test_a_campaign_is_valid_and_replays_with_its_revisits(web, site, home, tmp_path, monkeypatch):
    monkeypatch.setattr(wacz, "_LINES_PER_BLOCK", 3)
    twice(web, site)
    web.run("twitter", "search", "archive", campaign_id="both")
    package = deposit(web, home, campaign="both")
    (tmp_path / "both.wacz").write_bytes(package)
    assert "the passed WACZ is valid" in tool(tmp_path, "wacz", "validate", "-f", "both.wacz")

    archive = opened(package)
    assert {entry.compress_type for entry in archive.infolist() if entry.filename.endswith(".gz")} == {0}
    for warc in home.rglob("*.warc.gz"):
        assert archive.read(f"archive/{warc.name}") == warc.read_bytes()
    index, blocks = index_of(archive), archive.read("indexes/index.idx").splitlines()[1:]
    assert len(blocks) == (len(index) + 2) // 3
    for line in blocks:
        key, moment, place = line.split(b" ", 2)
        place = json.loads(place)
        block = archive.read("indexes/index.cdx.gz")[place["offset"] :][: place["length"]]
        assert gzip.decompress(block).startswith(b"%s %s {" % (key, moment))
        assert place["digest"] == "sha256:" + hashlib.sha256(block).hexdigest()
    replies = [entry for entry in index if entry["filename"].startswith("twitter")]
    assert replies and set(pages_of(archive)) == {site.origin + "/", *(entry["url"] for entry in replies)}
    assert pages_of(archive).count(site.origin + "/") >= 2

    bodies = {site.origin + "/": site.front.body, site.origin + "/Site.css?b=2&a=1": STYLE.body}
    asked = [entry for entry in index if entry["url"] in bodies]
    assert {entry["url"] for entry in asked if entry["mime"] == "warc/revisit"} == set(bodies)
    calls = len(site.calls)
    tool(tmp_path, "wb-manager", "init", "c")
    tool(tmp_path, "wb-manager", "add", "--unpack-wacz", "c", "both.wacz")
    paths = [f"/c/{entry['time']}id_/{entry['url']}" for entry in [*asked, replies[0]]]
    tool(tmp_path, "python", Path(__file__).parents[1] / "support/pywb_replay.py", *paths)
    *replayed, from_api = json.loads((tmp_path / "replies.json").read_text())
    assert replayed == [[200, entry["time"], bodies[entry["url"]].decode()] for entry in asked]
    assert from_api[:2] == [200, replies[0]["time"]] and len(site.calls) == calls


@pytest.mark.parametrize("zip64_limit", [zipfile.ZIP64_LIMIT, 1000], ids=["small", "zip64"])
def test_member_with_local_extra_field_has_one_in_central_directory(web, site, home, monkeypatch, zip64_limit):
    """Otherwise ReplayWeb.page computes a wrong data offset."""
    name = str(web.run("web", "pages", site.origin, options={"interval": 0})["id"])
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_limit)
    package = deposit(web, home, crawl=name)
    assert opened(package).testzip() is None
    for member in opened(package).infolist():
        [local_extra_length] = struct.unpack_from("<H", package, member.header_offset + 28)
        assert bool(member.extra) == bool(local_extra_length), member.filename


def test_every_index_line_has_all_required_cdxj_fields(web, site, home):
    site.pages["/Site.css?b=2&a=1"] = Answer(b"p { color: red }", headers={"Content-Type": ""})
    index = index_of(opened(deposit(web, home, crawl=twice(web, site))))
    for entry in index:
        assert all(entry.get(name) for name in ("url", "digest", "mime", "filename", "offset", "length", "status"))
    front_page = [(entry["mime"], entry["status"]) for entry in index if entry["url"] == site.origin + "/"]
    assert front_page[:2] == [("text/html", "200"), ("warc/revisit", "200")]
    assert "application/octet-stream" in [entry["mime"] for entry in index if ".css" in entry["url"]]


def test_an_open_file_is_taken_as_far_as_it_is_committed_and_a_damaged_one_is_omitted(web, site, home):
    name = str(web.run("web", "pages", site.origin, options={"interval": 0})["id"])
    (warc,) = home.rglob("*.warc.gz")
    whole = warc.read_bytes()
    # The time in a gzip header: no digest but the file's covers it.
    for content, problem in (
        (whole[:-20], "it is damaged or cut short"),
        (whole[:4] + b"\x07" + whole[5:], "it does not have its recorded checksum"),
        (None, "it is missing"),
    ):
        warc.write_bytes(content) if content else warc.unlink()
        archive = opened(deposit(web, home, crawl=name))
        assert f"archive/{warc.name}" not in archive.namelist()
        assert index_of(archive) == pages_of(archive) == []
        assert [warc.name, problem] in rows_of(archive)
        assert "incomplete: file_damaged" in [row[-1] for row in rows_of(archive)]
        manifest = json.loads(archive.read("datapackage.json"))
        assert manifest["omitted_files"] == [warc.name]
        assert manifest["title"].endswith("(incomplete)")

    with web.database.write() as db:
        db.execute(update(schema.files).values(sha256=None))
    Path(f"{warc}.open").write_bytes(whole + whole[:100])
    archive = opened(deposit(web, home, crawl=name))
    assert archive.read(f"archive/{warc.name}") == whole
    assert len(index_of(archive)) == 3
    for entry in index_of(archive):
        record = next(ArchiveIterator(io.BytesIO(whole[int(entry["offset"]) :][: int(entry["length"])])))
        assert record.rec_headers["WARC-Target-URI"] == entry["url"]


def test_a_revisit_without_its_original_is_named_and_not_indexed(web, site, home):
    name = twice(web, site)
    with web.database.write() as db:
        db.execute(delete(schema.deliveries))
        db.execute(delete(schema.files).where(schema.files.c.spider_id == db.scalar(select(schema.spiders.c.id))))
    archive = opened(deposit(web, home, crawl=name))
    assert "warc/revisit" not in [entry.get("mime") for entry in index_of(archive)]
    assert pages_of(archive) == []
    assert [row for row in rows_of(archive) if len(row) == 2 and row[0] == site.origin + "/"]


def test_the_description_has_gaps_and_coverage_as_text_without_paths_or_credentials(web, home):
    query = "archive <script>alert(1)</script>"
    crawl = web.run("twitter", "search", query, id="<img src=x>")
    secret = web.service._context.platforms.secrets()[0]
    gaps = {
        "refused": f"<a href=x>{secret}</a> at http://ann:sesame@example.org/a/b",
        "file_damaged": f"{home}/data/crawls/c/x.warc.gz is cut, see '/mnt/my disk/log.txt'",
    }
    with web.database.write() as db:
        spider = {"spider_id": db.scalar(select(schema.spiders.c.id)), "target": query}
        db.execute(insert(schema.gaps), [spider | {"reason": key, "message": text} for key, text in gaps.items()])
    archive = opened(deposit(web, home, crawl=crawl["id"]))
    rows = rows_of(archive)
    assert ["Responses", str(crawl["statistics"]["total_responses"])] in rows
    assert ["Captures", str(crawl["statistics"]["total_responses"])] in rows
    assert ["1", query, "", "", "refused", "<a href=x>REDACTED</a> at http://example.org/a/b"] in rows
    assert ["1", query, "", "", "file_damaged", "x.warc.gz is cut, see 'log.txt'"] in rows
    assert [row[3] for row in rows if row[0] == query] == ["incomplete: refused, file_damaged"]
    [target_coverage] = web.get(f"/crawl/{quote(crawl['id'])}/coverage")
    assert target_coverage["limits"]
    assert all([limit["reason"], limit["message"]] in rows for limit in target_coverage["limits"])
    assert not any(str(home).encode() in archive.read(name) for name in archive.namelist())


def test_keys_are_those_that_pywb_looks_for(tmp_path):
    hosts = ["http://example.org", "https://www2.Example.org:8443", "http://www.a.b.:443", "http://[::1]:81"]
    pieces = [*"///??&&==aB.+'é %#;", "%2F", "%2541", "%2e%2e", "%26", "%23", "%FF", "x.aspx", f"/(S({'a' * 24}))/"]
    pieces += [f"PHPSESSID={'A1' * 16}", f"sid={'b' * 32}", "cfid=1&cftoken=2", "%252e%252e/", "%3F", "cfid="]
    pieces += [f"/({'c' * 24})/", f"jsessionid={'d' * 32}", f"ASPSESSIONID{'E' * 8}={'f' * 24}"]
    chance = random.Random(1)
    urls = [clean_url(f"{chance.choice(hosts)}/{''.join(chance.choices(pieces, k=n % 9))}") for n in range(3000)]
    urls += ["file:///My%20Posts/Takeout.zip", "urn:apicrawler:File"]
    (tmp_path / "urls").write_text("\n".join(urls))
    script = "from pywb.utils.canonicalize import canonicalize as key\nfor url in open('urls'): print(key(url.strip()))"
    theirs = tool(tmp_path, "python", "-c", script).splitlines()
    assert [(url, key) for url, key in zip(urls, theirs, strict=True) if url_key(url) != key] == []
