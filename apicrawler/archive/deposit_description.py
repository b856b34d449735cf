"""A deposit's page for people: what was collected, when, how and with which gaps."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import count
from pathlib import PurePath

from sqlalchemy import Connection

from apicrawler.archive.capture_index import CaptureIndex
from apicrawler.archive.selection import id_of
from apicrawler.crawls.coverage import coverage, list_coverage_limits
from apicrawler.crawls.damaged_files import DamagedFiles
from apicrawler.dates import iso
from apicrawler.home import Home
from apicrawler.logs import printable
from apicrawler.platforms.registry import Registry
from apicrawler.redaction import REDACTED, Redactor
from apicrawler.store import reports
from apicrawler.store.database import Record
from apicrawler.store.schema import FAILED, RUNNING
from apicrawler.urls import whole_characters
from apicrawler.version import __version__

_AT_ONCE = 10_000
#: Gaps whose message may quote an error of this machine.
_LOCAL_REASONS = (FAILED, "file_damaged", "output_error", "not_analysed", "unreadable_file")
_FOLDERS = re.compile(r"(?<![\w:/.])/(?:[^/'\"\n:]+/)+")
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]+@")
_HEAD = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font-family: sans-serif; margin: 2em } table { border-collapse: collapse }
th, td { border: 1px solid #bbb; padding: .2em .6em; text-align: left; vertical-align: top; overflow-wrap: anywhere }
</style>
"""
_METHOD = (
    "The folder archive holds the exchanges with each platform or website as WARC 1.1 files. A platform's posts are "
    "in the replies of its API, and are not its web pages. A revisit stands for a page that had not changed. "
    f"Credentials and cookies were replaced by {REDACTED}, and non-public posts were removed unless a crawl's "
    "options have include_non_public. datapackage.json gives the SHA-256 of every file. All times are in UTC."
)
_COMPLETE = "Complete means that all that the platform offered was fetched. It may have held back or deleted more."


def title_of(crawls: Sequence[Record]) -> str:
    if len(crawls) == 1:
        return f"Crawl {id_of(crawls[0])}"
    return "Campaign " + ", ".join(dict.fromkeys(crawl.campaign for crawl in crawls))


