"""Reads a crawl's WARCs back into the posts and pages that it collected. It uses no network, and little memory."""

import hashlib
import heapq
import math
import sqlite3
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import msgspec
from isal import isal_zlib
from warcio.archiveiterator import ArchiveIterator
from warcio.bufferedreaders import DecompressingBufferedReader
from warcio.exceptions import ArchiveLoadFailed
from warcio.limitreader import LimitReader

from apicrawler.crawls.forgotten import items_in
from apicrawler.crawls.intake import item_key, within_dates
from apicrawler.dates import parse_date
from apicrawler.errors import Error
from apicrawler.fetch.exchanges import by_name
from apicrawler.home import Home
from apicrawler.model import REQUISITE, WEB, Item, Request, Response
from apicrawler.outputs.files import FileDamaged, open_to_read
from apicrawler.platforms.base import Platform
from apicrawler.store import reports
from apicrawler.store.database import Database, Record

_MEDIA = ("image/", "audio/", "video/")
_LARGEST_REPLY = 256 * 2**20
_PIECE = 1 << 18
#: What reading a lost or damaged WARC raises. warcio returns a truncated record without its fields, hence the last two.
DAMAGE_ERRORS: tuple[type[Exception], ...] = (
    FileNotFoundError,
    EOFError,
    ArchiveLoadFailed,
    KeyError,
    ValueError,
    AttributeError,
    TypeError,
)
_TABLES = """
CREATE TABLE bodies (record_id PRIMARY KEY, path, offset, content_type, size, body_digest) WITHOUT ROWID;
CREATE TABLE visits (url PRIMARY KEY, status, status_line, depth, time, record_id);
"""

#: Receives the path of a WARC and the error that ended its reading.
ErrorHandler = Callable[[Path, OSError], None]


class Warc(NamedTuple):
    #: Its final name, though it may still be open.
    path: Path
    #: How much of it is committed.
    length: int
    #: None while the file is open.
    sha256: str | None = None


class Spider(NamedTuple):
    number: int
    since: float | None
    until: float | None
    warcs: Sequence[Warc]


class StoredItem(NamedTuple):
    """A post or an account, from the first reply that held it."""

    item: Item
    record_id: str
    time: float


class StoredPage(NamedTuple):
    """A spider's last reply from a URL. For an unchanged page, the place is that of the capture with the body."""

    url: str
    status: int
    status_line: str
    depth: int
    time: float
    record_id: str
    #: For `outputs.records.read_payload`.
    path: Path
    offset: int
    content_type: str
    size: int
    body_digest: bytes


class Reply(NamedTuple):
    record_id: str
    offset: int
    status_line: str
    response: Response
    size: int
    is_truncated: bool
    refers_to: str
    url: str
    #: A value of WARC-Truncated.
    cut_by: str
    is_imported: bool
    #: The SHA-256 of the body after content decoding, so it does not depend on how the server compressed it.
    body_digest: bytes = b""


def spiders_of(home: Home, database: Database, crawl: Record) -> list[Spider]:
    with database.read() as db:
        spiders = reports.numbered_spiders(db, crawl.id, range(1, crawl.spiders_started + 1))
        files = reports.files_of(db, [spider.id for spider in spiders])
    return [
        Spider(
            spider.number,
            spider.since,
            spider.until,
            [
                Warc(home.crawls / file.path, file.length, file.sha256)
                for file in files[spider.id]
                if file.output == "warc"
            ],
        )
        for spider in spiders
    ]


def file_gone(path: Path) -> Error:
    return Error(f"{path.name} is no longer in its crawl's folder", code="file_gone", status=410)


