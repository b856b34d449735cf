"""The directory in which an import is verified, and the removal of what an interrupted import leaves."""

import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import select

from apicrawler.home import Home, sync_folder, write_atomically
from apicrawler.locks import REWRITING, ProcessLock
from apicrawler.store.database import Database
from apicrawler.store.schema import crawls

_TARGET_FILE_NAME = ".target"


def get_staging_directory(home: Home) -> Path:
    return home.data / "importing"


def record_import_target(home: Home, target: Path) -> None:
    """Call this before files are moved to the crawl directory `target`, which has no row until the commit."""
    staging_directory = get_staging_directory(home)
    write_atomically(staging_directory / _TARGET_FILE_NAME, bytes(target.relative_to(home.crawls)))
    sync_folder(staging_directory)


def read_import_target(home: Home) -> Path | None:
    try:
        return home.crawls / (get_staging_directory(home) / _TARGET_FILE_NAME).read_text()
    except FileNotFoundError:
        return None


def remove_import_leftovers(home: Home, database: Database) -> None:
    """Remove the staging directory, and the target unless it was committed. The caller holds the REWRITING lock."""
    if target := read_import_target(home):
        with database.write() as db, suppress(FileNotFoundError):
            if not db.scalar(select(crawls.c.id).where(crawls.c.folder == str(target.relative_to(home.crawls)))):
                shutil.rmtree(target)
    with suppress(FileNotFoundError):
        shutil.rmtree(get_staging_directory(home))


def remove_import_leftovers_if_idle(home: Home, database: Database) -> None:
    lock = ProcessLock(home, REWRITING)
    if get_staging_directory(home).exists() and not home.is_read_only() and lock.acquire():
        try:
            remove_import_leftovers(home, database)
        finally:
            lock.release()
