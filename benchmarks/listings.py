"""How fast a full and busy daemon shows its crawls, and what an idle one costs. Reads /proc, so Linux only."""

import random
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles

from benchmarks import ours
from benchmarks.nginx import serving
from benchmarks.ours import Daemon
from benchmarks.timing import expect

STORED, WAITING = 10_000, 1000
_PAGE = 100
_CALLS_A_RUN = 100
_IDLE_SECONDS_A_RUN = 5
# Stored crawls of three kinds: with one spider, and repeating without end by the hour and by the calendar.
_PERIODS = {"once": None, "hourly": "1h", "daily": "1d"}
_LINKS = "".join(f'<a href="/$request_id/{number}">link</a>' for number in range(5))
_ENDLESS_SITE = (
    f"location = /robots.txt {{ return 404; }} location / {{ default_type text/html; return 200 '{_LINKS}'; }}"
)


def _cpu_seconds(daemon: Daemon) -> float:
    threads = Path(f"/proc/{daemon.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def _store(daemon: Daemon, numbers: range, period: Callable[[int], str | None]) -> None:
    crawl = {"platform": "web", "strategy": "site", "parameters": "http://127.0.0.1:1/", "start_date": "8000-01-01"}
    crawl["timezone"] = "Europe/Paris"
    for first in range(0, len(numbers), 500):
        daemon.call("/crawls", [crawl | {"id": n, "period": period(n)} for n in numbers[first : first + 500]])


def _measure(daemon: Daemon, paths: list[str]) -> tuple[list[float], float]:
    """Each call's milliseconds, and the daemon's CPU milliseconds a call."""
    times, cpu = [], _cpu_seconds(daemon)
    for path in paths:
        began = time.perf_counter()
        daemon.call(path)
        times.append((time.perf_counter() - began) * 1000)
    return times, (_cpu_seconds(daemon) - cpu) * 1000 / len(paths)


def _paths(each: int, calls: int) -> dict[str, list[str]]:
    pick, paths = random.Random(0).randrange, {}
    for place, kind in enumerate(_PERIODS):
        first = place * each
        paths[f"`GET /crawl/ID`, {kind}"] = [f"/crawl/{first + pick(each)}" for _ in range(calls)]
        paths[f"a page of {_PAGE}, {kind}"] = [
            f"/crawls?limit={_PAGE}&offset={first + pick(each - _PAGE + 1)}" for _ in range(calls)
        ]
    return paths


def _listings(daemon: Daemon, site: str, each: int, calls: int) -> None:
    periods = list(_PERIODS.values())
    _store(daemon, range(each * len(periods)), lambda number: periods[number // each])
    paths = _paths(each, calls)
    page = daemon.call(paths[f"a page of {_PAGE}, daily"][0]).json()
    expect("planned spiders", sum(len(crawl["spiders"]) for crawl in page), _PAGE * 100)
    cpu = {name: _measure(daemon, its_paths[:30])[1] for name, its_paths in paths.items()}
    options = {"interval": 0, "connections_per_host": 8, "max_depth": 1000, "max_urls": 10_000_000}
    daemon.call(
        "/crawls", {"id": "busy", "platform": "web", "strategy": "site", "parameters": site, "options": options}
    )
    time.sleep(2)
    paths["`GET /crawl/ID`, the running one"] = ["/crawl/busy"] * calls
    paths["its overview"] = ["/crawl/busy/overview"] * calls
    print(f"\n{each * len(periods):,} crawls stored and one running flat out, {calls} calls each\n")
    print("| | median ms | p99 ms | CPU ms a call, at rest |\n|---|--:|--:|--:|")
    for name, its_paths in paths.items():
        times = _measure(daemon, its_paths)[0]
        at_rest = f"{cpu[name]:.1f}" if name in cpu else ""
        print(f"| {name} | {median(times):.1f} | {quantiles(times, n=100, method='inclusive')[98]:.1f} | {at_rest} |")
    busy = daemon.call("/crawl/busy/overview").json()
    expect("running crawls", int(busy["status"] == "running"), 1)
    print(f"\nMeanwhile it fetched {busy['statistics']['total_items'] / busy['running_seconds']:,.0f} pages a second.")


def _idle(daemon: Daemon, count: int, seconds: float) -> None:
    _store(daemon, range(count), lambda _: "1h")
    time.sleep(2)
    before = _cpu_seconds(daemon)
    time.sleep(seconds)
    print(
        f"\nIdle with {count:,} waiting crawls: {(_cpu_seconds(daemon) - before) / seconds:.2%} of a core", flush=True
    )


def run(scratch: Path, runs: int, scale: float) -> None:
    with ours.daemon(scratch / "idle") as daemon:
        _idle(daemon, max(int(WAITING * scale), 1), _IDLE_SECONDS_A_RUN * runs)
    with serving(scratch, _ENDLESS_SITE) as site, ours.daemon(scratch / "busy") as daemon:
        _listings(daemon, site, max(int(STORED * scale) // len(_PERIODS) + 1, _PAGE), _CALLS_A_RUN * runs)
