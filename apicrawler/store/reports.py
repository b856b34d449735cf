"""Read-only queries behind the listings. Each takes many crawls or spiders at once."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import Any

from sqlalchemy import Connection, Select, bindparam, func, select

from apicrawler.store.database import Record
from apicrawler.store.dialects import each_of, many
from apicrawler.store.gathering import Gathered
from apicrawler.store.schema import (
    FAILED,
    PENDING,
    analysis_reports,
    crawls,
    files,
    gaps,
    parameters,
    partitions,
    requests,
    spiders,
)

Grouped = defaultdict[int, list[Record]]

_IDS = each_of("ids")
_PARAMETERS = Gathered(select(parameters).where(parameters.c.crawl_id.in_(_IDS)))
_LATEST_SPIDERS = Gathered(
    select(spiders)
    .join(crawls)
    .where(crawls.c.id.in_(_IDS), spiders.c.number > crawls.c.spiders_started - bindparam("most"))
    .order_by(spiders.c.number)
)
_FILES = Gathered(select(files).where(files.c.spider_id.in_(_IDS), files.c.length > 0).order_by(files.c.id))
_DOCUMENTS = Gathered(
    select(analysis_reports.c.spider_id, analysis_reports.c.documents).where(analysis_reports.c.spider_id.in_(_IDS))
)


def _grouped(db: Connection, query: Gathered, by: str, ids: Iterable[int], **values: int) -> Grouped:
    groups: Grouped = defaultdict(list)
    if wanted := list(ids):
        for row in query(db, ids=many(wanted), **values):
            groups[getattr(row, by)].append(row)
    return groups


def parameters_of(db: Connection, crawl_ids: Iterable[int]) -> Grouped:
    return _grouped(db, _PARAMETERS, "crawl_id", crawl_ids)


def latest_spiders(db: Connection, crawl_ids: Iterable[int], limit: int) -> Grouped:
    return _grouped(db, _LATEST_SPIDERS, "crawl_id", crawl_ids, most=limit)


def numbered_spiders(db: Connection, crawl_id: int, numbers: range) -> list[Record]:
    query = select(spiders).where(
        spiders.c.crawl_id == crawl_id, spiders.c.number.between(numbers.start, numbers.stop - 1)
    )
    return list(db.execute(query.order_by(spiders.c.number)))


def files_of(db: Connection, spider_ids: Iterable[int]) -> Grouped:
    return _grouped(db, _FILES, "spider_id", spider_ids)


def documents_of(db: Connection, spider_ids: Iterable[int]) -> Grouped:
    return _grouped(db, _DOCUMENTS, "spider_id", spider_ids)


def next_partitions(db: Connection, spider_ids: Iterable[int]) -> Grouped:
    """For each spider a partition that is being worked on, or else the one that is due first."""
    return _grouped(db, _next_partitions(), "spider_id", spider_ids)


@cache
def _next_partitions() -> Gathered:
    order = (partitions.c.holder.is_(None), partitions.c.due_at, partitions.c.id)
    place = func.row_number().over(partition_by=partitions.c.spider_id, order_by=order).label("place")
    ranked = select(partitions, place).where(partitions.c.spider_id.in_(_IDS)).subquery()
    return Gathered(select(ranked).where(ranked.c.place == 1))


def first_gaps(db: Connection, spider_ids: Iterable[int], limit: int) -> Grouped:
    """Those that a resume would mend come first. Each row has its spider's `total`."""
    return _grouped(db, _first_gaps(limit), "spider_id", spider_ids)


@cache
def _first_gaps(limit: int) -> Gathered:
    place = (
        func.row_number().over(partition_by=gaps.c.spider_id, order_by=(~gaps.c.resumable, gaps.c.id)).label("place")
    )
    total = func.count().over(partition_by=gaps.c.spider_id).label("total")
    ranked = select(gaps, place, total).where(gaps.c.spider_id.in_(_IDS)).subquery()
    return Gathered(select(ranked).where(ranked.c.place <= limit).order_by(ranked.c.place))


def gaps_of_crawl(db: Connection, crawl_id: int, limit: int | None, offset: int) -> list[Record]:
    query = select(gaps, spiders.c.number).join(spiders).where(spiders.c.crawl_id == crawl_id)
    return list(db.execute(query.order_by(spiders.c.number, gaps.c.id).limit(limit).offset(offset)))


def read_gaps_of_targets(db: Connection, crawl_id: int, targets: list[str], max_equivalent: int) -> Iterable[Record]:
    """Return the gaps of `targets`, with at most `max_equivalent` of those that differ only in their message."""
    equivalence = (gaps.c.spider_id, gaps.c.target, gaps.c.reason, gaps.c.since, gaps.c.until, gaps.c.resumable)
    rank = func.row_number().over(partition_by=equivalence, order_by=gaps.c.id).label("rank")
    query = select(gaps, spiders.c.number, rank).join(spiders).where(spiders.c.crawl_id == crawl_id)
    ranked = query.where(gaps.c.target.in_(targets)).subquery()
    return db.execute(select(ranked).where(ranked.c.rank <= max_equivalent).order_by(ranked.c.number, ranked.c.id))


def gaps_of_spider(db: Connection, spider_id: int) -> list[Record]:
    return list(db.execute(select(gaps).where(gaps.c.spider_id == spider_id).order_by(gaps.c.id)))


def unfinished_targets(db: Connection, spider_id: int, among: list[str]) -> list[str]:
    query = select(requests.c.target).where(requests.c.spider_id == spider_id, requests.c.status.in_([PENDING, FAILED]))
    return list(db.scalars(query.where(requests.c.target.in_(among)).distinct()))


def spider_totals(db: Connection, crawl_id: int, now: float) -> list[Record]:
    """For each status, how many spiders have it and how long they have run."""
    seconds = func.sum(func.coalesce(spiders.c.ended_at, now) - spiders.c.started_at).label("seconds")
    query = select(spiders.c.status, func.count().label("spiders"), seconds).where(spiders.c.crawl_id == crawl_id)
    return list(db.execute(query.where(spiders.c.number > 0).group_by(spiders.c.status)))


def latest_errors(db: Connection, crawl_id: int, limit: int) -> list[Record]:
    query = select(spiders).where(spiders.c.crawl_id == crawl_id, spiders.c.error.is_not(None))
    return list(db.execute(query.order_by(spiders.c.number.desc()).limit(limit)))


def gaps_by_reason(db: Connection, crawl_id: int) -> dict[str, int]:
    query = select(gaps.c.reason, func.count()).join(spiders).where(spiders.c.crawl_id == crawl_id)
    return {row[0]: row[1] for row in db.execute(query.group_by(gaps.c.reason))}


def _select_finished_files(crawl_id: int) -> Select[Any]:
    query = select(files).join(spiders).where(spiders.c.crawl_id == crawl_id, files.c.writer.is_(None))
    return query.where(files.c.length > 0)


def finished_files(db: Connection, crawl_id: int) -> list[Record]:
    return list(db.execute(_select_finished_files(crawl_id).order_by(files.c.id)))


def has_finished_file(db: Connection, crawl_id: int, path: str) -> bool:
    return db.execute(_select_finished_files(crawl_id).where(files.c.path == path)).first() is not None
