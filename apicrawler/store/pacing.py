"""The rows in which a cluster keeps its rate limits, budgets and hosts. Each is changed in a turn of its own."""

import time
from collections import defaultdict
from typing import Any, Protocol

from sqlalchemy import Connection, bindparam, delete, select

from apicrawler.dates import DAY, iso
from apicrawler.store import work
from apicrawler.store.dialects import upsert
from apicrawler.store.schema import holds, hosts, limits, usage

_Owner = tuple[str, str]
#: A state as JSON has it.
Plain = dict[str, Any]

_BUCKETS = select(limits.c.bucket, limits.c.state).where(
    limits.c.platform == bindparam("platform"), limits.c.credential == bindparam("credential")
)
_DAYS = select(usage.c.day, usage.c.amount).where(
    usage.c.platform == bindparam("platform"),
    usage.c.credential == bindparam("credential"),
    usage.c.day >= bindparam("since"),
)
_HOLDS = select(holds.c.state).where(
    holds.c.platform == bindparam("platform"), holds.c.credential == bindparam("credential")
)
_HOST = select(hosts.c.state).where(hosts.c.name == bindparam("name"))
_SAVE_HOLDS, _SAVE_HOST = upsert(holds), upsert(hosts)


class Rows[K](Protocol):
    def load(self, db: Connection, key: K, /) -> Plain: ...

    def save(self, db: Connection, key: K, before: Plain, after: Plain, /) -> None: ...

    def survey(self, db: Connection, /) -> dict[K, Plain]: ...


def first_day_that_counts() -> str:
    return iso(time.time() - 33 * DAY)[:10]


def _named(owner: _Owner) -> dict[str, str]:
    return {"platform": owner[0], "credential": owner[1]}


class BucketRows:
    def load(self, db: Connection, owner: _Owner) -> Plain:
        return {row.bucket: row.state for row in db.execute(_BUCKETS, _named(owner))}

    def save(self, db: Connection, owner: _Owner, before: Plain, after: Plain) -> None:
        work.save_limits(db, {(*owner, name): state for name, state in after.items() if state != before.get(name, {})})

    def survey(self, db: Connection) -> dict[_Owner, Plain]:
        owners: dict[_Owner, Plain] = defaultdict(dict)
        for key, state in work.saved_limits(db):
            owners[key[:2]][key[2]] = state
        return owners


class AccountRows:
    def load(self, db: Connection, owner: _Owner) -> Plain:
        days = db.execute(_DAYS, _named(owner) | {"since": first_day_that_counts()})
        return {"days": {row.day: row.amount for row in days}, **(db.scalar(_HOLDS, _named(owner)) or {})}

    def save(self, db: Connection, owner: _Owner, before: Plain, after: Plain) -> None:
        spent = {(*owner, day): total - before["days"].get(day, 0) for day, total in after["days"].items()}
        work.add_usage(db, {entry: amount for entry, amount in spent.items() if amount})
        db.execute(_SAVE_HOLDS, _named(owner) | {"state": {name: after[name] for name in after if name != "days"}})

    def survey(self, db: Connection) -> dict[_Owner, Plain]:
        """Without the holds."""
        owners: dict[_Owner, Plain] = {}
        for entry, amount in work.usage_since(db, first_day_that_counts()).items():
            owners.setdefault(entry[:2], {"days": {}})["days"][entry[2]] = amount
        return owners


class HostRows:
    def load(self, db: Connection, name: str) -> Plain:
        return db.scalar(_HOST, {"name": name}) or {}

    def save(self, db: Connection, name: str, before: Plain, after: Plain) -> None:
        paused_until = after["pause"]["until"] if after["pause"] else 0
        busy_until = max(time.time(), after["last_sent"] + after["interval"], paused_until)
        db.execute(_SAVE_HOST, {"name": name, "state": after, "paused_until": paused_until, "busy_until": busy_until})

    def survey(self, db: Connection) -> dict[str, Plain]:
        """Only those that are paused."""
        return {row.name: row.state for row in db.execute(select(hosts).where(hosts.c.paused_until > time.time()))}


def forget_hosts(db: Connection, idle_since: float) -> None:
    idle = select(hosts.c.name).where(hosts.c.busy_until < idle_since).with_for_update(skip_locked=True)
    db.execute(delete(hosts).where(hosts.c.name.in_(idle)))
