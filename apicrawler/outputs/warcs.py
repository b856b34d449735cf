"""WARC 1.1 records: a response or a revisit, its request and a metadata record for each exchange."""

import io
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import IO

import msgspec
from msgspec.structs import replace

from apicrawler.dates import utc
from apicrawler.digests import Digest
from apicrawler.fetch.exchanges import new_record_id
from apicrawler.home import make_folder
from apicrawler.logs import printable
from apicrawler.model import EarlierCapture, Exchange, Headers
from apicrawler.outputs.base import Capture, Chunk, Source, gzip_member, write_gzip_member
from apicrawler.redaction import REDACTED
from apicrawler.version import __version__
from apicrawler.workers import Worker

REDACTION_FIELD = "APICrawler-Redacted"
_FIELDS = "application/warc-fields"
_RESPONSE = "application/http;msgtype=response"
_PROFILES = "http://netpreserve.org/warc/1.1/revisit/"
_RECORD_END = b"\r\n\r\n"
_NO_PAYLOAD = str(Digest())
_NOT_MODIFIED = "304"
_BLOCK = 1 << 18


class Warcs:
    name = "warc"
    ending = ".warc.gz"
    statistic = "responses"

    def __init__(self, operator: str, spool: Path | None = None) -> None:
        """Large records are put together in `spool`, or else in the system's temporary folder."""
        self._spool = spool
        self._operator = operator
        self._worker: Worker[list[Capture], list[Chunk]] = Worker(f"{__name__}:to_records")

    def opening(self, source: Source, file_name: str) -> bytes:
        fields = {
            "software": f"APICrawler/{__version__}",
            "format": "WARC File Format 1.1",
            "conformsTo": "https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/",
            "operator": self._operator,
            "isPartOf": source.campaign_id,
            "description": f"{source.platform} {source.strategy}, crawl {source.crawl_id}, spider {source.spider}",
            "redaction": f"Credentials and cookies are replaced by {REDACTED}, and non-public posts are removed unless "
            f"asked for. A changed record has the field {REDACTION_FIELD}. Digests are of what is kept.",
        }
        return _record(
            "warcinfo", {"WARC-Date": _date(time.time()), "WARC-Filename": file_name}, _FIELDS, _block(fields)
        )

    def close(self) -> None:
        self._worker.close()

    def encode(self, captures: list[Capture]) -> list[Chunk]:
        small = [replace(capture, items=[]) for capture in captures if _is_small(capture.exchange)]
        chunks = iter(self._worker(small) if small else ())
        return [next(chunks) if _is_small(c.exchange) else _records(c, self._spool) for c in captures]


def _is_small(exchange: Exchange) -> bool:
    """A large body is mostly hashing and compressing, which threads can do without the interpreter."""
    return exchange.body_file is None and len(exchange.body) < _BLOCK // 2


def to_records(captures: list[Capture]) -> list[Chunk]:
    return list(map(_records, captures))


def _records(capture: Capture, spool: Path | None = None) -> Chunk:
    exchange = capture.exchange
    common = {"WARC-Date": _date(exchange.time), "WARC-Target-URI": exchange.url}
    beside = {**common, "WARC-Concurrent-To": f"<{exchange.record_id}>"}
    chunk = _reply(exchange, common, spool)
    if not exchange.file_type:
        chunk.content += _record(
            "request",
            {**beside, "WARC-Payload-Digest": _NO_PAYLOAD, REDACTION_FIELD: ", ".join(exchange.request_redactions)},
            "application/http;msgtype=request",
            _http_head(exchange.request_line, exchange.request_headers),
        )
    chunk.content += _record("metadata", beside, _FIELDS, _metadata(capture))
    return chunk


def _reply(exchange: Exchange, common: Mapping[str, str], spool: Path | None) -> Chunk:
    fields = {
        "WARC-Record-ID": f"<{exchange.record_id}>",
        **common,
        "WARC-IP-Address": exchange.address,
        "WARC-Truncated": exchange.truncated,
        REDACTION_FIELD: ", ".join(exchange.response_redactions),
    }
    if exchange.same_as:
        return Chunk(_revisit(exchange, exchange.same_as, fields), 1)
    if exchange.file_type:
        kind, content_type, head = "resource", exchange.file_type, b""
    else:
        kind, content_type, head = (
            "response",
            _RESPONSE,
            _http_head(exchange.status_line, exchange.response_headers),
        )
    body = exchange.body_file
    if not exchange.file_type:  # a resource's block is its payload, and FastWARC fails a digest that says so
        fields["WARC-Payload-Digest"] = exchange.digest or str(_digest(exchange.body, body))
    if body is None:
        return Chunk(_record(kind, fields, content_type, head + exchange.body), 1)
    warc_head = _warc_head(kind, fields, content_type, _digest(head, body), len(head) + body.seek(0, os.SEEK_END))

    def record_in(file: IO[bytes]) -> Chunk:
        write_gzip_member(file, chain([warc_head, head], _blocks(body), [_RECORD_END]))
        file.flush()
        return Chunk(b"", 1, file)

    try:
        with ExitStack() as on_failure:
            if spool:
                make_folder(spool)
            chunk = record_in(on_failure.enter_context(tempfile.TemporaryFile(dir=spool)))
            on_failure.pop_all()
        return chunk
    except OSError:  # a full disk: like any page, it is held in memory until there is room
        return record_in(io.BytesIO())


