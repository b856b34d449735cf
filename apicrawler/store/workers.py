"""Queries on a cluster's workers. Only the database's clock decides whether one is late."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Double, cast, delete, func, insert, select, update

from apicrawler.store import claims, files
from apicrawler.store.schema import workers

NOW = cast(func.extract("epoch", func.clock_timestamp()), Double)


def skew(asked_at: float, their_time: float) -> float:
    """The least by which our clock is off, however long the answer took."""
    return max(asked_at - their_time, their_time - time.time())


def enlist(db: Connection, name: str, seconds: float, **about: Any) -> None:
    db.execute(insert(workers).values(name=name, started_at=NOW, seen_at=NOW, expires_at=NOW + seconds, **about))


def renew(db: Connection, name: str, seconds: float, trouble: str | None) -> float | None:
    """Gives the database's time, or None if the worker has been dismissed."""
    own = update(workers).where(workers.c.name == name).returning(workers.c.seen_at)
    now: float | None = db.scalar(own.values(seen_at=NOW, expires_at=NOW + seconds, trouble=trouble))
    return now


def may_claim(db: Connection, name: str) -> bool:
    return db.scalar(select(workers.c.name).where(workers.c.name == name, workers.c.trouble.is_(None))) is not None


def any_expired(db: Connection) -> bool:
    return db.scalar(select(workers.c.name).where(workers.c.expires_at < NOW).limit(1)) is not None


def dismiss_expired(db: Connection) -> Sequence[str]:
    names = db.scalars(delete(workers).where(workers.c.expires_at < NOW).returning(workers.c.name)).all()
    for name in names:
        dismiss(db, name)
    return names


def dismiss(db: Connection, name: str) -> None:
    """Its claims and its files go together, so it can commit to neither."""
    db.execute(delete(workers).where(workers.c.name == name))
    claims.revoke(db, name)
    files.abandon(db, name)
