"""A new analysis over a crawl's stored WARCs. Each has a numbered folder, with its result files and a report."""

import fcntl
import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

from apicrawler.analysis.running import Analysis
from apicrawler.analysis.spec import as_given, check_analysis, pin_app
from apicrawler.config import Settings
from apicrawler.crawls.replay import Replay, Spider, StoredPage, spiders_of
from apicrawler.crawls.results.findings import Findings, Subject, examine, post_subject
from apicrawler.crawls.results.pages import stored_document
from apicrawler.crawls.results.posting import folder_lock, kinds_for, max_bytes
from apicrawler.crawls.spec import with_plain_keys
from apicrawler.dates import listed
from apicrawler.errors import Conflict, Invalid, NotFound
from apicrawler.home import Home, write_atomically
from apicrawler.logs import log
from apicrawler.model import WEB, Post
from apicrawler.outputs.zips import Zips
from apicrawler.platforms.registry import Registry
from apicrawler.store.database import Database, Record
from apicrawler.store.schema import BEING_DELETED, FAILED, FINISHED, RUNNING

_REPORT = "analysis.json"
_AT_ONCE = 32


def analysis_folder(home: Home, crawl: Record, number: int | str) -> Path:
    return home.crawls / str(crawl.folder) / "analyses" / str(number)


def analysis_numbers(home: Home, crawl: Record) -> list[int]:
    return sorted(int(path.parent.name) for path in analysis_folder(home, crawl, "").glob(f"[0-9]*/{_REPORT}"))


def analysis_report(home: Home, crawl: Record, number: str) -> dict[str, Any]:
    if number not in map(str, analysis_numbers(home, crawl)):
        raise NotFound(f'the crawl "{crawl.name}" has no analysis {number:.20}')
    folder = analysis_folder(home, crawl, number)
    with folder_lock(folder, fcntl.LOCK_SH) as is_left:
        report: dict[str, Any] = json.loads((folder / _REPORT).read_bytes())
    if report["status"] == RUNNING and is_left:
        report |= {"status": FAILED, "error": "Its process ended before it had finished. Start it again."}
    return report


class Reanalysis:
    """Making one checks it and gives it its number. `run` must follow."""

    def __init__(self, home: Home, settings: Settings, database: Database, crawl: Record, given: Any) -> None:
        found: dict[str, str] = {}
        checked = check_analysis(with_plain_keys(given or {}, "analysis"), found)
        if found or checked is None:
            raise Invalid(found)
        pin_app(home, checked)
        if crawl.status == BEING_DELETED or not crawl.responses:
            state = "is being deleted" if crawl.status == BEING_DELETED else "has archived nothing yet"
            raise Conflict(f'the crawl "{crawl.name}" {state}', code="nothing_to_analyze")
        self._home, self._settings, self._crawl, self._checked = home, settings, crawl, checked
        self._spiders = spiders_of(home, database, crawl)
        options = crawl.spec["options"] if crawl.platform == WEB else crawl.spec["follow_links"] or {}
        self._downloaded = tuple(kind.lower() for kind in options.get("mime_types") or [""])
        self._findings, self._stack = Findings(), ExitStack()
        self.number = self._take_number()
        self.folder = analysis_folder(home, crawl, self.number)
        self._stack.enter_context(folder_lock(self.folder))
        self._report = {"id": self.number, "analysis": as_given(checked), "created": listed(time.time())}
        self._write_report(RUNNING)

    def _take_number(self) -> int:
        for number in count(max(analysis_numbers(self._home, self._crawl), default=0) + 1):
            try:
                analysis_folder(self._home, self._crawl, number).mkdir(parents=True)
            except FileExistsError:
                continue
            break
        return number

    def _write_report(self, status: str, error: str | None = None) -> dict[str, Any]:
        found = self._findings
        report = self._report | {"status": status, "error": error, "results_posted": status == FINISHED}
        report |= {name: getattr(found, name) for name in ("documents", "incidents", "cpu_ms", "printed")}
        write_atomically(self.folder / _REPORT, json.dumps(report, indent=2).encode() + b"\n")
        return report

    def run(self) -> dict[str, Any]:
        """Gives the report."""
        crawl = self._crawl
        with self._stack as stack:
            try:
                analysis = stack.enter_context(closing(Analysis(self._home, self._settings, self._checked)))
                platform = Registry(self._settings)[crawl.platform]
                replay = stack.enter_context(closing(Replay(platform, crawl.spec["strategy"])))
                for spider in self._spiders:
                    self._analyse(analysis, spider.number, self._subjects(replay, spider))
                    self._write_report(RUNNING)
            except Exception as error:
                if not isinstance(error, OSError):
                    log("crawls").exception("crawl %s: analysis %d failed", crawl.name, self.number)
                failure = str(error) if isinstance(error, OSError) else f"internal error: {error!r:.300}"
                return self._write_report(FAILED, failure) if self.folder.exists() else {"error": failure}
            return self._write_report(FINISHED)

    def _analyse(self, analysis: Analysis, spider: int, subjects: Iterator[Subject]) -> None:
        kinds = kinds_for(self._checked)
        with ExitStack() as stack:
            files = {
                kind: stack.enter_context(Zips(self.folder, spider, kind, max_bytes(self._checked))) for kind in kinds
            }
            while batch := list(islice(subjects, min(analysis.batch_size, _AT_ONCE))):
                examine(analysis, [subject for subject in batch if subject.is_for(analysis)])
                for subject in batch:
                    self._findings.add(subject, kinds)
                for kind, zips in files.items():
                    for row in self._findings.rows.pop(kind, ()):
                        zips.add(row)

    def _subjects(self, replay: Replay, spider: Spider) -> Iterator[Subject]:
        for stored in replay.read(spider):
            if isinstance(stored, StoredPage):
                yield self._page_subject(stored)
            elif isinstance(stored.item, Post):
                yield post_subject(stored.item)

    def _page_subject(self, page: StoredPage) -> Subject:
        if not (200 <= page.status < 300 or (page.status == 304 and page.size)):
            return Subject(page.url, str(page.status), page.size)
        if not page.size and not page.content_type.lower().startswith(self._downloaded):
            return Subject(page.url, "MIME_TYPE")
        load = partial(stored_document, page.path, page.offset, page.url, page.depth, page.status_line)
        return Subject(page.url, str(page.status), page.size, page.content_type, load)
