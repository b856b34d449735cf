"""For each target and span of time: is the collection complete, and if not, why not?"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import msgspec
from sqlalchemy import Connection

from apicrawler.crawls.final_pass import get_collection_end, get_covered_time
from apicrawler.crawls.late_replies import MAX_POST_AGE_DAYS
from apicrawler.crawls.views import View
from apicrawler.dates import listed
from apicrawler.model import CoverageLimit, Gap
from apicrawler.platforms.base import Platform, Strategy
from apicrawler.store import crawls, reports
from apicrawler.store.database import Record
from apicrawler.store.schema import FAILED, PENDING, RUNNING
from apicrawler.store.spiders import has_requests

_BEGINNING = float("-inf")
_LISTED_REASONS = 20
_UNDER_WAY = Gap("running", "The spider has not finished this target yet.")
_DELETED_POSTS = CoverageLimit("deleted", "Posts that were deleted or hidden before they were requested are missing.")
_REPLIES_AFTER_FETCH = CoverageLimit(
    "late_replies", "Replies that were posted after their parent was last fetched are missing."
)
_REPLIES_AFTER_LAST_CHECK = CoverageLimit(
    "late_replies",
    f"The replies to a post are requested at growing intervals until it is {MAX_POST_AGE_DAYS} days old. "
    "Replies that were posted after the latest request are missing.",
)
_NOT_REQUESTED = "The crawl stopped before it requested these posts. Resume it to collect them."


@dataclass
class _Window:
    since: float
    until: float
    #: Empty if it is complete.
    gaps: list[Gap]

    def view(self) -> View:
        reasons = list(dict.fromkeys((gap.reason, gap.message) for gap in self.gaps))[:_LISTED_REASONS]
        return {
            "since": listed(None if self.since == _BEGINNING else self.since),
            "until": listed(self.until),
            "complete": not self.gaps,
            "gaps": [{"reason": reason, "message": message} for reason, message in reasons],
        }


def coverage(db: Connection, crawl: Record, platform: Platform, limit: int, offset: int) -> list[View]:
    strategy = platform.strategies[crawl.spec["strategy"]]
    targets = strategy.targets(crawls.terms(db, crawl.id), crawl.spec["options"])[offset : offset + limit]
    history = _History(db, crawl, strategy, targets, 0 if strategy.observes else platform.indexing_delay)
    limits = msgspec.to_builtins(list_coverage_limits(crawl, strategy))
    views = []
    for target in targets:
        windows = _merged(chain(history.windows(target), history.unrequested_windows))
        complete = bool(windows) and not any(window.gaps for window in windows)
        window_views = [window.view() for window in windows]
        views.append({"target": target, "complete": complete, "limits": limits, "windows": window_views})
    return views


def list_coverage_limits(crawl: Record, strategy: Strategy) -> list[CoverageLimit]:
    """Return the classes of posts that `crawl` can lack even where its coverage is complete."""
    limits = strategy.get_coverage_limits(crawl.spec["options"])
    if strategy.reads_files:
        return limits
    if crawl.spec["options"].get("comments") and crawl.spec["strategy"] != "comments":
        has_checks = crawl.spec["period"] is not None and not strategy.observes
        limits = [*limits, _REPLIES_AFTER_LAST_CHECK if has_checks else _REPLIES_AFTER_FETCH]
    return limits if strategy.observes else [*limits, _DELETED_POSTS]


class _History:
    def __init__(
        self, db: Connection, crawl: Record, strategy: Strategy, targets: list[str], indexing_delay: float
    ) -> None:
        self._observes = strategy.observes
        spiders = reports.numbered_spiders(db, crawl.id, range(1, crawl.spiders_started + 1))
        self._start = _BEGINNING
        if spiders:
            starts = (spiders[0].since, strategy.earliest(crawl.spec["options"], spiders[0].started_at), _BEGINNING)
            self._start = next(start for start in starts if start is not None)
        #: Up to when each spider collected, by its number.
        self._reach = [self._start, *(get_covered_time(spider, indexing_delay) for spider in spiders)]
        # By target and spider: what was lost for good, and what was left unfinished. "" stands for every target.
        self._lost: defaultdict[str, defaultdict[int, list[Gap]]] = defaultdict(lambda: defaultdict(list))
        self._left: defaultdict[str, defaultdict[int, list[Gap]]] = defaultdict(lambda: defaultdict(list))
        for row in reports.read_gaps_of_targets(db, crawl.id, ["", *targets], _LISTED_REASONS):
            gap = Gap(row.reason, row.message, row.target, row.since, row.until)
            (self._left if row.resumable else self._lost)[row.target][row.number].append(gap)
        #: The time from the last run to `end_date`, if that date has passed and the crawl stopped without covering it.
        self.unrequested_windows: list[_Window] = []
        if spiders:
            self._name_unfinished_targets(db, spiders[-1], targets)
            covered_time, collection_end = max(self._reach[0], self._reach[-1]), get_collection_end(crawl, strategy)
            if crawl.status != RUNNING and collection_end and covered_time < collection_end <= time.time():
                gap = Gap("not_requested", _NOT_REQUESTED)
                self.unrequested_windows.append(_Window(covered_time, collection_end, [gap]))

    def _name_unfinished_targets(self, db: Connection, spider: Record, targets: list[str]) -> None:
        """The last spider still has its requests, which tell the targets that it did finish from the others."""
        if spider.status == RUNNING or any(has_requests(db, spider.id, status) for status in (PENDING, FAILED)):
            reasons = [_UNDER_WAY] if spider.status == RUNNING else self._left[""].pop(spider.number, [])
            for target in reports.unfinished_targets(db, spider.id, ["", *targets]):
                self._left[target][spider.number] += reasons

    def windows(self, target: str) -> Iterator[_Window]:
        """An unfinished target keeps its mark, so the next spider's window begins where the unfinished one did."""
        last, covered = len(self._reach) - 1, self._start
        carried: list[Gap] = []
        sources = [by_target[name] for by_target in (self._lost, self._left) for name in (target, "")]
        troubled = sorted({number for source in sources for number in source})
        previous = 0
        for number in [*troubled, last + 1]:
            if number - 1 > previous:  # the spiders in between went well
                yield from _split(covered, self._reach[number - 1], carried)
                covered, carried = self._reach[number - 1], []
            if number > last:
                return
            left = [gap for source in sources[2:] for gap in source.get(number, ())]
            carried += [gap for source in sources[:2] for gap in source.get(number, ())]
            if not left or number == last or self._observes:
                yield from _split(covered, self._reach[number], carried + left)
                covered, carried = self._reach[number], []
            previous = number


def _split(since: float, until: float, gaps: Sequence[Gap]) -> Iterator[_Window]:
    """A gap with dates spoils only those. One that lies just outside, in a repeat's overlap, is stretched into view."""
    spans = []
    for gap in gaps:
        low, high = max(since, since if gap.since is None else gap.since), min(until, gap.until or until)
        spans.append((low, high, gap) if low < high else (since, until, gap))
    if since >= until:
        if gaps:
            yield _Window(until, until, list(gaps))
        return
    edges = sorted({since, until, *(edge for low, high, _ in spans for edge in (low, high))})
    for low, high in pairwise(edges):
        yield _Window(low, high, [gap for start, end, gap in spans if start <= low and high <= end])


def _merged(windows: Iterator[_Window]) -> list[_Window]:
    merged: list[_Window] = []
    for window in windows:
        if merged and {gap.reason for gap in merged[-1].gaps} == {gap.reason for gap in window.gaps}:
            merged[-1].until = window.until
            merged[-1].gaps += window.gaps
        else:
            merged.append(window)
    return merged
