"""Waits are stored as times of the wall clock. When that is set back, each would last longer by the step."""

import threading
import time
from collections.abc import Callable

from apicrawler.crawls.context import Context
from apicrawler.crawls.dispatcher import Dispatcher
from apicrawler.crawls.views import timetable_of
from apicrawler.dates import CLOCK_STEP
from apicrawler.logs import log
from apicrawler.store import claims, crawls, notices, work


def _lead() -> float:
    return time.time() - time.monotonic()


class ClockWatch:
    def __init__(
        self, context: Context, dispatcher: Dispatcher, closing: threading.Event, on_change: Callable[[], None]
    ) -> None:
        self._context, self._dispatcher = context, dispatcher
        self._closing, self._on_change = closing, on_change
        self._lead = _lead()

    def look_back(self) -> None:
        """For a step while no process was running. It shows in spiders that started in the future."""
        with self._context.database.read() as db:
            is_behind = crawls.started_after(db, self._context.runner, time.time() + CLOCK_STEP)
        if is_behind:
            log("crawls").warning("the clock is earlier than at the last run")
            self._end_waits()

    def look(self) -> None:
        lead = _lead()
        step = lead - self._lead
        if step > CLOCK_STEP:
            log("crawls").warning("the clock has stepped forward by %.0f s, or the machine was suspended", step)
        elif step < -CLOCK_STEP:
            log("crawls").warning("the clock has stepped back by %.0f s", -step)
            self._follow(-step)
        self._lead = lead

    def _follow(self, seconds: float) -> None:
        with self._context.database.read() as db:
            begun_before = claims.held_on(db, self._context.process, list(self._context.platforms))
        self._end_waits()
        # A slice that read the clock before the step may yet store a time.
        while begun_before and not self._closing.wait(0.1):
            with self._context.database.read() as db:
                begun_before = claims.still_held(db, begun_before)
            self._dispatcher.cancel_web(begun_before)  # those keep their times in memory, and may last for days
        if not self._context.hosts.are_shared:  # else other machines set them, by clocks that need not have stepped
            self._context.hosts.shorten_pauses(seconds, time.time())
        self._end_waits()

    def _end_waits(self) -> None:
        """A retry comes early, once. Rate limits and the pauses of hosts are kept elsewhere, and still hold."""
        runner = self._context.runner
        with self._context.database.write() as db:
            now = time.time()
            for crawl in crawls.started_after(db, runner, now):
                timetable = timetable_of(crawl)
                if (slot := timetable.rewound(crawl.next_slot, now)) != crawl.next_slot:
                    due_at = None if crawl.due_at is None else timetable.time_of(slot)
                    crawls.change(db, crawl.id, crawl.status, next_slot=slot, due_at=due_at)
            work.retry_now(db, runner, now)
            claims.ask_again_now(db, runner, now)
            notices.send_now(db, now)
        self._on_change()
