"""Queries on spiders, their gaps and their marks."""

import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec
from sqlalchemy import Connection, Select, delete, func, insert, literal, select, tuple_, update

from apicrawler.model import Gap
from apicrawler.store import tallies
from apicrawler.store.claims import is_for_links
from apicrawler.store.crawls import budget_spent
from apicrawler.store.database import Record
from apicrawler.store.dialects import delete_up_to, upsert
from apicrawler.store.schema import (
    DONE,
    FAILED,
    HANDED_OVER,
    IN_ANY_STATE,
    PENDING,
    RUNNING,
    WAITING,
    crawls,
    gaps,
    memory,
    partitions,
    requests,
    seen,
    spiders,
    staged_marks,
)

_DROPPED_AT_ONCE = 20_000


def add(db: Connection, **columns: Any) -> int:
    spider_id: int = db.execute(insert(spiders).returning(spiders.c.id), {"status": RUNNING, **columns}).scalar_one()
    return spider_id


def empty_stage(db: Connection, crawl_id: int, most: int) -> int | None:
    """The row, numbered 0, under which a spider's requests are stored before it starts.

    None while an earlier attempt's requests are left; each call removes up to `most` of them.
    """
    spider_id: int | None = db.scalar(select(spiders.c.id).where(spiders.c.crawl_id == crawl_id, spiders.c.number == 0))
    if spider_id is None:
        return add(db, crawl_id=crawl_id, number=0, status=WAITING, planned_at=0, started_at=0)
    if delete_up_to(db, most, requests, requests.c.spider_id == spider_id, IN_ANY_STATE):
        return None
    tallies.recount(db, spider_id)
    return spider_id


def move_staged_requests(db: Connection, staging_id: int, spider_id: int) -> None:
    """Give the requests of the row `staging_id` to an existing spider, and delete that row."""
    db.execute(update(requests).where(requests.c.spider_id == staging_id, IN_ANY_STATE).values(spider_id=spider_id))
    db.execute(delete(spiders).where(spiders.c.id == staging_id))


def get(db: Connection, spider_id: int) -> Record:
    return db.execute(select(spiders).where(spiders.c.id == spider_id)).one()


def latest(db: Connection, crawl_id: int) -> Record | None:
    query = select(spiders).where(spiders.c.crawl_id == crawl_id, spiders.c.number > 0)
    return db.execute(query.order_by(spiders.c.number.desc()).limit(1)).first()


def change(db: Connection, spider_id: int, **columns: Any) -> None:
    db.execute(update(spiders).where(spiders.c.id == spider_id).values(columns))


def add_counts(db: Connection, crawl_id: int, spider_id: int, counts: Mapping[str, int]) -> None:
    for table, row_id in ((crawls, crawl_id), (spiders, spider_id)):
        if sums := {name: table.c[name] + count for name, count in counts.items() if count and name in table.c}:
            db.execute(update(table).where(table.c.id == row_id).values(sums))


@cache  # it is asked every second, and costs more to build than to run
def _at_their_end(runner: str) -> Select[int]:
    its_partitions = select(partitions.c.id).where(partitions.c.spider_id == spiders.c.id)
    spent = budget_spent & ~its_partitions.where(is_for_links).correlate(spiders, crawls).exists()
    over = ~its_partitions.exists() | spiders.c.error.is_not(None) | (crawls.c.status != RUNNING) | spent
    held = its_partitions.where(partitions.c.holder.is_not(None)).exists()
    return select(spiders.c.id).join(crawls).where(spiders.c.status == RUNNING, crawls.c.runner == runner, over, ~held)


def at_their_end(db: Connection, runner: str) -> Sequence[int]:
    """Running spiders that no slice holds and that have nothing more to do, or may do no more."""
    return db.scalars(_at_their_end(runner)).all()


def has_requests(db: Connection, spider_id: int, status: str) -> bool:
    query = select(requests.c.id).where(requests.c.spider_id == spider_id, requests.c.status == status)
    return db.scalar(query.limit(1)) is not None


def drop_work(db: Connection, spider_id: int) -> bool:
    """True if rows are left for `drop_done`."""
    db.execute(delete(requests).where(requests.c.spider_id == spider_id, requests.c.status.in_([PENDING, FAILED])))
    tallies.recount(db, spider_id)
    db.execute(delete(staged_marks).where(staged_marks.c.spider_id == spider_id))
    return drop_done(db, spider_id)


