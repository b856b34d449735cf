from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.crawls.periods import Timetable, parse_period
from apicrawler.dates import listed, parse_date

PARIS = ZoneInfo("Europe/Paris")


def in_paris(start, end, period):
    table = Timetable(parse_date(start, PARIS), parse_date(end, PARIS), parse_period(period), PARIS.key)
    return [f"{datetime.fromtimestamp(table.time_of(slot), PARIS):%m-%d %H:%M}" for slot in range(table.slots)]


def test_periods():
    seconds = {6: 21600, 0.5: 1800, "1.5": 5400, "30s": 30, "15m": 900, "6H": 21600, "1d": 86400, "2 w": 1209600}
    assert {text: parse_period(text).seconds for text in seconds} == seconds


@pytest.mark.parametrize("bad", [0, -1, "", "0.5s", "1M", "1.5d", "1y", "121mo", "٣h", 1e308, 1e-300, "9" * 400])
def test_bad_periods(bad):
    with pytest.raises(ValueError, match=r"expected|write|whole"):
        parse_period(bad)


@pytest.mark.parametrize(
    ("start", "end", "period", "expected"),
    [
        ("2027-03-01", "2027-03-02", "6h", ["03-01 00:00", "03-01 06:00", "03-01 12:00", "03-01 18:00"]),
        ("2027-03-27T08:00", "2027-03-29T08:00", "1d", ["03-27 08:00", "03-28 08:00"]),
        ("2027-10-30T08:00", "2027-11-01T08:00", "1d", ["10-30 08:00", "10-31 08:00"]),
        ("2027-03-27T08:00", "2027-03-29T08:00", "24h", ["03-27 08:00", "03-28 09:00"]),
        ("2027-03-27T02:30", "2027-03-30", "1d", ["03-27 02:30", "03-28 03:30", "03-29 02:30"]),
        ("2027-10-30T02:30", "2027-11-02", "1d", ["10-30 02:30", "10-31 02:30", "11-01 02:30"]),
        ("2027-01-31T08:00", "2027-05-01", "1mo", ["01-31 08:00", "02-28 08:00", "03-31 08:00", "04-30 08:00"]),
        ("2028-01-31T08:00", "2028-03-01", "1mo", ["01-31 08:00", "02-29 08:00"]),
    ],
)
def test_when_spiders_are_due(start, end, period, expected):
    assert in_paris(start, end, period) == expected


def test_one_spider_without_a_period_and_no_last_one_without_an_end():
    once, endless = Timetable(100, None, None, "UTC"), Timetable(100, None, parse_period("1m"), "UTC")
    assert (once.slots, once.due_at(0), once.due_at(1), once.catch_up(0, 10**9)) == (1, 100, None, 0)
    assert (endless.slots, endless.due_at(1000)) == (None, 60100)


@given(
    start=st.floats(1.8e9, 4e9),
    length=st.floats(1, 1e9),
    elapsed=st.floats(1, 2e9),
    period=st.sampled_from(["1s", "1.1s", "7m", "6h", "1d", "2w", "1mo", "120mo"]),
    zone=st.sampled_from(["UTC", "Europe/Paris", "America/Santiago", "Australia/Lord_Howe"]),
)
def test_the_end_is_exclusive_and_missed_runs_collapse_into_the_latest(start, length, elapsed, period, zone):
    table, now = Timetable(start, start + length, parse_period(period), zone), start + elapsed
    assert table.due_at(table.slots - 1) < table.end <= table.time_of(table.slots)
    assert table.due_at(table.slots) is None
    slot = table.catch_up(0, now)
    assert table.time_of(slot) < min(now, table.end) <= table.time_of(slot + 1)
    assert table.catch_up(slot + 1, now) == slot + 1


@given(
    st.floats(1.7e9, 4e9) | st.sampled_from([1806107400, 1824942600, 1824946200]),  # around Paris's changes of clocks
    st.sampled_from(["1.5s", "7s", "1h", "1d", "2w", "1mo"]),
    st.sampled_from(["UTC", "Europe/Paris", "Australia/Lord_Howe", "Africa/Casablanca"]),
    st.sampled_from([0, 1, 300]),
    st.sampled_from([0, 1, 2, 3, 400]),
)
def test_times_in_bulk_are_those_of_each_slot(start, period, zone, first, count):
    table, slots = Timetable(start, None, parse_period(period), zone), range(first, first + count)
    assert table.listed_times(slots) == [listed(table.time_of(slot)) for slot in slots]
