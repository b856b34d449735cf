"""Beats a cap on results by slicing time.

A search gives its newest results first, and ends or repeats itself at its cap. Each time that happens, it is asked
again for the time before the results that have come.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import floor
from statistics import median_high
from typing import Any

from apicrawler.dates import DAY
from apicrawler.model import Gap, Page, Request
from apicrawler.platforms.base import THEIR_TIME

_FLOAT_ERROR = 5e-7
_HOUR = 3600
_FAR_AHEAD = 30 * DAY


@dataclass(frozen=True)
class Windows:
    #: Gives the first page of a request for the posts from one time (None for any) to another, both included.
    first_page: Callable[[Request, float | None, float], Request]
    #: No page beyond so many results is asked for.
    cap: int
    #: A listing that ends after fewer results than this has really ended.
    trusted_below: int
    #: The smallest step of the platform's times, in seconds.
    resolution: float
    #: How far a repeat reaches back behind the mark, for posts that were indexed late.
    overlap: float
    #: For those indexed later still: each stretch is read once more when the mark is so far past it. 0 for never.
    second_look_after: float = 0

    def begin(self, request: Request, dates: Mapping[str, Any], mark_name: str, mark: float | None) -> list[Request]:
        """The first request, if the dates leave anything to ask for. A mark is the time of the newest post."""
        since = dates["since"] if mark is None else max(dates["since"] or 0, mark - self.overlap)
        # If a time of the platform's has not come yet, our clock is behind, and we cannot tell how far.
        passed = max(mark or 0, dates.get(THEIR_TIME, 0))
        now = dates["now"] if passed <= dates["now"] else passed + _FAR_AHEAD
        # Without an end, new posts would shift the pages while they are read.
        until = min(now, dates["until"] or now)
        if since is not None and since >= until:
            return []
        window = {"mark": mark_name, "newest": mark, "since": since}
        if mark is not None and self.second_look_after:
            window["settled"] = max(dates["since"] or 0, self._settled(mark))
        return [self._open(request, window, until)]

    def advance(
        self, page: Page, request: Request, times: Sequence[float], following: Request | None, size: int = 0
    ) -> None:
        """Sets what comes after this page: `page.next`, or else its mark. It adds a gap for what cannot be had.

        `times` are those of the page's results, by which the platform sorts and filters. `following` is the
        platform's own next page, if it offers one. `size` is how far the page advances the count towards the cap,
        where that is more than it shows.
        """
        window = self._noted(request.state["window"], times, size)
        since, last = window["since"], self._step(window["until"])
        end = self._time(last + 1)
        if following and window["count"] < self.cap and not window.get("reached_start"):
            page.next = following.with_state(window=window)
        elif window.get("ignored") and not self._is_whole(window, following):
            message = "The platform ignored the dates that it was given, so results past its cap cannot be reached."
            page.gaps.append(Gap("result_cap", message, request.target, since, end))
        elif window["alone"]:
            if not self._is_whole(window, following):
                page.gaps.append(self._crowded(request, window))
            self._go_on(page, request, window, last - 1)
        elif self._is_whole(window, following):
            self._finish(page, request, window)
        elif "middle" not in window:
            message = "The platform gave only empty pages up to its cap, so results past it cannot be reached."
            page.gaps.append(Gap("result_cap", message, request.target, since, end))
        else:
            self._step_back(page, request, window)

    def span(self, request: Request) -> tuple[float | None, float]:
        """How far back the whole search reaches, and where this window ends."""
        return request.state["window"]["since"], request.state["window"]["until"]

    def is_second_look(self, request: Request) -> bool:
        return request.state["window"].get("settled", 0) is None

    def counted_afresh(self, request: Request) -> Request:
        """For a window that is read again from its first page."""
        return request.with_state(window=request.state["window"] | {"count": 0})

    def break_off(self, page: Page, request: Request, times: Sequence[float], reason: str, message: str) -> None:
        """In place of `advance`, where more is on offer but not worth asking for.

        A window that has come far enough is treated as capped. Any other becomes a gap.
        """
        window = request.state["window"]
        if window["count"] < self.trusted_below:
            page.gaps.append(Gap(reason, message, request.target, window["since"], window["until"]))
        else:
            self.advance(page, request, times, None)

    def _noted(self, before: Mapping[str, Any], times: Sequence[float], size: int) -> dict[str, Any]:
        window = {**before, "count": before["count"] + max(size, len(times))}
        if not times:
            return window
        window["newest"] = max(window["newest"] or 0, min(max(times), window["until"]))
        window["oldest"] = min(*times, window.get("oldest", times[0]))
        window["fullest"] = max(len(times), window.get("fullest", 0))
        # The order is only rough, and a backdated post must not make us jump over the rest. So we go by a page's
        # middle, and not by that of a page so short that such a post could be it.
        if 2 * len(times) >= window["fullest"]:
            window["middle"] = median_high(times)
            window["reached_start"] = window["since"] is not None and max(times) < window["since"]
            if self._step(window["middle"]) > self._step(window["until"]) + 1:
                window["ignored"] = True
        return window

    def _is_whole(self, window: Mapping[str, Any], following: Request | None) -> bool:
        return bool(window.get("reached_start")) or (not following and window["count"] < self.trusted_below)

    def _step_back(self, page: Page, request: Request, window: Mapping[str, Any]) -> None:
        last, since = self._step(window["until"]), window["since"]
        if self._step(window["middle"]) < last:
            self._go_on(page, request, window, self._step(window["middle"]))
        elif self._step(window["oldest"]) < last and (since is None or self._step(since) < last):
            # Most results share one time. Only asking for it alone tells whether the older ones came after them all.
            page.next = self._open(request, window, self._time(last), alone=True)
        else:
            page.gaps.append(self._crowded(request, window))
            self._go_on(page, request, window, last - 1)

    def _go_on(self, page: Page, request: Request, window: Mapping[str, Any], step: int) -> None:
        if window["since"] is not None and step < self._step(window["since"]):
            self._finish(page, request, window)
        else:
            page.next = self._open(request, window, self._time(step))

    def _finish(self, page: Page, request: Request, window: Mapping[str, Any]) -> None:
        """The second look comes before the mark moves, since the old and the new mark say what it covers."""
        since = window.get("settled")
        if since is not None and since < (until := min(self._settled(window["newest"]), window["since"])):
            page.next = self._open(request, {**window, "since": since, "settled": None}, until)
        elif window["newest"] is not None:
            page.marks = {window["mark"]: window["newest"]}

    def _settled(self, mark: float) -> float:
        """In whole hours, so that frequent repeats seldom make the extra call."""
        return mark // _HOUR * _HOUR - self.second_look_after

    def _crowded(self, request: Request, window: Mapping[str, Any]) -> Gap:
        message = f"About {window['count']:,} results or more share one time, and the platform gives no more at once."
        step = self._step(window["until"])
        return Gap("result_cap", message, request.target, self._time(step), self._time(step + 1))

    def _open(self, request: Request, window: Mapping[str, Any], until: float, *, alone: bool = False) -> Request:
        fresh = {name: window[name] for name in ("mark", "newest", "since", "settled") if name in window}
        first = self.first_page(request, until if alone else window["since"], until)
        return first.with_state(window=fresh | {"until": until, "count": 0, "alone": alone})

    def _step(self, time: float) -> int:
        """Times are compared in whole steps, since two within one step would make the same request."""
        return floor((time + _FLOAT_ERROR) / self.resolution)

    def _time(self, step: int) -> float:
        return round(step * self.resolution, 6)
