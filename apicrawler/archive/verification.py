"""Verifies crawls: against their home's database, or a folder against its own descriptions."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import msgspec
from sqlalchemy import select

from apicrawler.archive.audit import UNEXPECTED, Audit, Listed, Recorded, Report
from apicrawler.archive.rewrite_barrier import exclude_rewrites, wait_for_rewrite
from apicrawler.crawls import takedown_list
from apicrawler.crawls.folders import is_description, spider_file_name
from apicrawler.crawls.swaps import finish_swaps
from apicrawler.crawls.views import statistics_view
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.outputs.files import OPEN
from apicrawler.redaction import Redactor
from apicrawler.store import outbox
from apicrawler.store.database import Database, Record
from apicrawler.store.schema import RUNNING, crawls, files, spiders

_OPTIMISTIC_PASSES = 3


def verify_folder(folder: Path, redactor: Redactor | None = None) -> Report:
    """A crawl's folder, wherever it is. It is sound if the report has no `problems`."""
    names = set(os.listdir(folder))
    if not any(is_description(name) or name.endswith(".warc.gz") for name in names):
        raise Error(f"{folder} is not a crawl's folder: it has no crawl.json")
    audit = Audit(folder, redactor or Redactor([]))
    crawl = audit.description("crawl.json") or {}
    audit.seeds(crawl)
    last = crawl.get("spiders_started", 0)
    descriptions = {spider_file_name(number) for number in range(1, last + 1)}
    descriptions |= {name for name in names if name.startswith("spider-") and is_description(name)}
    is_running = crawl.get("status") == RUNNING
    if is_running and spider_file_name(last) not in names:
        descriptions.discard(spider_file_name(last))
    names -= descriptions | {"crawl.json", "seeds.txt"}
    totals, unlisted = Counter[str](), {last} if is_running else set()
    for name in sorted(descriptions):
        if recorded := _described_spider(audit, name):
            audit.spider(recorded)
            totals.update(recorded.statistics)
            names -= {file.name for file in recorded.files}
        else:
            unlisted.add(int(name.removeprefix("spider-").removesuffix(".json")))
    if crawl and not unlisted and totals != Counter(crawl.get("statistics")):
        audit.blame("crawl.json", "its statistics are not the sum of its spiders'")
    loose = {name for name in names if any(f"-{number:05}-" in name for number in unlisted)}
    for name in sorted(loose):
        if name.endswith(OPEN):
            audit.note(f"{name} was not checked: only its home knows how much of it is committed")
        else:
            audit.scan(name)
            audit.note(f"{name} was read, but no sound description has its hash")
    audit.the_rest(names - loose)
    return audit.finish_report()


def _described_spider(audit: Audit, name: str) -> Recorded | None:
    if (described := audit.description(name)) is None:
        return None
    try:
        listed = msgspec.convert(described.get("files"), list[Listed])
        statistics = msgspec.convert(described.get("statistics"), dict[str, int])
    except msgspec.ValidationError:
        audit.blame(name, "it does not describe a spider")
        return None
    if any("/" in file.name for file in listed):
        audit.blame(name, "it names a file outside its folder")
        return None
    return Recorded(name, statistics, listed)


class _Rows(NamedTuple):
    """A crawl at one moment, so that its counts are those of its files' committed lengths."""

    crawl: Record
    spiders: list[Record]
    files: list[Record]

    def settled(self) -> set[tuple[object, ...]]:
        """What only a resume or a rewriting changes."""
        ended = {
            (spider.id, spider.ended_at, *statistics_view(spider).values())
            for spider in self.spiders
            if spider.status != RUNNING
        }
        return ended | {(file.id, file.sha256, file.swapping) for file in self.files if file.writer is None}


def _rows(database: Database, crawl_id: int) -> _Rows | None:
    its_own = (spiders.c.crawl_id == crawl_id) & (spiders.c.number > 0)
    with database.read() as db:
        crawl = db.execute(select(crawls).where(crawls.c.id == crawl_id, ~crawls.c.purge)).first()
        its_spiders = list(db.execute(select(spiders).where(its_own).order_by(spiders.c.number)))
        its_files = list(db.execute(select(files).join(spiders).where(its_own).order_by(files.c.id)))
    return _Rows(crawl, its_spiders, its_files) if crawl else None


def verify_crawls(database: Database, home: Home, chosen: Iterable[Record], redactor: Redactor) -> Report:
    """They may be running. Files are named from the home."""
    report = Report()
    for crawl in chosen:
        report.add(_verify_crawl(database, home, crawl, redactor))
    return report