def rewritten_reply(old_fields: Mapping[str, str], status_line: str, headers: Headers, body: bytes) -> bytes:
    """A record with an old one's id, address and date, and new content. With no status line it is a resource."""
    made_anew = ("WARC-Type", "WARC-Block-Digest", "WARC-Payload-Digest", "Content-Type", "Content-Length")
    fields = {name: value for name, value in old_fields.items() if name not in made_anew}
    if not status_line:
        return _record("resource", fields, old_fields["Content-Type"], body)
    fields["WARC-Payload-Digest"] = str(Digest(body))
    return _record("response", fields, _RESPONSE, _http_head(status_line, headers) + body)


def _is_not_modified(exchange: Exchange) -> bool:
    return exchange.same_as is not None and exchange.status_line.split()[1] == _NOT_MODIFIED


def _revisit(exchange: Exchange, earlier: EarlierCapture, fields: dict[str, str]) -> bytes:
    fields = fields | {
        "WARC-Refers-To": f"<{earlier.record_id}>",
        "WARC-Refers-To-Target-URI": exchange.url,
        "WARC-Refers-To-Date": _date(earlier.time),
        "WARC-Payload-Digest": earlier.digest,
    }
    if _is_not_modified(exchange):
        # With the 304 head in it, replay would answer 304. The metadata record keeps that head.
        return _record("revisit", fields | {"WARC-Profile": _PROFILES + "server-not-modified"}, "", b"")
    fields |= {"WARC-Profile": _PROFILES + "identical-payload-digest", "WARC-Truncated": "length"}
    return _record("revisit", fields, _RESPONSE, _http_head(exchange.status_line, exchange.response_headers))


def _metadata(capture: Capture) -> bytes:
    exchange, source = capture.exchange, capture.source
    fields = {
        "crawl": source.crawl_id,
        "campaign": source.campaign_id,
        "spider": str(source.spider),
        "platform": source.platform,
        "strategy": source.strategy,
        "step": capture.request.step,
        "target": capture.request.target,
        "depth": "" if capture.request.depth is None else str(capture.request.depth),
        "request": msgspec.json.encode(capture.request).decode(),
    }
    if _is_not_modified(exchange):
        fields["response"] = msgspec.json.encode([exchange.status_line, *exchange.response_headers]).decode()
    return _block(fields)


def _record(kind: str, fields: Mapping[str, str], content_type: str, block: bytes) -> bytes:
    return gzip_member(
        b"".join([_warc_head(kind, fields, content_type, Digest(block), len(block)), block, _RECORD_END])
    )


def _warc_head(kind: str, fields: Mapping[str, str], content_type: str, digest: Digest, length: int) -> bytes:
    named = {
        "WARC-Type": kind,
        "WARC-Record-ID": fields.get("WARC-Record-ID") or f"<{new_record_id()}>",
        **fields,
        "WARC-Block-Digest": str(digest),
        "Content-Type": content_type,
        "Content-Length": str(length),
    }
    return b"WARC/1.1\r\n" + _block(named) + b"\r\n"


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    while block := file.read(_BLOCK):
        yield block


def _digest(start: bytes, rest: IO[bytes] | None) -> Digest:
    digest = Digest(start)
    for block in _blocks(rest) if rest else ():
        digest.update(block)
    return digest


def _http_head(first_line: str, headers: Headers) -> bytes:
    lines = [first_line, *map(": ".join, headers), "", ""]
    return "\r\n".join(lines).encode("latin-1", errors="replace")


def _block(fields: Mapping[str, str]) -> bytes:
    if not "".join(fields.values()).isprintable():
        fields = {name: _one_line(value) for name, value in fields.items()}
    return "".join([f"{name}: {value}\r\n" for name, value in fields.items() if value]).encode()


def _one_line(value: str) -> str:
    """Escapes as JSON does, so that a field that holds JSON stays valid."""
    return "".join(c if printable(c) == c else f"\\u{ord(c):04x}" for c in value)


def _date(seconds: float) -> str:
    return utc(seconds).isoformat(timespec="microseconds").replace("+00:00", "Z")
