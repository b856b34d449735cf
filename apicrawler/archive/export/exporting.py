"""An export, from what was asked for to its bytes. Whatever can be refused is refused before the first byte."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import IO

from apicrawler.archive.export.entries import Entry, Origin, PageDepth, Writer, read_entries
from apicrawler.archive.export.formats import MEDIA_TYPES
from apicrawler.archive.export.ids import write_ids
from apicrawler.archive.export.network import write_gexf
from apicrawler.archive.export.parents import resolve_parents
from apicrawler.archive.export.pseudonyms import Pseudonyms, pseudonym_key
from apicrawler.archive.export.tables import write_csv, write_jsonl, write_parquet
from apicrawler.archive.export.turtle import write_turtle
from apicrawler.archive.export.workbook import write_xlsx
from apicrawler.archive.selection import id_of, select_crawls
from apicrawler.archive.wacz import write_wacz
from apicrawler.crawls.damaged_files import DamagedFiles
from apicrawler.crawls.replay import spiders_of
from apicrawler.crawls.takedown_list import require_list_applied
from apicrawler.dates import parse_date
from apicrawler.errors import Invalid, NotFound, suggestion
from apicrawler.extras import format_install_command
from apicrawler.home import Home
from apicrawler.model import WEB
from apicrawler.platforms.registry import Registry
from apicrawler.store import reports
from apicrawler.store.database import Database
from apicrawler.store.schema import RUNNING

_WRITERS: dict[str, Writer] = {
    "jsonl": write_jsonl,
    "csv": write_csv,
    "xlsx": write_xlsx,
    "parquet": write_parquet,
    "ids": write_ids,
    "turtle": write_turtle,
    "gexf": write_gexf,
}
_PAGE_DEPTHS: dict[str, PageDepth] = {"ids": "address", "gexf": "address", "turtle": "links"}
_CANNOT_HIDE = {"wacz": "a WACZ holds the replies as they came", "ids": "every id leads to its author"}


@dataclass(frozen=True)
class Wanted:
    format: str
    crawl: str | None = None
    campaign: str | None = None
    platform: str | None = None
    since: str | None = None
    until: str | None = None
    pseudonymize: bool = False


class Export:
    def __init__(self, home: Home, database: Database, platforms: Registry, wanted: Wanted) -> None:
        self._home, self._database, self._platforms, self._wanted = home, database, platforms, wanted
        _check(wanted, platforms)
        require_list_applied(home, database)
        self._since, self._until = _date("since", wanted.since, -math.inf), _date("until", wanted.until, math.inf)
        if self._until <= self._since:
            raise Invalid({"until": "expected a date after that of since"})
        with database.read() as db:
            crawls = select_crawls(db, wanted.crawl, wanted.campaign)
        self._only_pages = wanted.platform == WEB and wanted.format != "wacz"
        if wanted.platform and not self._only_pages:
            crawls = [crawl for crawl in crawls if crawl.platform == wanted.platform]
        if not crawls:
            raise NotFound(f"none of the chosen crawls is on {wanted.platform}")
        self._origins = [
            Origin(crawl, id_of(crawl), platforms[crawl.platform], spiders_of(home, database, crawl))
            for crawl in crawls
        ]
        #: The WARCs that could not be read in full. If there are any after `write`, the export is incomplete.
        self.damaged_files = DamagedFiles()
        #: How many posts, accounts and pages it has read for the file.
        self.count = 0

    def verify_warcs(self) -> None:
        """Fill `damaged_files` in advance, for a caller that must name them before the first byte."""
        self.damaged_files.verify_warcs(spider for origin in self._origins for spider in origin.spiders)

    def describe_incomplete_crawls(self) -> list[str]:
        """Return a message for each exported crawl that has gaps or is still running."""
        messages = []
        with self._database.read() as db:
            for origin in self._origins:
                if gaps := reports.gaps_by_reason(db, origin.crawl.id):
                    messages.append(f'The crawl "{origin.name}" has {sum(gaps.values()):,} gap(s): {", ".join(gaps)}.')
                if origin.crawl.status == RUNNING:
                    messages.append(f'The crawl "{origin.name}" is still running.')
        return messages

    def write(self, file: IO[bytes]) -> list[str]:
        """The file need not be seekable. Gives what the user should know about it."""
        if self._wanted.format == "wacz":
            with self._database.read() as db:
                crawls = [origin.crawl for origin in self._origins]
                omitted_files = write_wacz(db, self._home, crawls, file, self._platforms)
            self.damaged_files.problems |= omitted_files.problems
            return []
        writer = _WRITERS[self._wanted.format]
        if writer is write_ids:
            writer = partial(write_ids, as_urls=len({origin.platform.name for origin in self._origins}) > 1)
        entries = self._entries()
        with closing(entries):
            notes = writer(entries, file)
        if self.damaged_files:
            self._relabel_rewritten_warcs()
        return notes

    def _relabel_rewritten_warcs(self) -> None:
        """A WARC that a concurrent takedown rewrote no longer has the length that was read, but it is not damaged."""
        for origin in self._origins:
            current_spiders = spiders_of(self._home, self._database, origin.crawl)
            current_checksums = {warc.path: warc.sha256 for spider in current_spiders for warc in spider.warcs}
            for path, _, sha256 in (warc for spider in origin.spiders for warc in spider.warcs):
                if sha256 and path in self.damaged_files.problems and current_checksums.get(path, sha256) != sha256:
                    self.damaged_files.problems[path] = "a takedown rewrote it during this export, so export again"

    def _entries(self) -> Generator[Entry]:
        depth = _PAGE_DEPTHS.get(self._wanted.format, "text")
        entries = read_entries(
            self._origins, self.damaged_files, self._since, self._until, only_pages=self._only_pages, depth=depth
        )
        if self._wanted.format != "ids":
            entries = resolve_parents(entries, self._origins, self.damaged_files)
        for entry in self._hidden(entries) if self._wanted.pseudonymize else entries:
            self.count += 1
            yield entry

    def _hidden(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        with closing(Pseudonyms(pseudonym_key(self._home))) as pseudonyms:
            # Whatever the dates: a post that is kept may name the author of one that is not.
            social_origins = [origin for origin in self._origins if origin.platform.name != WEB]
            for entry in read_entries(social_origins, self.damaged_files):
                pseudonyms.learn(entry.item)
            yield from map(pseudonyms.entry, entries)


def _check(wanted: Wanted, platforms: Registry) -> None:
    if wanted.format not in MEDIA_TYPES:
        raise Invalid({"format": f"unknown format; {suggestion(wanted.format, MEDIA_TYPES)}"})
    if wanted.platform is not None and wanted.platform not in list(platforms):
        raise Invalid({"platform": f"unknown platform; {suggestion(wanted.platform, platforms)}"})
    if wanted.pseudonymize and wanted.format in _CANNOT_HIDE:
        raise Invalid({"pseudonymize": f"is not possible, since {_CANNOT_HIDE[wanted.format]}"})
    if wanted.format == "wacz" and (wanted.since or wanted.until):
        raise Invalid({"since" if wanted.since else "until": "a WACZ holds whole WARCs, and takes no dates"})
    if wanted.format == "parquet" and not find_spec("pyarrow"):
        raise Invalid({"format": f"parquet needs pyarrow: {format_install_command('parquet')}"})


def _date(name: str, text: str | None, default: float) -> float:
    try:
        return default if text is None else parse_date(text)
    except ValueError as error:
        raise Invalid({name: str(error)}) from None
