"""Compares the crawl directories in a home with what its database records.

A database that is lost, emptied or older than the directories must not be used: no takedown, export or verification
would reach the data that it does not record, and a running crawl would overwrite the descriptions of later spiders.
"""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, select

from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.store.database import Database
from apicrawler.store.import_staging import read_import_target
from apicrawler.store.schema import RUNNING, crawls, files, spiders

#: Matches the final name of an output file, and captures its spider's number.
match_output_name = re.compile(
    r"[a-z0-9_]+-[0-9]{14}-(?P<spider>[0-9]{5,7})-[0-9]{6,}-[0-9a-f]{10}\.[a-z.]+\.gz"
).fullmatch


def spider_file_name(number: int) -> str:
    return f"spider-{number:05}.json"


def _is_crawl_directory(path: Path) -> bool:
    return (path / "crawl.json").exists() or any(path.glob("*.warc.gz*"))


def _list_directories(home: Home) -> Iterator[Path]:
    return home.crawls.glob(f"[!.]*/[!.]*-{'[0-9a-f]' * 10}/")


def find_unknown_directories(db: Connection, home: Home) -> list[Path]:
    """Return the crawl directories that have no row, except that of an import which has not committed."""
    candidates = set(_list_directories(home)) - {read_import_target(home)}
    candidates -= {home.crawls / path for path in db.scalars(select(crawls.c.folder))}
    return sorted(filter(_is_crawl_directory, candidates))


def find_newer_directories(db: Connection, home: Home) -> list[Path]:
    """Return the directories of recorded crawls that hold output from after the database's last commit.

    Only running crawls have their directories listed, so that the cost does not grow with the whole archive.
    """
    newer_directories = set()
    columns = (crawls.c.id, crawls.c.folder, crawls.c.status, crawls.c.spiders_started)
    for crawl in db.execute(select(*columns).where(~crawls.c.purge)).all():
        directory = home.crawls / crawl.folder
        if os.path.exists(directory / spider_file_name(crawl.spiders_started + 1)) or (
            crawl.status == RUNNING and _has_unrecorded_output(db, directory, crawl.id, crawl.spiders_started)
        ):
            newer_directories.add(directory)
    for file in db.execute(select(files.c.path, files.c.length).where(files.c.writer.is_not(None))):
        with suppress(OSError, ValueError):  # A file gets its final name after it is truncated to its committed length.
            if (path := home.crawls / file.path).stat().st_size > file.length:
                newer_directories.add(path.parent)
    return sorted(newer_directories)


def _has_unrecorded_output(db: Connection, directory: Path, crawl_id: int, last_spider_number: int) -> bool:
    last_spider = (spiders.c.crawl_id == crawl_id) & (spiders.c.number == last_spider_number)
    recorded_names = {Path(path).name for path in db.scalars(select(files.c.path).join(spiders).where(last_spider))}
    try:
        names = os.listdir(directory)
    except OSError, ValueError:
        return False
    for name in names:
        if match := match_output_name(name.removesuffix(".open")):
            number = int(match["spider"])
            # A cluster's lost worker can leave an open file without a row, so only a finished one is evidence.
            if number > last_spider_number or (
                number == last_spider_number and name == match[0] and name not in recorded_names
            ):
                return True
    return False


def format_recover_command(home: Home) -> str:
    return f"`apicrawler recover --home {shlex.quote(str(home.root))}`"


def _build_refusal(home: Home, cause: str, directories: list[Path]) -> Error:
    example = directories[0].relative_to(home.root)
    return Error(
        f"{cause} {len(directories):,} crawl directory(ies), such as {example}. Put the current database back, "
        f"or run {format_recover_command(home)} to record the crawls again from their directories.",
        code="database_outdated",
        status=503,
    )


def require_no_crawl_directories(home: Home, cause: str) -> None:
    """Raise an Error that starts with `cause`, the reason why `home` has no database, if it has crawl directories."""
    if directories := sorted(filter(_is_crawl_directory, _list_directories(home))):
        raise _build_refusal(home, f"{cause}, but the home has", directories)


def require_recorded_directories(home: Home, database: Database) -> None:
    """Raise an Error if the crawl directories hold data that `database` does not record."""

    def find_directories(db: Connection) -> list[Path]:
        return find_unknown_directories(db, home) + find_newer_directories(db, home)

    with database.read() as db:
        if not (candidates := set(find_directories(db))):
            return
    # Another process may have written them after our snapshot. Under the write lock, every file has its row.
    with database.read() if home.is_read_only() else database.write() as db:
        directories = sorted(candidates.intersection(find_directories(db)))
        is_empty = db.scalar(select(crawls.c.id).limit(1)) is None
    if directories and is_empty:
        raise _build_refusal(home, "the database records no crawl, but the home has", directories)
    if directories:
        cause = (
            "the database is older than the archive, as after a partial restore, or a directory was copied into "
            "data/crawls (move that one out, and use `apicrawler import`). The database lacks all or part of"
        )
        raise _build_refusal(home, cause, directories)
