"""Rate limits, budgets and politeness to hosts: in memory on one machine, in the database in a cluster."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, cast

from apicrawler.config import Settings
from apicrawler.crawls.chores import Chores
from apicrawler.crawls.shared_states import SharedStates
from apicrawler.crawls.web.hosts import Host, Hosts
from apicrawler.fetch.budgets import Account, Entry, Ledger
from apicrawler.fetch.limits import Buckets, Limiter
from apicrawler.fetch.pending_costs import PendingCosts
from apicrawler.store import pacing, work
from apicrawler.store.database import OUTAGES, Database

if TYPE_CHECKING:
    from apicrawler.store.postgres import PostgresDatabase

_CATCH_UP_EVERY = 0.5
_PULSE_EVERY = 0.1
_FORGET_EVERY = 60
# Until then, a host's last request and its failures in a row still count.
_FORGET_AFTER = 3600
# A refresh, a login and the call itself.
_SENDS_IN_A_CALL = 3


@contextmanager
def open_pacing(database: Database, settings: Settings, run_directory: Path) -> Iterator[tuple[Limiter, Ledger, Hosts]]:
    def load_usage() -> dict[Entry, float]:
        with database.read() as db:
            return work.usage_since(db, pacing.first_day_that_counts())

    if not settings.cluster.is_set:
        with database.read() as db:
            limits = work.saved_limits(db)
        with closing(PendingCosts(run_directory / "budgets", load_usage)) as pending_costs:
            yield Limiter(limits), Ledger(load_usage(), pending_costs=pending_costs), Hosts()
        return
    postgres, lease = cast("PostgresDatabase", database), settings.cluster.claim_seconds
    buckets = SharedStates(postgres, Buckets, pacing.BucketRows())
    accounts = SharedStates(postgres, Account, pacing.AccountRows(), durable=True)
    host_states = SharedStates(postgres, Host, pacing.HostRows())
    hosts = Hosts(host_states, lease)

    def catch_up() -> None:
        for states in (accounts, buckets, host_states):
            states.catch_up()

    def renew() -> None:
        with suppress(*OUTAGES):
            hosts.renew()

    def forget() -> None:
        with suppress(*OUTAGES), database.glance() as db:
            pacing.forget_hosts(db, time.time() - _FORGET_AFTER)

    chores = Chores()
    chores.add(catch_up, _CATCH_UP_EVERY)
    chores.add(renew, lease / 8)
    chores.add(hosts.pulse, _PULSE_EVERY)
    chores.add(forget, _FORGET_EVERY)
    chores.start()
    try:
        longest_call = lease + _SENDS_IN_A_CALL * settings.fetch.timeout_seconds
        yield Limiter(states=buckets), Ledger({}, states=accounts, longest_call=longest_call), hosts
    finally:
        chores.stop()
        chores.join()
        catch_up()
