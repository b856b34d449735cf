"""Turns a crawl's WARCs back into the captures that its outputs were given, with today's parsers."""

import sqlite3
import sys
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection

from apicrawler.crawls import sandbox
from apicrawler.crawls.replay import NewItems, Reply, Spider, exchanges_in_order
from apicrawler.crawls.web.rules import Rules
from apicrawler.crawls.web.visitor import ATTEMPTS
from apicrawler.model import REQUISITE, WEB, Exchange, Item, Note, Post, Request, Response, WebPage
from apicrawler.outputs.base import Capture, Source
from apicrawler.outputs.records import read_payload
from apicrawler.platforms.base import Platform
from apicrawler.platforms.headers import http_date
from apicrawler.platforms.web.replies import read_reply
from apicrawler.store.database import Record

_LARGEST_DOCUMENT = 256 * 2**20
_MEDIA = ("image/", "audio/", "video/")
_TABLES = """
CREATE TABLE bodies (record_id PRIMARY KEY, path, offset) WITHOUT ROWID;
CREATE TABLE failures (url PRIMARY KEY, count) WITHOUT ROWID;
"""

_Found = tuple[list[Item], list[Note]]


class Deriver:
    """Give it a crawl's spiders in their order: a later one skips old posts, and refers to earlier pages."""

    def __init__(self, db: Connection, platform: Platform, crawl: Record) -> None:
        self._platform = platform
        follow_links = crawl.spec.get("follow_links")
        self._rules = Rules(db, crawl) if crawl.platform == WEB or follow_links is not None else None
        self._room = sandbox.most_items(follow_links) if sandbox.is_sandbox(crawl) else sys.maxsize
        self._index = sqlite3.connect("")  # in a temporary file that has no name
        self._index.executescript(_TABLES)
        self._new_items = NewItems(self._index, platform, crawl.spec["strategy"])

    def close(self) -> None:
        self._index.close()

    def captures(self, spider: Spider, source: Source, *, is_wanted: bool = True) -> Iterator[Capture]:
        """Those with items or notes. An unwanted spider is only read for what later ones need. Raises FileDamaged."""
        self._index.execute("DELETE FROM failures")
        for path, request, reply in exchanges_in_order(spider.warcs, with_bodies=self._platform.name != WEB):
            if request.step == "robots":
                continue
            if request.depth is None:
                items, notes = self._posts(spider, request, reply)
            else:
                place = (reply.record_id, str(path), reply.offset)
                self._index.execute("INSERT OR REPLACE INTO bodies VALUES (?, ?, ?)", place)
                items, notes = self._page(request, reply) if is_wanted else ([], [])
            if is_wanted and (items or notes):
                exchange = Exchange(reply.record_id, reply.url, reply.response.time, "", [], "", [], b"")
                yield Capture(source, request, exchange, items, "", notes)

    def _posts(self, spider: Spider, request: Request, reply: Reply) -> _Found:
        items = self._new_items.of(spider, request, reply)[: self._room]
        self._room -= len(items)
        links = [link for item in items if self._rules and isinstance(item, Post) for link in item.links + item.media]
        return items, [
            (link, "dcterms:isPartOf", link.partition("#")[0]) for link in dict.fromkeys(links) if "#" in link
        ]

    def _page(self, request: Request, reply: Reply) -> _Found:
        if request.depth == REQUISITE or self._rules is None or not self._was_read(request, reply, self._rules):
            return [], []
        url, response = request.path, self._with_body(reply)
        if response is None:
            return [], []
        content_type = response.headers.get("content-type", "")
        try:
            page = read_reply(request, response)
            documents, follow = page.items, page.follow
        except Exception:  # as in the crawl: a page without links
            documents = [WebPage(url, "", content_type, http_date(response.headers.get("last-modified")))]
            follow = []
        for document in documents:
            assert isinstance(document, WebPage)
            document.links = self._rules.scope.listed(document.links)
            return [] if content_type.lower().startswith("text/css") else [document], []
        if follow and follow[0].step == "redirect":
            return [], [(url, "ac:redirectsTo", follow[0].path), (url, "ac:archivedIn", reply.record_id)]
        return [], []

    def _was_read(self, request: Request, reply: Reply, rules: Rules) -> bool:
        """Not so an error, a reply that was asked for again, or one of a type that the crawl does not want."""
        status = reply.response.status
        if status >= 400 or reply.cut_by == "disconnect":
            count = "INSERT INTO failures VALUES (?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"
            if self._index.execute(count, (request.path,)).fetchall()[0][0] < ATTEMPTS or status >= 400:
                return False
        wanted = tuple(map(str.lower, rules.options.mime_types))
        content_type = reply.response.headers.get("content-type", "").strip().lower()
        return not wanted or status >= 300 or content_type.startswith(wanted)

    def _with_body(self, reply: Reply) -> Response | None:
        """For an unchanged page, the capture that it refers to. None if that has been taken down."""
        if reply.response.status >= 300 and not reply.refers_to:
            return reply.response
        query = "SELECT path, offset FROM bodies WHERE record_id = ?"
        if (place := self._index.execute(query, (reply.refers_to or reply.record_id,)).fetchone()) is None:
            return None
        headers, content = read_payload(Path(place[0]), place[1])
        with content:
            is_media = headers.get("content-type", "").startswith(_MEDIA) and "xml" not in headers["content-type"]
            return Response(200, b"" if is_media else content.read(_LARGEST_DOCUMENT), headers, reply.response.time)
