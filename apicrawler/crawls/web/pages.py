"""The pages that a crawl has archived: their list, and their content."""

import io
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from sqlalchemy import Connection

from apicrawler.crawls.context import Context
from apicrawler.crawls.service import named
from apicrawler.crawls.views import View
from apicrawler.crawls.web.frontier import MAX_REDIRECTS
from apicrawler.crawls.web.leads import Leads
from apicrawler.errors import Error, Invalid, NotFound
from apicrawler.model import WEB, Request
from apicrawler.outputs.files import FileDamaged
from apicrawler.outputs.records import read_payload
from apicrawler.platforms.headers import http_date
from apicrawler.platforms.web.documents import text_encoding
from apicrawler.platforms.web.scope import seed_url
from apicrawler.platforms.web.traps import without_session_id
from apicrawler.store import frontier, spiders
from apicrawler.store.database import Record

_PIECE = 1 << 16


def listed(context: Context, name: str, limit: int, offset: int) -> Iterator[View]:
    """The latest spider's pages. A social crawl fetches each link only once, so there all spiders count."""
    with context.database.read() as db:
        crawl = named(db, name)
        spider = spiders.latest(db, crawl.id) if crawl.platform == WEB else None
        rows = frontier.listed_pages(db, crawl.id, spider.id if spider else None, limit, offset)
    return map(_page_view, rows)


def _page_view(row: Record) -> View:
    modified = http_date(row.last_modified)
    return {
        "Id": _id_of(row.url),
        "Url": row.url,
        "ContentType": row.content_type,
        "LastModified": modified and modified.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        "Links": [{"id": _id_of(link), "url": link} for link in Leads.stored(row).links],
    }


def _id_of(url: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, url))


@dataclass
class Content:
    """Read it once, in either form."""

    #: After the redirects.
    url: str
    content_type: str
    #: Whether it is the complete body of a 200.
    is_whole: bool
    body: IO[bytes]

    def binary(self) -> Iterator[bytes]:
        with self.body:
            while piece := self.body.read(_PIECE):
                yield piece

    def utf8(self) -> Iterator[bytes]:
        with io.BufferedReader(self.body, _PIECE) as body:  # type: ignore[type-var]
            encoding = text_encoding(body.peek(), self.content_type)
            text = io.TextIOWrapper(body, encoding, errors="replace", newline="")
            yield text.read(_PIECE).removeprefix("\ufeff").encode()
            while piece := text.read(_PIECE):
                yield piece.encode()


def content(context: Context, name: str, asked_url: str) -> Content:
    """The latest capture with a body, at the end of the archived redirects."""
    try:
        url = seed_url(asked_url)
    except ValueError as error:
        raise Invalid({"url": str(error)}) from None
    with context.database.read() as db:
        row = _captured(db, named(db, name), url)
        path = context.home.crawls / frontier.file_path(db, row.file_id)
    try:
        _, body = read_payload(path, row.offset)
    except FileNotFoundError, FileDamaged:
        raise Error(f"{path.name} held it, but has been moved or damaged", code="file_gone", status=410) from None
    return Content(row.url, row.content_type, row.digest is not None, body)


def _captured(db: Connection, crawl: Record, url: str) -> Record:
    passed: list[str] = []
    while len(passed) <= MAX_REDIRECTS:
        # Links and redirects are followed without their session ids.
        keys = [Request(form, depth=0).key for form in (url, without_session_id(url)) if form not in passed]
        if not keys:
            break
        rows = frontier.archived(db, crawl.id, keys)
        row = next((rows[key] for key in keys if key in rows), None)
        if row and row.file_id is not None:
            return row
        if not (row and (onward := Leads.stored(row).redirect)):
            what = f"{passed[0]:.300} redirects to {url:.300}, which" if passed else f"{url:.300}"
            why = f"gave no content ({row.outcome})" if row else f'is not in the crawl "{crawl.name}"'
            raise NotFound(f"{what} {why}", code="not_archived")
        passed.append(row.url)
        url = onward
    raise NotFound(f"{passed[0]:.300} redirects in a circle, or without end", code="not_archived")
