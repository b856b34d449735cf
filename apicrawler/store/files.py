"""Queries on output files. A file has its row before its first byte, so recovery finds every one."""

from collections.abc import Mapping, Sequence

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, insert, select, update

from apicrawler.dates import CLOCK_STEP
from apicrawler.store.database import Record
from apicrawler.store.outbox import drop_done
from apicrawler.store.schema import deliveries, files

#: The writer of the files of a worker that has gone silent, and may yet wake up.
ABANDONED = "abandoned"


def add(db: Connection, spider_id: int, output: str, path: str, writer: str | None, now: float) -> Record:
    row = {"spider_id": spider_id, "output": output, "path": path, "writer": writer, "created_at": now}
    return db.execute(insert(files).returning(files), row).one()


def path_of(db: Connection, file_id: int) -> str:
    return str(db.execute(select(files.c.path).where(files.c.id == file_id)).scalar_one())


def last_id(db: Connection) -> int:
    return db.scalar(select(func.max(files.c.id))) or 0


def _open(db: Connection, writer: str, *conditions: ColumnElement[bool]) -> Sequence[Record]:
    return db.execute(select(files).where(files.c.writer == writer, *conditions).order_by(files.c.id)).all()


def open_by(db: Connection, writer: str) -> Sequence[Record]:
    return _open(db, writer)


def open_for(db: Connection, writer: str, spider_id: int) -> Sequence[Record]:
    return _open(db, writer, files.c.spider_id == spider_id)


def open_elsewhere(db: Connection, writer: str, spider_id: int) -> bool:
    others = select(files.c.id).where(files.c.spider_id == spider_id, files.c.writer != writer)
    return db.scalar(others.limit(1)) is not None


def is_still_open(db: Connection, file: Record) -> bool:
    """And by the same writer."""
    return bool(_open(db, file.writer, files.c.id == file.id))


def abandon(db: Connection, writer: str) -> None:
    db.execute(update(files).where(files.c.writer == writer).values(writer=ABANDONED))


def due_for_rotation(db: Connection, writer: str, size: int, age: float, now: float) -> Sequence[Record]:
    """A file from the future was begun before the clock stepped back."""
    return _open(db, writer, (files.c.length >= size) | ~files.c.created_at.between(now - age, now + CLOCK_STEP))


def set_lengths(db: Connection, lengths: Mapping[int, int]) -> None:
    if lengths:
        rows = [{"file": file_id, "length": length} for file_id, length in lengths.items()]
        db.execute(update(files).where(files.c.id == bindparam("file")), rows)


def begin_swap(db: Connection, file_id: int, length: int, sha256: str) -> bool:
    """False unless the file is there and finished."""
    finished = update(files).where(files.c.id == file_id, files.c.writer.is_(None))
    return bool(db.execute(finished.values(length=length, sha256=sha256, swapping=True)).rowcount)


def being_swapped(db: Connection) -> Sequence[Record]:
    return db.execute(select(files).where(files.c.swapping.is_(True))).all()


def end_swap(db: Connection, file: Record) -> None:
    set_finished(db, file, file.sha256)


def set_finished(db: Connection, file: Record, sha256: str | None) -> None:
    this = files.c.id == file.id
    db.execute(update(files).where(this).values(writer=None, sha256=sha256, swapping=None))
    drop_done(db, deliveries.c.file_id == file.id)
    if not file.length:
        db.execute(delete(files).where(this))
