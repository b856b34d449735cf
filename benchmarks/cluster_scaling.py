"""One worker against three, on work that waits for slow servers."""

import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from apicrawler.demo.simulator import Answer, Incoming, Simulator, json_answer
from benchmarks.clusters import running_cluster
from benchmarks.ours import count_lines
from benchmarks.timing import expect
from benchmarks.website import site_spec

THREADS = 8
LATENCY = 1.0  # at half of it, three workers and their servers can fill two cores
SEARCHES, PAGES_A_SEARCH = 48, 28
HOSTS, PAGES_A_HOST = 96, 40


class _Slow(Simulator):
    """Both an X search and a website, each a chain of so many pages."""

    def __init__(self, pages: int) -> None:
        super().__init__()
        self._pages, self.calls, self.intercept = pages, None, self._answer

    def _answer(self, call: Incoming) -> Answer:
        time.sleep(LATENCY)
        if call.path.startswith("/2/"):
            number = int(call.query.get("next_token", 1))
            posts = [{"id": str(10**18 - number * 100 - n), "text": f"Synthetic post {n}"} for n in range(10)]
            return json_answer({"data": posts, "meta": {"next_token": str(number + 1)} if number < self._pages else {}})
        if call.path == "/robots.txt":
            return Answer(status=404)
        links = "".join(f'<a href="/page{n}">{n}</a>' for n in range(self._pages))
        return Answer(links.encode(), headers={"Content-Type": "text/html"})


def _compare(
    title: str, specs: list[dict[str, Any]], settings: Mapping[str, str], pages: int, folder: Path, runs: int
) -> None:
    walls: dict[int, list[float]] = {1: [], 3: []}
    for run in range(runs):
        for workers, its_walls in walls.items():
            home = folder / f"{run}-{workers}"
            with running_cluster(home, settings, workers, "--threads", str(THREADS)) as cluster:
                its_walls.append(cluster.run(specs)[0])
            expect("pages", count_lines(home, "data/crawls/*/*/*.warc.gz", b"HTTP/1.1 200 OK\r\n"), pages)
    one, three = map(median, walls.values())
    print(f"| {title} | {one:.1f} | {three:.1f} | {one / three:.2f}x |", flush=True)


def run(scratch: Path, runs: int, scale: float) -> None:
    print(f"\nWorkers of {THREADS} threads, servers that answer in {LATENCY * 1000:.0f} ms, medians of {runs}\n")
    print("| | one worker, s | three, s | gain |\n|---|--:|--:|--:|")
    pages = max(int(PAGES_A_SEARCH * scale), 1)
    with _Slow(pages) as server:
        keys = {"BASE_URL": f"{server.origin}/2", "BEARER_TOKEN": "benchmark-bearer-token", "REQUESTS_PER_SECOND": "0"}
        settings = {f"APICRAWLER_PLATFORMS__TWITTER__{key}": value for key, value in keys.items()}
        specs = [{"platform": "twitter", "strategy": "search", "parameters": [f"topic{n}"]} for n in range(SEARCHES)]
        _compare(f"{SEARCHES} X searches of {pages} pages", specs, settings, SEARCHES * pages, scratch / "x", runs)
    pages = max(int(PAGES_A_HOST * scale), 1)
    with ExitStack() as stack:
        seeds = [f"{stack.enter_context(_Slow(pages)).origin}/page0" for _ in range(HOSTS)]
        specs = [site_spec(seeds, {"interval": 0, "connections_per_host": 1})]
        _compare(f"one crawl of {HOSTS} sites of {pages} pages", specs, {}, HOSTS * pages, scratch / "web", runs)
