"""Works off one consumer's backlog, in a thread of its own, so that a slow consumer slows nothing else."""

import threading
import time

from apicrawler.delivery.base import Consumer, Parcel, Receipt, Rejection, Unavailable, graph_of
from apicrawler.delivery.parcels import read_members
from apicrawler.home import Home
from apicrawler.locks import ProcessLock
from apicrawler.logs import log, printable
from apicrawler.outputs.files import FileDamaged
from apicrawler.redaction import Redactor
from apicrawler.store import outbox
from apicrawler.store.database import Database, Record

_LOOK_EVERY = 1.0
_LONGEST_BACKOFF = 15.0
_FILES_AT_ONCE = 500
_GRAPH_FAILURES_A_ROUND = 3
# Waiting does not cure these, and the files behind such a one must not wait for it.
_UNREADABLE = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError, FileDamaged)


class Courier:
    def __init__(self, consumer: Consumer, home: Home, database: Database, redactor: Redactor) -> None:
        self.consumer = consumer
        self._home, self._database, self._redactor = home, database, redactor
        self._lock = ProcessLock(home, f"delivery-{consumer.name}")
        self._has_lock = False
        self._wanted, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=consumer.name, daemon=True)
        self._progress = threading.Condition()
        # When the latest round began that found no graph to replace, that found nothing at all, and that failed.
        self._graphs_done_at = self._idle_at = self._failed_at = 0.0

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wanted.set()

    def catch_up(self, seconds: float, *, graphs_only: bool = False) -> bool:
        """Waits until what is in the backlog now has gone out. False if that failed or takes longer."""
        asked_at = time.monotonic()

        def done() -> bool:
            return (self._graphs_done_at if graphs_only else self._idle_at) >= asked_at

        self.wake()
        with self._progress:
            self._progress.wait_for(lambda: done() or self._failed_at >= asked_at, seconds)
            return done()

    def close(self) -> None:
        self._closing.set()
        self._wanted.set()
        if self._thread.is_alive():
            self._thread.join(0.5)
        self.consumer.close()
        if self._thread.is_alive():
            self._thread.join(1)
        self._lock.release()

    def _run(self) -> None:
        pause = _LOOK_EVERY
        while not self._closing.is_set():
            self._wanted.clear()
            began = time.monotonic()
            try:
                # One process at a time delivers. Another's courier serves our crawls too.
                self._has_lock = self._has_lock or self._lock.acquire()
                if self._has_lock and self._round(began):
                    pause = _LOOK_EVERY
                    continue
                if not self._has_lock:
                    self._watch_the_other(began)
            except Exception as error:
                if self._closing.is_set():
                    return
                self._note_failure(error)
                self._reached(failed=began)
            pause = min(pause * 2, _LONGEST_BACKOFF) if self._failed_at >= began else _LOOK_EVERY
            self._wanted.wait(pause)

    def _watch_the_other(self, began: float) -> None:
        with self._database.read() as db:
            if not outbox.next_replacement(db, self.consumer.name):
                self._reached(graphs_done=began, idle=0 if outbox.waiting(db, self.consumer.name, 1) else began)

    def _reached(self, *, graphs_done: float = 0, idle: float = 0, failed: float = 0) -> None:
        with self._progress:
            self._graphs_done_at = max(self._graphs_done_at, graphs_done)
            self._idle_at, self._failed_at = max(self._idle_at, idle), max(self._failed_at, failed)
            self._progress.notify_all()

    def _round(self, began: float) -> bool:
        """False if no file was waiting."""
        consumer = self.consumer
        if consumer.is_new():
            with self._database.write() as db:
                outbox.queue_files(db, consumer.name, consumer.output)
                outbox.queue_kept_graphs(db, consumer.name)
                outbox.forget_rejections(db, consumer.name)
            consumer.refill_queued()
        graphs_done = self._replace_graphs(began)
        with self._database.read() as db:
            waiting = outbox.waiting(db, consumer.name, _FILES_AT_ONCE)
            if outbox.next_replacement(db, consumer.name):  # emptying a graph later would undo its files
                waiting = [file for file in waiting if not outbox.awaits_replacement(db, consumer.name, graph_of(file))]
        if waiting:
            self._deliver(list(waiting))
        elif graphs_done:
            self._reached(idle=began)
        return bool(waiting)

    def _replace_graphs(self, began: float) -> bool:
        """False if one failed. It is tried again, and holds up neither the other graphs nor their files."""
        name, last_id, failures = self.consumer.name, 0, 0
        while failures < _GRAPH_FAILURES_A_ROUND:
            with self._database.read() as db:
                replacement = outbox.next_replacement(db, name, last_id)
            if replacement is None:
                break
            try:
                self.consumer.replace(replacement.graph, replacement.ntriples)
            except Unavailable as error:
                if self._closing.is_set():
                    raise
                self._note_failure(error)
                last_id, failures = replacement.id, failures + 1
                continue
            with self._database.write() as db:
                outbox.replaced(db, replacement.id)
                outbox.note_success(db, name, 0, time.time())
        if failures:
            self._reached(failed=began)
        else:
            self._reached(graphs_done=began)
        return not failures

    def _deliver(self, waiting: list[Record]) -> None:
        consumer, room = self.consumer, self.consumer.batch_bytes
        parcels, unreadable, offsets, graphs = [], [], {}, {}
        for file in waiting:
            graph = graphs[file.id] = graph_of(file)
            try:
                content, offsets[file.id] = read_members(self._home.crawls / file.path, file.offset, file.length, room)
            except _UNREADABLE as error:
                unreadable.append(Rejection(graph, file.path, f"the file cannot be read: {error}"))
                offsets[file.id] = file.length
                continue
            parcels.append(Parcel(file.campaign, file.platform, graph, content))
            room -= len(content)
            if room <= 0:
                break
        receipt = consumer.send(parcels) if parcels else Receipt(0)
        rejections = [(r.graph, self._worded(r.item), self._worded(r.reason)) for r in unreadable + receipt.rejections]
        now = time.time()
        with self._database.write() as db:
            moved = outbox.advance(db, offsets)
            # Nothing of a crawl that was purged meanwhile may be kept, not even a rejected line.
            withdrawn = {graph for delivery, graph in graphs.items() if delivery not in moved}
            rejections = [rejection for rejection in rejections if rejection[0] not in withdrawn]
            outbox.set_aside(db, consumer.name, rejections, now)
            if parcels:
                outbox.note_success(db, consumer.name, receipt.delivered, now)
            if receipt.commit and not withdrawn:
                receipt.commit(db)
        log(consumer.name).info("delivered %d, set aside %d", receipt.delivered, len(rejections))
        for _, item, reason in rejections:
            log(consumer.name).warning("set aside %s: %s", item, reason)

    def _note_failure(self, error: Exception) -> None:
        expected = isinstance(error, Unavailable)
        problem = self._worded(str(error) if expected else repr(error))
        log(self.consumer.name).warning("%s", problem, exc_info=not expected)
        try:
            with self._database.write() as db:
                outbox.note_error(db, self.consumer.name, problem, time.time())
        except Exception:  # a full disk, say; the log has it
            log(self.consumer.name).exception("could not record the failure")

    def _worded(self, text: str) -> str:
        return printable(self._redactor.text(text))[:4000]
