"""Slicing time, against a platform that is only a list."""

import random
from collections import Counter
from dataclasses import dataclass, replace

from hypothesis import given
from hypothesis import strategies as st

from apicrawler.model import Page, Request
from apicrawler.platforms.windows import Windows

EPOCH = 1_800_000_000
PAGE = 12


@dataclass
class Listing:
    #: Each result's time, in steps after EPOCH.
    steps: list[int]
    cap: int = 3 * PAGE
    resolution: float = 1
    #: Whether it offers a next page at its cap, or just ends.
    promises_more: bool = True
    rough: bool = False
    backdated: bool = False
    ignores_dates: bool = False

    def time(self, step):
        return EPOCH + step * self.resolution

    def step(self, time):
        return int((time - EPOCH + 1e-6) // self.resolution)

    def first_page(self, request, since, until):
        low = -(10**9) if since is None else self.step(since)
        return request.with_params(low=str(low), high=str(self.step(until)), offset="0")

    def results(self, low, high):
        """Pairs of a result's number and the time that it shows."""
        ranked = enumerate(sorted(enumerate(self.steps), key=lambda result: -result[1]))
        found = [
            (number, self.time(step) - (10**6 if self.backdated and rank % 20 == 17 else 0))
            for rank, (number, step) in ranked
            if self.ignores_dates or low <= step <= high
        ]
        chance = random.Random(high)
        blocks = [found[start : start + 3] for start in range(0, len(found), 3)]
        return [result for block in blocks for result in (chance.sample(block, len(block)) if self.rough else block)]

    def collect(self, since=None, now=1000.7, mark=None):
        windows = Windows(self.first_page, self.cap, self.cap, self.resolution, 5 * self.resolution)
        dates = {"now": self.time(now), "since": None if since is None else self.time(since), "until": None}
        [request] = windows.begin(Request("/", target="t"), dates, "mark", mark)
        seen, gaps, self.asked = set(), [], set()
        while request:
            assert request.key not in self.asked
            assert len(self.asked) < 50 + 2 * len(self.steps)
            self.asked.add(request.key)
            low, high, offset = (int(request.params[name]) for name in ("low", "high", "offset"))
            found = self.results(low, high)
            shown = found[: self.cap][offset : offset + PAGE]
            more = offset + PAGE < (len(found) if self.promises_more else min(len(found), self.cap))
            page, following = Page(), request.with_params(offset=str(offset + PAGE)) if more else None
            windows.advance(page, request, [time for _, time in shown], following)
            seen.update(number for number, _ in shown)
            gaps += page.gaps
            request = page.next
        return seen, gaps, page.marks

    def unadmitted(self, seen, gaps, since=None):
        return [
            step
            for number, step in enumerate(self.steps)
            if number not in seen and step >= (since or 0)
            if not any((gap.since or 0) - 1e-6 <= self.time(step) < gap.until - 1e-6 for gap in gaps)
        ]


crowds = st.tuples(st.integers(0, 30) | st.integers(990, 1000), st.integers(1, 4) | st.integers(1, 60))
listings = st.builds(
    Listing,
    st.lists(crowds, max_size=25).map(lambda pairs: [step for step, count in pairs for _ in range(count)]),
    cap=st.integers(PAGE, 4 * PAGE),
    resolution=st.sampled_from([1, 0.001]),
    promises_more=st.booleans(),
    rough=st.booleans(),
    backdated=st.booleans(),
)


@given(listings, st.none() | st.integers(0, 30), st.sampled_from([1000, 1000.2, 1000.7]))
def test_every_result_is_collected_or_in_a_gap_and_no_gap_is_needless(listing, since, now):
    seen, gaps, _ = listing.collect(since, now)
    assert listing.unadmitted(seen, gaps, since) == []
    sharing = Counter(listing.steps)
    for gap in gaps:
        assert sharing[listing.step(gap.since)] >= listing.cap
        assert listing.step(gap.until) == listing.step(gap.since) + 1


@given(listings)
def test_a_platform_that_ignores_dates_loses_nothing_silently(listing):
    listing = replace(listing, ignores_dates=True)
    seen, gaps, _ = listing.collect()
    assert listing.unadmitted(seen, gaps) == []


def test_ignored_dates_are_one_gap_found_in_the_second_pass_and_leave_no_mark():
    listing = Listing(list(range(500)), ignores_dates=True)
    _, [gap], marks = listing.collect()
    assert ("ignored the dates" in gap.message, marks, len(listing.asked)) == (True, {}, 6)


def test_a_backdated_post_alone_on_the_last_page_skips_nothing():
    class LastIsBackdated(Listing):
        def results(self, low, high):
            found = super().results(low, high)
            return [(n, time - 10**6 if place == self.cap - 1 else time) for place, (n, time) in enumerate(found)]

    seen, gaps, _ = LastIsBackdated(list(range(100)), cap=2 * PAGE + 1).collect(since=0)
    assert (len(seen), gaps) == (100, [])


def test_a_repeat_reaches_back_by_the_overlap_and_moves_the_mark():
    listing = Listing(list(range(200)))
    seen, gaps, marks = listing.collect(mark=listing.time(100))
    assert (seen, gaps, marks) == (set(range(95, 200)), [], {"mark": listing.time(199)})


def test_empty_pages_up_to_the_cap_are_a_gap():
    windows = Windows(Listing([]).first_page, 10, 10, 1, 0)
    [request] = windows.begin(Request("/"), {"now": EPOCH, "since": None, "until": None}, "mark", None)
    windows.advance(page := Page(), request, [], request.with_params(offset="10"), size=10)
    assert ([(gap.reason, gap.until) for gap in page.gaps], page.next) == ([("result_cap", EPOCH + 1)], None)


@given(st.lists(st.tuples(st.integers(0, 40_000), st.integers(0, 7200)), max_size=30), st.integers(600, 20_000))
def test_the_second_look_finds_what_was_indexed_late(posts, period):
    """Each post has its time and how long it takes to be indexed."""
    posts = [*posts, *((at, 0) for at in range(0, 80_000, 2500))]
    windows = Windows(Listing([]).first_page, 1000, 1000, 1, overlap=5, second_look_after=7200)
    marks, seen = {}, set()
    for now in range(1, 80_000, period):
        dates = {"now": EPOCH + now, "since": None, "until": None}
        [request] = windows.begin(Request("/", target="t"), dates, "mark", marks.get("mark"))
        while request:
            low, high, page = int(request.params["low"]), int(request.params["high"]), Page()
            found = {(at, lag) for at, lag in posts if low <= at <= high and at + lag <= now}
            windows.advance(page, request, [EPOCH + at for at, _ in found], None)
            seen, marks, request = seen | found, marks | page.marks, page.next
    assert {post for post in posts if post[0] <= 40_000} <= seen
