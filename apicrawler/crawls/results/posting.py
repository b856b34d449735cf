"""Packs an ended spider's rows into its result files. Any process may do it, and do it again after a crash."""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import Any

from isal import isal_zlib

from apicrawler.crawls.results.findings import kinds_of_rows
from apicrawler.home import Home
from apicrawler.logs import log
from apicrawler.model import WEB, Gap
from apicrawler.outputs.rows import Rows, read_rows
from apicrawler.outputs.zips import Zips
from apicrawler.store import crawls, reports, results, spiders
from apicrawler.store.database import Database, Record

_DAMAGE: tuple[Any, ...] = (FileNotFoundError, EOFError, ValueError, BadGzipFile, isal_zlib.error)


class Interrupted(Exception):
    pass


def kinds_for(analysis: dict[str, Any]) -> list[Rows]:
    return kinds_of_rows(analysis.get("method"), analysis.get("include_crawled_urls", True))


def kinds_in(crawl: Record) -> list[Rows]:
    """A website crawl lists its URLs even without an analysis."""
    analysis = crawl.spec.get("analysis") or {}
    return kinds_for(analysis) if analysis or crawl.platform == WEB else []


def max_bytes(analysis: dict[str, Any] | None) -> int:
    return int((analysis or {}).get("max_file_mb", 100) * 1e6)


def results_folder(home: Home, crawl: Record) -> Path:
    return home.crawls / str(crawl.folder) / "results"


@contextmanager
def folder_lock(folder: Path, kind: int = fcntl.LOCK_EX) -> Iterator[bool]:
    """Says whether the lock was had. It does not wait."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
            is_had = True
        except BlockingIOError:
            is_had = False
        yield is_had
    finally:
        os.close(descriptor)


def post_results(home: Home, database: Database, must_stop: Callable[[], bool] = lambda: False) -> None:
    """Files that cannot be written hold up their own spider alone. That is raised once the others are posted."""
    with database.read() as db:
        waiting = results.unposted(db)
    failure = None
    for spider in waiting:
        try:
            _post(home, database, spider, must_stop)
        except Interrupted:
            return
        except OSError as error:
            failure = error
    if failure:
        raise failure


def _post(home: Home, database: Database, spider: Record, must_stop: Callable[[], bool]) -> None:
    with database.read() as db:
        crawl = crawls.get(db, spider.crawl_id)
    if home.find_other_owner():
        raise home.build_read_only_error()
    folder, gaps = results_folder(home, crawl), []
    folder.mkdir(exist_ok=True)  # without its parents, which a purge may just have removed
    with folder_lock(folder) as is_ours:
        with database.read() as db:
            if not is_ours or spiders.get(db, spider.id).results_posted:
                return
            its_files = reports.files_of(db, [spider.id])[spider.id]
        for kind in kinds_in(crawl):
            paths = [home.crawls / file.path for file in its_files if file.output == kind.name and not file.writer]
            with Zips(folder, spider.number, kind, max_bytes(crawl.spec.get("analysis"))) as zips:
                try:
                    for row in read_rows(kind, paths):
                        if must_stop():
                            raise Interrupted
                        zips.add(row)
                except _DAMAGE as error:
                    log("crawls").error("crawl %s: its %s rows are damaged: %r", crawl.name, kind.type, error)
                    gaps.append(Gap("file_damaged", f"The {kind.type} results are incomplete: {error!r:.300}"))
        with database.write() as db:
            if results.set_posted(db, spider):
                spiders.add_gaps(db, spider.id, gaps)
