"""Queries on partitions. A slice holds a numbered claim on one, and every commit checks the number."""

import time
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct
from sqlalchemy import Connection, bindparam, case, delete, func, literal, select, tuple_, update

from apicrawler.model import WEB
from apicrawler.store.crawls import budget_spent
from apicrawler.store.database import Record
from apicrawler.store.dialects import insert_new
from apicrawler.store.groups import API
from apicrawler.store.schema import PENDING, RUNNING, crawls, partitions, requests, spiders


class Claim(Struct, frozen=True):
    partition_id: int
    number: int
    partition: str
    platform: str
    spider_id: int
    crawl_id: int


class ClaimLost(Exception):
    """The partition has been given to another slice."""


# The pages that posts link to are no items of max_items, and are still fetched once that is reached.
is_for_links = partitions.c.platform != crawls.c.platform

# In `waits_for` of a held partition: its slice may not have seen all that is due.
_WOKEN = "woken"

_ALL_FREE = (
    select(partitions, spiders.c.crawl_id)
    .select_from(partitions.join(spiders).join(crawls))
    .where(partitions.c.holder.is_(None), spiders.c.error.is_(None))
    .where(crawls.c.runner == bindparam("runner"), crawls.c.status == RUNNING, ~budget_spent | is_for_links)
)
_FREE = (
    _ALL_FREE.where(partitions.c.platform == bindparam("platform"))
    .order_by(partitions.c.due_at, partitions.c.id)
    .limit(bindparam("limit"))
)


def open_partitions(db: Connection, spider_id: int, platform: str, now: float) -> None:
    """Gives the spider a partition for each group of its pending requests."""
    queue = case((requests.c.partition == API, platform), else_=WEB)
    pending = select(literal(spider_id), requests.c.partition, queue, literal(now), literal(0)).where(
        requests.c.spider_id == spider_id, requests.c.status == PENDING
    )
    db.execute(
        insert_new(partitions).from_select(["spider_id", "name", "platform", "due_at", "claim"], pending.distinct())
    )


def open_groups(db: Connection, spider_id: int, names: Collection[str], now: float) -> None:
    """For web requests that another of the spider's slices has added."""
    has = db.scalars(select(partitions.c.name).where(partitions.c.spider_id == spider_id)).all() if names else []
    if missing := sorted(set(names).difference(has)):
        rows = [{"spider_id": spider_id, "name": name, "platform": WEB, "due_at": now} for name in missing]
        db.execute(insert_new(partitions), rows)


def wake_groups(db: Connection, spider_id: int, names: Collection[str], now: float) -> None:
    """A slice that holds one finds its new work by itself, unless it has just had its last look."""
    if names:
        these = update(partitions).where(partitions.c.spider_id == spider_id, partitions.c.name.in_(list(names)))
        db.execute(these.where(partitions.c.due_at > now).values(due_at=now))
        db.execute(
            these.where(partitions.c.holder.is_not(None), partitions.c.waits_for.is_(None)).values(waits_for=_WOKEN)
        )


def close_partitions(db: Connection, spider_id: int) -> None:
    db.execute(delete(partitions).where(partitions.c.spider_id == spider_id))


def first_in_line(db: Connection, runner: str, platform: str, limit: int) -> Sequence[Record]:
    """Free partitions by when they are due, which after a slice is behind those that waited."""
    return db.execute(_FREE, {"runner": runner, "platform": platform, "limit": limit}).all()


def lines(db: Connection, runner: str, now: float) -> Sequence[Record]:
    """For each platform: how many free partitions are due, and when the next of the others is."""
    is_due = partitions.c.due_at <= now
    summary = _ALL_FREE.with_only_columns(
        partitions.c.platform,
        func.count(case((is_due, 1))).label("due"),
        func.min(case((~is_due, partitions.c.due_at))).label("next_at"),
    )
    return db.execute(summary.group_by(partitions.c.platform), {"runner": runner}).all()


def place_in_line(db: Connection, runner: str, partition: Record) -> int:
    """0 if it has a thread, and 1 if it is the next to get one."""
    if partition.holder is not None:
        return 0
    is_ahead = tuple_(partitions.c.due_at, partitions.c.id) < (partition.due_at, partition.id)
    ahead = _FREE.with_only_columns(func.count()).where(is_ahead).order_by(None)
    return int(db.execute(ahead, {"runner": runner, "platform": partition.platform, "limit": 1}).scalar_one()) + 1


