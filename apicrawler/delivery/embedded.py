"""The default triple store: an index of the N-Quads files, kept by child processes."""

import secrets
import shutil
import signal
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from apicrawler.config import TripleStoreSettings
from apicrawler.delivery.base import (
    EMBEDDED,
    Parcel,
    Receipt,
    Rejection,
    SparqlQuery,
    SparqlResult,
    TripleStore,
    Unavailable,
)
from apicrawler.delivery.oxigraph.child import DAMAGED, Child, Died
from apicrawler.delivery.queries import check_query
from apicrawler.errors import Error
from apicrawler.home import Home, make_folder, sync_folder, write_atomically
from apicrawler.locks import ProcessLock
from apicrawler.logs import log

QUERY_MEMORY_MB = 1024
_OTHER_PROCESS_SECONDS = 5
_TURN_SECONDS = 30
_SCAN_EVERY = 3600
_DISCARD_TIMEOUT = 60
_STORE_NAME, _COMPLETE_MARKER = "triple-store", "whole"


def _unavailable(problem: str) -> Error:
    return Error(f"the embedded triple store {problem}", code="store_unavailable", status=503)


def discard_store(home: Home, wake_owner: Callable[[], None], closing: threading.Event) -> None:
    """Remove the store's files, so that it is filled again. Oxigraph keeps the strings of deleted triples on disk.

    Return early if `closing` is set. Raise TimeoutError if the process that has the store open does not discard it.
    """
    directory, lock = home.data / _STORE_NAME, ProcessLock(home, _STORE_NAME)
    marker, deadline = directory / _COMPLETE_MARKER, time.monotonic() + _DISCARD_TIMEOUT
    marker.unlink(missing_ok=True)
    wake_owner()
    while not lock.acquire():
        # The owner discards a store that has no marker, and then marks the new one.
        if marker.exists() or closing.wait(0.05):
            return
        if time.monotonic() > deadline:
            raise TimeoutError("the embedded triple store is in use by another process, which has not discarded it")
    try:
        if directory.exists():
            marker.unlink(missing_ok=True)
            sync_folder(directory)
            shutil.rmtree(directory)
            sync_folder(home.data)
    finally:
        lock.release()


