"""Starts spiders when they are due. The database is the truth about time; APScheduler only wakes us."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC

from apscheduler.schedulers.background import BackgroundScheduler

from apicrawler.crawls.context import Context
from apicrawler.crawls.lifecycle import start_spider
from apicrawler.crawls.staging import needs_staging, start_in_stages
from apicrawler.dates import utc
from apicrawler.errors import cause_of
from apicrawler.logs import log
from apicrawler.store import crawls
from apicrawler.store.database import Record

_STARTS_PER_COMMIT = 20
_STAGED_AT_ONCE = 4
_LATE = 1.0


class Schedule:
    def __init__(self, context: Context, on_start: Callable[[], None]) -> None:
        self._context, self._on_start = context, on_start
        # With no grace time, a late job runs instead of being dropped.
        self._scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults={"misfire_grace_time": None, "max_instances": 100}
        )
        self._starting = threading.Lock()
        self._arming = threading.Lock()
        self._next_at: float | None = None
        self._closed = threading.Event()
        self._stages = ThreadPoolExecutor(_STAGED_AT_ONCE, "staging")
        # The crawls that those threads have. They stay due until their spider starts. Changed under `_arming`.
        self._staged: frozenset[int] = frozenset()
        #: Why the spiders that are due do not start, if so.
        self.trouble: str | None = None

    def start(self) -> None:
        self._scheduler.start()
        self.refresh()

    def close(self) -> None:
        with self._arming:
            self._closed.set()
        with self._starting:
            self._scheduler.shutdown(wait=False)
        self._stages.shutdown(cancel_futures=True)

    def refresh(self) -> None:
        """Call this when a crawl's next start may have changed."""
        with self._arming:
            with self._context.database.read() as db:
                self._next_at = crawls.next_due(db, self._context.runner, self._staged)
            if self._next_at is None or self._next_at > time.time():
                self.trouble = None
            if self._next_at is not None and not self._closed.is_set():
                self._scheduler.add_job(
                    self._start_due, "date", run_date=utc(self._next_at), id="wake", replace_existing=True
                )

    def refresh_if_late(self) -> None:
        """A sleeping scheduler does not notice that the clock stepped forward or the machine was suspended."""
        if self._next_at is not None and self._next_at < time.time() - _LATE and not self._starting.locked():
            self.refresh()

    def _start_due(self) -> None:
        with self._starting:
            try:
                while not self._closed.is_set() and self._start_some():
                    self._on_start()
            except Exception as error:
                trouble = self._context.redactor.text(f"cannot start the spiders that are due: {cause_of(error)}")
                if trouble != self.trouble:
                    log("crawls").exception("%s", trouble)
                self.trouble = trouble
                return  # refresh_if_late tries again
        self.refresh()

    def _start_some(self) -> bool:
        with self._context.database.write() as db:
            now = time.time()  # in the transaction, or it might store a time from before a step that has been seen to
            due = crawls.due(db, self._context.runner, now, _STARTS_PER_COMMIT, self._staged)
            for crawl in due:
                if not needs_staging(crawl):
                    start_spider(db, self._context, crawl, now)
        for crawl in filter(needs_staging, due):
            with self._arming:
                self._staged |= {crawl.id}
            self._stages.submit(self._stage, crawl)
        return bool(due)

    def _stage(self, crawl: Record) -> None:
        try:
            start_in_stages(self._context, crawl, time.time(), self._closed.is_set)
            self._on_start()
        except Exception:
            log("crawls").exception("crawl %s: could not start its spider", crawl.name)
            self._closed.wait(_LATE)  # it is still due
        with self._arming:
            self._staged -= {crawl.id}
            self._next_at = crawl.due_at  # for refresh_if_late, should the refresh fail
        self.refresh()