class NewItems:
    """Takes from a crawl's replies, in their order, the items that the crawl took."""

    def __init__(self, index: sqlite3.Connection, platform: Platform, strategy: str) -> None:
        self._index, self._platform, self._strategy = index, platform, strategy
        index.execute("CREATE TABLE seen (scope, key, PRIMARY KEY (scope, key)) WITHOUT ROWID")

    def of(self, spider: Spider, request: Request, reply: Reply) -> list[Item]:
        found = [] if reply.is_truncated else items_in(self._platform, self._strategy, request, reply.response)
        scope = spider.number if self._platform.strategies[self._strategy].observes else 0
        items = {item_key(item): item for item in within_dates(found, spider.since, spider.until)}
        note = "INSERT OR IGNORE INTO seen VALUES (?, ?)"
        return [item for key, item in items.items() if self._index.execute(note, (scope, key)).rowcount]


class Replay:
    """Give it a crawl's spiders in their order: a later one skips old posts, and refers to earlier pages."""

    def __init__(
        self, platform: Platform, strategy: str, deadline: float = math.inf, *, on_error: ErrorHandler | None = None
    ) -> None:
        """After `deadline`, by the monotonic clock, it reads no further record.

        With `on_error`, a WARC that cannot be read is reported to it, and reading continues with the other files.
        """
        self._platform, self._deadline, self._on_error = platform, deadline, on_error
        self.ran_out_of_time = False
        self._index = sqlite3.connect("")  # in a temporary file that has no name
        self._index.executescript(_TABLES)
        self._new_items = NewItems(self._index, platform, strategy)

    def close(self) -> None:
        self._index.close()

    def read(self, spider: Spider) -> Iterator[StoredItem | StoredPage]:
        """Its new items, and then its pages without their requisites. Without `on_error`, raises FileDamaged."""
        warcs = () if self.ran_out_of_time else spider.warcs
        with_bodies = self._platform.name != WEB
        for path, request, reply in exchanges_in_order(warcs, with_bodies=with_bodies, on_error=self._on_error):
            if time.monotonic() > self._deadline:
                self.ran_out_of_time = True
                break
            if request.depth is not None:
                self._note_page(path, request, reply)
            elif request.step != "robots":
                for item in self._new_items.of(spider, request, reply):
                    yield StoredItem(item, reply.record_id, reply.response.time)
        query = (
            "SELECT url, status, status_line, depth, time, record_id, path, offset, content_type, size, body_digest "
            "FROM visits JOIN bodies USING (record_id) ORDER BY visits.rowid"
        )
        with closing(self._index.execute(query)) as rows:
            for row in rows:
                yield StoredPage._make(row)._replace(path=Path(row[6]))
        self._index.execute("DELETE FROM visits")

    def _note_page(self, path: Path, request: Request, reply: Reply) -> None:
        response = reply.response
        if not reply.refers_to:
            body = (reply.record_id, str(path), reply.offset, response.headers.get("content-type", ""), reply.size)
            self._index.execute("INSERT OR REPLACE INTO bodies VALUES (?, ?, ?, ?, ?, ?)", (*body, reply.body_digest))
        if request.depth != REQUISITE:
            visit = (request.path, response.status, reply.status_line, request.depth, response.time)
            self._index.execute(
                "INSERT OR REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?)", (*visit, reply.refers_to or reply.record_id)
            )


class _QuickReader(DecompressingBufferedReader):  # type: ignore[misc]
    DECOMPRESSORS: ClassVar = {"gzip": lambda: isal_zlib.decompressobj(16 + isal_zlib.MAX_WBITS)}
    _is_inside_member = False

    def _process_read(self, data: bytes) -> None:
        """Raise if the input ends inside a gzip member, which warcio would take for the end of the records."""
        if not data and self._is_inside_member:
            raise ArchiveLoadFailed("it is cut short")  # warcio would catch an EOFError
        super()._process_read(data)
        if data:
            self._is_inside_member = not self.decompressor.eof

    def _decompress(self, data: bytes) -> bytes:
        """Raise on corrupt data, where warcio would print the error and continue."""
        try:
            return bytes(self.decompressor.decompress(data))
        except isal_zlib.error as error:  # type: ignore[misc]  # its stub declares an instance
            raise ArchiveLoadFailed(f"invalid gzip data: {error}") from None


