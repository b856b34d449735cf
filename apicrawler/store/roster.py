"""Read-only queries on a cluster's workers."""

from collections.abc import Sequence

from sqlalchemy import Connection, func, select

from apicrawler.store.database import Record
from apicrawler.store.schema import partitions, workers
from apicrawler.store.workers import NOW

# Well before it is dismissed, after which there is no row to show.
_IS_LATE = NOW - workers.c.seen_at > (workers.c.expires_at - workers.c.seen_at) / 3


def enlisted(db: Connection) -> Sequence[Record]:
    """Each with its number of `slices`, and whether it `is_late`."""
    held = select(partitions.c.holder, func.count().label("slices")).group_by(partitions.c.holder).subquery()
    query = select(workers, func.coalesce(held.c.slices, 0).label("slices"), _IS_LATE.label("is_late"))
    query = query.outerjoin(held, held.c.holder == workers.c.name)
    return db.execute(query.order_by(workers.c.host, workers.c.started_at)).all()
