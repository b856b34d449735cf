"""Queries on a spider's requests, on the items that a crawl has seen, and on rate limits and spending."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import (
    BigInteger,
    Connection,
    bindparam,
    case,
    false,
    literal,
    select,
    true,
    update,
)

from apicrawler.model import Request
from apicrawler.store import groups, tallies
from apicrawler.store.claims import Claim
from apicrawler.store.dialects import cells_of, each_of, insert_new, many, upsert, with_keys
from apicrawler.store.schema import DONE, PENDING, RUNNING, crawls, limits, requests, seen, spiders, usage


class Task(Struct):
    """A request and how it has fared."""

    request: Request
    key: int
    status: str = PENDING
    attempts: int = 0
    due_at: float = 0

    @classmethod
    def of(cls, request: Request) -> Task:
        return cls(request, request.key)


_SET_STATUS = (
    update(requests)
    .where(requests.c.spider_id == bindparam("spider"), requests.c.key == bindparam("request"))
    .values(body=case((bindparam("is_done"), None), else_=requests.c.body))
)
_SEEN = select(seen.c.key).where(
    with_keys((seen.c.crawl_id == bindparam("crawl")) & (seen.c.scope == bindparam("within")), seen.c.key, "keys")
)
# In one query, since a spider's next request waits for it.
_KNOWN = _SEEN.add_columns(true()).union_all(
    select(requests.c.key, false()).where(
        with_keys(requests.c.spider_id == bindparam("spider"), requests.c.key, "requests")
    )
)
_ADD_SEEN = insert_new(seen).from_select(
    ["key", "crawl_id", "scope"],
    # SQLite needs a WHERE here to tell ON CONFLICT from a join's ON.
    each_of("keys")
    .add_columns(bindparam("crawl", type_=BigInteger), bindparam("within", type_=BigInteger))
    .where(true()),
)
# One statement for all: with one for each row, the write lock is held while the interpreter changes hands.
_cells = cells_of("rows", str, str, int, int, str, bytes)
_ADD_REQUESTS = insert_new(requests).from_select(
    ["partition", "host", "depth", "key", "target", "body", "spider_id", "status"],
    select(*_cells, bindparam("spider", type_=BigInteger), literal(PENDING)).where(true()),
)
_ADD_USAGE = upsert(usage, adding=True).returning(usage.c.amount)


def _place_of(db: Connection, request: Request) -> tuple[str, str]:
    """Its partition and its host."""
    if request.depth is None:
        return groups.API, ""
    host = request.path.split("/", 3)[2]
    return groups.of_host(db, host), host


def add_requests(db: Connection, spider_id: int, tasks: Iterable[Task]) -> None:
    rows = [
        (
            *_place_of(db, task.request),
            task.request.depth or 0,
            task.key,
            task.request.target,
            msgspec.json.encode(task.request).decode(),
        )
        for task in tasks
    ]
    if rows:
        added = db.execute(_ADD_REQUESTS, {"spider": spider_id, "rows": many(rows)})
        tallies.add(db, spider_id, added.rowcount)
    # SQLite's JSON functions end a string at a NUL.
    for *_, key, target, _ in (row for row in rows if "\0" in row[4]):
        this = update(requests).where(requests.c.spider_id == spider_id, requests.c.key == key)
        db.execute(this.where(requests.c.target == target.partition("\0")[0]).values(target=target))


def update_requests(db: Connection, spider_id: int, tasks: Sequence[Task]) -> None:
    rows = [
        {
            "spider": spider_id,
            "request": task.key,
            "is_done": task.status == DONE,
            "status": task.status,
            "attempts": task.attempts,
            "due_at": task.due_at,
        }
        for task in tasks
    ]
    if rows:
        with tallies.changing(db, spider_id, (task.key for task in tasks)):
            db.execute(_SET_STATUS, rows)


def retry_now(db: Connection, runner: str, now: float) -> None:
    its_spiders = select(spiders.c.id).join(crawls).where(spiders.c.status == RUNNING, crawls.c.runner == runner)
    waiting = requests.c.spider_id.in_(its_spiders), requests.c.status == PENDING, requests.c.due_at > now
    db.execute(update(requests).where(*waiting).values(due_at=0))


def due_requests(db: Connection, claim: Claim, now: float, limit: int) -> list[Task]:
    query = select(requests).where(
        requests.c.spider_id == claim.spider_id,
        requests.c.status == PENDING,
        requests.c.partition == claim.partition,
        requests.c.host == "",
        requests.c.depth == 0,
        requests.c.due_at <= now,
    )
    return [
        Task(msgspec.json.decode(row.body, type=Request), row.key, attempts=row.attempts)
        for row in db.execute(query.order_by(requests.c.id).limit(limit))
    ]


def known(
    db: Connection, claim: Claim, scope: int, item_keys: Iterable[int], request_keys: Iterable[int]
) -> tuple[set[int], set[int]]:
    """Those of the items that the crawl has seen, and those of the requests that the spider has."""
    asked = {"crawl": claim.crawl_id, "within": scope, "spider": claim.spider_id}
    rows = db.execute(_KNOWN, asked | {"keys": many(item_keys), "requests": many(request_keys)}).all()
    return {key for key, is_item in rows if is_item}, {key for key, is_item in rows if not is_item}


def seen_items(db: Connection, crawl_id: int, scope: int, keys: Iterable[int]) -> set[int]:
    return set(db.scalars(_SEEN, {"crawl": crawl_id, "within": scope, "keys": many(keys)}).all())


def add_seen(db: Connection, crawl_id: int, scope: int, keys: Iterable[int]) -> None:
    db.execute(_ADD_SEEN, {"crawl": crawl_id, "within": scope, "keys": many(keys)})


def saved_limits(db: Connection) -> list[tuple[tuple[str, str, str], Any]]:
    return [((row.platform, row.credential, row.bucket), row.state) for row in db.execute(select(limits))]


def save_limits(db: Connection, states: Mapping[tuple[str, str, str], Any]) -> None:
    if states:
        names = ("platform", "credential", "bucket", "state")
        db.execute(upsert(limits), [dict(zip(names, (*key, state), strict=True)) for key, state in states.items()])


def usage_since(db: Connection, day: str) -> dict[tuple[str, str, str], float]:
    rows = db.execute(select(usage).where(usage.c.day >= day))
    return {(row.platform, row.credential, row.day): row.amount for row in rows}


def add_usage(db: Connection, amounts: Mapping[tuple[str, str, str], float]) -> dict[tuple[str, str, str], float]:
    """Gives the new totals."""
    names = ("platform", "credential", "day", "amount")
    return {
        entry: db.execute(_ADD_USAGE, dict(zip(names, (*entry, amount), strict=True))).scalar_one()
        for entry, amount in amounts.items()
    }
