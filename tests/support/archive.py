"""Reads a crawl's files with other people's parsers."""

import gzip
import io
import json
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pyoxigraph
import rdflib
from warcio.archiveiterator import ArchiveIterator

from apicrawler.outputs.terms import PREFIXES

BIN = Path(sys.executable).parent


@dataclass
class Record:
    kind: str
    fields: dict
    http: object
    body: bytes

    @property
    def status(self):
        return int(self.http.get_statuscode())

    def json(self):
        return json.loads(self.body)


def full(name):
    prefix, _, rest = name.partition(":")
    return PREFIXES[prefix] + rest


def check_warcs(*paths):
    """`warcio check` and `fastwarc check`, without starting an interpreter for each."""
    from fastwarc.cli import main as fastwarc
    from warcio.checker import Checker

    assert paths
    assert Checker(SimpleNamespace(inputs=map(str, paths), verbose=False)).process_all() == 0
    for path in paths:
        assert not fastwarc(["check", "--verify-payloads", "--quiet", str(path)], standalone_mode=False)


class Archive:
    """The finished files of a crawl, given as the API shows it."""

    def __init__(self, crawl):
        self.crawl = crawl
        self.folder = Path(crawl["folder"])
        self.warcs = sorted(self.folder.glob("*.warc.gz"))
        self.nquads = self._content("*.nq.gz")
        self.quads = list(pyoxigraph.parse(self.nquads, pyoxigraph.RdfFormat.N_QUADS))
        self.outlinks = [tuple(line.split("\t")) for line in self._content("*.outlinks.tsv.gz").decode().splitlines()]
        self.records = [
            Record(
                record.rec_type, dict(record.rec_headers.headers), record.http_headers, record.content_stream().read()
            )
            for path in self.warcs
            for record in ArchiveIterator(io.BytesIO(path.read_bytes()))
        ]
        self.responses = [record for record in self.records if record.kind in ("response", "resource", "revisit")]
        self._values = defaultdict(list)
        for quad in self.quads:
            self._values[quad.subject.value, quad.predicate.value].append(quad.object.value)

    def _content(self, pattern):
        return b"".join(gzip.decompress(path.read_bytes()) for path in sorted(self.folder.glob(pattern)))

    def values(self, subject, predicate):
        return self._values[subject, full(predicate)]

    def subjects(self, kind):
        """Once for each time that the files give the type."""
        return [
            q.subject.value
            for q in self.quads
            if q.predicate.value == full("rdf:type") and q.object.value == full(kind)
        ]

    @property
    def posts(self):
        return self.subjects("sioc:Post")

    @property
    def post_ids(self):
        return sorted(self.values(post, "sioc:id")[0] for post in self.posts)

    def check(self, thoroughly=False):
        """The files are finished and valid, and agree with the statistics."""
        assert not list(self.folder.glob("*.open"))
        derived = [quad.object.value for quad in self.quads if quad.predicate.value == full("prov:wasDerivedFrom")]
        assert self.crawl["statistics"] == {
            "total_responses": len(self.responses),
            "total_items": len(derived),
            "total_outlinks": len(self.outlinks),
            "total_triples": len(self.quads),
        }
        assert {f"<{record}>" for record in derived} <= {record.fields["WARC-Record-ID"] for record in self.records}
        assert {quad.graph_name.value for quad in self.quads} <= {self.crawl["graph"]}
        assert all(
            len(line) == 2 and all(url.startswith(("http://", "https://")) for url in line) for line in self.outlinks
        )
        if thoroughly:
            subprocess.run(["gzip", "-t", *self.folder.glob("*.gz")], check=True)
            check_warcs(*self.warcs)
            dataset = rdflib.Dataset()
            dataset.parse(data=self.nquads, format="nquads")
            assert len(list(dataset.quads())) == len(set(self.quads))
        return self


def everything_in(folder):
    """All the bytes under a folder, also as they are once unpacked."""
    content = []
    for path in Path(folder).rglob("*"):
        if path.is_file():
            content.append(path.read_bytes())
            if path.name.endswith(".gz"):
                content.append(gzip.decompress(content[-1]))
            if path.name.endswith(".warc.gz"):
                content += [record.content_stream().read() for record in ArchiveIterator(io.BytesIO(content[-2]))]
    return b"\n".join(content)
