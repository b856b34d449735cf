"""The analyses that are open in this process. They outlive slices, so that an app is not started for each."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from apicrawler.config import Settings
from apicrawler.home import Home
from apicrawler.store.database import Record

if TYPE_CHECKING:
    from apicrawler.analysis.running import Analysis

_LONGEST_IDLE = 90


class Analyses:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home, self._settings = home, settings
        self._lock = threading.Lock()
        self._open: dict[int, Analysis] = {}
        self._users: Counter[int] = Counter()
        self._used_at: dict[int, float] = {}

    @contextmanager
    def of(self, crawl: Record) -> Iterator[Analysis]:
        from apicrawler.analysis.running import Analysis  # its libraries are slow to import

        with self._lock:
            if crawl.id not in self._open:
                self._open[crawl.id] = Analysis(self._home, self._settings, crawl.spec["analysis"])
            self._users[crawl.id] += 1
        try:
            yield self._open[crawl.id]
        finally:
            with self._lock:
                self._users[crawl.id] -= 1
                self._used_at[crawl.id] = time.monotonic()

    def close_idle(self, seconds: float = _LONGEST_IDLE) -> None:
        with self._lock:
            now = time.monotonic()
            idle = [key for key, at in self._used_at.items() if now - at >= seconds and not self._users[key]]
            closing = [self._open.pop(key) for key in idle]
            for key in idle:
                del self._used_at[key], self._users[key]
        for analysis in closing:
            analysis.close()
