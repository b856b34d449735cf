"""Queries on the state of spiders' results, and on how their analysis went."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, false, select, update

from apicrawler.store.database import Record
from apicrawler.store.dialects import upsert
from apicrawler.store.schema import RUNNING, WAITING, analysis_reports, crawls, spiders

_ENDED = spiders.c.status.not_in([RUNNING, WAITING])


def unposted(db: Connection) -> Sequence[Record]:
    query = select(spiders).join(crawls).where(spiders.c.results_posted == false(), _ENDED, ~crawls.c.purge)
    return db.execute(query).all()


def set_posted(db: Connection, spider: Record) -> bool:
    """Unless it was resumed meanwhile."""
    unchanged = update(spiders).where(spiders.c.id == spider.id, _ENDED, spiders.c.ended_at == spider.ended_at)
    return db.execute(unchanged.values(results_posted=True)).rowcount == 1


def posted_numbers(db: Connection, crawl_id: int) -> set[int]:
    return set(db.scalars(select(spiders.c.number).where(spiders.c.crawl_id == crawl_id, spiders.c.results_posted)))


def report(db: Connection, spider_id: int) -> dict[str, Any]:
    row = db.execute(select(analysis_reports).where(analysis_reports.c.spider_id == spider_id)).first()
    blank: dict[str, Any] = {"documents": {}, "incidents": {}, "cpu_ms": 0, "printed": ""}
    return {name: getattr(row, name) for name in blank} if row else blank


def add_to_report(db: Connection, spider_id: int, more: Any, most_printed: int) -> None:
    """`more` has the report's fields."""
    old = report(db, spider_id)
    row = {name: dict(Counter(old[name]) + getattr(more, name)) for name in ("documents", "incidents")} | {
        "cpu_ms": old["cpu_ms"] + more.cpu_ms,
        "printed": (old["printed"] + more.printed)[:most_printed].encode(errors="replace").decode(),
    }
    db.execute(upsert(analysis_reports), {"spider_id": spider_id, **row})
