"""Starts a spider with a long seed list, without holding up other crawls' commits.

Its requests are stored in many short transactions, under a spider row that nothing runs or shows. The ordinary start
then makes that row the spider. After a crash or a stop, the next attempt clears the row and begins again.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from apicrawler.crawls.context import Context
from apicrawler.crawls.lifecycle import SpiderPlan, spider_planner, start_spider
from apicrawler.model import WEB, Gap, Page
from apicrawler.store import crawls, spiders, work
from apicrawler.store.database import Record
from apicrawler.store.dialects import larger_cache
from apicrawler.store.schema import RUNNING

# Whole hundreds, as look-ups take them. Each commit rewrites much of the indexes; a larger batch costs memory.
_AT_ONCE = 10_000


class _CalledOff(Exception):
    pass


def needs_staging(crawl: Record) -> bool:
    listed = crawl.spec.get("seed_list")
    return bool(listed and listed["about"]["total"] > _AT_ONCE // 2)


def start_in_stages(context: Context, crawl: Record, now: float, is_closing: Callable[[], bool]) -> None:
    with suppress(_CalledOff):
        _Stage(context, crawl, is_closing).start(now)


class _Stage:
    def __init__(self, context: Context, crawl: Record, is_closing: Callable[[], bool]) -> None:
        self._context, self._crawl, self._is_closing = context, crawl, is_closing

    def start(self, now: float) -> None:
        spider_id, pages = self._emptied(), 0
        gaps: dict[Gap, None] = {}
        for plan in self._plans(now):
            if "error" in plan.columns:  # a resume must not take a part of the list for the whole
                spider_id, pages, gaps = self._emptied(), 0, {}
                break
            follow = plan.page.follow
            for first in range(0, len(follow), _AT_ONCE):
                tasks = list(map(work.Task.of, follow[first : first + _AT_ONCE]))
                with self._turn() as db, larger_cache(db):
                    work.add_requests(db, spider_id, tasks)
            pages += sum(request.depth is not None for request in follow)
            gaps |= dict.fromkeys(plan.page.gaps)
        with self._turn() as db:
            spiders.change(db, spider_id, pages=pages)
            rest = plan._replace(page=Page(gaps=list(gaps)))
            start_spider(db, self._context, crawls.get(db, self._crawl.id), now, (rest, spider_id))

    def _plans(self, now: float) -> Iterable[SpiderPlan]:
        with self._context.database.read() as db:
            plan = spider_planner(db, self._context, self._crawl, now)
            if self._is_divisible():
                return map(plan, crawls.terms_in_batches(db, self._crawl.id, _AT_ONCE))
            return [plan(crawls.terms(db, self._crawl.id))]

    def _is_divisible(self) -> bool:
        """A single query needs all its terms, and only the whole list shows where max_urls cuts it."""
        spec, platform = self._crawl.spec, self._crawl.platform
        strategy = self._context.platforms[platform].strategies[spec["strategy"]]
        if platform == WEB:
            most = spec["options"].get("max_urls", strategy.options.model_fields["max_urls"].default)
            return bool(spec["seed_list"]["about"]["total"] <= most)
        return not strategy.has_single_query(spec["options"])

    def _emptied(self) -> int:
        while True:
            with self._turn() as db:
                if (spider_id := spiders.empty_stage(db, self._crawl.id, _AT_ONCE)) is not None:
                    return spider_id

    @contextmanager
    def _turn(self) -> Iterator[Connection]:
        """A transaction, while the spider is still wanted as it was planned."""
        if self._is_closing():
            raise _CalledOff
        time.sleep(0.005)  # the write lock is not fair
        crawl = self._crawl
        with self._context.database.write() as db:
            current = crawls.named(db, crawl.name)
            if not current or (current.id, current.status, current.runner) != (crawl.id, RUNNING, self._context.runner):
                raise _CalledOff
            if (current.due_at, current.end_at) != (crawl.due_at, crawl.end_at):  # stopped and resumed meanwhile
                raise _CalledOff
            yield db
