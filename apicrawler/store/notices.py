"""Queries on the webhooks that wait to be sent."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, func, insert, select, update

from apicrawler.store.database import Record
from apicrawler.store.dialects import insert_new
from apicrawler.store.schema import announced, notices


def is_news(db: Connection, key: str, now: float) -> bool:
    """True only the first time."""
    return db.execute(insert_new(announced).values(key=key, at=now)).rowcount == 1


def add(db: Connection, receivers: Iterable[str], event_id: str, body: bytes, now: float) -> None:
    shared = {"event_id": event_id, "body": body, "created_at": now, "due_at": now}
    db.execute(insert(notices), [shared | {"receiver": receiver} for receiver in receivers])


def backlogs(db: Connection) -> Sequence[Record]:
    columns = func.count().label("waiting"), func.min(notices.c.due_at).label("due_at")
    return db.execute(select(notices.c.receiver, *columns).group_by(notices.c.receiver)).all()


def next_due(db: Connection, receiver: str, now: float) -> Record | None:
    query = select(notices).where(notices.c.receiver == receiver, notices.c.due_at <= now)
    return db.execute(query.order_by(notices.c.due_at, notices.c.id).limit(1)).first()


def put_off(db: Connection, notice: Record, due_at: float) -> None:
    db.execute(update(notices).where(notices.c.id == notice.id).values(attempts=notice.attempts + 1, due_at=due_at))


def send_now(db: Connection, now: float) -> None:
    db.execute(update(notices).where(notices.c.due_at > now).values(due_at=now))


def remove(db: Connection, notice: Record) -> None:
    db.execute(delete(notices).where(notices.c.id == notice.id))
