"""What a selection of crawls has collected, each post, account and version of a page once."""

import math
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from typing import IO, Literal, NamedTuple

from apicrawler.crawls.damaged_files import DamagedFiles
from apicrawler.crawls.replay import Replay, Spider, StoredItem, StoredPage
from apicrawler.model import WEB, Item, WebPage
from apicrawler.outputs.records import read_payload
from apicrawler.platforms.base import Platform
from apicrawler.platforms.web.documents import decoded_text, read_document
from apicrawler.store.database import Record
from apicrawler.tags import UNSEEN, visible_text

_LARGEST_PAGE = 64 * 2**20

#: How much of a web page is read. Each includes those before it.
PageDepth = Literal["address", "links", "text"]


class Origin(NamedTuple):
    crawl: Record
    #: The crawl's id, as the dataset gives it.
    name: str
    platform: Platform
    spiders: Sequence[Spider]


class Entry(NamedTuple):
    item: Item
    origin: Origin
    record_id: str
    time: float
    page_text: str = ""

    @property
    def platform(self) -> str:
        return WEB if isinstance(self.item, WebPage) else self.origin.platform.name


#: Writes a dataset, and gives what the user should know about it.
Writer = Callable[[Iterable[Entry], IO[bytes]], list[str]]


def read_entries(
    origins: Sequence[Origin],
    damaged_files: DamagedFiles,
    since: float = -math.inf,
    until: float = math.inf,
    *,
    only_pages: bool = False,
    depth: PageDepth = "text",
) -> Iterator[Entry]:
    """As the oldest crawl first saw them. The pages that posts link to come with `only_pages` alone.

    A page comes once for each distinct body, except at the depth "address", which does not tell versions apart.
    A WARC that cannot be read is added to `damaged_files`.
    """
    with closing(sqlite3.connect("")) as index:  # in a temporary file that has no name
        index.execute("CREATE TABLE seen (iri, version, PRIMARY KEY (iri, version)) WITHOUT ROWID")

        def is_wanted(iri: str, time: float, version: bytes = b"") -> bool:
            insert = "INSERT OR IGNORE INTO seen VALUES (?, ?)"
            return since <= time < until and index.execute(insert, (iri, version)).rowcount > 0

        for origin in origins:
            with_pages = only_pages or origin.platform.name == WEB
            for stored in _stored(origin, damaged_files):
                if isinstance(stored, StoredPage):
                    has_content = 200 <= stored.status < 300 or stored.status == 304
                    version = b"" if depth == "address" else stored.body_digest
                    if with_pages and has_content and is_wanted(stored.url, stored.time, version):
                        try:
                            yield _page(origin, stored, depth)
                        except OSError as error:
                            damaged_files.add_error(stored.path, error)
                elif not only_pages:
                    created = getattr(stored.item, "created", None)
                    if is_wanted(stored.item.iri, created.timestamp() if created else stored.time):
                        yield Entry(stored.item, origin, stored.record_id, stored.time)


def _stored(origin: Origin, damaged_files: DamagedFiles) -> Iterator[StoredItem | StoredPage]:
    with closing(Replay(origin.platform, origin.crawl.spec["strategy"], on_error=damaged_files.add_error)) as replay:
        for spider in origin.spiders:
            yield from replay.read(spider)


def _page(origin: Origin, stored: StoredPage, depth: PageDepth) -> Entry:
    page, text, kind = WebPage(stored.url, content_type=stored.content_type), "", stored.content_type.lower()
    is_html = kind.startswith(("text/html", "application/xhtml+xml"))
    if depth != "address" and (is_html or kind.startswith("text/plain")) and stored.size <= _LARGEST_PAGE:
        with read_payload(stored.path, stored.offset)[1] as payload:
            body = payload.read()
        if is_html:
            found = read_document(stored.url, stored.content_type, body)
            page.title, page.links = found.title, found.links
        if depth == "text":
            text = decoded_text(body, stored.content_type)
            text = _visible_text(text) if is_html else text
    return Entry(page, origin, stored.record_id, stored.time, text)


def _visible_text(html: str) -> str:
    return " ".join(visible_text(html, UNSEEN | {"title"}, inline=" ").split())
