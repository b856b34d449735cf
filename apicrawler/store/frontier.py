"""Queries on the requests of website crawls, and on the pages that they have archived."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Integer, bindparam, delete, func, literal_column, select, update

from apicrawler.model import Request
from apicrawler.store import claims, groups, tallies
from apicrawler.store.claims import Claim
from apicrawler.store.database import Record
from apicrawler.store.dialects import cells_of, each_of, many, upsert, with_keys
from apicrawler.store.schema import HANDED_OVER, PENDING, crawls, files, gaps, pages, partitions, requests, spiders
from apicrawler.store.work import Task

CARRIED_OVER = "carried_over"

_ITS_OWN = requests.c.spider_id == bindparam("spider")
_PENDING = _ITS_OWN & (requests.c.status == PENDING)
_WAITING = _PENDING & (requests.c.partition == bindparam("group"))

# With min(), PostgreSQL may read all the rows.
_ONE = literal_column("1", Integer)
_FIRST_HOST = select(requests.c.host).order_by(requests.c.host).limit(_ONE)
# Hops along the index from one host to the next, instead of reading each of a host's rows.
_hop = select(_FIRST_HOST.where(_WAITING, requests.c.host > bindparam("after")).scalar_subquery().label("host")).cte(
    "hosts", recursive=True
)
_hop = _hop.union_all(
    select(_FIRST_HOST.where(_WAITING, requests.c.host > _hop.c.host).correlate(_hop).scalar_subquery()).where(
        _hop.c.host.is_not(None)
    )
)
_HOSTS = select(_hop.c.host).where(_hop.c.host.is_not(None)).limit(bindparam("limit"))
_LEAST_DEPTH = select(
    func.min(
        select(requests.c.depth)
        .order_by(requests.c.depth)
        .limit(_ONE)
        .where(_WAITING, requests.c.host == _hop.c.host, requests.c.depth >= 0)
        .correlate(_hop)
        .scalar_subquery()
    )
).select_from(_hop)
_DUE = (
    select(requests.c.key, requests.c.depth, requests.c.attempts, requests.c.body)
    .where(
        _WAITING,
        requests.c.host == bindparam("host"),
        requests.c.depth <= bindparam("deepest"),
        requests.c.due_at <= bindparam("now"),
    )
    .where(requests.c.key.not_in(each_of("keys")))
    .order_by(requests.c.depth, requests.c.id)
    .limit(bindparam("limit"))
)
_NEXT_DUE = select(func.min(requests.c.due_at)).where(
    _WAITING,
    requests.c.host == bindparam("host"),
    requests.c.depth <= bindparam("deepest"),
    requests.c.attempts > 0,
)
_KNOWN = select(requests.c.key, requests.c.depth, requests.c.status).where(with_keys(_ITS_OWN, requests.c.key, "keys"))
_CHANGE = update(requests).where(_ITS_OWN, requests.c.key == bindparam("request"))
_PAGES = select(pages).where(with_keys(pages.c.crawl_id == bindparam("crawl"), pages.c.key, "keys"))
_SAVE_PAGES = upsert(pages)


def _group(claim: Claim) -> dict[str, Any]:
    return {"spider": claim.spider_id, "group": claim.partition}


def waiting_hosts(db: Connection, claim: Claim, after: str, limit: int) -> Sequence[str]:
    return db.scalars(_HOSTS, _group(claim) | {"after": after, "limit": limit}).all()


def waiting_among(db: Connection, spider_id: int, hosts: Iterable[str], limit: int) -> Sequence[str]:
    group, host = cells_of("hosts", str, str)
    named = select(group.label("name"), host.label("host")).subquery()
    waits = select(requests.c.id).where(_PENDING, requests.c.partition == named.c.name, requests.c.host == named.c.host)
    query = (
        select(named.c.host).where(waits.limit(_ONE).scalar_subquery().is_not(None)).order_by(named.c.host).limit(limit)
    )
    return db.scalars(query, {"spider": spider_id, "hosts": many((groups.of_host(db, h), h) for h in hosts)}).all()


def least_depths(db: Connection, spider_id: int, names: Iterable[str]) -> Iterator[int]:
    """Of the pending pages, for each of these groups that has any. A group is read when its depth is asked for."""
    for name in names:
        if (depth := db.scalar(_LEAST_DEPTH, {"spider": spider_id, "group": name, "after": ""})) is not None:
            yield depth


def other_groups(db: Connection, claim: Claim) -> Sequence[str]:
    """Those that have pending requests, or a slice."""
    names = select(partitions.c.name).where(partitions.c.spider_id == claim.spider_id)
    return db.scalars(names.where(partitions.c.name.not_in([groups.API, claim.partition]))).all()


def due_at_host(
    db: Connection, claim: Claim, host: str, deepest: int, now: float, but: Iterable[int], limit: int
) -> list[Task]:
    """Requisites first, then pages by depth."""
    asked = _group(claim) | {"host": host, "deepest": deepest, "now": now, "keys": many(but), "limit": limit}
    return [
        Task(msgspec.json.decode(body, type=Request).but(depth=depth), key, attempts=attempts)
        for key, depth, attempts, body in db.execute(_DUE, asked).all()
    ]


def next_attempt_at(db: Connection, claim: Claim, host: str, deepest: int) -> float | None:
    at: float | None = db.scalar(_NEXT_DUE, _group(claim) | {"host": host, "deepest": deepest})
    return at


def known(db: Connection, spider_id: int, keys: Iterable[int]) -> dict[int, tuple[int, str]]:
    """The depth and status of those that the spider has."""
    return {
        key: (depth, status)
        for key, depth, status in db.execute(_KNOWN, {"spider": spider_id, "keys": many(keys)}).all()
    }


def set_depths(db: Connection, spider_id: int, tasks: Iterable[Task]) -> None:
    if rows := [{"spider": spider_id, "request": task.key, "depth": task.request.depth} for task in tasks]:
        db.execute(_CHANGE, rows)


def ask_again(db: Connection, spider_id: int, tasks: Sequence[Task]) -> None:
    fresh = {"spider": spider_id, "status": PENDING, "attempts": 0, "due_at": 0}
    if rows := [
        fresh
        | {
            "request": t.key,
            "depth": t.request.depth,
            "target": t.request.target,
            "body": msgspec.json.encode(t.request),
        }
        for t in tasks
    ]:
        with tallies.changing(db, spider_id, (task.key for task in tasks)):
            db.execute(_CHANGE, rows)


def archived(db: Connection, crawl_id: int, keys: Iterable[int]) -> dict[int, Record]:
    return {row.key: row for row in db.execute(_PAGES, {"crawl": crawl_id, "keys": many(keys)})}


def save_pages(db: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        db.execute(_SAVE_PAGES, rows)


def listed_pages(db: Connection, crawl_id: int, spider_id: int | None, limit: int, offset: int) -> Sequence[Record]:
    query = select(pages).where(pages.c.crawl_id == crawl_id, pages.c.is_page)
    if spider_id is not None:
        query = query.where(pages.c.spider_id == spider_id)
    return db.execute(
        query.order_by(pages.c.spider_id, pages.c.visited_at, pages.c.key).limit(limit).offset(offset)
    ).all()


def file_path(db: Connection, file_id: int) -> str:
    path: str = db.execute(select(files.c.path).where(files.c.id == file_id)).scalar_one()
    return path


def gaps_for(db: Connection, spider_id: int, target: str) -> Sequence[Record]:
    return db.execute(
        select(gaps.c.reason, gaps.c.message)
        .where(gaps.c.spider_id == spider_id, gaps.c.target == target)
        .order_by(gaps.c.id)
    ).all()


def has_other_work(db: Connection, spider_id: int) -> bool:
    return (
        db.scalar(select(partitions.c.id).where(partitions.c.spider_id == spider_id, partitions.c.name == groups.API))
        is not None
    )


def hand_over(db: Connection, spider_id: int, group: str | None = None) -> int:
    """Keeps a spider's pending linked pages, or one group's, for the next spider. Gives how many it now keeps."""
    these = requests.c.partition != groups.API if group is None else requests.c.partition == group
    db.execute(update(requests).where(_PENDING, these).values(status=HANDED_OVER), {"spider": spider_id})
    return (
        db.scalar(select(func.count()).where(requests.c.spider_id == spider_id, requests.c.status == HANDED_OVER)) or 0
    )


def take_over(db: Connection, earlier_id: int, spider_id: int) -> int:
    """Gives how many pages came, requisites apart."""
    handed = (requests.c.spider_id == earlier_id) & (requests.c.status == HANDED_OVER)
    count = db.scalar(select(func.count()).where(handed, requests.c.depth >= 0))
    db.execute(update(requests).where(handed).values(spider_id=spider_id, status=PENDING))
    tallies.recount(db, earlier_id)
    tallies.recount(db, spider_id)
    db.execute(delete(gaps).where(gaps.c.spider_id == earlier_id, gaps.c.reason == CARRIED_OVER))
    return count or 0


def regroup(db: Connection) -> None:
    """Moves all web requests and partitions into this database's groups. No slice may be running."""
    place = (requests.c.spider_id, requests.c.status, requests.c.partition, requests.c.host)
    names = [f"its_{column.name}" for column in place]
    moves = [
        dict(zip(names, row, strict=True)) | {"partition": group}
        for row in db.execute(select(*place).where(requests.c.partition != groups.API).distinct())
        if (group := groups.of_host(db, row.host)) != row.partition
    ]
    if moves:
        db.execute(update(requests).where(*(c == bindparam(name) for c, name in zip(place, names, strict=True))), moves)
    is_group = partitions.c.name != groups.API
    open_spiders = select(spiders.c.id, crawls.c.platform).select_from(partitions.join(spiders).join(crawls))
    reopened = db.execute(open_spiders.where(is_group).distinct()).all()
    db.execute(delete(partitions).where(is_group))
    for spider_id, platform in reopened:
        claims.open_partitions(db, spider_id, platform, time.time())
