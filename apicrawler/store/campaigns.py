"""Queries that sum crawls up."""

from collections.abc import Sequence

from sqlalchemy import BigInteger, Connection, func, select

from apicrawler.store.database import Record
from apicrawler.store.schema import DELETED, STATISTICS, crawls, gaps, spiders


def totals(db: Connection, **wanted: str) -> Sequence[Record]:
    """For each campaign, platform and status: its number of crawls and their statistics. The oldest come first."""
    group = (crawls.c.campaign, crawls.c.platform, crawls.c.status)
    sums = [func.sum(crawls.c[name]).cast(BigInteger).label(name) for name in STATISTICS]
    query = select(*group, func.count().label("crawls"), *sums).where(crawls.c.status != DELETED).filter_by(**wanted)
    return db.execute(query.group_by(*group).order_by(func.min(crawls.c.id))).all()


def gap_totals(db: Connection, **wanted: str) -> Sequence[Record]:
    """For each campaign and platform, its number of gaps."""
    group = (crawls.c.campaign, crawls.c.platform)
    query = select(*group, func.count().label("gaps")).select_from(gaps.join(spiders).join(crawls))
    conditions = [crawls.c[name] == value for name, value in wanted.items()]
    return db.execute(query.where(crawls.c.status != DELETED, *conditions).group_by(*group)).all()


def deleted_ids(db: Connection, campaign: str) -> set[str]:
    """Of the crawls that were deleted without their files."""
    query = select(crawls.c.spec).where(crawls.c.campaign == campaign, crawls.c.status == DELETED)
    return {str(spec["id"]) for spec in db.scalars(query)}


def spider_totals(db: Connection) -> dict[tuple[str, ...], int]:
    """By platform and status."""
    query = select(crawls.c.platform, spiders.c.status, func.count()).select_from(spiders.join(crawls))
    query = query.where(crawls.c.status != DELETED, spiders.c.number > 0).group_by(crawls.c.platform, spiders.c.status)
    return {(platform, status): count for platform, status, count in db.execute(query)}
