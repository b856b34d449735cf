"""A crawl at a glance: its totals, what is left, and what holds it up."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection

from apicrawler.crawls.context import Context
from apicrawler.crawls.final_pass import get_collection_end, get_final_pass_time
from apicrawler.crawls.lifecycle import ENDED
from apicrawler.crawls.views import View, statistics_view, timetable_of
from apicrawler.dates import listed
from apicrawler.model import WEB
from apicrawler.store import claims, frontier, reports, spiders
from apicrawler.store.database import Record
from apicrawler.store.schema import FINISHED, RUNNING

_LISTED_HOSTS = 100
_LISTED_ERRORS = 10


def overview(db: Connection, context: Context, crawl: Record) -> View:
    now = time.time()
    spider, totals = spiders.latest(db, crawl.id), reports.spider_totals(db, crawl.id, now)
    running = spider if spider and spider.status == RUNNING and crawl.status == RUNNING else None
    partition = next(iter(reports.next_partitions(db, [running.id])[running.id]), None) if running else None
    waiting = partition if partition and partition.holder is None and partition.due_at > now else None
    left = _time_left(db, context, crawl, running, totals, now)
    return {
        "id": crawl.spec["id"],
        "status": crawl.status,
        "stop_reason": crawl.stop_reason,
        "environment": crawl.spec.get("environment"),
        "created_by": crawl.spec.get("created_by"),
        "spiders": {row.status: row.spiders for row in totals},
        "statistics": statistics_view(crawl),
        "running_seconds": round(sum(row.seconds for row in totals), 3),
        "cpu_seconds": round(crawl.cpu_microseconds / 1e6, 3),
        "urls_to_do": spider.to_do if spider else 0,
        "seconds_left": None if left is None else round(left),
        "queue_number": None if partition is None or waiting else claims.place_in_line(db, crawl.runner, partition),
        "waiting_reason": waiting.waits_for if waiting else None,
        "waiting_until": listed(waiting.due_at if waiting else crawl.due_at),
        "throttled_hosts": _throttled_hosts(db, context, running, now) if running else [],
        "errors": [
            {"spider": failed.number, "message": failed.error}
            for failed in reports.latest_errors(db, crawl.id, _LISTED_ERRORS)
        ],
        "gaps": reports.gaps_by_reason(db, crawl.id),
    }


def _throttled_hosts(db: Connection, context: Context, spider: Record, now: float) -> list[View]:
    paused = context.hosts.paused(now)
    return [
        {"host": host, "reason": paused[host].reason, "until": listed(paused[host].until)}
        for host in frontier.waiting_among(db, spider.id, paused, _LISTED_HOSTS)
    ]


def _time_left(
    db: Connection, context: Context, crawl: Record, running: Record | None, totals: Sequence[Record], now: float
) -> float | None:
    if crawl.status != RUNNING:
        return 0 if crawl.stop_reason == ENDED else None
    timetable = timetable_of(crawl)
    if (slots := timetable.slots) is None:
        return None
    platform = context.platforms[crawl.platform]
    last_run_at = get_final_pass_time(platform, crawl, spiders.latest(db, crawl.id))
    if crawl.next_slot < slots:
        collection_end = get_collection_end(crawl, platform.strategies[crawl.spec["strategy"]])
        last_run_at = max(timetable.time_of(slots - 1), collection_end or 0)
    if last_run_at is not None:  # the last run is taken to last as long as the earlier ones did
        usual = next((float(row.seconds / row.spiders) for row in totals if row.status == FINISHED), None)
        return None if usual is None else max(last_run_at - now, 0) + usual
    if running and running.done and _knows_its_work(db, context, crawl, running):
        return float(running.to_do * max(now - (running.resumed_at or running.started_at), 0) / running.done)
    return None


def _knows_its_work(db: Connection, context: Context, crawl: Record, spider: Record) -> bool:
    """A search or a site does not say how much more there is."""
    if crawl.platform == WEB:
        from apicrawler.crawls.web.rules import Rules

        options = Rules(db, crawl).options
        return bool(options.max_depth == 0 or spider.pages >= options.max_urls)
    spec = crawl.spec
    observes = context.platforms[crawl.platform].strategies[spec["strategy"]].observes
    return observes and spec["follow_links"] is None and not spec["options"].get("comments")
