"""Where a slice's outcomes wait for their analysis. The committer never waits for one, so a slow app delays no other
crawl. Each host has a queue of its own, so that it delays no other host either, while threads last."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

from apicrawler.crawls.context import Context
from apicrawler.crawls.results.findings import Subject, examine
from apicrawler.store.database import Record

_THREADS = 8
_MOST_IN_A_QUEUE, _MOST_IN_ALL, _MOST_BYTES = 256, 4096, 64 * 2**20
# A stop takes the claim away soon after this.
_GRACE = 0.3


class _Case(NamedTuple):
    queue: str
    subjects: list[Subject]
    then: Callable[[], None]


class Desk:
    """Only the slice's thread calls it, and `then` runs on that thread: within a queue, in the order of adding."""

    def __init__(self, context: Context, crawl: Record, news: threading.Event | None = None) -> None:
        self._news = news or threading.Event()
        self._stack = ExitStack()
        self.analysis = self._stack.enter_context(context.analyses.of(crawl)) if crawl.spec.get("analysis") else None
        self._threads = ThreadPoolExecutor(_THREADS, "analysis")
        self._lock, self._closed = threading.Lock(), False
        self._cases: dict[str, deque[_Case]] = {}
        # A queue is in here while a thread has it.
        self._waiting: dict[str, deque[Subject]] = {}
        self._sizes: Counter[str] = Counter()
        self._count = self._bytes = 0

    def __bool__(self) -> bool:
        return bool(self._cases)

    def is_full(self, queue: str) -> bool:
        return self._sizes[queue] >= _MOST_IN_A_QUEUE or self._count >= _MOST_IN_ALL or self._bytes >= _MOST_BYTES

    def add(self, queue: str, subjects: list[Subject], then: Callable[[], None]) -> None:
        wanted = [subject for subject in subjects if subject.is_for(self.analysis)] if self.analysis else []
        if not wanted and queue not in self._cases:
            return then()
        case = _Case(queue, wanted, then)
        self._cases.setdefault(queue, deque()).append(case)
        self._weigh(case, 1)
        with self._lock:
            if queue not in self._waiting:
                self._waiting[queue] = deque()
                self._threads.submit(self._work, queue)
            self._waiting[queue] += wanted
        return None

    def hand_on(self, *, unanalysed_too: bool = False) -> None:
        """Passes on what is ready."""
        for queue, cases in list(self._cases.items()):
            while cases and (unanalysed_too or all(subject.analysed for subject in cases[0].subjects)):
                self._weigh(cases[0], -1)
                cases.popleft().then()
            if not cases:
                del self._cases[queue], self._sizes[queue]

    def wait(self, cancelled: threading.Event, while_true: Callable[[], object]) -> None:
        give_up_at = float("inf")
        while time.monotonic() < give_up_at:
            self._news.clear()
            self.hand_on()
            if not while_true():
                return
            if cancelled.is_set():
                give_up_at = min(give_up_at, time.monotonic() + _GRACE)
            self._news.wait(0.05)

    def close(self, cancelled: threading.Event) -> None:
        """Waits for the analysis. Once the slice is cancelled, what is not analysed in a moment is left here."""
        with self._stack:
            try:
                self.wait(cancelled, lambda: self._cases)
            finally:
                self._closed = True
                self._threads.shutdown(wait=False, cancel_futures=True)

    def _weigh(self, case: _Case, sign: int) -> None:
        count = sign * max(len(case.subjects), 1)
        self._sizes[case.queue] += count
        self._count += count
        self._bytes += sign * sum(subject.size for subject in case.subjects)

    def _work(self, queue: str) -> None:
        """One batch, and then the other queues have their turn."""
        assert self.analysis
        with self._lock:
            waiting = self._waiting[queue]
            batch = [waiting.popleft() for _ in range(min(len(waiting), self.analysis.batch_size))]
        examine(self.analysis, batch)
        self._news.set()
        with self._lock:
            if waiting and not self._closed:
                self._threads.submit(self._work, queue)
            else:
                del self._waiting[queue]
