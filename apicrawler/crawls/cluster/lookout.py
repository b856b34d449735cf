"""Watches for workers that have gone silent. Every process of a cluster does."""

import time
from collections.abc import Callable

from apicrawler.crawls.context import Context
from apicrawler.crawls.recovery import dismiss_silent_workers
from apicrawler.store import workers


class Lookout:
    def __init__(self, context: Context, on_dismissal: Callable[[], None]) -> None:
        self._context, self._on_dismissal = context, on_dismissal
        self._grace = context.settings.cluster.claim_seconds / 2
        self._looked_at = self._sighted_since = time.monotonic()

    def look(self) -> None:
        """When the database is back from an outage, everyone is late. They get a moment to say that they live."""
        with self._context.database.glance() as db:
            is_one_late = workers.any_expired(db)
        now = time.monotonic()
        if now - self._looked_at > self._grace:
            self._sighted_since = now
        self._looked_at = now
        if is_one_late and now - self._sighted_since > self._grace:
            dismiss_silent_workers(self._context)
            self._on_dismissal()
