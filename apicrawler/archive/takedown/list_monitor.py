"""The daemon's thread that applies a takedown list which is newer than the database."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from apicrawler.crawls import takedown_list
from apicrawler.crawls.chores import Chores
from apicrawler.crawls.context import Context
from apicrawler.crawls.spider_files import require_shared_folder
from apicrawler.errors import Conflict
from apicrawler.logs import log

_MIN_RETRY_SECONDS, _MAX_RETRY_SECONDS = 5, 3600


class _ListMonitor:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._file_version: tuple[int, int, int] | None = None
        self._thread: threading.Thread | None = None
        self._retry_at, self._retry_seconds = 0.0, _MIN_RETRY_SECONDS

    def check_list(self) -> None:
        home = self._context.home
        if (file_version := self._get_file_version()) != self._file_version:
            require_shared_folder(self._context)
            takedown_list.synchronize_list(home, self._context.database)
            self._file_version = file_version
        if self._thread and self._thread.is_alive():
            return
        if not takedown_list.has_pending_marker(home):
            self._retry_at, self._retry_seconds = 0.0, _MIN_RETRY_SECONDS
        elif time.monotonic() >= self._retry_at:
            # Shutdown does not wait for this thread: a takedown can be killed at any point and repeated.
            self._thread = threading.Thread(target=self._apply_list, name="takedown-list", daemon=True)
            self._thread.start()

    def _get_file_version(self) -> tuple[int, int, int] | None:
        try:
            status = takedown_list.get_list_path(self._context.home).stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _apply_list(self) -> None:
        from apicrawler.archive.takedown.forgetting import apply_list

        try:
            receipt = apply_list(self._context, set(), confirmed=True)
        except Conflict as error:
            log("crawls").warning("the takedown list will be applied later: %s", error)
        except Exception:
            log("crawls").exception("the takedown list could not be applied, and will be retried")
        else:
            log("crawls").warning("applied the takedown list: receipt %s is %s", receipt["id"], receipt["status"])
            for problem in receipt["problems"]:
                log("crawls").error("takedown %s: %s", receipt["id"], problem)
        self._retry_at = time.monotonic() + self._retry_seconds
        self._retry_seconds = min(2 * self._retry_seconds, _MAX_RETRY_SECONDS)


@contextmanager
def monitor_takedown_list(context: Context) -> Iterator[None]:
    periodic_tasks = Chores()
    periodic_tasks.add(_ListMonitor(context).check_list)
    periodic_tasks.start()
    try:
        yield
    finally:
        periodic_tasks.stop()
        periodic_tasks.join()
