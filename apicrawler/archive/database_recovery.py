"""Records a home's crawls again from their directories, after its database was lost, damaged or set back."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection, select, update

from apicrawler.archive.described import DescribedCrawl, DescribedSpider, read_sealed_description
from apicrawler.archive.imported_rows import add_crawl, stored_spec
from apicrawler.archive.rebuilding import rebuild_spiders
from apicrawler.archive.recovered_spiders import UNFINISHED_MESSAGE, recover_spiders
from apicrawler.archive.replacing import rewriting
from apicrawler.archive.scanning import UNREADABLE
from apicrawler.archive.selection import id_of
from apicrawler.config_loading import settings_for_reading
from apicrawler.crawls import takedown_list
from apicrawler.crawls.context import Context
from apicrawler.crawls.folders import amend_description, describe_spider
from apicrawler.crawls.lifecycle import INTERRUPTED
from apicrawler.crawls.views import statistics_view
from apicrawler.crawls.wiring import wired
from apicrawler.dates import utc
from apicrawler.errors import Conflict, Error, may_pass
from apicrawler.home import DAMAGED_DATABASE_PREFIX, Home, sync_folder
from apicrawler.locks import DAEMON, ProcessLock
from apicrawler.logs import log
from apicrawler.outputs.files import sha256_of
from apicrawler.store import crawls, reports, schema
from apicrawler.store.crawl_directories import find_newer_directories, find_unknown_directories, spider_file_name
from apicrawler.store.database import is_corruption

_LOCK_TIMEOUT_SECONDS = 2


@dataclass
class RecoveredCrawl:
    id: str | int | float
    directory: str
    #: The numbers of the spiders that had not finished, each of which has a gap.
    unfinished_spiders: list[int]
    #: Whether it is recorded as a deleted crawl whose files were kept.
    deleted: bool


@dataclass
class RecoveryReport:
    #: Where the damaged SQLite database was moved, if there was one.
    damaged_database: str | None = None
    crawls: list[RecoveredCrawl] = field(default_factory=list)
    #: Whether the takedown list must be applied to the recovered crawls.
    takedown_pending: bool = False
    problems: list[str] = field(default_factory=list)


def recover_home(home: Home) -> RecoveryReport:
    """Record each crawl directory that the database lacks, wholly or in part, as a stopped crawl. Safe to repeat."""
    settings, report = settings_for_reading(home), RecoveryReport()
    with ExitStack() as stack:
        runner = stack.enter_context(_lock_home(home))
        if not (settings.cluster.is_set or home.cluster_id.exists()):
            report.damaged_database = _set_aside_damaged_database(home)
        context = stack.enter_context(wired(home, settings, runner, runner, is_recovery=True))
        stack.enter_context(rewriting(context.database, home))
        with context.database.read() as db:
            if db.scalar(select(schema.workers.c.name).where(schema.workers.c.expires_at > time.time()).limit(1)):
                raise Conflict("the cluster's workers are running; stop them first")
            directories = {
                *find_unknown_directories(db, home),
                *find_newer_directories(db, home),
                *_find_rewritten_directories(db, home),
            }
            if directories and takedown_list.read_keys(home, db):
                takedown_list.mark_list_pending(home)
        # Newest first: of several crawls with one id, the others had been deleted.
        for directory in sorted(directories, key=_get_last_write_time, reverse=True):
            try:
                report.crawls.append(_recover_crawl(context, directory))
            except (Error, *UNREADABLE) as error:
                if may_pass(error):
                    raise
                remedy = "Repair it from a backup or move it out of data/crawls, and run `apicrawler recover` again"
                report.problems.append(f"{directory.relative_to(home.root)} was not recovered: {error}. {remedy}.")
        report.problems += _rebuild_unfinished_spiders(context)
        report.takedown_pending = takedown_list.is_list_pending(home, context.database)
    return report


@contextmanager
def _lock_home(home: Home) -> Iterator[str]:
    """Keep the daemon out, require that no other command runs crawls, and yield this command's name."""
    with ExitStack() as stack:
        own_lock, daemon_lock = ProcessLock.for_command(home), ProcessLock(home, DAEMON)
        stack.callback(own_lock.release)
        if not daemon_lock.acquire(_LOCK_TIMEOUT_SECONDS):
            raise Conflict(f"a daemon is running on {home.root}; stop it first")
        stack.callback(daemon_lock.release)
        other_names = {path.stem for path in home.run.glob("command-*.lock")} - {own_lock.name}
        if any(ProcessLock(home, name).is_held_elsewhere() for name in other_names):
            raise Conflict(f"another command is running on {home.root}; stop it first")
        yield own_lock.name


def _is_intact(path: Path) -> bool:
    if not (path.exists() and path.stat().st_size):  # SQLite would delete the write-ahead log of such a file.
        return False
    try:
        with closing(sqlite3.connect(path)) as connection:
            return connection.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        if is_corruption(error):
            return False
        raise Error(f"cannot open {path}: {error}") from None