def take(db: Connection, partition: Record, holder: str) -> Claim | None:
    unchanged = update(partitions).where(partitions.c.id == partition.id, partitions.c.claim == partition.claim)
    if not db.execute(unchanged.values(claim=partition.claim + 1, holder=holder, waits_for=None)).rowcount:
        return None
    return Claim(
        partition.id, partition.claim + 1, partition.name, partition.platform, partition.spider_id, partition.crawl_id
    )


def still_held(db: Connection, claims: Collection[Claim]) -> set[Claim]:
    query = select(partitions.c.id, partitions.c.claim).where(
        partitions.c.id.in_([claim.partition_id for claim in claims]), partitions.c.holder.is_not(None)
    )
    numbers = {row.id: row.claim for row in db.execute(query)}
    return {claim for claim in claims if numbers.get(claim.partition_id) == claim.number}


def insist(db: Connection, claims: Collection[Claim]) -> None:
    if claims and len(still_held(db, claims)) < len(claims):
        raise ClaimLost


def release(db: Connection, claim: Claim, looked_at: float, not_before: float, waits_for: str | None) -> None:
    """Frees the partition until its next request is due, or removes it if it has none.

    `not_before` holds for the requests that were due when the slice looked. A slice of web requests has worked it out
    for all of them, which are too many to read here.
    """
    pending = select(requests.c.due_at).where(
        requests.c.spider_id == claim.spider_id, requests.c.status == PENDING, requests.c.partition == claim.partition
    )
    is_web = claim.partition != API
    covered = pending if is_web else pending.where(requests.c.due_at <= looked_at)
    times = [] if db.scalar(covered.limit(1)) is None else [not_before]
    if not is_web and (not times or waits_for):
        later = pending.with_only_columns(func.min(requests.c.due_at)).where(requests.c.due_at > looked_at)
        times += filter(None, [db.scalar(later)])
    this = partitions.c.id == claim.partition_id
    if times and is_web and db.scalar(select(partitions.c.waits_for).where(this)) == _WOKEN:
        times, waits_for = [min(not_before, time.time())], None
    if times:
        db.execute(update(partitions).where(this).values(holder=None, due_at=min(times), waits_for=waits_for))
    else:
        db.execute(delete(partitions).where(this))


def revoke(db: Connection, holder: str, crawl_id: int | None = None) -> None:
    """Takes claims from a process or a slice that will not give them back."""
    held = update(partitions).where(partitions.c.holder == holder)
    if crawl_id is not None:
        held = held.where(partitions.c.spider_id.in_(select(spiders.c.id).where(spiders.c.crawl_id == crawl_id)))
    db.execute(held.values(holder=None, claim=partitions.c.claim + 1))


def ask_again_now(db: Connection, runner: str, now: float, platforms: Collection[str] | None = None) -> None:
    """Ends the waits of a process's spiders. Those whose limit still holds will wait again."""
    its_spiders = select(spiders.c.id).join(crawls).where(spiders.c.status == RUNNING, crawls.c.runner == runner)
    waiting = update(partitions).where(partitions.c.spider_id.in_(its_spiders), partitions.c.due_at > now)
    if platforms is not None:
        waiting = waiting.where(partitions.c.platform.in_(platforms))
    db.execute(waiting.values(due_at=now))


def held_on(db: Connection, holder: str, platforms: Collection[str]) -> set[Claim]:
    query = select(partitions, spiders.c.crawl_id).join(spiders).where(partitions.c.holder == holder)
    rows = db.execute(query.where(partitions.c.platform.in_(platforms)))
    return {Claim(row.id, row.claim, row.name, row.platform, row.spider_id, row.crawl_id) for row in rows}


def not_running(db: Connection, crawl_ids: Iterable[int]) -> Sequence[int]:
    return db.scalars(select(crawls.c.id).where(crawls.c.id.in_(list(crawl_ids)), crawls.c.status != RUNNING)).all()


def queue_sizes(db: Connection, now: float) -> dict[tuple[str, str], int]:
    """By platform and state: running, ready for a thread, or waiting for a time."""
    state = case((partitions.c.holder.is_not(None), "running"), (partitions.c.due_at <= now, "ready"), else_="waiting")
    query = select(partitions.c.platform, state.label("state"), func.count()).group_by("platform", "state")
    return {(platform, name): size for platform, name, size in db.execute(query)}
