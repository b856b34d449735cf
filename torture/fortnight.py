"""Two weeks of quarter-hourly spiders. Time jumps to the next quarter of an hour as soon as they have ended."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from apicrawler.dates import iso
from tests.support.daemons import eventually
from tests.support.sites import html
from torture.oracle import has_delivered, same
from torture.repeating import Campaign, Receiver, starts, whole_spiders
from torture.rig import Rig, descendants
from torture.set_clock import clocks_of

_QUARTER = 900
_PLATFORMS = ("twitter", "mastodon", "bluesky")
_LISTINGS = 20
#: These hold what was collected. `seen` does too, and is judged by itself.
_RECORDS = {"spiders", "files", "analysis_reports", "pages", "sent_urls", "seen", "usage", "sqlite_sequence"}
#: How much each figure may rise: by a factor, and then by an amount.
_SLACK = {
    "MB": (1.1, 5),
    "MB in children": (1.1, 40),  # the triple store has a cache
    "threads": (1, 4),
    "open files": (1, 12),
    "ms of CPU a spider": (1.5, 10),
    "ms of CPU a listing": (1.5, 10),
    "rows of passing state": (1, 5),
}


def _cpu_ms(pid: int) -> float:
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[11:13])) * (
        1000 / os.sysconf("SC_CLK_TCK")
    )


def _megabytes(pid: int) -> float:
    with suppress(FileNotFoundError, ProcessLookupError):
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return 0


def _count(db: sqlite3.Connection, rows: str, *values: float) -> int:
    return db.execute(f"SELECT count(*) FROM {rows}", values).fetchall()[0][0]


def _figures(rig: Rig, db: sqlite3.Connection, spider_ms: float) -> dict[str, float]:
    """Times are of the CPU, which a busy machine changes less."""
    eventually(lambda: has_delivered(rig) and not _count(db, "notices"), 120)
    pid = rig.process.pid
    before = _cpu_ms(pid)
    for _ in range(_LISTINGS):
        rig.api.get("/crawls")
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    return {
        "MB": _megabytes(pid),
        "MB in children": sum(map(_megabytes, descendants(pid))),
        "threads": len(os.listdir(f"/proc/{pid}/task")),
        "open files": len(os.listdir(f"/proc/{pid}/fd")),
        "ms of CPU a spider": spider_ms,
        "ms of CPU a listing": (_cpu_ms(pid) - before) / _LISTINGS,
        "rows of passing state": sum(_count(db, table) for table in tables - _RECORDS)
        + _count(db, "seen WHERE scope > 0"),
    }


def _await_spiders(db: sqlite3.Connection, now: float) -> None:
    """Asks the database, since the API's work would be counted as the spiders'."""
    deadline = time.monotonic() + 120
    while _count(db, "crawls WHERE status = 'running' AND (due_at IS NULL OR due_at <= ?)", now):
        assert time.monotonic() < deadline, f"the spiders of {iso(now)} did not end"
        time.sleep(0.005)


def run(folder: Path, seed: int, short: bool) -> str:
    rounds, stretch = (24, 6) if short else (1344, 96)
    # A listing shows 50 spiders back and 50 ahead, so the figures are taken where it has both.
    first, last = 2 * stretch, rounds - (1 if short else 50)
    with Rig(folder, seed, embedded=True) as rig, Receiver() as receiver, clocks_of(rig) as clocks:
        rig.settings |= {"webhooks": receiver.settings(), "output": {}}
        api, begin = clocks.start_daemon(), (clocks.now() // _QUARTER + 2) * _QUARTER
        fields = {"period": "15m", "start_date": iso(begin), "end_date": iso(begin + rounds * _QUARTER)}
        campaign = Campaign(rig, "fortnight", _PLATFORMS, 5, **fields)
        rig.site.pages["/front"] = html(head="<title>The front page</title>")
        watching = {"options": {"interval": 0}, "analysis": {"method": "code", "code": "metadata"}}
        observers = [
            api.create("twitter", "users", "synthetic_1", "synthetic_2", max_items=0, **fields),
            api.create("web", "pages", f"{rig.site.origin}/front", **watching, **fields),
        ]
        crawls, figures, cpu = [*rig.expected, *observers], [], {}
        with closing(sqlite3.connect(f"file:{rig.home}/data/state.sqlite?mode=ro", uri=True)) as db:
            for done in range(1, rounds + 1):
                now = begin + (done - 1) * _QUARTER
                for expected in campaign.crawls:
                    if rig.chance.random() < 0.25:
                        campaign.post(expected, now - rig.chance.uniform(1, _QUARTER - 150))
                clocks.go_to(now)
                _await_spiders(db, now)
                cpu[done] = _cpu_ms(rig.process.pid)
                if done in (first, last):
                    figures.append(_figures(rig, db, (cpu[done] - cpu[done - stretch]) / stretch / len(crawls)))

        for expected in campaign.crawls:  # only the final pass can collect these
            campaign.post(expected, now + _QUARTER / 2)
        clocks.go_to(now + _QUARTER + 60)
        totals = rig.check()
        for name in crawls:
            due = [begin + number * _QUARTER for number in range(rounds)]
            same(f"{name}: spiders", starts(whole_spiders(rig, name)), due)
            eventually(lambda name=name: len(receiver.spiders_of(name)) >= rounds)
            same(f"{name}: webhooks", receiver.spiders_of(name), range(1, rounds + 1))
        observed = [api.show(name)["statistics"]["total_items"] for name in observers]
        assert observed == [2 * rounds, rounds], f"accounts and pages were observed {observed} times"

    early, late = figures
    changes = ", ".join(f"{early[name]:.0f} to {late[name]:.0f} {name}" for name in _SLACK)
    grown = [name for name, (factor, more) in _SLACK.items() if late[name] > early[name] * factor + more]
    assert not grown, f"{grown} grew: {changes}"
    return f"{rounds:,} spiders of each of {len(crawls)} crawls: {totals}; from spider {first} to {last:,}: {changes}"
