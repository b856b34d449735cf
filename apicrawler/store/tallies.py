"""Keeps count of a spider's requests as they change, so that nobody has to count millions of rows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, bindparam, case, func, select, update

from apicrawler.store.dialects import many, with_keys
from apicrawler.store.schema import HANDED_OVER, PENDING, requests, spiders

_ITS_OWN = requests.c.spider_id == bindparam("spider")
_IS_TO_DO = (requests.c.status == PENDING) | (requests.c.status == HANDED_OVER)
_THIS = update(spiders).where(spiders.c.id == bindparam("spider"))
# With the status in the WHERE clause, the planner might walk the whole queue instead of the keys.
_AMONG = select(func.count(case((_IS_TO_DO, 1)))).where(with_keys(_ITS_OWN, requests.c.key, "keys"))
_ADD = _THIS.values(to_do=spiders.c.to_do + bindparam("more"), done=spiders.c.done + bindparam("ended"))
_RECOUNT = _THIS.values(to_do=select(func.count()).where(_ITS_OWN, _IS_TO_DO).scalar_subquery())


def add(db: Connection, spider_id: int, more: int) -> None:
    if more:
        db.execute(_ADD, {"spider": spider_id, "more": more, "ended": max(-more, 0)})


@contextmanager
def changing(db: Connection, spider_id: int, keys: Iterable[int]) -> Iterator[None]:
    """For a block that changes the status of these requests."""
    asked = {"spider": spider_id, "keys": many(keys)}
    before = db.execute(_AMONG, asked).scalar_one()
    yield
    add(db, spider_id, db.execute(_AMONG, asked).scalar_one() - before)


def recount(db: Connection, spider_id: int) -> None:
    """After a statement that went through all of them anyway."""
    db.execute(_RECOUNT, {"spider": spider_id})