class EmbeddedStore(TripleStore):
    name = address = EMBEDDED
    in_foreground = False
    batch_bytes = 20 << 20

    def __init__(self, home: Home, settings: TripleStoreSettings) -> None:
        self._settings = settings
        self._folder = home.data / _STORE_NAME
        # While this file is there, every triple is in the store or in its backlog.
        self._whole = self._folder / _COMPLETE_MARKER
        self._snapshots = self._folder / "snapshots"
        self._ownership, self._is_owner = ProcessLock(home, _STORE_NAME), False
        self._turn = threading.Lock()
        self._writer: Child | None = None
        self._readers: set[Child] = set()
        self._closed = False
        self._next_scan = 0.0

    def is_new(self) -> bool:
        return not self._whole.exists() or self._has_lost_database()

    def refill_queued(self) -> None:
        with self._delivering():
            self._discard()
            write_atomically(self._whole, b"")

    def send(self, parcels: Sequence[Parcel]) -> Receipt:
        contents = defaultdict(list)
        for parcel in parcels:
            contents[parcel.graph].append(parcel.content)
        receipt = Receipt(0)
        for graph, parts in contents.items():
            with self._delivering():
                reply, _ = self._running_writer().ask("add", b"".join(parts), graph=graph)
            receipt.delivered += reply["delivered"]
            receipt.rejections += [Rejection(graph, line, reason) for line, reason in reply["rejected"]]
        return receipt

    def replace(self, graph: str, ntriples: bytes) -> None:
        with self._delivering():
            reply, _ = self._running_writer().ask("replace", ntriples, graph=graph)
        for line, reason in reply["rejected"]:
            log(self.name).warning("left out of %s: %s: %s", graph, line, reason)

    def query(self, query: SparqlQuery) -> SparqlResult:
        check_query(query.text)
        seconds = self._settings.query_seconds
        try:
            with self._reader() as reader:
                reply, body = reader.ask(
                    "query",
                    seconds=seconds,
                    text=query.text,
                    accept=query.accept,
                    default=list(query.default_graphs),
                    named=list(query.named_graphs),
                    result_mb=self._settings.max_result_mb,
                    memory_mb=QUERY_MEMORY_MB,
                )
            return SparqlResult(reply["type"], body)
        except TimeoutError:
            problem = f"the query was cut off after {seconds:g} s (triple_store.query_seconds)"
            error = Error(problem, code="query_timeout", status=504)
        except Died as death:
            if death.status not in (-signal.SIGSEGV, -signal.SIGABRT):
                raise _unavailable(f"could not answer: {death}") from None
            problem = f"the query is nested too deeply, or needs more than {QUERY_MEMORY_MB:,} MB of memory"
            error = Error(problem, code="query_too_complex")
        # At a damaged block Oxigraph can repeat its error without end, which looks just like a runaway query.
        if time.monotonic() >= self._next_scan:
            self._next_scan = time.monotonic() + _SCAN_EVERY
            threading.Thread(target=self._scan, name="triple-store-scan", daemon=True).start()
        raise error

    def close(self) -> None:
        self._closed = True
        for child in [self._writer, *self._readers.copy()]:
            if child:
                child.kill()
        with self._turn:
            self._stop_writer()
            self._ownership.release()

    def _scan(self) -> None:
        try:
            with self._reader() as reader:
                reader.ask("scan")
        except (Error, Died, OSError) as error:
            if not self._closed:
                log(self.name).warning("while looking for damage: %s", error)

    @contextmanager
    def _reader(self) -> Iterator[Child]:
        """A process of its own, on a snapshot of its own."""
        snapshot = self._snapshots / secrets.token_hex(8)
        with ExitStack() as cleanup:
            cleanup.callback(shutil.rmtree, snapshot, ignore_errors=True)
            with self._my_turn(_TURN_SECONDS):
                writer = self._running_writer()
                make_folder(self._snapshots)
                writer.ask("snapshot", folder=str(snapshot))
            reader = cleanup.enter_context(closing(Child()))
            self._readers.add(reader)
            cleanup.callback(self._readers.discard, reader)
            self._check_open()
            try:
                reader.ask("open", seconds=_TURN_SECONDS, role="reader", folder=str(snapshot))
                yield reader
            except Error as error:
                if error.code == DAMAGED and snapshot.exists():  # else the store was discarded meanwhile
                    self._whole.unlink(missing_ok=True)
                raise

    @contextmanager
    def _delivering(self) -> Iterator[None]:
        try:
            with self._my_turn():
                yield
        except Error as error:
            raise Unavailable(str(error)) from None

    @contextmanager
    def _my_turn(self, seconds: float = -1) -> Iterator[None]:
        """Sole use of the writer and its folder, among threads and among processes."""
        if not self._turn.acquire(timeout=seconds):
            raise _unavailable("is busy with a large change; try again")
        try:
            self._check_open()
            self._take_ownership()
            yield
        except Died as death:
            raise _unavailable(f"stopped: {death}") from None
        except Error as error:
            if error.code == DAMAGED:
                self._discard()
            else:  # after a failed write, RocksDB refuses all others until it is opened again
                self._stop_writer()
            raise
        finally:
            self._turn.release()

    def _check_open(self) -> None:
        if self._closed:
            raise _unavailable("is closing")

    def _take_ownership(self) -> None:
        if not self._is_owner:
            if not self._ownership.acquire(_OTHER_PROCESS_SECONDS):
                raise _unavailable("is in use by another process on this home; ask that one, or wait until it ends")
            self._is_owner = True
            shutil.rmtree(self._snapshots, ignore_errors=True)  # left by a process that was killed

    def _has_lost_database(self) -> bool:
        was_opened = self._writer is not None or (self._folder / "writes").exists()
        return was_opened and not (self._folder / "db" / "CURRENT").exists()

    def _running_writer(self) -> Child:
        if self._has_lost_database():
            self._discard()
        if self._writer is None or not self._writer.is_alive():
            self._stop_writer()
            make_folder(self._folder)
            writer = Child()
            try:
                writer.ask("open", role="writer", folder=str(self._folder))
            except BaseException:
                writer.close()
                raise
            self._writer = writer
            self._check_open()
        return self._writer

    def _stop_writer(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None

    def _discard(self) -> None:
        self._stop_writer()
        if self._folder.exists():
            self._whole.unlink(missing_ok=True)  # first, so that half a store never passes for a whole one
            sync_folder(self._folder)
            shutil.rmtree(self._snapshots, ignore_errors=True)
            if (self._folder / "db").exists():
                shutil.rmtree(self._folder / "db")
            (self._folder / "writes").unlink(missing_ok=True)
