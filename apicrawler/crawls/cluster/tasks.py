"""What a worker does with a message: it claims the first partition in line, and runs the slice."""

import time
from contextlib import suppress

from sqlalchemy import Connection

from apicrawler.crawls.cluster.queues import QueueDispatcher
from apicrawler.fetch.calls import Line
from apicrawler.store import claims, workers
from apicrawler.store.claims import Claim
from apicrawler.store.database import OUTAGES, Record


class TaskDispatcher(QueueDispatcher):
    def run_next(self, platform: str) -> None:
        claim = None
        with suppress(*OUTAGES):  # another message will come
            claim = self._claim(platform) if platform in self.queues else None
        if claim:
            self._running[claim] = line = Line()
            if self._closing:
                line.cancel(0)
            self.wake()  # to watch its deadlines
            self._slice(claim)

    def _claim(self, platform: str) -> Claim | None:
        database, name = self._context.database, self._context.process
        with database.glance() as db:  # there are more messages than work, and a look is cheaper than the lock
            if self._closing or not self._first_due(db, platform):
                return None
        with database.write() as db:
            partition = self._first_due(db, platform)
            return claims.take(db, partition, name) if partition and workers.may_claim(db, name) else None

    def _first_due(self, db: Connection, platform: str) -> Record | None:
        line = claims.first_in_line(db, self._context.runner, platform, 1)
        return line[0] if line and line[0].due_at <= time.time() else None
