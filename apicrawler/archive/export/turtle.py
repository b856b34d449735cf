"""A dataset as Turtle, with a statement on each line, in the vocabulary of the crawls' own triples."""

from collections.abc import Iterable
from itertools import groupby
from typing import IO
from uuid import uuid4

from isal import igzip

from apicrawler.archive.export.entries import Entry
from apicrawler.model import Exchange, Request
from apicrawler.outputs.base import Capture, Source
from apicrawler.outputs.terms import AC, graph_iri
from apicrawler.outputs.triples import to_nquads


def write_turtle(entries: Iterable[Entry], file: IO[bytes]) -> list[str]:
    """What the triples say about crawls and requests is left out, since a dataset is of posts."""
    name, in_graph = uuid4().hex, f" <{graph_iri('', '')}> .\n".encode()
    for record_id, group in groupby(entries, lambda entry: entry.record_id):
        of_record = list(group)
        platform, time = of_record[0].origin.platform, of_record[0].time
        source = Source("", "", "", platform.name, platform.site, "", 0, time, time)
        exchange = Exchange(record_id, "", time, "", [], "", [], b"")
        quads = to_nquads([Capture(source, Request(""), exchange, [entry.item for entry in of_record], name)])
        provenance = (f"<{record_id}> ".encode(), f"<{AC}crawl:".encode(), f"<{AC}software:".encode())
        lines = igzip.decompress(quads.content).split(in_graph)[:-1]  # type: ignore[no-untyped-call]
        file.write(b" .\n".join([*(line for line in lines if not line.startswith(provenance)), b""]))
    return []
