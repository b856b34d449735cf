"""Runs an app on documents, in worker processes that are kept for as long as they behave."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import astuple

from apicrawler.analysis.apps.confinement import why_not_confined
from apicrawler.analysis.apps.worker import Late, Lost, Program, Reply, Worker
from apicrawler.analysis.base import ERROR, GOOD, TIMEOUT, TRUNCATED, Analysed, Document
from apicrawler.config import AppSettings

# An app that cannot start is tried again at once, until it has failed this often or wasted this long. Then it rests.
_FAILED_STARTS, _WASTED_SECONDS = 3, 5
_REST_FOR_EACH_WASTED_SECOND, _SHORTEST_REST = 10, 30


class AppPool:
    def __init__(self, program: Program, settings: AppSettings) -> None:
        self._program, self._settings = program, settings
        # A confined process dies with the thread that started it, and the callers' threads come and go.
        self._parent = ThreadPoolExecutor(1, "apps")
        self._changed = threading.Condition()
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        self._is_starting = self._is_closed = False
        self._failed_starts, self._wasted, self._rests_until = 0, 0.0, 0.0

    def analyse(self, document: Document) -> Analysed:
        analysed = Analysed(ERROR)
        if worker := self._acquire(analysed):
            is_fit = False
            try:
                is_fit = self._run(worker, document, analysed)
            finally:
                self._release(worker, is_fit)
        return analysed

    def load_problem(self) -> str | None:
        """Loads the app without initializing it, which may need a crawl's properties."""
        analysed = Analysed(ERROR)
        return None if self._start(analysed, initialize=False) else analysed.printed.strip()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            for worker in self._workers:
                worker.kill()
            idle, self._idle = self._idle, []
            self._changed.notify_all()
        for worker in idle:
            self._release(worker, False)
        self._parent.shutdown()

    def _run(self, worker: Worker, document: Document, analysed: Analysed) -> bool:
        """Whether the worker can take another document."""
        stage, analysed.status = "parse", GOOD
        try:
            worker.order(astuple(document), self._settings.document_seconds)
            parsed, _ = worker.reply()
            analysed.links, analysed.links_ms = parsed.links, parsed.ms
            _note_error(analysed, worker, stage, parsed, document)
            stage = "process"
            processed, result = worker.reply()
        except Lost as lost:
            is_late = isinstance(lost, Late)
            analysed.status = TIMEOUT if is_late else ERROR
            counter = "document_timeouts" if is_late else f"{stage}_general_exceptions"
            _count(analysed, counter, f"{worker.printed()}{document.url}: {lost}")
            return False
        analysed.process_ms = processed.ms
        if processed.has_result:
            analysed.result = result[: self._program.max_result_bytes]
            if len(result) > self._program.max_result_bytes:
                analysed.status = TRUNCATED
        _note_error(analysed, worker, stage, processed, document)
        analysed.printed += worker.printed()
        return not (parsed.spent or processed.spent)

    def _acquire(self, analysed: Analysed) -> Worker | None:
        with self._changed:
            while True:
                if self._is_closed:
                    return None
                if self._idle:
                    return self._idle.pop()
                may_start = not self._is_starting and time.monotonic() >= self._rests_until
                if may_start and len(self._workers) < self._settings.processes:
                    break
                if not (self._workers or self._is_starting):
                    return None
                self._changed.wait()
            self._is_starting = True
        began, worker = time.monotonic(), None
        try:
            worker = self._start(analysed)
        finally:
            with self._changed:
                self._is_starting = False
                if worker:
                    self._failed_starts, self._wasted = 0, 0
                else:
                    self._note_failed_start(time.monotonic() - began, analysed)
                others_run = bool(self._workers)
                self._changed.notify_all()
        return worker or (self._acquire(analysed) if others_run else None)

    def _note_failed_start(self, seconds: float, analysed: Analysed) -> None:
        self._failed_starts += 1
        self._wasted += seconds
        if self._failed_starts >= _FAILED_STARTS or self._wasted >= _WASTED_SECONDS:
            rest = max(self._wasted * _REST_FOR_EACH_WASTED_SECOND, _SHORTEST_REST)
            self._rests_until = time.monotonic() + rest
            analysed.printed += f"The app is not started again for {rest:.0f} s.\n"

    def _start(self, analysed: Analysed, *, initialize: bool = True) -> Worker | None:
        try:
            obstacle = why_not_confined(self._program.home)
            if obstacle and not self._program.may_run_unconfined:
                raise RuntimeError(f"it must be confined, but {obstacle}")
            worker = self._parent.submit(Worker, self._program, confined=not obstacle).result()
        except (OSError, RuntimeError) as error:
            _count(analysed, "load_errors", f"The app was not started: {error}")
            return None
        if obstacle:
            analysed.printed += f"The app runs unconfined: {obstacle}.\n"
        with self._changed:
            self._workers.add(worker)
        deadline = time.monotonic() + self._settings.initialize_seconds
        try:
            for order in (worker.setup, None) if initialize else (worker.setup,):
                worker.order(order, max(deadline - time.monotonic(), 0))
                if (problem := worker.reply()[0].error) is not None:
                    raise Lost(problem)
        except Lost as lost:
            is_late = isinstance(lost, Late)
            analysed.status = TIMEOUT if is_late else ERROR
            counter = "initialize_timeouts" if is_late else "load_errors"
            _count(analysed, counter, f"{worker.printed()}The app did not start: {lost}")
            self._release(worker, False)
            return None
        analysed.printed += worker.printed()
        if not initialize:
            self._release(worker, False)
        return worker

    def _release(self, worker: Worker, is_fit: bool) -> None:
        with self._changed:
            self._changed.notify_all()
            if is_fit and not self._is_closed:
                return self._idle.append(worker)
            self._workers.discard(worker)
        worker.close()


def _note_error(analysed: Analysed, worker: Worker, stage: str, reply: Reply, document: Document) -> None:
    if reply.error is not None:
        analysed.status = ERROR
        counter = f"{stage}_{'security' if reply.refused else 'general'}_exceptions"
        _count(analysed, counter, f"{worker.printed()}{document.url}: {reply.error}")


def _count(analysed: Analysed, counter: str, message: str) -> None:
    analysed.incidents[counter] = analysed.incidents.get(counter, 0) + 1
    analysed.printed += message + "\n"
