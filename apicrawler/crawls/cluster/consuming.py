"""Celery's worker, on a thread: the process's signals and its orderly end stay ours."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery
from celery.worker import state
from kombu.asynchronous import set_event_loop

from apicrawler.crawls.cluster.queues import TASK
from apicrawler.logs import log

# Celery sees that a thread is free for the next message only when its event loop wakes.
_WAKE_EVERY = 0.05
_END_PATIENCE = 3


@contextmanager
def consuming(
    app: Celery, name: str, queues: Collection[str], threads: int, task: Callable[[str], None], ended: threading.Event
) -> Iterator[None]:
    """`ended` is set if Celery is told to stop, by `celery control shutdown`."""
    for library in map(logging.getLogger, ("celery", "kombu")):
        library.handlers, library.propagate = log("cluster").handlers, False
        library.setLevel(logging.WARNING)

    def run_slice(platform: str) -> None:
        task(platform)

    app.task(name=TASK, shared=False)(run_slice)
    app.set_default()  # where the threads of its pool look the task up
    leaving = threading.Event()

    def consume() -> None:
        try:
            # Celery can crash while it lets go of a broker that has died.
            while _run_celery(app, name, queues, threads) and not leaving.wait(1):
                log("cluster").warning("Celery failed, and is started again")
        finally:
            ended.set()

    thread = threading.Thread(target=consume, name="celery", daemon=True)
    thread.start()
    try:
        yield
    finally:
        leaving.set()
        state.should_stop = 0  # type: ignore[assignment]  # an exit status, which its loop looks for
        thread.join(_END_PATIENCE)


def _run_celery(app: Celery, name: str, queues: Collection[str], threads: int) -> bool:
    """True if it ended by a failure."""
    set_event_loop(None)
    controller: Any = app.WorkController(
        hostname=name,
        queues=list(queues),
        pool_cls="threads",
        concurrency=threads,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    controller.timer.call_repeatedly(_WAKE_EVERY, lambda: None)
    try:
        controller.start()
    except Exception:
        log("cluster").exception("Celery could not stop in order")
        return True
    return bool(controller.exitcode)
