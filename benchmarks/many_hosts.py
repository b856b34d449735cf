"""Many slow hosts at the `fast` interval, where politeness and not the crawler should set the pace."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.ours import by_command
from benchmarks.website import crawl

HOSTS = 200
PAGES_A_HOST = 50
LATENCY = 0.2
INTERVAL = 0.7


class _Host(ThreadingHTTPServer):
    def __init__(self, number: int, pages: int) -> None:
        super().__init__((f"127.0.1.{number + 1}", 0), _Handler)
        self.seed = f"http://{self.server_address[0]}:{self.server_port}/0"
        self.page = "".join(f'<a href="/{n}">{n}</a>' for n in range(pages)).encode()
        self.arrivals: list[float] = []

    def server_bind(self) -> None:
        # The inherited one looks the address up in the DNS.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _Host

    def do_GET(self) -> None:
        self.server.arrivals.append(time.monotonic())
        time.sleep(LATENCY)
        status, body = ("404 Not Found", b"") if self.path == "/robots.txt" else ("200 OK", self.server.page)
        head = f"HTTP/1.1 {status}\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n"
        self.wfile.write(head.encode() + body)


def _stop(hosts: list[_Host]) -> None:
    """All at once, since each takes up to half a second to notice."""
    with ThreadPoolExecutor(len(hosts)) as pool:
        pool.map(_Host.shutdown, hosts)


def _once(folder: Path, pages: int) -> tuple[float, float, float]:
    """Wall and CPU seconds, and the shortest time between two requests to one host."""
    folder.mkdir()
    with ExitStack() as stack:
        hosts = [stack.enter_context(_Host(number, pages)) for number in range(HOSTS)]
        for host in hosts:
            threading.Thread(target=host.serve_forever, daemon=True).start()
        stack.callback(_stop, hosts)
        cost = crawl(by_command, [host.seed for host in hosts], {"interval": "fast"}, HOSTS * pages, folder)
    return cost.wall, cost.cpu, min(later - first for host in hosts for first, later in pairwise(host.arrivals))


def run(scratch: Path, runs: int, scale: float) -> None:
    pages = max(int(PAGES_A_HOST * scale), 1)
    walls, cpus, pauses = zip(*(_once(scratch / str(number), pages) for number in range(runs)), strict=True)
    wall, least = median(walls), pages * INTERVAL + LATENCY  # robots.txt takes each host's first turn
    print(f"\n{HOSTS} hosts of {pages} pages that answer in {LATENCY * 1000:.0f} ms, medians of {runs}\n")
    print("| per second | wall s | CPU s | politeness limit s | share of the limit | shortest interval ms |")
    print("|--:|--:|--:|--:|--:|--:|")
    figures = f"{HOSTS * pages / wall:.0f} | {wall:.2f} | {median(cpus):.2f} | {least:.2f} | {least / wall:.0%}"
    print(f"| {figures} | {min(pauses) * 1000:.0f} |", flush=True)
