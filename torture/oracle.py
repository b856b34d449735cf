"""Compares every output and delivery with what the simulators know. It takes no count from the daemon on trust."""

import csv
import gzip
import io
import json
import math
import re
import subprocess
import sys
import time
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlsplit

import pyoxigraph
from warcio.archiveiterator import ArchiveIterator

from apicrawler.dates import parse_date
from tests.support.archive import Archive, Record, everything_in
from tests.support.daemons import gaps_of
from torture.answers import ELSEWHERE, Document, Expected
from torture.bad_servers import FOREIGN_JSON
from torture.graph_store import triples_in

if TYPE_CHECKING:
    from torture.rig import Rig

_SIGNING = ("key", "api_key", "access_token", "appsecret_proof")


class Mismatch(AssertionError):
    """An output is not the right answer."""


@dataclass
class Totals:
    posts: int = 0
    pages: int = 0
    exchanges: int = 0
    triples: int = 0
    files: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {name}" for name, count in vars(self).items())


def same(what: str, found: Iterable, right: Iterable) -> None:
    """Each as often as it should be."""
    found, right = Counter(found), Counter(right)
    lost, extra = list((right - found).elements()), list((found - right).elements())
    if lost or extra:
        raise Mismatch(f"{what}: {len(lost)} missing {lost[:3]}, {len(extra)} too many {extra[:3]}")


def has_ended(crawl: dict) -> bool:
    started = [spider for spider in crawl["spiders"] if spider["dates"]["actual_start_date"] != "None"]
    return crawl["status"] == "stopped" and all(spider["results_posted"] for spider in started)


def has_delivered(rig: Rig) -> bool:
    return not any(any(consumer["backlog"].values()) for consumer in rig.api.get("/outputs"))


def _await(is_done: Callable[[], bool], deadline: float, state: Callable[[], object]) -> None:
    while not is_done():
        assert time.monotonic() < deadline, f"it did not come to an end: {state()}"
        time.sleep(0.1)


def check(rig: Rig, seconds: float) -> Totals:
    deadline, api, totals = time.monotonic() + seconds, rig.api, Totals()
    for name in rig.expected:
        _await(lambda name=name: has_ended(api.show(name)), deadline, lambda name=name: api.show(name))
    _await(lambda: has_delivered(rig), deadline, lambda: api.get("/outputs"))
    assert not [consumer for consumer in api.get("/outputs") if consumer["total_set_aside"]], api.get("/outputs")
    handed_on = {line.split()[1] for line in rig.consumers["heritrix"].lines}
    for expected in rig.expected.values():
        crawl = api.show(expected.id)
        _check_files(Path(crawl["folder"]), totals)
        archive = Archive(crawl)
        _check_gaps(crawl, expected)
        _check_exchanges(rig, archive, expected)
        documents = _check_items(archive, expected)
        links = [(link, url) for url, document in documents.items() for link in document.links]
        same(f"{expected.id}: outlinks", archive.outlinks, links)
        _check_results(archive, expected, documents)
        _check_store(rig, archive)
        _check_heritrix(handed_on, expected)
        archive.check()  # last, since this compares the daemon's own counts
        totals.posts += len(expected.posts)
        totals.pages += len(expected.pages)
        totals.exchanges += len(archive.responses)
        totals.triples += len(archive.quads)
    check_absent(rig, "a credential", rig.credentials)
    verify = [sys.executable, "-m", "apicrawler", "verify", "--home", rig.home]
    verified = subprocess.run(verify, env=rig.environment, capture_output=True, text=True)
    assert verified.returncode == 0, f"apicrawler verify: {verified.stdout}{verified.stderr}"
    return totals


