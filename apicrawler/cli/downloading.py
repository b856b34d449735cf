"""Gets a crawl's files into a folder, from a daemon or straight from a home."""

import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from apicrawler.cli.options import require_crawls
from apicrawler.client.downloads import Download, fill
from apicrawler.client.shapes import Json
from apicrawler.client.wire import PIECE
from apicrawler.crawls.results.listing import result_files
from apicrawler.crawls.results.posting import post_results
from apicrawler.crawls.service import named
from apicrawler.delivery.base import graph_of
from apicrawler.home import Home
from apicrawler.store import results, spiders
from apicrawler.store.database import Database, Record
from apicrawler.store.opening import open_database


@contextmanager
def opened_crawl(home: Home, name: str) -> Iterator[tuple[Database, Record]]:
    require_crawls(home)
    with closing(open_database(home)) as database:
        with database.read() as db:
            crawl = named(db, name)
        yield database, crawl


def results_from_home(home: Home, name: str, analysis: str | None, to: Path) -> Iterator[Download]:
    with opened_crawl(home, name) as (database, crawl):
        while analysis is None:  # another process may be packing them
            post_results(home, database)
            with database.read() as db:
                if not any(spider.crawl_id == crawl.id for spider in results.unposted(db)):
                    if (latest := spiders.latest(db, crawl.id)) and not latest.results_posted:
                        print(f"Spider {latest.number} has not ended, so its files are to come.", file=sys.stderr)
                    break
            time.sleep(0.2)
        folder, entries = result_files(home, database, crawl, analysis)

    def read(entry: Json, start: int) -> Iterator[bytes]:
        with (folder / entry["name"]).open("rb") as file:
            file.seek(start)
            yield from iter(partial(file.read, PIECE), b"")

    route = f"analyses/{analysis}/results" if analysis else "results"  # as a download from the daemon names it
    return fill(to, entries, read, f"{graph_of(crawl)} {route}", say_removed)


def say_removed(path: Path) -> None:
    print(f"{path} was removed: other files have replaced it", flush=True)


def report(downloads: Iterator[Download], if_none: str) -> None:
    path = None
    for path, was_there, start in downloads:
        note = " is there already" if was_there else f" (resumed at byte {start:,})" if start else ""
        print(f"{path}{note}", flush=True)
    if path is None:
        print(if_none)