class Description:
    def __init__(self, db: Connection, home: Home, platforms: Registry, omitted_files: DamagedFiles) -> None:
        self._db, self._home, self._platforms, self._omitted_files = db, home, platforms, omitted_files
        self._root = f"{home.root}/"
        self._redactor = Redactor(platforms.secrets())

    def get_title(self, crawls: Sequence[Record]) -> str:
        return title_of(crawls) + (" (incomplete)" if self._omitted_files else "")

    def html(self, crawls: Sequence[Record], index: CaptureIndex, now: float) -> Iterator[str]:
        totals, title = index.totals(), self.get_title(crawls)
        yield _HEAD + self._tag("title", title) + self._tag("h1", title) + self._tag("p", _METHOD)
        if self._omitted_files:
            problems = ((path.name, problem) for path, problem in self._omitted_files.problems.items())
            yield from self._table("h2", "WARC files that are not in this package", ("File", "Problem"), problems)
        yield from self._facts(
            {
                "Packed": f"{iso(now)} by APICrawler/{__version__}",
                "First capture": _time(totals.first),
                "Last capture": _time(totals.last),
                "Captures": totals.captures,
                "Of these, revisits": totals.revisits,
                "Of these, redacted": totals.redacted,
                "Of these, truncated": totals.truncated,
            }
        )
        lost = ((url, iso(time)) for url, time in index.lost_originals())
        yield from self._table("h2", "Revisits that lack their original and are not indexed", ("URL", "Time"), lost)
        for crawl in crawls:
            yield from self._crawl(crawl)
        yield "</html>\n"

    def _crawl(self, crawl: Record) -> Iterator[str]:
        spec, links = crawl.spec, crawl.spec["follow_links"]
        yield self._tag("h2", title_of([crawl]))
        if crawl.status == RUNNING:
            yield self._tag("p", "It was still running. This package holds what it had collected until then.")
        yield from self._facts(
            {
                "Campaign": crawl.campaign,
                "Platform": crawl.platform,
                "Strategy": spec["strategy"],
                "Options": json.dumps(spec["options"], ensure_ascii=False),
                "Linked pages": "not followed" if links is None else f"followed, with the options {json.dumps(links)}",
                "Start": iso(crawl.start_at),
                "Planned end": _time(crawl.end_at),
                "Repeated": f"{spec['period']} ({spec['timezone']})" if spec["period"] else "no",
                "Limit on items": crawl.max_items or "none",
                "Status": f"{crawl.status} ({crawl.stop_reason})" if crawl.stop_reason else crawl.status,
                "Responses": crawl.responses,
                "Posts, accounts and pages": crawl.items,
            }
        )
        strategy = self._platforms[crawl.platform].strategies[spec["strategy"]]
        columns: Sequence[str] = ("Target", "From", "Until", "Coverage")
        yield from self._table("h3", "Targets and coverage", columns, self._coverage(crawl))
        yield self._tag("p", _COMPLETE)
        limits = ((limit.reason, limit.message) for limit in list_coverage_limits(crawl, strategy))
        yield from self._table("h3", "Limits of complete coverage", ("Reason", "Message"), limits)
        columns = ("Run", "Target", "From", "Until", "Reason", "Message")
        yield from self._table("h3", "Gaps", columns, self._gaps(crawl))
        columns = ("Run", "Started", "Ended", "Status", "Responses", "Items", "WARC files")
        yield from self._table("h3", "Runs", columns, self._runs(crawl))

    def _coverage(self, crawl: Record) -> Iterator[Sequence[object]]:
        # Nothing records which targets an omitted file held, so every window of its crawl is in doubt.
        has_omitted_files = any(path.parent == self._home.crawls / crawl.folder for path in self._omitted_files)
        package_reasons = ["file_damaged"] if has_omitted_files else []
        for offset in count(0, _AT_ONCE):
            targets = coverage(self._db, crawl, self._platforms[crawl.platform], _AT_ONCE, offset)
            for target in targets:
                name = _target(target["target"])
                if not target["windows"]:
                    yield name, "", "", "not collected"
                for window in target["windows"]:
                    reasons = ", ".join(dict.fromkeys([gap["reason"] for gap in window["gaps"]] + package_reasons))
                    since, until = (window[edge].replace("_", "T") + "Z" for edge in ("since", "until"))
                    since = "the beginning" if window["since"] == "None" else since
                    yield name, since, until, f"incomplete: {reasons}" if reasons else "complete"
            if len(targets) < _AT_ONCE:
                return

    def _gaps(self, crawl: Record) -> Iterator[Sequence[object]]:
        for offset in count(0, _AT_ONCE):
            gaps = reports.gaps_of_crawl(self._db, crawl.id, _AT_ONCE, offset)
            for gap in gaps:
                message = gap.message.replace(gap.target, _target(gap.target))
                if gap.reason in _LOCAL_REASONS:
                    message = _FOLDERS.sub("", message)
                yield gap.number, _target(gap.target) or "all", _time(gap.since), _time(gap.until), gap.reason, message
            if len(gaps) < _AT_ONCE:
                return

    def _runs(self, crawl: Record) -> Iterator[Sequence[object]]:
        for first in range(1, crawl.spiders_started + 1, _AT_ONCE):
            spiders = reports.numbered_spiders(self._db, crawl.id, range(first, first + _AT_ONCE))
            files = reports.files_of(self._db, [spider.id for spider in spiders])
            for run in spiders:
                warcs = " ".join(PurePath(file.path).name for file in files[run.id] if file.output == "warc")
                yield run.number, iso(run.started_at), _time(run.ended_at), run.status, run.responses, run.items, warcs

    def _facts(self, facts: dict[str, object]) -> Iterator[str]:
        yield "<table>\n"
        for name, value in facts.items():
            yield f"<tr>{self._tag('th', name)}{self._tag('td', value)}</tr>\n"
        yield "</table>\n"

    def _table(self, level: str, title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
        yield self._tag(level, title)
        is_empty = True
        for row in rows:
            if is_empty:
                yield f"<table>\n<tr>{''.join(self._tag('th', column) for column in columns)}</tr>\n"
            yield f"<tr>{''.join(self._tag('td', cell) for cell in row)}</tr>\n"
            is_empty = False
        yield "<p>None.</p>\n" if is_empty else "</table>\n"

    def _tag(self, name: str, content: object) -> str:
        """The only way into the page for text."""
        text = _USER_IN_URL.sub("", self._redactor.text(str(content))).replace(self._root, "")
        return f"<{name}>{escape(printable(whole_characters(text)))}</{name}>"


def _target(target: str) -> str:
    """An import's target is a file on the server."""
    return PurePath(target).name if target.startswith(("/", "~/")) else target


def _time(seconds: float | None) -> str:
    return "" if seconds is None else iso(seconds)
