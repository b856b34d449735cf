"""Queries on the list of what has been forgotten."""

from collections.abc import Iterable

from sqlalchemy import Connection, func, select

from apicrawler.store.dialects import insert_new
from apicrawler.store.schema import forgotten


def keys(db: Connection) -> set[int]:
    return set(db.scalars(select(forgotten.c.key)))


def count(db: Connection) -> int:
    return db.scalar(select(func.count()).select_from(forgotten)) or 0


def add(db: Connection, new_keys: Iterable[int]) -> None:
    if rows := [{"key": key} for key in new_keys]:
        db.execute(insert_new(forgotten), rows)
