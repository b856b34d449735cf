"""When a crawl's spiders are due."""

import math
import re
from calendar import monthrange
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, lru_cache
from itertools import accumulate, repeat
from operator import add
from typing import cast
from zoneinfo import ZoneInfo

import msgspec

from apicrawler.dates import DAY, listed, utc

_PERIOD = re.compile(r"(\d++\.?\d*+|\.\d++)\s*+(s|m|h|d|w|mo|)", re.ASCII).fullmatch
_SECONDS = {"s": 1, "m": 60, "h": 3600, "": 3600, "d": DAY, "w": 7 * DAY, "mo": 30.44 * DAY}
_LONGEST = 3660 * DAY


@dataclass(frozen=True)
class Period:
    #: For days and months, the average.
    seconds: float
    days: int = 0
    months: int = 0


@lru_cache(maxsize=256, typed=True)
def parse_period(value: str | float) -> Period:
    text = f"{value:.12f}" if isinstance(value, float) else str(value).strip()
    if text.endswith("M"):
        raise ValueError(f'"{text:.40}" could be minutes or months: write m or mo')
    found = _PERIOD(text.lower())
    if not found:
        raise ValueError(
            f"expected a number of hours, or a period such as 30s, 15m, 6h, 1d, 2w or 1mo, got {value!r:.40}"
        )
    number, unit = float(found[1]), found[2]
    seconds = round(number * _SECONDS[unit], 3)
    if not 1 <= seconds <= _LONGEST:
        raise ValueError("expected a period from 1 second to 10 years")
    if unit in ("d", "w", "mo") and not number.is_integer():
        raise ValueError("days, weeks and months must be whole numbers; give a part of one in hours")
    if unit == "mo":
        return Period(seconds, months=int(number))
    return Period(seconds, days=int(seconds // DAY) if unit in ("d", "w") else 0)


@dataclass(frozen=True)
class Timetable:
    """Slot 0 is the start. Each slot is counted from there, so that a short month shifts no later one.

    A crawl gets to slots below 0 only when the clock is set back to before its start.
    """

    start: float
    end: float | None
    period: Period | None
    timezone: str

    def time_of(self, slot: int) -> float:
        if slot == 0 or self.period is None:
            return self.start
        if not (self.period.days or self.period.months):
            return self.start + slot * self.period.seconds
        if self.period.days:
            return (self._local + timedelta(slot * self.period.days)).timestamp()
        year, month = divmod(self._local.year * 12 + self._local.month - 1 + slot * self.period.months, 12)
        day = self._local.day if self._local.day <= 28 else min(self._local.day, monthrange(year, month + 1)[1])
        return self._local.replace(year, month + 1, day, fold=0).timestamp()

    def listed_times(self, slots: range) -> list[str]:
        """`listed(time_of(slot))` for consecutive slots. A listing has thousands, so the common periods go in bulk."""
        period = self.period
        if len(slots) < 2 or period is None or period.months or period.seconds % 1:
            return [listed(self.time_of(slot)) for slot in slots]
        step = timedelta(seconds=period.seconds)
        start = (self._local if period.days else utc(self.start)).replace(microsecond=0, tzinfo=None)
        later: list[datetime] = list(accumulate(repeat(step, len(slots) - 2), add, initial=start + step * slots[1]))
        if period.days:
            offset_at = cast("Callable[[datetime], timedelta]", ZoneInfo(self.timezone).utcoffset)
            later = [local - offset_at(local) for local in later]
        written = msgspec.json.encode(later).decode()[2:-2]  # it writes dates ten times as fast as isoformat
        return [listed(self.time_of(slots[0])), *written.replace("T", "_").split('","')]

    @cached_property
    def _local(self) -> datetime:
        return datetime.fromtimestamp(self.start, ZoneInfo(self.timezone))

    def slots_before(self, moment: float) -> int:
        return self._first_from(moment) if moment > self.start else 0

    def _first_from(self, moment: float) -> int:
        if self.period is None:
            return int(moment > self.start)
        count = math.ceil((moment - self.start) / self.period.seconds)
        while self.time_of(count - 1) >= moment:
            count -= 1
        while self.time_of(count) < moment:
            count += 1
        return count

    @property
    def slots(self) -> int | None:
        """How many there are; None if the crawl repeats until it is stopped."""
        if self.end is not None:
            return self.slots_before(self.end)
        return None if self.period else 1

    def due_at(self, slot: int) -> float | None:
        slots = self.slots
        return self.time_of(slot) if slots is None or slot < slots else None

    def catch_up(self, slot: int, now: float) -> int:
        """The slot to run now in place of `slot`: missed ones collapse into the latest."""
        return max(slot, self._first_from(min(now, self.end or now)) - 1)

    def rewound(self, slot: int, now: float) -> int:
        """The slot to wait for in place of `slot`, after the clock was set back.

        A step of up to a period is waited out, so that setting a clock right repeats no day's spider.
        """
        if self.period is None or self.time_of(slot - 2) <= now:
            return slot
        return self._first_from(now)
