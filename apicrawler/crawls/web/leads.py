"""What is kept of a visit to a URL: where it leads, and enough to find its record and to ask whether it changed."""

import time
from dataclasses import dataclass, field
from typing import Any, Self

import msgspec
from isal import isal_zlib
from msgspec import Struct

from apicrawler.model import Gap
from apicrawler.store.claims import Claim
from apicrawler.store.database import Record

#: The columns of a page that describe its latest capture with a body.
CAPTURE = ("record_id", "captured_at", "digest", "file_id", "offset", "content_type", "etag", "last_modified", "size")


class Leads(Struct, omit_defaults=True):
    links: list[str] = []
    requisites: list[str] = []
    entries: list[str] = []
    redirect: str = ""
    title: str = ""
    is_document: bool = False
    #: What an app wants followed in place of `links` and `entries`.
    chosen: list[str] | None = None

    @classmethod
    def stored(cls, row: Record) -> Self:
        return msgspec.msgpack.decode(isal_zlib.decompress(row.leads), type=cls) if row.leads else cls()

    def packed(self) -> bytes:
        return isal_zlib.compress(msgspec.msgpack.encode(self), 1)


@dataclass
class Visit:
    url: str
    key: int
    #: The HTTP status, or why there is none, such as ROBOTS.
    outcome: str
    #: The row from an earlier spider, whose capture stands unless this visit made a new one.
    earlier: Record | None = None
    capture: dict[str, Any] | None = None
    leads: Leads | None = None
    is_page: bool = False
    gaps: list[Gap] = field(default_factory=list)
    at: float = field(default_factory=time.time)

    def row(self, claim: Claim, place: tuple[int, int] | None) -> dict[str, Any]:
        if self.capture and place:
            capture = self.capture | {"file_id": place[0], "offset": place[1]}
        elif self.earlier and not (self.leads and self.leads.redirect):
            capture = {name: getattr(self.earlier, name) for name in CAPTURE}
        else:
            capture = dict.fromkeys(CAPTURE)
        return capture | {
            "crawl_id": claim.crawl_id,
            "key": self.key,
            "spider_id": claim.spider_id,
            "url": self.url,
            "outcome": self.outcome,
            "is_page": self.is_page,
            "visited_at": self.at,
            "leads": self.leads.packed() if self.leads else self.earlier and self.earlier.leads,
        }
