"""Queries on what is still to be delivered to each consumer, and on how that has gone."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, delete, func, insert, literal, select, true, update

from apicrawler.model import SANDBOX
from apicrawler.store.database import Record
from apicrawler.store.dialects import insert_new, upsert, word_in
from apicrawler.store.schema import consumers, crawls, deliveries, files, kept_graphs, rejections, replacements, spiders

_IS_TRIAL = func.coalesce(word_in(crawls.c.spec, "environment"), "") == SANDBOX
# For a query on files.
_MAY_GO = (
    select(spiders.c.id).join(crawls).where(spiders.c.id == files.c.spider_id, ~crawls.c.purge, ~_IS_TRIAL).exists()
)
_BEHIND = deliveries.c.offset < files.c.length


def queue_file(db: Connection, file_id: int, names: Iterable[str]) -> None:
    rows = [{"consumer": name, "file_id": file_id} for name in names]
    if rows and db.scalar(select(files.c.id).where(files.c.id == file_id, _MAY_GO)):
        db.execute(insert(deliveries), rows)


def _files_of(crawl_id: int) -> ColumnElement[bool]:
    return files.c.spider_id.in_(select(spiders.c.id).where(spiders.c.crawl_id == crawl_id))


def queue_files(db: Connection, consumer: str, output: str, crawl_id: int | None = None) -> None:
    """From their start: those of one crawl, or all. The rows are new, so a delivery under way cannot move them on."""
    chosen = select(files.c.id).where(
        files.c.output == output, _MAY_GO, true() if crawl_id is None else _files_of(crawl_id)
    )
    db.execute(delete(deliveries).where(deliveries.c.consumer == consumer, deliveries.c.file_id.in_(chosen)))
    rows = chosen.add_columns(literal(consumer), literal(0)).order_by(files.c.id)
    db.execute(insert(deliveries).from_select(["file_id", "consumer", "offset"], rows))


def queue_open_files(db: Connection, consumer: str, output: str) -> None:
    """Those that were begun before the consumer was configured, and are still growing."""
    queued = select(deliveries.c.id).where(deliveries.c.consumer == consumer, deliveries.c.file_id == files.c.id)
    missing = select(files.c.id).where(files.c.writer.is_not(None), files.c.output == output, ~queued.exists())
    for file_id in db.scalars(missing.order_by(files.c.id)).all():
        queue_file(db, file_id, [consumer])


def restart_file(db: Connection, file_id: int) -> None:
    """Its pending deliveries begin again. The rows are new, so a delivery under way cannot move them on."""
    pending = delete(deliveries).where(deliveries.c.file_id == file_id).returning(deliveries.c.consumer)
    queue_file(db, file_id, db.scalars(pending).all())


def cancel(db: Connection, crawl_id: int, graph: str) -> None:
    db.execute(delete(deliveries).where(deliveries.c.file_id.in_(select(files.c.id).where(_files_of(crawl_id)))))
    db.execute(delete(rejections).where(rejections.c.graph == graph))


@cache  # it is asked every second, and costs more to build than to run
def _waiting(consumer: str, limit: int) -> Select[*tuple[Any, ...]]:
    about = (crawls.c.campaign, crawls.c.platform, crawls.c.suffix, crawls.c.spec)
    query = select(deliveries, files.c.path, files.c.length, *about).select_from(
        deliveries.join(files).join(spiders).join(crawls)
    )
    # A spider that was still ending when its crawl was purged may have begun a file since.
    query = query.where(deliveries.c.consumer == consumer, _BEHIND, ~crawls.c.purge, files.c.swapping.is_(None))
    return query.order_by(deliveries.c.id).limit(limit)


def waiting(db: Connection, consumer: str, limit: int) -> Sequence[Record]:
    return db.execute(_waiting(consumer, limit)).all()


def kept_crawls(db: Connection) -> Sequence[Record]:
    """All whose files were kept, deleted ones too."""
    return db.execute(select(crawls).where(~crawls.c.purge).order_by(crawls.c.id)).all()


def advance(db: Connection, offsets: Mapping[int, int]) -> set[int]:
    """Gives the deliveries that were moved on. The others were cancelled or queued anew meanwhile."""
    moved = {
        i
        for i, at in offsets.items()
        if db.execute(update(deliveries).where(deliveries.c.id == i).values(offset=at)).rowcount
    }
    drop_done(db, deliveries.c.id.in_(list(offsets)))
    return moved


def drop_done(db: Connection, among: ColumnElement[bool]) -> None:
    done = select(files.c.id).where(files.c.id == deliveries.c.file_id, files.c.writer.is_(None), ~_BEHIND)
    db.execute(delete(deliveries).where(among, done.exists()))


def backlog(db: Connection, consumer: str) -> tuple[int, int, int]:
    """Files, their compressed bytes, and graphs to replace."""
    sums = select(func.count(), func.sum(files.c.length - deliveries.c.offset)).select_from(deliveries.join(files))
    count, size = db.execute(sums.where(deliveries.c.consumer == consumer, _BEHIND)).one()
    graphs = db.scalar(select(func.count()).where(replacements.c.consumer == consumer))
    return count, int(size or 0), graphs or 0


def keep_graph(db: Connection, graph: str, ntriples: bytes) -> None:
    db.execute(upsert(kept_graphs), {"graph": graph, "ntriples": ntriples})


def kept_graph(db: Connection, graph: str) -> bytes | None:
    ntriples: bytes | None = db.scalar(select(kept_graphs.c.ntriples).where(kept_graphs.c.graph == graph))
    return ntriples


def queue_kept_graphs(db: Connection, consumer: str) -> None:
    for kept in db.execute(select(kept_graphs)).all():
        queue_replacement(db, consumer, kept.graph, kept.ntriples)


def _replacing(consumer: str, graph: str) -> ColumnElement[bool]:
    return (replacements.c.consumer == consumer) & (replacements.c.graph == graph)


def queue_replacement(db: Connection, consumer: str, graph: str, ntriples: bytes) -> None:
    """Supersedes earlier ones. They go last, or this row could get the id of one that is under way."""
    row = {"consumer": consumer, "graph": graph, "ntriples": ntriples}
    new_id = db.execute(insert(replacements).returning(replacements.c.id), row).scalar_one()
    db.execute(delete(replacements).where(_replacing(consumer, graph), replacements.c.id != new_id))


def awaits_replacement(db: Connection, consumer: str, graph: str) -> bool:
    return db.scalar(select(replacements.c.id).where(_replacing(consumer, graph))) is not None


def next_replacement(db: Connection, consumer: str, after: int = 0) -> Record | None:
    query = select(replacements).where(replacements.c.consumer == consumer, replacements.c.id > after)
    return db.execute(query.order_by(replacements.c.id).limit(1)).first()


def replaced(db: Connection, replacement_id: int) -> None:
    db.execute(delete(replacements).where(replacements.c.id == replacement_id))


def _note(db: Connection, consumer: str, **columns: Any) -> None:
    db.execute(insert_new(consumers), {"name": consumer})
    db.execute(update(consumers).where(consumers.c.name == consumer).values(columns))


def note_success(db: Connection, consumer: str, delivered: int, now: float) -> None:
    _note(db, consumer, succeeded_at=now, delivered=consumers.c.delivered + delivered)


def note_error(db: Connection, consumer: str, error: str, now: float) -> None:
    _note(db, consumer, failed_at=now, error=error)


def state(db: Connection, consumer: str) -> Record | None:
    return db.execute(select(consumers).where(consumers.c.name == consumer)).first()


def set_aside(db: Connection, consumer: str, rejected: Iterable[tuple[str, str, str]], now: float) -> None:
    if rows := [
        {"consumer": consumer, "graph": g, "item": item, "reason": why, "at": now} for g, item, why in rejected
    ]:
        db.execute(insert(rejections), rows)


def forget_rejections(db: Connection, consumer: str, graph: str | None = None) -> None:
    """For what is about to be sent again: one graph, or all."""
    which = true() if graph is None else rejections.c.graph == graph
    db.execute(delete(rejections).where(rejections.c.consumer == consumer, which))


def rejections_of(db: Connection, consumer: str, limit: int) -> tuple[int, Sequence[Record]]:
    """How many there are, and the latest."""
    its_own = rejections.c.consumer == consumer
    latest = db.execute(select(rejections).where(its_own).order_by(rejections.c.id.desc()).limit(limit)).all()
    return db.scalar(select(func.count()).where(its_own)) or 0, latest
