"""The threads of a worker. It runs slices and writes their files; the daemon starts and ends the spiders."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from apicrawler.config import Settings
from apicrawler.crawls.chores import Chores
from apicrawler.crawls.cluster.consuming import consuming
from apicrawler.crawls.cluster.lookout import Lookout
from apicrawler.crawls.cluster.membership import Membership
from apicrawler.crawls.cluster.queues import require_broker
from apicrawler.crawls.cluster.tasks import TaskDispatcher
from apicrawler.crawls.committer import Committer
from apicrawler.crawls.context import Context
from apicrawler.crawls.reloading import Reloader
from apicrawler.crawls.spider_files import finish_files
from apicrawler.crawls.wiring import wired
from apicrawler.errors import Error, cause_of
from apicrawler.home import Home
from apicrawler.locks import DAEMON
from apicrawler.logs import log
from apicrawler.store import claims, facts, files, spiders
from apicrawler.store.database import OUTAGES

_OFTEN = 0.25
# Looks for which a cancelled slice may go on. A name look-up cannot be cut off.
_MOST_LOOKS = 8


class _Worker:
    def __init__(self, context: Context, platforms: list[str], threads: int) -> None:
        require_broker(context)
        self._context = context
        self._committer: Committer = Committer(context, lambda: self.dispatcher.wake(), self._finish_ended)
        self.dispatcher: TaskDispatcher = TaskDispatcher(context, self._committer, platforms)
        self._membership = Membership(context, platforms, threads, self._drop_slices)
        self._overstaying: dict[int, int] = {}
        self._chores, self._heart = Chores(), Chores()
        self._heart.add(self._renew, self._membership.renew_every)
        self._chores.add(self._look_around, _OFTEN)
        self._chores.add(Lookout(context, self.dispatcher.wake).look, _OFTEN)
        self._chores.add(Reloader(context, self.dispatcher.wake).look)
        self._chores.add(self._committer.poke)
        self._chores.add(context.analyses.close_idle)

    def start(self) -> None:
        with self._context.database.read() as db:
            if facts.get(db, "audiences") is None:  # its files would be queued for none of the daemon's consumers
                raise Error("no daemon has run on this database yet; start `apicrawler serve` first")
        self._membership.enlist()
        self._renew()
        if trouble := self._membership.trouble:
            self._membership.leave()
            raise Error(f"this machine cannot join: {trouble}")
        for part in (self._heart, self._committer, self.dispatcher, self._chores):
            part.start()

    def close(self) -> None:
        self._chores.stop()
        self.dispatcher.close()
        self._committer.close()
        self._chores.join()
        self._context.analyses.close_idle(0)
        try:
            with self._context.database.write() as db:  # which waits for a last commit that got no answer
                left_open = files.open_by(db, self._context.process)
            finish_files(self._context, left_open)
            self._heart.stop()
            self._heart.join()
            self._membership.leave()
        except OUTAGES as error:
            raise Error(f"the others will finish this worker's files: {cause_of(error)}", status=503) from None

    def run_next(self, platform: str) -> None:
        if not self._membership.trouble:
            self.dispatcher.run_next(platform)

    def _renew(self) -> None:
        self._membership.renew(self._committer.trouble or self.dispatcher.trouble)

    def _drop_slices(self) -> None:
        self.dispatcher.cancel(self.dispatcher.running_crawls(), grace=0)

    def _look_around(self) -> None:
        if not self.dispatcher.running_crawls():  # a busy committer looks by itself
            self._committer.poke()
        stopped = self.dispatcher.cancel_stopped()
        self._overstaying = {crawl_id: self._overstaying.get(crawl_id, 0) + 1 for crawl_id in stopped}
        for crawl_id in (crawl_id for crawl_id, looks in self._overstaying.items() if looks == _MOST_LOOKS):
            with self._context.database.write() as db:
                claims.revoke(db, self._context.process, crawl_id)

    def _finish_ended(self) -> None:
        """The daemon ends a spider once no worker has a file of it open."""
        with self._context.database.read() as db:
            open_files = files.open_by(db, self._context.process)
            ending = set(spiders.at_their_end(db, self._context.runner)) if open_files else set()
        finish_files(self._context, [file for file in open_files if file.spider_id in ending])


@contextmanager
def running_worker(
    home: Home, settings: Settings, platforms: list[str], threads: int, ended: threading.Event
) -> Iterator[str]:
    """Gives its name, which no other worker has had."""
    name = f"worker-{secrets.token_hex(4)}@{socket.gethostname()}"
    with ExitStack() as stack:
        worker = _Worker(stack.enter_context(wired(home, settings, DAEMON, name)), platforms, threads)
        dispatcher = worker.dispatcher
        worker.start()
        stack.enter_context(
            consuming(dispatcher.app, name, dispatcher.queues.values(), threads, worker.run_next, ended)
        )
        stack.callback(worker.close)  # first, since Celery waits for its tasks
        log("cluster").info("%s has joined, for %s", name, ", ".join(platforms))
        yield name
        log("cluster").info("%s is leaving", name)
