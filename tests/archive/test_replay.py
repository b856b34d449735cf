"""Reading WARCs back: as warcio itself does, and in the order in which they were written."""

import io
import random

import pytest
from warcio.archiveiterator import ArchiveIterator
from warcio.utils import BUFF_SIZE

from apicrawler.config import Settings
from apicrawler.crawls.replay import Replay, Spider, Warc, exchanges, exchanges_in_order, records_in
from apicrawler.model import Exchange, Request
from apicrawler.outputs.base import Capture, Source, gzip_member
from apicrawler.outputs.files import FileDamaged
from apicrawler.outputs.warcs import to_records
from apicrawler.platforms.registry import Registry

NOISE = random.Random(0).randbytes(3 * BUFF_SIZE)


def record(body, kind=b"warcinfo"):
    return gzip_member(b"WARC/1.1\r\nWARC-Type: %b\r\nContent-Length: %d\r\n\r\n%b\r\n\r\n" % (kind, len(body), body))


def read(records):
    return [(one.raw_stream.read(), records.get_record_offset(), records.get_record_length()) for one in records]


def test_a_record_may_end_anywhere_around_the_end_of_a_block():
    ends = set()
    for size in range(BUFF_SIZE - 400, BUFF_SIZE + 50):
        first = record(NOISE[:size])
        content = first + record(b"") + record(b"a" * 100_000) + record(NOISE)
        assert read(records_in(io.BytesIO(content))) == read(ArchiveIterator(io.BytesIO(content)))
        ends.add(len(first) - BUFF_SIZE)
    assert len(ends & set(range(-12, 12))) > 18


@pytest.mark.parametrize("damaged", [0, 20, BUFF_SIZE + 20, -6])
def test_a_changed_byte_is_noticed(tmp_path, damaged):
    content = bytearray(record(NOISE))
    content[damaged] ^= 0x55
    (path := tmp_path / "a.warc.gz").write_bytes(content + record(NOISE))
    with pytest.raises(FileDamaged):
        list(exchanges(Warc(path, path.stat().st_size), with_bodies=True))


def warc_of(path, *replies, file_type=""):
    """Each reply is a time, a page's name and a status."""
    source, captures = Source("c", "default", "0" * 10, "web", "", "site", 1, 0, 0), []
    for time, name, status in replies:
        url = f"http://example.org/{name}"
        exchange = Exchange(f"urn:x:{time}", url, time, "GET / HTTP/1.1", [], f"HTTP/1.1 {status} X", [], b"text")
        exchange.file_type = file_type
        captures.append(Capture(source, Request(url, depth=0), exchange, [], ""))
    path.write_bytes(b"".join(chunk.content for chunk in to_records(captures)))
    return Warc(path, path.stat().st_size)


def test_damage_at_any_offset_is_reported_and_yields_no_altered_exchange(tmp_path):
    warc = warc_of(tmp_path / "damaged", (1, "a", 200), (2, "b", 200))
    intact_warc = warc_of(tmp_path / "intact", (3, "c", 200))
    expected = list(exchanges_in_order([warc, intact_warc], with_bodies=True))
    original = warc.path.read_bytes()
    for offset in range(3, len(original), 13):
        head, tail = original[:offset], original[offset:]
        for content in (head, head + bytes(len(tail)), head + bytes([tail[0] ^ 0x55]) + tail[1:]):
            warc.path.write_bytes(content)
            errors = {}
            actual = list(exchanges_in_order([warc, intact_warc], with_bodies=True, on_error=errors.__setitem__))
            assert actual in (expected, [expected[0], expected[2]], expected[2:]), offset
            assert actual == expected or list(errors) == [warc.path], offset


def test_a_page_that_two_workers_tried_in_turns_has_its_last_reply(tmp_path):
    warcs = [
        warc_of(tmp_path / "1", (2, "a", 503), (1, "slow", 200), (6, "b", 200)),
        warc_of(tmp_path / "2", (3, "a", 200), (4, "b", 503)),
        warc_of(tmp_path / "3"),
        warc_of(tmp_path / "4", (5, "b", 503), (7, "c", 404)),
    ]
    times = [reply.response.time for _, _, reply in exchanges_in_order(warcs, with_bodies=True)]
    assert times == [2, 1, 3, 4, 5, 6, 7]
    pages = Replay(Registry(Settings())["web"], "site").read(Spider(1, None, None, warcs))
    found = {page.url.rpartition("/")[2]: (page.status, page.path.name) for page in pages}
    assert found == {"a": (200, "2"), "slow": (200, "1"), "b": (200, "1"), "c": (404, "4")}


def test_an_import_is_read_in_the_order_of_its_files_whatever_its_dates(tmp_path):
    warcs = [warc_of(tmp_path / str(time), (time, "a", 200), file_type="application/json") for time in (9, 3)]
    assert [path.name for path, _, _ in exchanges_in_order(warcs, with_bodies=True)] == ["9", "3"]
