"""The daemon fills its embedded store from a crawl's N-Quads, while a client keeps asking for the list of crawls."""

import shutil
import time
from pathlib import Path
from statistics import median

from isal import igzip

from apicrawler.home import Home
from benchmarks.api_harvest import RULES, harvest, write_pages
from benchmarks.nginx import serving
from benchmarks.ours import by_command, daemon
from benchmarks.timing import expect

QUADS = 5_000_000
_TRIAL_PAGES = 5
_COUNT = "SELECT (COUNT(*) AS ?n) { GRAPH ?g { ?s ?p ?o } }"


def _crawl(folder: Path, pages: int) -> tuple[int, int]:
    """Makes a home whose store is still empty. Gives the number of its quads, and of distinct ones."""
    folder.mkdir()
    write_pages(folder, pages)
    with serving(folder, RULES) as url:
        harvest(by_command, url, pages, folder)
    hashes: list[int] = []
    for path in Home(folder).crawls.rglob("*.nq.gz"):
        with igzip.open(path) as lines:
            hashes += map(hash, lines)
    return len(hashes), len(set(hashes))


def _fill(home: Home, distinct: int) -> tuple[float, float, float, float]:
    """Seconds from the daemon's being ready, and the API's median, 99th percentile and worst milliseconds."""
    shutil.rmtree(home.data / "triple-store", ignore_errors=True)
    with daemon(home.root, {"APICRAWLER_TRIPLE_STORE__QUERY_SECONDS": "600"}) as running:
        began, waits = time.monotonic(), []
        while True:
            asked = time.monotonic()
            running.call("/crawls")
            waits.append((time.monotonic() - asked) * 1000)
            refilling = (home.data / "triple-store/whole").exists()
            (store,) = running.call("/outputs").json()
            if store["last_error"]:
                raise SystemExit(store["last_error"])
            if refilling and not store["backlog"]["files"]:
                break
            time.sleep(0.1)
        seconds = time.monotonic() - began
        found = running.call("/sparql", query=_COUNT).json()["results"]["bindings"][0]["n"]
    expect("quads", int(found["value"]), distinct)
    return seconds, median(waits), sorted(waits)[len(waits) * 99 // 100], max(waits)


def run(scratch: Path, runs: int, scale: float) -> None:
    quads_a_page = _crawl(scratch / "trial", _TRIAL_PAGES)[0] / _TRIAL_PAGES
    quads, distinct = _crawl(scratch / "home", int(QUADS * scale / quads_a_page) + 1)
    fills = [_fill(Home(scratch / "home"), distinct) for _ in range(runs)]
    seconds, *waits = map(median, zip(*fills, strict=True))
    print(f"\n{quads:,} quads ({distinct:,} distinct) into the embedded store, medians of {runs}\n")
    print("| quads a second | wall s | API median ms | 99% ms | worst ms |\n|--:|--:|--:|--:|--:|")
    print(f"| {quads / seconds:,.0f} | {seconds:.2f} | {' | '.join(f'{wait:.0f}' for wait in waits)} |", flush=True)