def _verify_crawl(database: Database, home: Home, crawl: Record, redactor: Redactor) -> Report:
    """A problem counts only if the crawl is unchanged once any running rewrite has ended.

    A rewrite takes several commits, and between them the files, descriptions and rows disagree. Rewrites are excluded
    only as a last resort, since a takedown would have to wait for a whole pass.
    """
    directory = home.crawls / crawl.folder
    for _ in range(_OPTIMISTIC_PASSES):
        versions = _get_description_versions(directory)
        report, rows = _run_pass(database, home, crawl, redactor)
        if not report.problems:
            return report
        wait_for_rewrite(home)
        if _is_unchanged(rows, _rows(database, crawl.id)) and versions == _get_description_versions(directory):
            return report
    with exclude_rewrites(home):
        while True:  # a purge, a resume or a stop can still intervene
            report, rows = _run_pass(database, home, crawl, redactor)
            if not report.problems or _is_unchanged(rows, _rows(database, crawl.id)):
                return report


def _run_pass(database: Database, home: Home, crawl: Record, redactor: Redactor) -> tuple[Report, _Rows | None]:
    """Return the report and the rows that the files were compared with, which are None for a purged crawl."""
    finish_swaps(database, home)
    directory = home.crawls / crawl.folder
    audit = Audit(directory, redactor, f"{directory.relative_to(home.root)}/")
    names = {path.name for path in directory.glob("*")}  # first, since a file has its row before its first byte
    if rows := _rows(database, crawl.id):
        _check(audit, rows, names)
    return audit.finish_report(), rows


def _is_unchanged(before: _Rows | None, after: _Rows | None) -> bool:
    return before is not None and after is not None and before.settled() <= after.settled()


def _get_description_versions(directory: Path) -> dict[str, tuple[int, int]]:
    """Return the inode and the modification time of each file that can be replaced without a change to any row."""
    versions = {}
    for path in directory.glob("*"):
        if is_description(path.name) or path.name == "seeds.txt":
            with suppress(FileNotFoundError):
                status = path.stat()
                versions[path.name] = status.st_ino, status.st_mtime_ns
    return versions


def _check(audit: Audit, rows: _Rows, names: set[str]) -> None:
    if rows.spiders or "crawl.json" in names:
        audit.seeds(audit.description("crawl.json") or {})
    names = names - {"crawl.json", "seeds.txt"}
    listed, open_files = defaultdict(list), set()
    for file in rows.files:
        name = PurePosixPath(file.path).name
        names.discard(name)
        if file.writer:
            open_files.add(name)
            names.discard(name + OPEN)
        if file.length:
            listed[file.spider_id].append(Listed(name, file.length, file.sha256))
    for spider in rows.spiders:
        name = spider_file_name(spider.number)
        names.discard(name)
        recorded = Recorded(name, statistics_view(spider), listed[spider.id], open_files)
        audit.spider(recorded)
        described = None if spider.status == RUNNING else _described_spider(audit, name)
        if described and (described.files, described.statistics) != (recorded.files, recorded.statistics):
            audit.blame(name, "its files or counts are not those in the database")
    audit.the_rest(names)


def verify_home(database: Database, home: Home, redactor: Redactor) -> Report:
    audit = Audit(home.root, redactor)
    with database.read() as db:
        kept = outbox.kept_crawls(db)
        if db.dialect.name == "sqlite" and db.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
            audit.blame(str(home.database.relative_to(home.root)), "SQLite finds it damaged")
    if _find_home_problems(database, home):  # a running takedown or import causes them too
        with exclude_rewrites(home):
            for path, problem in _find_home_problems(database, home).items():
                audit.blame(str(path.relative_to(home.root)), problem)
    for path in sorted(home.logs.glob("*.log*")):
        audit.scan_log(str(path.relative_to(home.root)))
    audit.report.add(verify_crawls(database, home, kept, redactor))
    return audit.report


def _find_home_problems(database: Database, home: Home) -> dict[Path, str]:
    found = set(home.crawls.glob("*/*"))
    with database.read() as db:
        found -= {home.crawls / folder for folder in db.scalars(select(crawls.c.folder))}
    problems = {path: UNEXPECTED for path in sorted(found) if path.exists() and not path.name.startswith(".")}
    if takedown_list.is_list_pending(home, database):
        problems[takedown_list.get_list_path(home)] = takedown_list.PENDING_MESSAGE
    return problems
