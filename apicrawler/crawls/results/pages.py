"""Web pages as documents, from a reply or from a stored capture."""

import os
from pathlib import Path
from typing import IO

from apicrawler.analysis.base import Document
from apicrawler.crawls.context import Context
from apicrawler.crawls.results.findings import Subject
from apicrawler.fetch.bodies import inflate
from apicrawler.fetch.exchanges import GZIP_CODINGS
from apicrawler.model import Exchange, Request, Response
from apicrawler.outputs.records import read_payload
from apicrawler.store import files
from apicrawler.store.database import Record

_LARGEST_DOCUMENT = 64 * 2**20


def fetched_subject(
    context: Context, request: Request, exchange: Exchange, response: Response, earlier: Record | None
) -> Subject:
    url, depth, spooled = request.path, request.depth or 0, exchange.body_file

    def from_reply() -> Document:
        content = response.body
        if spooled and not content:  # a large body of a type without links stays on the disk
            spooled.seek(0)
            is_packed = response.headers.get("content-encoding", "").lower() in GZIP_CODINGS
            content = _whole(inflate(spooled, _LARGEST_DOCUMENT + 1).content) if is_packed else _read(spooled)
        return Document(content, url, response.headers, exchange.status_line, depth)

    def from_archive() -> Document:
        assert earlier
        with context.database.read() as db:
            path = context.home.crawls / files.path_of(db, earlier.file_id)
        return stored_document(path, earlier.offset, url, depth)

    if response.status == 304 and exchange.same_as and earlier:
        return Subject(url, "304", earlier.size, earlier.content_type, from_archive)
    size = len(response.body) or (os.fstat(spooled.fileno()).st_size if spooled else 0)
    load = from_reply if 200 <= response.status < 300 else None
    return Subject(url, str(response.status), size, response.headers.get("content-type", ""), load)


def stored_document(path: Path, offset: int, url: str, depth: int, status_line: str = "HTTP/1.1 200 OK") -> Document:
    headers, body = read_payload(path, offset)
    with body:
        return Document(_read(body), url, headers, status_line, depth)


def _read(body: IO[bytes]) -> bytes:
    content = bytearray()
    while len(content) <= _LARGEST_DOCUMENT and (piece := body.read(1 << 16)):
        content += piece
    return _whole(bytes(content))


def _whole(content: bytes) -> bytes:
    if len(content) > _LARGEST_DOCUMENT:
        raise ValueError(f"the document is larger than {_LARGEST_DOCUMENT >> 20} MiB")
    return content