def records_in(file: Any) -> ArchiveIterator:
    """warcio's iterator, but unpacking with isal, which is over twice as fast as zlib."""
    records = ArchiveIterator(file)
    records.reader = _QuickReader(records.fh)
    return records


def exchanges(warc: Warc, *, with_bodies: bool) -> Generator[tuple[Request, Reply]]:
    """Each reply with the request that the metadata record after it names."""
    try:
        with open_to_read(warc.path) as file:
            records, reply = records_in(LimitReader(file, warc.length)), None
            for record in records:
                if record.rec_type in ("response", "resource", "revisit"):
                    reply = _reply(records, with_bodies)
                elif record.rec_type == "metadata" and reply:
                    fields = dict(line.split(b": ", 1) for line in record.raw_stream.read().split(b"\r\n") if line)
                    records.read_to_end()  # verifies the gzip member's CRC
                    yield msgspec.json.decode(fields[b"request"], type=Request), reply
                    reply = None
            if reply or file.tell() < warc.length:
                raise EOFError("it is cut short")
    except DAMAGE_ERRORS as error:
        raise FileDamaged(f"{warc.path} cannot be read: {error!s:.200}") from None


def exchanges_in_order(
    warcs: Sequence[Warc], *, with_bodies: bool, on_error: ErrorHandler | None = None
) -> Iterator[tuple[Path, Request, Reply]]:
    """Those of a spider. In a cluster several workers write its files in turns, so they are merged by time.

    Each file keeps its own order, and is open only from its first turn to its last.
    With `on_error`, an unreadable file is reported to it and contributes only the exchanges before the damage.
    """

    def read_next(reader: Iterator[tuple[Request, Reply]], path: Path) -> tuple[Request, Reply] | None:
        try:
            return next(reader, None)
        except OSError as error:
            if on_error is None:
                raise
            on_error(path, error)
            return None

    def when(reply: Reply) -> float:
        return -math.inf if reply.is_imported else reply.response.time  # an import has the dates of its source

    heads: list[tuple[float, int, tuple[Request, Reply] | None]] = []
    readers = [exchanges(warc, with_bodies=with_bodies) for warc in warcs]
    try:
        for place, warc in enumerate(warcs):
            with closing(exchanges(warc, with_bodies=False)) as glance:
                if first := read_next(glance, warc.path):
                    heapq.heappush(heads, (when(first[1]), place, None))
        while heads:
            _, place, head = heapq.heappop(heads)
            if head:
                yield warcs[place].path, *head
            if head := read_next(readers[place], warcs[place].path):
                heapq.heappush(heads, (when(head[1]), place, head))
    finally:
        for reader in readers:
            reader.close()


def _reply(records: ArchiveIterator, with_body: bool) -> Reply:
    record = records.record
    field, head = record.rec_headers.get_header, record.http_headers
    if head:
        status, line, headers = int(head.get_statuscode()), f"{head.protocol} {head.statusline}", by_name(head.headers)
    else:  # an imported file, or a page that was not modified
        status, line, headers = 304 if record.rec_type == "revisit" else 200, "HTTP/1.1 200 OK", {}
    keeps = with_body and not headers.get("content-type", "").startswith(_MEDIA)
    content, pieces, size, digest = record.content_stream(), [], 0, hashlib.sha256()
    while piece := content.read(_PIECE):
        size += len(piece)
        digest.update(piece)
        if keeps and size <= _LARGEST_REPLY:
            pieces.append(piece)
    return Reply(
        field("WARC-Record-ID").strip("<>"),
        records.get_record_offset(),
        line,
        Response(status, b"".join(pieces), headers, parse_date(field("WARC-Date"))),
        size,
        bool(field("WARC-Truncated")),
        field("WARC-Refers-To", "").strip("<>"),
        field("WARC-Target-URI", ""),
        field("WARC-Truncated", ""),
        record.rec_type == "resource",
        digest.digest(),
    )
