"""A first look at what a crawl has collected. It reads the WARCs for a bounded time, and keeps the answer."""

import threading
import time
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from apicrawler.crawls.collected import collected_items
from apicrawler.crawls.context import Context
from apicrawler.crawls.replay import Replay, Spider, spiders_of
from apicrawler.crawls.views import View
from apicrawler.dates import DAY, listed
from apicrawler.model import Item, Post, WebPage
from apicrawler.outputs.files import FileDamaged
from apicrawler.outputs.item_rows import item_row
from apicrawler.store.database import Record

_READING_SECONDS = 2.0
# A growing crawl is read again only after so many times what the last reading took.
_REST = 10
_MOST_KEPT = 256
_TOP, _SAMPLE, _SAMPLE_TEXT = 10, 10, 500
_MOST_STEPS = 120
_STEPS = (60, 600, 3600, 6 * 3600, DAY, 7 * DAY, 30 * DAY, 365 * DAY, 3650 * DAY, 36500 * DAY)


class _Reading(NamedTuple):
    spiders: list[Spider]
    good_until: float
    view: View


_readings: dict[str, _Reading] = {}
_one_at_a_time = threading.Lock()


def insights(context: Context, crawl: Record) -> View:
    spiders = spiders_of(context.home, context.database, crawl)
    if view := _kept(crawl, spiders):
        return view
    with _one_at_a_time:
        if view := _kept(crawl, spiders):
            return view
        began = time.monotonic()
        view = _read(context, crawl, spiders, began + _READING_SECONDS)
        _readings.pop(crawl.suffix, None)
        _readings[crawl.suffix] = _Reading(spiders, began + _REST * (time.monotonic() - began), view)
        if len(_readings) > _MOST_KEPT:
            del _readings[next(iter(_readings))]
        return view


def _kept(crawl: Record, spiders: list[Spider]) -> View | None:
    if (reading := _readings.get(crawl.suffix)) is None:
        return None
    if reading.spiders == spiders:
        return reading.view
    return reading.view | {"complete": False} if time.monotonic() < reading.good_until else None


def _read(context: Context, crawl: Record, spiders: list[Spider], deadline: float) -> View:
    replay, tally = Replay(context.platforms[crawl.platform], crawl.spec["strategy"], deadline), _Tally(crawl.platform)
    try:
        for item, seen_at in collected_items(replay, crawl, spiders):
            tally.add(item, seen_at)
    except FileDamaged:
        return tally.view(complete=False)
    return tally.view(complete=not replay.ran_out_of_time)


class _Tally:
    def __init__(self, platform: str) -> None:
        self._platform = platform
        self._minutes: Counter[int] = Counter()
        self._links: Counter[str] = Counter()
        self._tags: Counter[str] = Counter()
        self._authors: Counter[str] = Counter()
        self._sample: list[View] = []
        self._items = 0

    def add(self, item: Item, seen_at: float) -> None:
        row = item_row(self._platform, item)
        created = row.created.timestamp() if row.created else None
        self._items += 1
        if (moment := seen_at if isinstance(item, WebPage) else created) is not None and moment >= 0:
            self._minutes[int(moment // 60)] += 1
        self._links.update(set(row.links))
        if isinstance(item, Post):
            self._tags.update({tag.lower() for tag in item.tags})
        if author := row.author or row.author_id:
            self._authors[author] += 1
        if len(self._sample) < _SAMPLE:
            text = row.text[:_SAMPLE_TEXT]
            self._sample.append({"url": row.url, "author": author, "created": listed(created), "text": text})

    def view(self, *, complete: bool) -> View:
        first, last = min(self._minutes, default=0) * 60, max(self._minutes, default=0) * 60
        step = int(next(step for step in _STEPS if last // step - first // step < _MOST_STEPS))
        counts: Counter[int] = Counter()
        for minute, count in self._minutes.items():
            counts[minute * 60 // step] += count
        places: Iterable[int] = range(first // step, last // step + 1) if counts else ()
        return {
            "posts_over_time": [{"date": listed(place * step), "count": counts[place]} for place in places],
            "step_seconds": step,
            "top_links": _top(self._links),
            "top_tags": _top(self._tags),
            "top_authors": _top(self._authors),
            "sample": self._sample,
            "items_read": self._items,
            "complete": complete,
        }


def _top(counts: Counter[str]) -> list[View]:
    return [{"value": value, "count": count} for value, count in counts.most_common(_TOP)]
