"""What a page costs each part of a cluster."""

import threading
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

import psycopg

from benchmarks import api_harvest, website
from benchmarks.clusters import Cluster, running_cluster
from benchmarks.nginx import serving
from benchmarks.processes import cpu_seconds
from benchmarks.timing import Cost

_DATABASE = "SELECT pg_database_size(current_database()), pg_current_wal_insert_lsn() - '0/0'"
_IS_WRITING = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted AND classid = x'41504900'::int"
_COLUMNS = (
    "worker CPU ms",
    "daemon CPU ms",
    "PostgreSQL CPU ms",
    "Redis CPU ms",
    "files KB",
    "database KB",
    "WAL KB",
    "write lock ms",
)


def _readings(cluster: Cluster, db: psycopg.Connection[Any], home: Path) -> list[float]:
    processes = (cluster.workers[0], cluster.daemon.process, cluster.postgres.process, cluster.redis.process)
    files = sum(path.stat().st_size for path in home.glob("data/crawls/**/*") if path.is_file())
    sizes = (files, *next(db.execute(_DATABASE)))
    return [*(cpu_seconds(process.pid) * 1000 for process in processes), *(float(size) / 1000 for size in sizes)]


def _measured(
    title: str, pages: int, spec: dict[str, Any], settings: Mapping[str, str], home: Path
) -> tuple[Cost, dict[str, Any]]:
    """Prints the row."""
    with running_cluster(home, settings, 1) as cluster, psycopg.connect(cluster.database_url, autocommit=True) as db:
        before, samples, done = _readings(cluster, db, home), list[int](), threading.Event()

        def sample() -> None:
            while not done.wait(0.02):
                samples.append(next(db.execute(_IS_WRITING))[0])

        (sampler := threading.Thread(target=sample)).start()
        try:
            wall, [crawl] = cluster.run([spec])
        finally:
            done.set()
            sampler.join()
        costs = [after - start for after, start in zip(_readings(cluster, db, home), before, strict=True)]
    cells = " | ".join(f"{cost / pages:.2f}" for cost in [*costs, mean(samples) * wall * 1000])
    print(f"| {title} | {pages / wall:,.0f} | {cells} |", flush=True)
    return Cost(wall, 0, 0), crawl


def run(scratch: Path, runs: int, scale: float) -> None:
    print(f"\nFor each page, with one worker\n\n| | pages a second | {' | '.join(_COLUMNS)} |\n|---|{'--:|' * 9}")
    pages = max(int(api_harvest.PAGES * scale), 1)
    api_harvest.write_pages(scratch, pages)
    with serving(scratch, api_harvest.RULES) as url:
        api_harvest.harvest(partial(_measured, f"{pages:,} X pages of 100 posts", pages), url, pages, scratch / "x")
    pages = max(int(website.PAGES * scale), 1)
    website.write_site(scratch, pages)
    with serving(scratch, "default_type text/html;") as url:
        way = partial(_measured, f"{pages:,} web pages of 55 KB", pages)
        options: dict[str, object] = {"interval": 0, "connections_per_host": website.CONNECTIONS}
        website.crawl(way, [f"{url}/plain/0.html"], options, pages, scratch / "web")
