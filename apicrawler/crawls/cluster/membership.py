"""A worker's row in the database, which it must keep renewing."""

import os
import socket
import time
from collections.abc import Callable

from sqlalchemy import Connection

from apicrawler.crawls.context import Context
from apicrawler.crawls.spider_files import require_shared_folder
from apicrawler.dates import CLOCK_STEP
from apicrawler.errors import cause_of
from apicrawler.logs import log
from apicrawler.store import claims, work, workers
from apicrawler.version import __version__

_MOST_SKEW = 1.0


class Membership:
    def __init__(self, context: Context, platforms: list[str], threads: int, on_loss: Callable[[], None]) -> None:
        """`on_loss` is called when its claims and its files are no longer its own."""
        self._context, self._platforms, self._threads, self._on_loss = context, platforms, threads, on_loss
        self._seconds = context.settings.cluster.claim_seconds
        self._has_stepped_aside = False
        self.renew_every = min(self._seconds / 8, 1.0)
        #: Why it should take no work at present, if so.
        self.trouble: str | None = None

    def enlist(self) -> None:
        with self._context.database.write() as db:
            self._add_row(db)
            # It may have a credential that the others lacked.
            claims.ask_again_now(db, self._context.runner, time.time(), self._platforms)

    def _add_row(self, db: Connection) -> None:
        about = {"host": socket.gethostname(), "pid": os.getpid(), "version": __version__, "threads": self._threads}
        workers.enlist(
            db, self._context.process, self._seconds, platforms=self._platforms, trouble=self.trouble, **about
        )

    def renew(self, trouble: str | None) -> None:
        lost_folder, asked_at = self._lost_folder(), time.time()
        with self._context.database.glance() as db:  # not behind the writers' lock, which a frozen worker may hold
            their_time = workers.renew(db, self._context.process, self._seconds, self.trouble or trouble)
        if their_time is None:
            log("cluster").warning("%s was silent for too long, and starts afresh", self._context.process)
            self._on_loss()
            return self.enlist()
        skew = workers.skew(asked_at, their_time)
        # Rate limits and waits are times that all the machines read.
        wrong_clock = f"its clock is {skew:.0f} s off the database's; use NTP" if skew > _MOST_SKEW else None
        self.trouble = lost_folder or wrong_clock or trouble
        is_unfit = bool(lost_folder) or skew > CLOCK_STEP
        if is_unfit and not self._has_stepped_aside:
            self._step_aside(their_time)
        self._has_stepped_aside = is_unfit
        return None

    def _lost_folder(self) -> str | None:
        """On a mount that hangs this hangs too, so that the worker goes silent and the others take its work."""
        try:
            require_shared_folder(self._context)
        except OSError as error:
            return cause_of(error)
        return None

    def _step_aside(self, now: float) -> None:
        """Leaves its work to the others, and stays on the list to show why."""
        name, runner = self._context.process, self._context.runner
        log("cluster").error("%s gives up its work: %s", name, self.trouble)
        with self._context.database.write() as db:
            workers.dismiss(db, name)
            self._add_row(db)
            # It may have stored waits by a clock that is far ahead.
            work.retry_now(db, runner, now)
            claims.ask_again_now(db, runner, now)
        self._on_loss()

    def leave(self) -> None:
        with self._context.database.write() as db:
            workers.dismiss(db, self._context.process)
