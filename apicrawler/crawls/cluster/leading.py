"""What the daemon does in a cluster, in place of running slices."""

import signal
import time
from typing import get_args

from apicrawler.config import Event
from apicrawler.crawls.chores import Chores
from apicrawler.crawls.cluster.lookout import Lookout
from apicrawler.crawls.cluster.queues import QueueDispatcher, require_broker
from apicrawler.crawls.cluster_budgets import publish_budgets
from apicrawler.crawls.committer import Committer
from apicrawler.crawls.context import Context
from apicrawler.errors import Error
from apicrawler.logs import log
from apicrawler.store import facts, outbox
from apicrawler.store.postgres import PostgresDatabase

_OFTEN = 0.25
_START_PATIENCE = 2
# After a break in the network, the database takes up to a minute to notice that our own old connection is gone.
_RETURN_PATIENCE = 120


def lead(context: Context, committer: Committer, chores: Chores) -> QueueDispatcher:
    """Raises an Error if the database has a daemon already, the broker cannot be used, or the clock is wrong."""
    require_broker(context)
    _postgres(context).check_clock()
    title, audiences = _Title(context), _Audiences(context)
    title.take()
    audiences.publish()
    publish_budgets(context)
    dispatcher = _DaemonsDispatcher(context, committer, list(context.platforms))
    chores.add(title.keep)
    chores.add(audiences.publish, _OFTEN)
    chores.add(Lookout(context, dispatcher.wake).look, _OFTEN)
    chores.add(committer.poke, _OFTEN)  # nothing tells it when workers are done with a spider
    return dispatcher


def _postgres(context: Context) -> PostgresDatabase:
    assert isinstance(context.database, PostgresDatabase)
    return context.database


class _DaemonsDispatcher(QueueDispatcher):
    def _hand_out(self) -> float:
        _postgres(self._context).check_clock()  # the work of a spider that it starts is due by its clock
        return super()._hand_out()


class _Title:
    def __init__(self, context: Context) -> None:
        self._database = _postgres(context)
        self._refused_at: float | None = None

    def _is_lost(self, patience: float) -> bool:
        self._refused_at = None if self._database.be_the_daemon() else self._refused_at or time.monotonic()
        return self._refused_at is not None and time.monotonic() > self._refused_at + patience

    def take(self) -> None:
        while not self._is_lost(_START_PATIENCE):
            if self._refused_at is None:
                return
            time.sleep(0.1)
        raise Error("another daemon is running on the cluster's database; a cluster has one, and many workers")

    def keep(self) -> None:
        if self._is_lost(_RETURN_PATIENCE):
            log("cluster").error("another daemon has taken over the cluster's database, so this one ends")
            signal.raise_signal(signal.SIGTERM)


class _Audiences:
    """Workers queue files and alarms for the daemon's consumers, of which their own settings need not know."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._published: dict[str, list[str]] = {}

    def publish(self) -> None:
        context = self._context
        audiences = {output.name: context.deliveries.takers_of(output.name) for output in context.outputs}
        audiences |= {event: context.events.receivers_of(event) for event in get_args(Event)}
        if audiences != self._published:
            with context.database.write() as db:
                facts.put(db, "audiences", audiences)
                for output in context.outputs:
                    for consumer in audiences[output.name]:
                        outbox.queue_open_files(db, consumer, output.name)
            self._published = audiences
