"""A queue and threads for each platform. The queue is the table of partitions, so it survives a restart."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Collection

from apicrawler.crawls.committer import Committer
from apicrawler.crawls.context import Context
from apicrawler.crawls.slices import run_slice
from apicrawler.errors import cause_of
from apicrawler.fetch.calls import Line
from apicrawler.fetch.limits import Delay
from apicrawler.logs import log
from apicrawler.store import claims, groups
from apicrawler.store.claims import Claim

_WATCH_EVERY = 0.1
_LONGEST_SLEEP = 5.0
_TRY_AGAIN = 1.0
_GRACE = 0.3


class Dispatcher(ABC):
    """Watches over the slices of this process. Subclasses say how they get their threads."""

    def __init__(self, context: Context, committer: Committer) -> None:
        self._context, self._committer = context, committer
        self._running: dict[Claim, Line] = {}
        self._changed = threading.Event()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="dispatcher", daemon=True)
        #: Why no work can be handed out at present, if so.
        self.trouble: str | None = None
        self._outage = Delay(0, "")  # by the monotonic clock

    @property
    def slice_trouble(self) -> str | None:
        """What the disk or the database did to a slice, until that has had time to try again."""
        return self._outage.reason if time.monotonic() < self._outage.until + _TRY_AGAIN else None

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._changed.set()

    def running_crawls(self) -> set[int]:
        return {claim.crawl_id for claim in self._running.copy()}

    def cancel(self, crawl_ids: Collection[int], grace: float = _GRACE) -> None:
        for claim, line in self._running.copy().items():
            if claim.crawl_id in crawl_ids:
                line.cancel(grace)

    def cancel_web(self, among: Collection[Claim]) -> None:
        for claim, line in self._running.copy().items():
            if claim in among and claim.partition != groups.API:
                line.cancel(_GRACE)

    def cancel_stopped(self) -> set[int]:
        """Ends the slices of crawls that another process has stopped, and gives those crawls."""
        if not (running := self.running_crawls()):
            return set()
        with self._context.database.read() as db:
            stopped = set(claims.not_running(db, running))
        self.cancel(stopped)
        return stopped

    def close(self) -> None:
        """Lets the slices end. One that hangs is left behind, and recovery takes its claim."""
        self._closing = True
        self.wake()
        self._thread.join()
        self.cancel(self.running_crawls(), grace=1)
        deadline = time.monotonic() + 3
        while self._running and time.monotonic() < deadline:
            self._watch()
            time.sleep(0.01)

    def _run(self) -> None:
        look_at = 0.0
        while not self._closing:
            if self._changed.is_set() or time.monotonic() >= look_at:
                self._changed.clear()
                try:
                    pause, self.trouble = self._hand_out(), None
                except Exception as error:
                    trouble = self._context.redactor.text(f"cannot hand out work: {cause_of(error)}")
                    if trouble != self.trouble:
                        log("crawls").exception("%s", trouble)
                    pause, self.trouble = _TRY_AGAIN, trouble
                look_at = time.monotonic() + pause
            self._watch()
            pause = look_at - time.monotonic()
            self._changed.wait(min(pause, _WATCH_EVERY) if self._running else pause)

    def _watch(self) -> None:
        for line in self._running.copy().values():
            line.cut_if_overdue()

    @abstractmethod
    def _hand_out(self) -> float:
        """Sees to the slices that are due, and says how long it is until the next."""

    def _slice(self, claim: Claim) -> None:
        try:
            if outage := run_slice(self._context, self._committer, claim, self._running[claim]):
                self._outage = Delay(time.monotonic() + outage.until - time.time(), outage.reason)
        finally:
            del self._running[claim]
            self.wake()


class ThreadDispatcher(Dispatcher):
    def _hand_out(self) -> float:
        return min(map(self._fill, self._context.platforms))

    def _fill(self, platform: str) -> float:
        context = self._context
        free = context.settings.of_platform(platform).threads - sum(
            claim.platform == platform for claim in self._running.copy()
        )
        if free <= 0:
            return _LONGEST_SLEEP
        with context.database.read() as db:
            line = claims.first_in_line(db, context.runner, platform, free)
        now = time.time()
        if due := [partition for partition in line if partition.due_at <= now]:
            with context.database.write() as db:
                taken = [claims.take(db, partition, context.process) for partition in due]
            for claim in filter(None, taken):
                self._running[claim] = Line()
                threading.Thread(target=self._slice, args=[claim], name=platform, daemon=True).start()
        return min([_LONGEST_SLEEP, *(partition.due_at - now for partition in line if partition.due_at > now)])
