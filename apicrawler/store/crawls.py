"""Queries on crawls. Each change of state is guarded in its WHERE clause."""

import json
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Text,
    bindparam,
    delete,
    func,
    insert,
    select,
    update,
)

from apicrawler.store import schema
from apicrawler.store.database import Record
from apicrawler.store.dialects import as_bytes, delete_up_to
from apicrawler.store.gathering import Gathered
from apicrawler.store.schema import BEING_DELETED, DELETED, RUNNING, STOPPED, crawls, parameters, spiders

_ROWS_PER_DELETION = 20_000

budget_spent = (crawls.c.max_items > 0) & (crawls.c.counted >= crawls.c.max_items)


def add(db: Connection, terms: list[str] | str, **columns: Any) -> int:
    """`terms` may be JSON already, so that a long list need not be held in both forms."""
    crawl_id: int = db.execute(insert(crawls).returning(crawls.c.id), columns).scalar_one()
    packed = bindparam("packed", type_=Text if isinstance(terms, str) else parameters.c.terms.type)
    db.execute(insert(parameters).values(crawl_id=crawl_id, terms=packed), {"packed": terms})
    return crawl_id


def get(db: Connection, crawl_id: int) -> Record:
    return db.execute(select(crawls).where(crawls.c.id == crawl_id)).one()


def named(db: Connection, name: str) -> Record | None:
    return db.execute(select(crawls).where(crawls.c.name == name)).first()


def terms(db: Connection, crawl_id: int) -> list[str]:
    found: list[str] = db.execute(select(parameters.c.terms).where(parameters.c.crawl_id == crawl_id)).scalar_one()
    return found


def terms_in_batches(db: Connection, crawl_id: int, size: int) -> Iterator[list[str]]:
    """It reads at once and unpacks as it goes: as strings, the terms take three times the memory."""
    query = select(as_bytes(parameters.c.terms)).where(parameters.c.crawl_id == crawl_id)
    some_strings = re.compile(rb'(?:"(?:[^"\\]++|\\.)*+"[, ]*+){1,%d}+' % size)
    batches = some_strings.finditer(db.execute(query).scalar_one())
    return (json.loads(b"[%b]" % batch[0].rstrip(b", ")) for batch in batches)


def matching(db: Connection, wanted: dict[str, str], limit: int | None, offset: int) -> Sequence[Record]:
    return _matching(*wanted)(db, limit=sys.maxsize if limit is None else limit, offset=offset, **wanted)


@cache
def _matching(*columns: str) -> Gathered:
    query = select(crawls).where(*(crawls.c[name] == bindparam(name) for name in columns))
    if "status" not in columns:
        query = query.where(crawls.c.status != DELETED)
    return Gathered(query.order_by(crawls.c.id).limit(bindparam("limit")).offset(bindparam("offset")))


def change(db: Connection, crawl_id: int, if_status: str, **columns: Any) -> bool:
    guarded = update(crawls).where(crawls.c.id == crawl_id, crawls.c.status == if_status)
    return db.execute(guarded.values(columns)).rowcount == 1


def restore_deleted(db: Connection, name: str) -> None:
    """Give the latest deleted crawl with the id `name`, if any, its name and the status STOPPED, for a purge."""
    rows = db.execute(select(crawls.c.id, crawls.c.spec).where(crawls.c.status == DELETED))
    if crawl_ids := [row.id for row in rows if str(row.spec["id"]) == name]:
        change(db, max(crawl_ids), DELETED, status=STOPPED, name=name)


def stop(db: Connection, crawl_id: int, reason: str) -> bool:
    return change(db, crawl_id, RUNNING, status=STOPPED, stop_reason=reason, due_at=None)


def _to_start(runner: str, but: Collection[int]) -> ColumnElement[bool]:
    return (crawls.c.status == RUNNING) & (crawls.c.runner == runner) & crawls.c.id.not_in(but)


def due(db: Connection, runner: str, now: float, limit: int, but: Collection[int] = ()) -> Sequence[Record]:
    query = select(crawls).where(_to_start(runner, but), crawls.c.due_at <= now)
    return db.execute(query.order_by(crawls.c.due_at, crawls.c.id).limit(limit)).all()


def next_due(db: Connection, runner: str, but: Collection[int] = ()) -> float | None:
    due_at: float | None = db.scalar(select(func.min(crawls.c.due_at)).where(_to_start(runner, but)))
    return due_at


def started_after(db: Connection, runner: str, moment: float) -> Sequence[Record]:
    """Those whose latest spider did. Stopped ones are anyone's."""
    latest = (spiders.c.crawl_id == crawls.c.id) & (spiders.c.number == crawls.c.spiders_started)
    query = select(crawls).join(spiders, latest).where(spiders.c.started_at > moment)
    return db.execute(query.where(_to_start(runner, ()) | (crawls.c.status == STOPPED))).all()


def attendants(db: Connection) -> Sequence[str]:
    return db.scalars(select(crawls.c.attendant).where(crawls.c.attendant.is_not(None)).distinct()).all()


def stop_attended(db: Connection, attendant: str, reason: str) -> list[int]:
    running = db.scalars(select(crawls.c.id).where(crawls.c.attendant == attendant, crawls.c.status == RUNNING)).all()
    return [crawl_id for crawl_id in running if stop(db, crawl_id, reason)]


def forget_attendant(db: Connection, attendant: str) -> None:
    db.execute(update(crawls).where(crawls.c.attendant == attendant).values(attendant=None))


def delete_some(db: Connection, crawl: Record) -> bool:
    """Removes a share of a crawl's rows, small enough to hold up no commit. True when the crawl is gone."""
    its_spiders = select(spiders.c.id).where(spiders.c.crawl_id == crawl.id)
    tables = [schema.seen, schema.requests, schema.pages, schema.staged_marks, schema.memory, schema.reply_checks]
    if crawl.purge:
        its_files = select(schema.files.c.id).where(schema.files.c.spider_id.in_(its_spiders))
        db.execute(delete(schema.deliveries).where(schema.deliveries.c.file_id.in_(its_files)))
        tables += [schema.analysis_reports, schema.gaps, schema.files, spiders, parameters]
    for table in tables:
        its_own = table.c.crawl_id == crawl.id if "crawl_id" in table.c else table.c.spider_id.in_(its_spiders)
        if table is schema.requests:
            its_own &= schema.IN_ANY_STATE
        if delete_up_to(db, _ROWS_PER_DELETION, table, its_own) == _ROWS_PER_DELETION:
            return False
    if crawl.purge:
        db.execute(delete(crawls).where(crawls.c.id == crawl.id))
    else:
        change(db, crawl.id, BEING_DELETED, status=DELETED, name=None)
    return True
