"""Records whose body is in a file or in an earlier capture, and reading them back."""

import gzip
import random
import subprocess
import tempfile
import tracemalloc

import pytest
from warcio.archiveiterator import ArchiveIterator

from apicrawler.digests import Digest
from apicrawler.fetch.exchanges import new_record_id
from apicrawler.model import EarlierCapture, Exchange, Request
from apicrawler.outputs import files
from apicrawler.outputs.base import Capture, Source
from apicrawler.outputs.records import read_payload
from apicrawler.outputs.warcs import Warcs
from tests.support.archive import check_warcs

SOURCE = Source("c", "c", "s", "web", "", "site", 1, 0, 0)
URL = "http://site.example/"
PACKED = gzip.compress(b"page")
HEADERS = [("Content-Encoding", "gzip"), ("Content-Length", str(len(PACKED)))]


def encode(body=b"", headers=HEADERS, status="200 OK", time=0, record_id=None, **more):
    request = ("GET / HTTP/1.1", [("Host", "site.example")])
    exchange = Exchange(record_id or new_record_id(), URL, time, *request, f"HTTP/1.1 {status}", headers, body, **more)
    return Warcs("").encode([Capture(SOURCE, Request("/"), exchange, [], "")])[0]


def check(path):
    subprocess.run(["gzip", "-t", path], check=True)
    check_warcs(path)


def test_a_large_body_is_written_in_flat_memory_also_twice(tmp_path):
    path, body, first = tmp_path / "a.warc.gz", random.Random(1).randbytes(12_000_000), encode(PACKED).content
    files.append(path, 0, [first])
    with tempfile.TemporaryFile() as file:
        file.write(body)
        tracemalloc.start()
        chunk = encode(headers=[("Content-Length", str(len(body)))], body_file=file)
        for _ in range(2):
            files.append(path, len(first), [chunk.spooled, chunk.content])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < len(body) / 2
    assert files.open_path(path).stat().st_size == len(first) + chunk.size
    with read_payload(path, len(first))[1] as stream:
        assert stream.read() == body
    files.finish(path, len(first) + chunk.size)
    check(path)
    headers, stream = read_payload(path, 0)
    with stream:
        assert (headers["content-encoding"], stream.read()) == ("gzip", b"page")


def test_revisits_name_their_original(tmp_path):
    path, earlier = tmp_path / "a.warc.gz", EarlierCapture(new_record_id(), 0, str(Digest(PACKED)))
    chunks = [
        encode(PACKED, record_id=earlier.record_id),
        encode(PACKED, time=60, same_as=earlier),
        encode(headers=[("ETag", "v1")], status="304 Not Modified", time=120, same_as=earlier),
        encode(PACKED[:15], [HEADERS[0], ("Content-Length", "15")], time=180, truncated="time"),
    ]
    path.write_bytes(b"".join(chunk.content for chunk in chunks))
    check(path)
    with path.open("rb") as file:
        records = [(r.rec_headers, r.raw_stream.read()) for r in ArchiveIterator(file, no_record_parse=True)]
    original = records[0][0]
    for (fields, _), profile in ((records[3], "identical-payload-digest"), (records[6], "server-not-modified")):
        assert fields["WARC-Type"] == "revisit" and fields["WARC-Profile"].endswith(f"/1.1/revisit/{profile}")
        assert fields["WARC-Refers-To"] == original["WARC-Record-ID"]
        assert fields["WARC-Refers-To-Date"] == original["WARC-Date"]
        assert fields["WARC-Payload-Digest"] == original["WARC-Payload-Digest"]
    assert records[3][1] + PACKED == records[0][1]
    assert records[6][1] == b"" and b'["ETag","v1"]' in records[8][1]
    for offset in (5, chunks[0].size, path.stat().st_size):
        with pytest.raises(files.FileDamaged, match="no response record"):
            read_payload(path, offset)
