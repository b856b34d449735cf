"""The sandbox environment: a small trial of a crawl. The outbox keeps its files from every consumer."""

from typing import Any

from apicrawler.crawls.spec import CrawlSpec
from apicrawler.errors import Invalid
from apicrawler.model import SANDBOX, WEB
from apicrawler.store.database import Record

_MOST = 100


def most_items(follow_links: object) -> int:
    """Posts and the pages that they link to get half each."""
    return _MOST if follow_links is None else _MOST // 2


def _within(options: dict[str, Any], most: int) -> dict[str, Any]:
    """Requisites escape max_urls, so a trial has none."""
    return options | {"max_urls": min(options.get("max_urls", most), most), "requisites": False}


def confine(spec: CrawlSpec) -> CrawlSpec:
    """Cuts a checked crawl down instead of refusing it, so that the same text serves for the trial and in earnest."""
    if spec.environment == SANDBOX:
        most = most_items(spec.follow_links)
        spec.period, spec.max_items = None, min(spec.max_items or most, most)
        if spec.platform == WEB:
            spec.options = _within(spec.options, most)
        elif spec.follow_links is not None:
            spec.follow_links = _within(spec.follow_links, _MOST - most)
    return spec


def is_sandbox(crawl: Record) -> bool:
    return bool(crawl.spec.get("environment") == SANDBOX)


def items_left(crawl: Record) -> int | None:
    """Unlike max_items, this bound holds in the middle of a page."""
    return max(most_items(crawl.spec["follow_links"]) - int(crawl.counted), 0) if is_sandbox(crawl) else None


def check_resume(crawl: Record, max_items: int) -> None:
    most = most_items(crawl.spec["follow_links"])
    if is_sandbox(crawl) and not 0 < max_items <= most:
        raise Invalid(
            {"max_items": f'this sandbox crawl ends at {most} items; for more, create it again without "environment"'}
        )
