"""Runs APICrawler for a benchmark: by the command, or through a daemon."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests
from isal import igzip

from benchmarks.processes import PeakMemory
from benchmarks.timing import Cost, clean_environment, cost_of, timed

COMMAND = [sys.executable, "-m", "apicrawler"]
_TOKEN = "benchmark-api-token"
_SETTINGS = {"APICRAWLER_TOKEN": _TOKEN, "APICRAWLER_WEB__ALLOW_NETWORKS": '["127.0.0.0/8"]'}

#: Runs a crawl with these settings in an empty home. Gives its cost, and the crawl as the API shows it.
Way = Callable[[dict[str, Any], Mapping[str, str], Path], tuple[Cost, dict[str, Any]]]


class Daemon:
    def __init__(self, url: str, process: subprocess.Popen[str], session: requests.Session) -> None:
        self._url, self.process, self._session = url, process, session

    def call(self, path: str, body: Any = None, **params: str) -> requests.Response:
        reply = self._session.request("GET" if body is None else "POST", self._url + path, json=body, params=params)
        reply.raise_for_status()
        return reply


@contextmanager
def daemon(home: Path, settings: Mapping[str, str] | None = None) -> Iterator[Daemon]:
    command, environment = [*COMMAND, "serve", "--port", "0", "--home", str(home)], _SETTINGS | dict(settings or {})
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=clean_environment() | environment) as process,
        requests.Session() as session,
    ):
        try:
            if not (process.stdout and (ready := re.search(r"http://\S+", process.stdout.readline()))):
                raise SystemExit("the daemon did not start")
            session.trust_env, session.headers["Authorization"] = False, f"Bearer {_TOKEN}"
            yield Daemon(ready[0], process, session)
        finally:
            process.terminate()


def by_command(spec: dict[str, Any], settings: Mapping[str, str], home: Path) -> tuple[Cost, dict[str, Any]]:
    (home / "spec.json").write_text(json.dumps(spec))
    cost = timed([*COMMAND, "crawl", "--spec", "spec.json", "--json"], home, settings)
    return cost, json.loads((home / "stdout").read_text())[0]


def by_daemon(spec: dict[str, Any], settings: Mapping[str, str], home: Path) -> tuple[Cost, dict[str, Any]]:
    """From the daemon's start until the crawl has stopped. Its triple store fills meanwhile, as it does by default."""
    began = time.monotonic()
    with daemon(home, settings) as running:
        memory, crawl = PeakMemory(running.process.pid), running.call("/crawls", spec).json()
        while crawl["status"] == "running":
            time.sleep(0.1)
            crawl = running.call(f"/crawl/{crawl['id']}").json()
        wall = time.monotonic() - began
        running.process.terminate()
        return cost_of(running.process, began, memory)._replace(wall=wall), crawl


WAYS: dict[str, Way] = {"`apicrawler crawl`": by_command, "the daemon": by_daemon}


def count_lines(folder: Path, pattern: str, holding: bytes) -> int:
    count = 0
    for path in folder.glob(pattern):
        with igzip.open(path) as lines:
            count += sum(holding in line for line in lines)
    return count