def _set_aside_damaged_database(home: Home) -> str | None:
    """Move what is left of an unusable SQLite database into a new directory, and return that directory's path."""
    if _is_intact(home.database):
        return None
    paths = [Path(f"{home.database}{ending}") for ending in ("-shm", "-wal", "")]
    if not (paths := [path for path in paths if path.exists() and path.stat().st_size]):
        return None
    directory = home.data / f"{DAMAGED_DATABASE_PREFIX}{utc(time.time()):%Y%m%dT%H%M%S.%fZ}"
    directory.mkdir()
    for path in paths:
        path.rename(directory / path.name)
    sync_folder(directory)
    sync_folder(home.data)
    return str(directory)


def _find_rewritten_directories(db: Connection, home: Home) -> Iterator[Path]:
    """Yield the directories in which a resume, a rebuild or a takedown wrote files that the database lacks."""
    for crawl in db.execute(select(schema.crawls).where(~schema.crawls.c.purge)).all():
        directory = home.crawls / crawl.folder
        for spider in reports.numbered_spiders(db, crawl.id, range(1, crawl.spiders_started + 1)):
            if spider.status == schema.RUNNING:  # `find_newer_directories` covers it.
                continue
            try:
                described = read_sealed_description(directory / spider_file_name(spider.number), DescribedSpider)
            except Error:
                continue
            rows = reports.files_of(db, [spider.id])[spider.id]
            recorded = {(Path(row.path).name, row.sha256) for row in rows}
            unrecorded = {(file.name, file.sha256) for file in described.files} - recorded
            if any((path := directory / name).exists() and sha256_of(path) == sha256 for name, sha256 in unrecorded):
                yield directory
                break


def _get_last_write_time(directory: Path) -> float:
    return max((path.stat().st_mtime for path in directory.glob("crawl.json")), default=0)


def _recover_crawl(context: Context, directory: Path) -> RecoveredCrawl:
    home, relative_path = context.home, str(directory.relative_to(context.home.crawls))
    described = read_sealed_description(directory / "crawl.json", DescribedCrawl)
    spec = stored_spec(context, described)
    with context.database.read() as db:
        outdated = db.execute(select(schema.crawls).where(schema.crawls.c.suffix == described.suffix)).first()
    if outdated and outdated.folder != relative_path:
        raise Conflict(f"it is a copy of data/crawls/{outdated.folder}")
    spiders, unfinished_numbers = recover_spiders(directory, described)
    described.spiders_started, described.stop_reason = len(spiders), described.stop_reason or INTERRUPTED
    with context.database.write() as db:
        if outdated:
            _delete_rows(db, outdated.id)
        is_deleted = bool(crawls.named(db, str(described.id)) or (outdated and outdated.status == schema.DELETED))
        crawl_id = add_crawl(db, context, directory, relative_path, described, spec, spiders, is_deleted=is_deleted)
        crawl = crawls.get(db, crawl_id)
        for number in unfinished_numbers:
            describe_spider(db, home, crawl, *reports.numbered_spiders(db, crawl_id, range(number, number + 1)))
        state = {"status": schema.STOPPED, "stop_reason": crawl.stop_reason, "spiders_started": len(spiders)}
        amend_description(home, crawl, "crawl.json", state | {"statistics": statistics_view(crawl)})
        context.deliveries.anew(db, crawl)
    log("crawls").warning("crawl %s was recovered from %s", described.id, relative_path)
    return RecoveredCrawl(described.id, str(directory), unfinished_numbers, is_deleted)


def _rebuild_unfinished_spiders(context: Context) -> list[str]:
    """Count the items of spiders that were described from their files, and return the problems.

    Their triples and outlinks are rebuilt, since these can end at an earlier or later page than the WARC.
    The spiders are found by their gap, so that this also completes an interrupted recovery.
    """
    columns = schema.spiders.c
    query = select(columns.crawl_id, columns.number).join(schema.gaps).where(columns["items"] == 0)
    numbers_by_crawl, problems = defaultdict(set), []
    with context.database.read() as db:
        for crawl_id, number in db.execute(query.where(schema.gaps.c.message == UNFINISHED_MESSAGE)):
            numbers_by_crawl[crawl_id].add(number)
        unfinished_crawls = [crawls.get(db, crawl_id) for crawl_id in numbers_by_crawl]
    for crawl in unfinished_crawls:
        try:
            list(rebuild_spiders(context.home, context.settings, context.database, crawl, numbers_by_crawl[crawl.id]))
        except (OSError, Conflict) as error:
            problems.append(f"the triples and outlinks of crawl {id_of(crawl)} were not rebuilt: {error}")
        with context.database.write() as db:
            context.deliveries.anew(db, crawl)
    return problems


def _delete_rows(db: Connection, crawl_id: int) -> None:
    """Delete all rows of a crawl, and none of its files."""
    spider_ids = select(schema.spiders.c.id).where(schema.spiders.c.crawl_id == crawl_id)
    db.execute(schema.partitions.delete().where(schema.partitions.c.spider_id.in_(spider_ids)))
    db.execute(update(schema.crawls).where(schema.crawls.c.id == crawl_id).values(purge=True))
    while not crawls.delete_some(db, crawls.get(db, crawl_id)):
        pass
