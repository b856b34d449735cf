"""Dates as users write them and as we show them. Inside, a time is seconds since 1970."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cache, lru_cache
from math import floor
from zoneinfo import ZoneInfo

DAY = 86400
#: Clocks may differ by this much without having been set: a cluster's do.
CLOCK_STEP = 2.0
_EARLIEST, _LATEST = 1900, 9000
#: Later than any date that can be given. Not far beyond it, dates cannot be written at all.
END_OF_TIME = datetime(_LATEST + 1, 1, 3, tzinfo=UTC).timestamp()
# Python takes any character before the time, and so would read 2027-03-01+01:00 as one o'clock.
_DAY_THEN_TIME = re.compile(r"\d{4}-?(\d\d-?\d\d|W\d\d-?\d)([T _]|$)", re.IGNORECASE).match


def parse_date(value: object, zone: tzinfo = UTC) -> float:
    """Reads ISO 8601 or `2012-09-20_14:26:16`. A date without an offset is in `zone`."""
    if isinstance(value, date):  # TOML has dates of its own
        value = value.isoformat()
    try:
        if not isinstance(value, str) or not _DAY_THEN_TIME(value.strip()):
            raise ValueError
        moment = datetime.fromisoformat(value.strip().upper())
    except ValueError:
        raise ValueError(
            f"expected a date such as 2027-03-01, 2027-03-01T08:00+01:00 or 2027-03-01_08:00:00, got {value!r:.60}"
        ) from None
    if not _EARLIEST <= moment.year <= _LATEST:
        raise ValueError(f"expected a year from {_EARLIEST} to {_LATEST}, got {moment.year}")
    return moment.replace(tzinfo=moment.tzinfo or zone).timestamp()


def platform_date(text: str | None) -> datetime | None:
    """A platform's ISO 8601 time in UTC, or None: an unreadable date must not cost the post."""
    try:
        moment = datetime.fromisoformat(text or "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        return None


def utc(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def iso(seconds: float) -> str:
    """Whole seconds in UTC, as in `2027-03-01T08:00:00Z`."""
    return utc(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")


def iso_milliseconds(seconds: float) -> str:
    """As in `2027-03-01T08:00:00.000Z`."""
    return utc(round(seconds, 3)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def listed(seconds: float | None) -> str:
    """The layout of dates in the REST API."""
    if seconds is None:
        return "None"
    day, second = divmod(floor(seconds + 5e-7), DAY)  # as datetime does, it rounds to microseconds first
    return _day(day) + _time_of_day(second)


@lru_cache(maxsize=4096)
def _day(number: int) -> str:
    """A listing writes thousands of dates, and strftime is slow."""
    return f"{utc(number * DAY).date()}_"


@cache
def _time_of_day(second: int) -> str:
    return str(time(second // 3600, second // 60 % 60, second % 60))


def next_midnight(seconds: float, zone: str) -> float:
    today = datetime.fromtimestamp(seconds, ZoneInfo(zone)).date()
    return datetime.combine(today + timedelta(days=1), time(), ZoneInfo(zone)).timestamp()


def next_month(seconds: float, zone: str) -> float:
    first = datetime.fromtimestamp(seconds, ZoneInfo(zone)).date().replace(day=1)
    return datetime.combine((first + timedelta(days=31)).replace(day=1), time(), ZoneInfo(zone)).timestamp()
