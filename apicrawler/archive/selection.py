"""Finds the crawls that were asked for, deleted ones included, and their files."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sqlalchemy import Connection, select

from apicrawler.errors import Error, NotFound
from apicrawler.home import Home
from apicrawler.store.database import Record
from apicrawler.store.schema import DELETED, crawls, files, spiders

_KEPT = select(crawls).where(~crawls.c.purge).order_by(crawls.c.id)


class StoredFile(NamedTuple):
    #: Its final name, though it may still be open. `outputs.files.open_to_read` takes it.
    path: Path
    #: How much of it is committed.
    length: int
    is_open: bool
    row: Record


def select_crawls(db: Connection, crawl: str | None = None, campaign: str | None = None) -> list[Record]:
    """One crawl, by its id or its folder's name, or a campaign's crawls, the oldest first."""
    if (crawl is None) == (campaign is None):
        raise Error("expected either a crawl or a campaign")
    if crawl is not None:
        return [_one(db, crawl)]
    if found := list(db.execute(_KEPT.where(crawls.c.campaign == campaign))):
        return found
    raise NotFound(f'there is no campaign "{campaign:.200}" with crawls')


def id_of(crawl: Record) -> str:
    """The client's id, which a deleted crawl keeps only in its specification."""
    return str(crawl.spec["id"] if crawl.name is None else crawl.name)


def files_of(db: Connection, home: Home, crawl: Record, output: str) -> list[StoredFile]:
    """Those with committed bytes, in the order of their writing. `output` is `warc`, `triples` or `outlinks`."""
    its_own = select(files).join(spiders).where(spiders.c.crawl_id == crawl.id)
    query = its_own.where(files.c.output == output, files.c.length > 0).order_by(spiders.c.number, files.c.id)
    return [StoredFile(home.crawls / row.path, row.length, row.writer is not None, row) for row in db.execute(query)]


def _one(db: Connection, name: str) -> Record:
    if live := db.execute(_KEPT.where(crawls.c.name == name)).first():
        return live
    found = [
        crawl
        for crawl in db.execute(_KEPT)
        if name == _folder_name(crawl) or (crawl.status == DELETED and name == id_of(crawl))
    ]
    if not found:
        raise NotFound(f'there is no crawl "{name:.200}"')
    if len(found) > 1:
        folders = ", ".join(map(_folder_name, found))
        raise Error(f'several deleted crawls had the id "{name:.200}"; name one by its folder: {folders}')
    return found[0]


def _folder_name(crawl: Record) -> str:
    return PurePosixPath(crawl.folder).name