def _check_files(folder: Path, totals: Totals) -> None:
    for path in filter(Path.is_file, folder.rglob("*")):
        assert path.suffix in (".gz", ".json", ".zip"), f"{path} was left behind"
        totals.files += 1
        try:
            content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else None
        except (OSError, EOFError, zlib.error) as error:
            raise Mismatch(f"{path} is not valid gzip: {error}") from None
        if path.name.endswith(".warc.gz"):
            kinds = []
            for record in ArchiveIterator(io.BytesIO(content), check_digests=True):
                record.raw_stream.read()
                assert record.digest_checker.passed is not False, f"{path}: {record.digest_checker.problems}"
                kinds.append(record.rec_type)
            assert kinds[0] == "warcinfo" and kinds.count("warcinfo") == 1, f"{path} holds {kinds}"


def _check_gaps(crawl: dict, expected: Expected) -> None:
    causeless = [gap for gap in gaps_of(crawl) if gap[0] not in expected.gaps]
    errors = [spider["error"] for spider in crawl["spiders"] if spider["error"]]
    assert not causeless and not errors, f"{expected.id} has the gaps {causeless[:5]} and the errors {errors}"


def _unsigned(url: str) -> tuple:
    address = urlsplit(url)
    return address.path, *sorted(pair for pair in parse_qsl(address.query) if pair[0] not in _SIGNING)


def _is_true(record: Record) -> bool:
    """Faults are archived too, and may repeat."""
    if record.status != 200 or "WARC-Truncated" in record.fields or record.body == FOREIGN_JSON:
        return False
    try:
        record.json()
    except ValueError:
        return False
    return True


def _check_exchanges(rig: Rig, archive: Archive, expected: Expected) -> None:
    ids = [record.fields["WARC-Record-ID"] for record in archive.records]
    same(f"{expected.id}: record ids", ids, set(ids))
    requests = [record for record in archive.records if record.kind == "request"]
    same(f"{expected.id}: requests", map(_target, requests), map(_target, archive.responses))
    pages = [(_target(r), r.body) for r in archive.responses if _target(r) in expected.bodies and r.status == 200]
    whole = [url for url, body in pages if body == expected.bodies[url]]
    same(f"{expected.id}: pages and requisites in the WARCs", whole, expected.bodies.keys() - expected.forgotten.keys())
    if simulator := rig.simulators.get(expected.spec["platform"]):
        replies = [r for r in archive.responses if _target(r).startswith(f"{simulator.origin}/")]
        spiders, final_pass_time = _spiders_of_replies(archive), _get_final_pass_time(archive)

        def get_run(response: Record) -> int | str:
            """Return the spider's number, or a label for the final pass, which may repeat that spider's requests."""
            is_final_pass = parse_date(response.fields["WARC-Date"]) >= final_pass_time
            return "final pass" if is_final_pass else spiders[response.fields["WARC-Record-ID"]]

        archived = [(get_run(r), _unsigned(_target(r))) for r in replies if _is_true(r)]
        asked = {_unsigned(call.target) for call in simulator.calls}
        right = {(spider, call) for spider, call in archived if call in asked}
        if not expected.spec.get("period"):  # or else new posts can change the call that follows a repeated one
            right |= {(1, call) for call in asked if expected.topic in str(call)}
        same(f"{expected.id}: exchanges in the WARCs", archived, right)


def _get_final_pass_time(archive: Archive) -> float:
    """Return when the final pass started, or infinity if there was none."""
    last_spider = json.loads(max(archive.folder.glob("spider-*.json")).read_bytes())
    return last_spider["final_pass_at"] or math.inf


def _spiders_of_replies(archive: Archive) -> dict[str, int]:
    notes = [record for record in archive.records if record.kind == "metadata"]
    return {note.fields["WARC-Concurrent-To"]: int(re.search(rb"^spider: (\d+)", note.body, re.M)[1]) for note in notes}


def _target(record: Record) -> str:
    return record.fields["WARC-Target-URI"]