def drop_done(db: Connection, spider_id: int) -> bool:
    """Removes a share of the requests that are done, and of the items that count as seen for one spider only.

    A million would hold the write lock for seconds.
    """
    done, spider = (requests.c.spider_id == spider_id, requests.c.status == DONE), get(db, spider_id)
    observed = seen.c.crawl_id == spider.crawl_id, seen.c.scope.between(1, spider.number)
    dropped = delete_up_to(db, _DROPPED_AT_ONCE, requests, *done), delete_up_to(db, _DROPPED_AT_ONCE, seen, *observed)
    return _DROPPED_AT_ONCE in dropped


def reopen(db: Connection, spider_id: int) -> None:
    """Makes a stopped or failed spider run again, with new attempts for what failed."""
    change(db, spider_id, status=RUNNING, error=None, ended_at=None, results_posted=False)
    unfinished = update(requests).where(
        requests.c.spider_id == spider_id, requests.c.status.in_([FAILED, PENDING, HANDED_OVER])
    )
    db.execute(unfinished.values(status=PENDING, attempts=0, due_at=0))
    change(db, spider_id, done=0, resumed_at=time.time())
    tallies.recount(db, spider_id)
    db.execute(delete(gaps).where(gaps.c.spider_id == spider_id, gaps.c.resumable))


def add_gaps(db: Connection, spider_id: int, found: Iterable[Gap], *, resumable: bool = False) -> None:
    if rows := [{**msgspec.structs.asdict(gap), "spider_id": spider_id, "resumable": resumable} for gap in found]:
        db.execute(insert(gaps), rows)


def delete_duplicate_gaps(db: Connection, spider_id: int) -> None:
    """Keep the first of the spider's gaps that are equal in every field."""
    all_ids = select(gaps.c.id).where(gaps.c.spider_id == spider_id).correlate(None)
    fields = [column for column in gaps.c if column.name != "id"]
    first_ids = all_ids.with_only_columns(func.min(gaps.c.id)).group_by(*fields)
    db.execute(delete(gaps).where(gaps.c.id.in_(all_ids.except_(first_ids))))


def delete_repeated_gaps(db: Connection, crawl_id: int, spider_id: int, message_prefix: str) -> None:
    """Delete the spider's permanent gaps that start with `message_prefix` and that an earlier spider has reported."""
    fields = gaps.c.target, gaps.c.reason, gaps.c.message
    is_candidate = ~gaps.c.resumable & gaps.c.message.startswith(message_prefix)
    earlier_spiders = select(spiders.c.id).where(spiders.c.crawl_id == crawl_id, spiders.c.id != spider_id)
    reported = select(*fields).where(gaps.c.spider_id.in_(earlier_spiders), is_candidate).correlate(None)
    db.execute(delete(gaps).where(gaps.c.spider_id == spider_id, is_candidate, tuple_(*fields).in_(reported)))


def first_failure(db: Connection, spider_id: int) -> str | None:
    query = select(gaps.c.message).where(gaps.c.spider_id == spider_id, gaps.c.resumable)
    message: str | None = db.scalar(query.order_by(gaps.c.id).limit(1))
    return message


def recall(db: Connection, crawl_id: int) -> dict[str, Any]:
    return {row.name: row.value for row in db.execute(select(memory).where(memory.c.crawl_id == crawl_id))}


def learn(db: Connection, crawl_id: int, facts: Mapping[str, Any]) -> None:
    if facts:
        db.execute(upsert(memory), [{"crawl_id": crawl_id, "name": name, "value": v} for name, v in facts.items()])


def stage_marks(db: Connection, spider_id: int, target: str, marks: Mapping[str, Any]) -> None:
    if marks:
        rows = [{"spider_id": spider_id, "name": name, "target": target, "value": v} for name, v in marks.items()]
        db.execute(upsert(staged_marks), rows)


def promote_marks(db: Connection, crawl_id: int, spider_id: int) -> None:
    """Moves the marks of the targets whose requests are all done. The others stay, for the next spider to cover."""
    unfinished = select(requests.c.target).where(requests.c.spider_id == spider_id, requests.c.status != DONE)
    # NOT IN would take PostgreSQL quadratic time once the targets outgrow its working memory.
    its_own = staged_marks.c.spider_id == spider_id
    finished = select(staged_marks.c.target).where(its_own).correlate(None).except_(unfinished)
    ready = select(literal(crawl_id), staged_marks.c.name, staged_marks.c.value).where(
        its_own, staged_marks.c.target.in_(finished)
    )
    db.execute(upsert(memory).from_select(["crawl_id", "name", "value"], ready))
