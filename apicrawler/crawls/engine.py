"""The threads of a process that owns crawls: the daemon or a foreground command."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from apicrawler.config import Settings
from apicrawler.crawls.chores import Chores
from apicrawler.crawls.clock_steps import ClockWatch
from apicrawler.crawls.committer import Committer
from apicrawler.crawls.context import Context
from apicrawler.crawls.deletion import delete_marked
from apicrawler.crawls.dispatcher import Dispatcher, ThreadDispatcher
from apicrawler.crawls.lifecycle import end_spiders
from apicrawler.crawls.recovery import recover, recover_dead_commands, recover_if_dead
from apicrawler.crawls.reloading import Reloader
from apicrawler.crawls.results.posting import post_results
from apicrawler.crawls.results.sweeping import SWEEP_EVERY, sweep_pins
from apicrawler.crawls.schedule import Schedule
from apicrawler.crawls.spider_files import salvage_files
from apicrawler.crawls.webhooks.sender import Sender
from apicrawler.crawls.wiring import wired
from apicrawler.home import Home
from apicrawler.locks import DAEMON


class Engine:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.committer: Committer = Committer(context, lambda: self.dispatcher.wake(), self._after_commit)
        self._chores = chores = Chores()
        self._has_workers = context.settings.cluster.is_set and context.runner == DAEMON
        self.dispatcher: Dispatcher
        if self._has_workers:
            from apicrawler.crawls.cluster.leading import lead  # its libraries are an extra

            self.dispatcher = lead(context, self.committer, chores)
        else:
            self.dispatcher = ThreadDispatcher(context, self.committer)
        self.schedule: Schedule = Schedule(context, self.wake)
        self.reloader = Reloader(context, self.wake)
        self._spiders_ended = threading.Event()
        self._clock_watch = ClockWatch(context, self.dispatcher, chores.closing, self._times_changed)
        chores.add(self._look_around)
        chores.add(self._clock_watch.look)
        chores.add(self._post_results, sooner=self._spiders_ended)
        if context.runner == DAEMON:
            chores.add(lambda: delete_marked(context, chores.closing))
            chores.add(lambda: sweep_pins(context.home, context.database), every=SWEEP_EVERY)
            chores.add(self.reloader.look)
            chores.add(Sender(context, chores.closing).send_due)

    @property
    def trouble(self) -> str | None:
        """Why crawls stand still, if they do."""
        return (
            self.committer.trouble or self.dispatcher.trouble or self.schedule.trouble or self.dispatcher.slice_trouble
        )

    def start(self) -> None:
        self.context.deliveries.start(foreground=self.context.runner != DAEMON)
        recover(self.context, self.context.runner)
        recover_if_dead(self.context, DAEMON)
        recover_dead_commands(self.context)
        self.committer.start()
        self.dispatcher.start()
        self.schedule.start()
        self._clock_watch.look_back()
        self._chores.start()

    def close(self) -> None:
        self._chores.stop()
        self.schedule.close()
        self.dispatcher.close()
        self.committer.close()
        self._chores.join()
        recover(self.context, self.context.runner)
        self.context.analyses.close_idle(0)
        if self.context.runner != DAEMON:  # the daemon does it when it is back
            post_results(self.context.home, self.context.database)

    def wake(self) -> None:
        """Call this when spiders have been given work, or have been told to stop."""
        self.dispatcher.wake()
        self.committer.poke()

    def _times_changed(self) -> None:
        self.schedule.refresh()
        self.dispatcher.wake()

    def _after_commit(self) -> None:
        if end_spiders(self.context, self.context.runner):
            self.schedule.refresh()
            self._spiders_ended.set()
        if self._has_workers:
            salvage_files(self.context)

    def _post_results(self) -> None:
        post_results(self.context.home, self.context.database, self._chores.closing.is_set)
        self.context.analyses.close_idle()

    def _look_around(self) -> None:
        """Notices what no event announces: another process's doings, a file's age, a step of the clock."""
        self.committer.poke()
        recover_dead_commands(self.context)
        self.dispatcher.cancel_stopped()
        self.schedule.refresh_if_late()


@contextmanager
def running_engine(home: Home, settings: Settings, runner: str, *, idle: bool = False) -> Iterator[Engine]:
    """The caller holds the process lock named `runner`. An idle engine starts no spider and delivers nothing."""
    with ExitStack() as stack:
        engine = Engine(stack.enter_context(wired(home, settings, runner, runner)))
        if not idle:
            engine.start()
            stack.callback(engine.close)
        yield engine
