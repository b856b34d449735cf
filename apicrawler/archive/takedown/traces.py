"""Removes what lingers outside the crawls' files: in the triple stores, the database and the logs."""

import re
import threading
import time
from collections.abc import Callable, Collection

from sqlalchemy import delete, select, update

from apicrawler.crawls.context import Context
from apicrawler.crawls.deletion import discard_embedded_store
from apicrawler.crawls.forgotten import Forgotten
from apicrawler.delivery.base import EMBEDDED, graph_of
from apicrawler.home import Home
from apicrawler.store import outbox, reply_checks
from apicrawler.store.database import Record
from apicrawler.store.schema import analysis_reports, pages, rejections, spiders

_PATIENCE = 60
_URL = re.compile(rb'https?://[^\s"<>]*[^\s"<>:]')


def wait_for(condition: Callable[[], object]) -> bool:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def clean_tables(context: Context, crawl: Record, forgotten: Forgotten) -> None:
    with context.database.write() as db:
        its_own = pages.c.crawl_id == crawl.id
        visits = db.execute(select(pages.c.key, pages.c.url).where(its_own))
        for key in [visit.key for visit in visits if forgotten.has_page(visit.url)]:
            db.execute(delete(pages).where(its_own, pages.c.key == key))
        reply_checks.delete_checks(db, crawl.id, forgotten.keys)
        db.execute(delete(rejections).where(rejections.c.graph == graph_of(crawl)))
        its_spiders = select(spiders.c.id).where(spiders.c.crawl_id == crawl.id)
        db.execute(update(analysis_reports).where(analysis_reports.c.spider_id.in_(its_spiders)).values(printed=""))


def renew_stores(context: Context, crawls: Collection[Record], report: Callable[[str], None]) -> None:
    """The embedded store keeps deleted text in its files, so it begins again from nothing."""
    try:
        discard_embedded_store(context, threading.Event())
    except TimeoutError as error:
        report(str(error))
    courier = context.deliveries.couriers[context.deliveries.store.name]
    if crawls and (name := courier.consumer.name) != EMBEDDED:
        courier.catch_up(_PATIENCE, graphs_only=True)
        with context.database.read() as db:
            if any(outbox.awaits_replacement(db, name, graph_of(c)) for c in crawls):
                report(f"the triple store at {courier.consumer.address} has not replaced its graphs yet")


def clean_logs(home: Home, forgotten: Forgotten) -> None:
    """Overwrites in place, since other processes append to these files."""
    for path in home.logs.glob("*.log*"):
        with path.open("rb") as lines, path.open("r+b") as file:
            at = 0
            for line in lines:
                # A line that was set aside is a triple or a link, quoted whole.
                urls = [found for found in _URL.finditer(line) if forgotten.has_page(found[0].decode(errors="replace"))]
                for found in urls:
                    file.seek(at + found.start())
                    file.write(b"#" * ((len(line.rstrip()) if b" set aside " in line else found.end()) - found.start()))
                at += len(line)
