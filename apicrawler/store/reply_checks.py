"""Queries on the posts whose replies later spiders request again."""

from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, case, delete, select, update

from apicrawler.store.database import Record
from apicrawler.store.dialects import insert_new
from apicrawler.store.schema import DONE, reply_checks, requests

_BATCH_SIZE = 2000
# After each check, the time from a post's collection to its next check grows by this factor.
_BACKOFF_FACTOR = 4


class ReplyCheck(NamedTuple):
    #: The post's takedown key.
    key: int
    target: str
    #: The post's identifiers, as JSON.
    post: bytes
    collected_at: float
    #: The first check from this time on is the last.
    expires_at: float


def add_checks(db: Connection, crawl_id: int, checks: Sequence[ReplyCheck]) -> None:
    """Store `checks`, due at the next spider."""
    if checks:
        rows = [
            check._asdict() | {"crawl_id": crawl_id, "checked_at": check.collected_at, "due_at": 0} for check in checks
        ]
        db.execute(insert_new(reply_checks), rows)


def delete_checks(db: Connection, crawl_id: int, keys: Container[int]) -> None:
    """Delete the crawl's checks whose key is in `keys`."""
    of_crawl = reply_checks.c.crawl_id == crawl_id
    for key in [key for key in db.scalars(select(reply_checks.c.key).where(of_crawl)) if key in keys]:
        db.execute(delete(reply_checks).where(of_crawl, reply_checks.c.key == key))


def _match_due(crawl_id: int, query_time: float, include_all: bool) -> ColumnElement[bool]:
    is_unchecked = (reply_checks.c.crawl_id == crawl_id) & (reply_checks.c.checked_at < query_time)
    return is_unchecked if include_all else is_unchecked & (reply_checks.c.due_at <= query_time)


def read_due_batches(
    db: Connection, crawl_id: int, query_time: float, *, include_all: bool
) -> Iterator[Sequence[Record]]:
    """Yield the checks that are due at `query_time`. With `include_all`, also those that are due later."""
    query = select(reply_checks).where(_match_due(crawl_id, query_time, include_all))
    query = query.order_by(reply_checks.c.key).limit(_BATCH_SIZE)
    rows = db.execute(query).all()
    while rows:
        yield rows
        rows = db.execute(query.where(reply_checks.c.key > rows[-1].key)).all()


def reschedule_checks(db: Connection, crawl_id: int, spider_id: int, query_time: float, *, include_all: bool) -> None:
    """Reschedule or delete the checks that the spider made. Those of a target with unfinished requests stay due."""
    unfinished_targets = select(requests.c.target).where(requests.c.spider_id == spider_id, requests.c.status != DONE)
    # EXCEPT, because NOT IN takes quadratic time on PostgreSQL once the targets exceed its working memory.
    all_targets = select(reply_checks.c.target).where(reply_checks.c.crawl_id == crawl_id).correlate(None)
    is_checked = _match_due(crawl_id, query_time, include_all) & reply_checks.c.target.in_(
        all_targets.except_(unfinished_targets)
    )
    db.execute(delete(reply_checks).where(is_checked, reply_checks.c.expires_at <= query_time))
    next_time = reply_checks.c.collected_at + (query_time - reply_checks.c.collected_at) * _BACKOFF_FACTOR
    due_at = case((next_time < reply_checks.c.expires_at, next_time), else_=reply_checks.c.expires_at)
    db.execute(update(reply_checks).where(is_checked).values(checked_at=query_time, due_at=due_at))
