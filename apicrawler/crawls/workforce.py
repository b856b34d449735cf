"""How a cluster's workers are doing. Without a cluster there are none, and the database is not asked."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from apicrawler.crawls.context import Context
from apicrawler.dates import listed
from apicrawler.locks import DAEMON
from apicrawler.store import claims, roster

Worker = dict[str, Any]
STATES = OK, LATE, TROUBLED = "ok", "late", "troubled"


def workers(context: Context) -> list[Worker]:
    if not context.settings.cluster.is_set:
        return []
    with context.database.glance() as db:
        rows = roster.enlisted(db)
    return [
        {
            **{key: getattr(row, key) for key in ("name", "host", "pid", "version", "platforms", "threads", "slices")},
            "start_date": listed(row.started_at),
            "last_seen_date": listed(row.seen_at),
            "late": row.is_late,
            "trouble": row.trouble,
        }
        for row in rows
    ]


def state_of(worker: Worker) -> str:
    return LATE if worker["late"] else TROUBLED if worker["trouble"] else OK


def serving(workers: Sequence[Worker]) -> Counter[str]:
    """For each platform, how many of them take its work."""
    return Counter(platform for worker in workers if state_of(worker) == OK for platform in worker["platforms"])


def unserved(context: Context, workers: Sequence[Worker]) -> list[str]:
    """The platforms that have work ready, and no worker to take it."""
    if not context.settings.cluster.is_set:
        return []
    with context.database.glance() as db:
        ready = {line.platform for line in claims.lines(db, DAEMON, time.time()) if line.due}
    return sorted(ready - serving(workers).keys())
