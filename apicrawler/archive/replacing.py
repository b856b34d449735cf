"""Swaps a finished file for a rewritten one, so that a crash leaves the old or the new, with a true length and hash."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection

from apicrawler.crawls.deletion import PURGE_LOCK
from apicrawler.crawls.swaps import draft_path, finish_swaps
from apicrawler.errors import Conflict
from apicrawler.home import Home, sync_folder
from apicrawler.locks import REWRITING, ProcessLock
from apicrawler.outputs.files import DRAFT, sha256_of
from apicrawler.store import files, outbox
from apicrawler.store.database import Database, Record
from apicrawler.store.import_staging import remove_import_leftovers

__all__ = ["draft_path", "replace_file", "rewriting"]

_PURGE_TIMEOUT = 120
# Verification takes the lock for a moment, to wait for a running rewrite.
_LOCK_TIMEOUT = 1


@contextmanager
def rewriting(database: Database, home: Home, patience: float = _LOCK_TIMEOUT) -> Iterator[None]:
    """Lets one rewriting at a time into a home, and clears up after one that was killed. Read file rows inside it.

    No crawl is purged inside the block, although one may be marked for purging.
    """
    home.require_writable()
    lock, purge_lock = ProcessLock(home, REWRITING), ProcessLock(home, PURGE_LOCK)
    if not lock.acquire(patience):
        raise Conflict("this home's files are being rewritten; try again when that has ended", code="busy")
    try:
        if not purge_lock.acquire(_PURGE_TIMEOUT):
            raise Conflict("a crawl of this home is being purged; try again when that has ended", code="busy")
        finish_swaps(database, home)
        _remove_stale_drafts(database, home)
        remove_import_leftovers(home, database)
        yield
    finally:
        purge_lock.release()
        lock.release()


def _remove_stale_drafts(database: Database, home: Home) -> None:
    if drafts := set(home.crawls.rglob(f".*{DRAFT}")):
        with database.write() as db:  # a crawl that is being stopped writes one inside its transaction
            for stale in drafts - {draft_path(home, file) for file in files.being_swapped(db)}:
                stale.unlink(missing_ok=True)


def replace_file(
    database: Database, home: Home, file_row: Record, draft: Path, also: Callable[[Connection], object] | None = None
) -> None:
    """Call it inside `rewriting`. The draft, best written at `draft_path`, is used up; an empty one removes the file.

    `also` runs in the deciding transaction, for what must change with the file: its spider's counts of responses,
    triples or outlinks, and the offsets of pages.
    """
    staged = draft_path(home, file_row)
    if draft != staged:
        shutil.move(draft, staged)
    with staged.open("rb") as file:
        os.fsync(file.fileno())
    sync_folder(staged.parent)
    length, sha256 = staged.stat().st_size, sha256_of(staged)
    with database.write() as db:
        if not files.begin_swap(db, file_row.id, length, sha256):
            staged.unlink()
            raise Conflict(f"{file_row.path} is still being written, or has been removed")
        outbox.restart_file(db, file_row.id)
        if also:
            also(db)
    finish_swaps(database, home)
