"""The final pass: the last spider of a repeating crawl runs again at `end_date`, for the posts of the last period."""

from apicrawler.crawls.spec import checked_date
from apicrawler.crawls.views import timetable_of
from apicrawler.platforms.base import Platform, Strategy
from apicrawler.store.database import Record

# Platforms index a post shortly after its creation, so the pass starts a tenth of a period late, up to this maximum.
_MAX_DELAY_SECONDS = 30


def get_query_time(spider: Record) -> float:
    """Return the time at which the current requests of `spider` were planned."""
    query_time: float = spider.final_pass_at or spider.started_at
    return query_time


def get_covered_time(spider: Record, indexing_delay: float) -> float:
    """Return the upper bound of the post dates that `spider` requested and the platform had indexed."""
    indexed_time = get_query_time(spider) - indexing_delay
    return min(indexed_time, spider.until or indexed_time)


def get_collection_end(crawl: Record, strategy: Strategy) -> float | None:
    """Return the post date up to which a repeating `crawl` must collect, or None if it has no such bound."""
    if crawl.end_at is None or crawl.spec["period"] is None or strategy.observes:
        return None
    end_at: float = crawl.end_at
    return min(end_at, checked_date(crawl.spec["options"].get("until")) or end_at)


def get_final_pass_time(platform: Platform, crawl: Record, spider: Record | None) -> float | None:
    """Return when the latest `spider` must run again, or None if another spider follows or no post is left."""
    timetable = timetable_of(crawl)
    if spider is None or timetable.period is None or timetable.due_at(crawl.next_slot) is not None:
        return None
    collection_end = get_collection_end(crawl, platform.strategies[crawl.spec["strategy"]])
    if collection_end is None or get_covered_time(spider, platform.indexing_delay) >= collection_end:
        return None
    end_at: float = crawl.end_at
    return end_at + max(platform.indexing_delay, min(timetable.period.seconds / 10, _MAX_DELAY_SECONDS))


def get_next_run_time(platform: Platform, crawl: Record, spider: Record | None) -> float | None:
    """Return when the next spider or the final pass after the latest `spider` is due, or None if there is neither."""
    return timetable_of(crawl).due_at(crawl.next_slot) or get_final_pass_time(platform, crawl, spider)
