"""Puts rewritten files in place. The commit that records one's hash decides; any process may then do the rest."""

from pathlib import Path

from apicrawler.crawls.folders import describe_again
from apicrawler.home import Home, sync_folder
from apicrawler.outputs import files as disk
from apicrawler.store import files
from apicrawler.store.database import Database, Record


def draft_path(home: Home, file: Record) -> Path:
    return disk.draft_path(home.crawls / file.path)


def finish_swaps(database: Database, home: Home) -> None:
    with database.glance() as db:
        if not files.being_swapped(db) or home.is_read_only():
            return
    with database.write() as db:  # which keeps two processes from doing it at once
        for file in files.being_swapped(db):
            path, draft = home.crawls / file.path, draft_path(home, file)
            if draft.exists():
                draft.replace(path)
            if not file.length:
                path.unlink(missing_ok=True)
            files.end_swap(db, file)
            if path.parent.exists():  # or else it was purged meanwhile
                sync_folder(path.parent)
                describe_again(db, home, file.spider_id)
