"""Removes the crawls that are being deleted, a little at a time. A crash leaves them marked, to be carried on."""

import math
import shutil
import threading
from contextlib import suppress

from apicrawler.crawls import sandbox
from apicrawler.crawls.context import Context
from apicrawler.delivery.embedded import discard_store
from apicrawler.locks import DAEMON, ProcessLock
from apicrawler.logs import log
from apicrawler.store import crawls, spiders
from apicrawler.store.database import Record
from apicrawler.store.schema import BEING_DELETED, RUNNING

#: Held by a purge, and by a rebuild, import or takedown, so that no directory is removed while it is rewritten.
PURGE_LOCK = "purging"


def delete_marked(context: Context, closing: threading.Event) -> None:
    """If another holds PURGE_LOCK, a command waits for it, and the daemon leaves the purges to its next call."""
    marked = _get_marked_crawls(context)
    for crawl in marked:
        if not crawl.purge:
            _delete_rows(context, crawl, closing)
    lock = ProcessLock(context.home, PURGE_LOCK)
    if any(crawl.purge for crawl in marked) and lock.acquire(0 if context.runner == DAEMON else math.inf):
        try:
            purge_marked(context, closing)
        finally:
            lock.release()


def purge_marked(context: Context, closing: threading.Event) -> None:
    """Remove the files, triples and rows of the crawls marked for purging. The caller holds PURGE_LOCK.

    The rows go last, so a crash repeats the other steps. A directory that cannot be removed blocks only its own
    crawl, and raises OSError once the others are purged.
    """
    removed_crawls, failures = [], []
    for crawl in _get_marked_crawls(context):
        if crawl.purge and not closing.is_set():
            try:
                with suppress(FileNotFoundError):
                    shutil.rmtree(context.home.crawls / crawl.folder)
                removed_crawls.append(crawl)
            except OSError as error:
                failures.append(f"crawl {crawl.spec['id']}: {error}")
    if any(crawl.triples and not sandbox.is_sandbox(crawl) for crawl in removed_crawls):
        discard_embedded_store(context, closing)
    for crawl in removed_crawls:
        _delete_rows(context, crawl, closing)
    if failures:
        raise OSError(f"could not purge {'; '.join(failures)}")


def discard_embedded_store(context: Context, closing: threading.Event) -> None:
    """Return once the embedded store's files are gone, or `closing` is set. Raise TimeoutError otherwise."""
    discard_store(context.home, context.deliveries.couriers[context.deliveries.store.name].wake, closing)


def _get_marked_crawls(context: Context) -> list[Record]:
    with context.database.read() as db:
        return [
            crawl
            for crawl in crawls.matching(db, {"status": BEING_DELETED}, None, 0)
            if (spider := spiders.latest(db, crawl.id)) is None or spider.status != RUNNING
        ]


def _delete_rows(context: Context, crawl: Record, closing: threading.Event) -> None:
    while not closing.is_set():
        with context.database.write() as db:
            if crawls.delete_some(db, crawl):
                log("crawls").info("crawl %s deleted%s", crawl.spec["id"], " with its files" if crawl.purge else "")
                return