def _check_items(archive: Archive, expected: Expected) -> dict[str, Document]:
    """Gives the posts and pages by their URLs."""
    same(f"{expected.id}: posts in the triples", archive.post_ids, expected.posts.keys())
    same(f"{expected.id}: pages in the triples", archive.subjects("schema:WebPage"), expected.pages.keys())
    posts = {iri: expected.posts[archive.values(iri, "sioc:id")[0]] for iri in archive.posts}
    for iri, post in posts.items():
        (text,) = archive.values(iri, "sioc:content")
        assert post.words in text, f"{iri} has the text {text!r}"
    bodies = {record.fields["WARC-Record-ID"]: record.body for record in archive.responses}
    for iri, document in (posts | expected.pages).items():
        (record,) = archive.values(iri, "prov:wasDerivedFrom")
        assert document.words.encode() in bodies.get(f"<{record}>", b""), f"{iri} is not in its record, {record}"
        links = archive.values(iri, "sioc:links_to") + archive.values(iri, "sioc:attachment")
        same(f"{iri}: links in the triples", links, document.links)
    return {archive.values(iri, "schema:url")[0]: post for iri, post in posts.items()} | expected.pages


def _rows(archive: Archive, kind: str) -> list[list[str]]:
    rows = []
    for path in archive.folder.glob(f"results/*-{kind}-*.zip"):
        with zipfile.ZipFile(path) as packed:
            rows += csv.reader(io.StringIO(packed.read(packed.namelist()[0]).decode()))
    return rows


def _check_results(archive: Archive, expected: Expected, documents: dict[str, Document]) -> None:
    right = [
        (url, *map(str, (sum(map(bool, each.counts)), sum(each.counts), *each.counts)))
        for url, each in documents.items()
    ]
    same(f"{expected.id}: analysed rows", map(tuple, _rows(archive, "analyzed")), right)
    crawled = [tuple(row[:3]) for row in _rows(archive, "crawled")]
    same(f"{expected.id}: crawled rows", crawled, [(url, "200", "GOOD") for url in documents])


def stored_triples(rig: Rig, graph: str) -> set[pyoxigraph.Triple]:
    if not rig.embedded:
        return rig.consumers["triple_store"].graphs.get(graph, set())
    query = {"query": "CONSTRUCT WHERE { ?s ?p ?o }", "default-graph-uri": graph}
    reply = rig.api.call("GET", "/sparql", params=query, headers={"Accept": "application/n-triples"})
    assert reply.status_code == 200, reply.text
    return triples_in(reply.content)


def _check_store(rig: Rig, archive: Archive) -> None:
    """The quads have been compared with the right answer by now."""
    quads = archive.quads
    if rig.embedded:  # which spells dates in its own way
        quads = pyoxigraph.Store()
        quads.extend(archive.quads)
    stored = stored_triples(rig, archive.crawl["graph"])
    same(f"{archive.crawl['id']}: the triple store", stored, {quad.triple for quad in quads})


def _check_heritrix(handed_on: set[str], expected: Expected) -> None:
    """A link may go twice. Those of a forgotten post have gone for good, and a website's own do not go."""

    def outward(documents: Iterable[Document]) -> set[str]:
        links = {link for document in documents for link in document.links}
        return links if expected.spec["platform"] != "web" else {link for link in links if link.startswith(ELSEWHERE)}

    right = outward([*expected.posts.values(), *expected.pages.values(), *expected.forgotten.values()])
    place = f"/{expected.topic}/{expected.spec['platform']}/"
    same(f"{expected.id}: links at Heritrix", {link for link in handed_on if place in link or link in right}, right)


def check_absent(rig: Rig, what: str, texts: Iterable[str]) -> None:
    """From the outputs, the database, the logs and the API's replies, packed or not."""
    places = {
        "data/crawls": everything_in(rig.home / "data" / "crawls"),
        "logs": everything_in(rig.home / "logs"),
        "what the daemon printed": rig.printed.read_bytes(),
        "the API": json.dumps([rig.api.get(path) for path in ("/crawls", "/outputs")]).encode(),
        **{path.name: path.read_bytes() for path in (rig.home / "data").iterdir() if path.is_file()},
    }
    found = [(text, place) for text in texts for place, content in places.items() if text.encode() in content]
    assert not found, f"{what} is where it must not be: {found}"
