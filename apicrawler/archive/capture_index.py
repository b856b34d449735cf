"""The captures of some WARCs as a CDXJ index and a list of pages. They are kept and sorted on disk."""

import json
import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from apicrawler.archive.url_keys import url_key
from apicrawler.crawls.replay import records_in
from apicrawler.dates import iso, parse_date, utc
from apicrawler.model import REQUISITE, Request
from apicrawler.outputs.warcs import REDACTION_FIELD

_TABLES = """
CREATE TABLE captures (id, line, url, time, status, digest, refers_to, is_redacted, is_truncated, is_page DEFAULT 0);
CREATE INDEX by_id ON captures (id);
CREATE VIEW replayable AS
    SELECT rowid AS place, * FROM captures AS this
    WHERE refers_to IS NULL
        OR EXISTS (SELECT 1 FROM captures WHERE id = this.refers_to AND digest = this.digest AND refers_to IS NULL);
"""


class Totals(NamedTuple):
    captures: int
    revisits: int
    redacted: int
    truncated: int
    first: float | None
    last: float | None


class CaptureIndex:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # in a temporary file that has no name
        self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    def commit(self) -> None:
        self._db.commit()

    def rollback(self) -> None:
        self._db.rollback()

    def add(self, name: str, warc: Any) -> int:
        """Reads the file to its end, and gives the offset at which its last record ends.

        Call `commit` to keep the file's captures, or `rollback` to discard them.
        """
        records, end = records_in(warc), 0
        for record in records:
            if record.rec_type == "metadata":
                self._note_page(record)
            offset, length = records.get_record_offset(), records.get_record_length()
            end = offset + length
            if record.rec_type in ("response", "resource", "revisit"):
                self._note_capture(record, {"length": str(length), "offset": str(offset), "filename": name})
        return end

    def _note_capture(self, record: Any, place: dict[str, str]) -> None:
        field, head, is_revisit = record.rec_headers.get_header, record.http_headers, record.rec_type == "revisit"
        url, time = field("WARC-Target-URI"), parse_date(field("WARC-Date"))
        digest = field("WARC-Payload-Digest") or field("WARC-Block-Digest")
        refers_to = field("WARC-Refers-To", "") if is_revisit else None
        status = head.get_statuscode() if head else self._get_status(refers_to) if is_revisit else "200"
        media_type = (head or record.rec_headers).get_header("Content-Type", "").partition(";")[0].strip()
        mime = "warc/revisit" if is_revisit else media_type or "application/octet-stream"
        fields = {"url": url, "mime": mime, "status": status, "digest": digest}
        line = f"{url_key(url)} {utc(time):%Y%m%d%H%M%S} {json.dumps(fields | place)}\n"
        changes = (bool(field(REDACTION_FIELD)), bool(field("WARC-Truncated")) and not is_revisit)
        self._db.execute(
            "INSERT INTO captures VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0)",
            (field("WARC-Record-ID"), line.encode(), url, time, status, digest, refers_to, *changes),
        )

    def _get_status(self, record_id: str | None) -> str | None:
        """Return the HTTP status of an indexed capture. An original is always indexed before its revisits."""
        row = self._db.execute("SELECT status FROM captures WHERE id = ?", (record_id,)).fetchone()
        return row[0] if row else None

    def _note_page(self, metadata: Any) -> None:
        for line in metadata.raw_stream.read().split(b"\r\n"):
            if line.startswith(b"request: "):
                request = msgspec.json.decode(line.removeprefix(b"request: "), type=Request)
                if request.depth != REQUISITE and request.step != "robots":
                    capture = metadata.rec_headers.get_header("WARC-Concurrent-To")
                    self._db.execute("UPDATE captures SET is_page = 1 WHERE id = ?", (capture,))

    def lines(self) -> Iterator[bytes]:
        """Sorted bytewise. A revisit is there only if its original is."""
        for (line,) in self._db.execute("SELECT line FROM replayable ORDER BY line"):
            yield line

    def pages(self) -> Iterator[dict[str, str]]:
        """Each web page and each reply of an API that came with status 200, in the order of the files."""
        query = "SELECT id, url, time FROM replayable WHERE is_page AND status = '200' ORDER BY place"
        for record_id, url, time in self._db.execute(query):
            yield {"id": record_id.strip("<>").removeprefix("urn:uuid:"), "url": url, "ts": iso(time)}

    def lost_originals(self) -> Iterator[tuple[str, float]]:
        """The URL and time of each revisit that does not resolve."""
        yield from self._db.execute("SELECT url, time FROM captures WHERE rowid NOT IN (SELECT place FROM replayable)")

    def totals(self) -> Totals:
        counts = "count(*), count(refers_to), count(nullif(is_redacted, 0)), count(nullif(is_truncated, 0))"
        return Totals(*self._db.execute(f"SELECT {counts}, min(time), max(time) FROM replayable").fetchone())
