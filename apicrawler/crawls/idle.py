"""The service of a home that has no daemon. It shows, stops and deletes crawls, and runs none."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection

from apicrawler.config_loading import settings_for_reading
from apicrawler.crawls import views
from apicrawler.crawls.deletion import delete_marked
from apicrawler.crawls.engine import running_engine
from apicrawler.crawls.recovery import recover_dead_commands, recover_if_dead
from apicrawler.crawls.service import Service, wanted_columns
from apicrawler.crawls.views import View
from apicrawler.home import Home
from apicrawler.locks import DAEMON, ProcessLock
from apicrawler.store import crawls
from apicrawler.store.database import Record


class IdleService(Service):
    def list(
        self, *, campaign_id: str | None = None, platform: str | None = None, status: str | None = None
    ) -> Sequence[View]:
        wanted = wanted_columns({"campaign_id": campaign_id, "platform": platform, "status": status})
        self._recover_dead_commands()
        with self._database.read() as db:
            return views.crawl_views(db, self._context.home, crawls.matching(db, wanted, None, 0))

    def show(self, name: str) -> View:
        self._recover_dead_commands()  # or a killed command's crawl would seem to run
        return super().show(name)

    def _recover_dead_commands(self) -> None:
        if not self._context.home.is_read_only():
            recover_dead_commands(self._context)

    def _order_stop(self, db: Connection, crawl: Record, reason: str) -> bool:
        self._context.home.require_writable()  # A cluster's database accepts writes even if the home does not.
        return super()._order_stop(db, crawl, reason)

    def _hurry_to_rest(self, crawl: Record) -> None:
        recover_if_dead(self._context, DAEMON)  # nobody else would end its spider and finish its files

    def delete(self, name: str, *, purge: bool) -> View:
        self._context.home.require_writable()
        recover_if_dead(self._context, DAEMON)
        crawl = super().delete(name, purge=purge)
        delete_marked(self._context, threading.Event())
        return crawl


@contextmanager
def idle_service(home: Home) -> Iterator[IdleService]:
    # Nothing is fetched, so a demo's home may be looked at too.
    settings = settings_for_reading(home)
    # A reader claims no work, so it does not acquire its lock.
    lock = ProcessLock(home, "reader") if home.is_read_only() else ProcessLock.for_command(home)
    try:
        with running_engine(home, settings, lock.name, idle=True) as engine:
            yield IdleService(engine)
    finally:
        lock.release()
