"""A cluster for a benchmark: PostgreSQL with its fsync, Redis, a daemon and workers, all on this machine."""

import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.ours import COMMAND, Daemon, daemon
from benchmarks.timing import clean_environment
from tests.support.servers import Postgres, Redis


class Cluster(NamedTuple):
    daemon: Daemon
    workers: list[subprocess.Popen[str]]
    postgres: Postgres
    redis: Redis
    database_url: str

    def run(self, specs: Sequence[dict[str, Any]]) -> tuple[float, list[dict[str, Any]]]:
        """Gives the seconds from their creation until all have stopped, and the crawls."""
        began = time.monotonic()
        ids = [crawl["id"] for crawl in self.daemon.call("/crawls", specs).json()]
        for crawl_id in ids:
            while self.daemon.call(f"/crawl/{crawl_id}").json()["status"] == "running":
                time.sleep(0.25)
        return time.monotonic() - began, [self.daemon.call(f"/crawl/{crawl_id}").json() for crawl_id in ids]


@contextmanager
def running_cluster(home: Path, settings: Mapping[str, str], workers: int, *options: str) -> Iterator[Cluster]:
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres(fsync=True)), stack.enter_context(Redis())
        url = postgres.new_database()
        settings = {
            "APICRAWLER_CLUSTER__DATABASE_URL": url,
            "APICRAWLER_CLUSTER__BROKER_URL": redis.url,
            "APICRAWLER_WEB__ALLOW_NETWORKS": '["127.0.0.0/8"]',
            **settings,
        }
        cluster = Cluster(stack.enter_context(daemon(home, settings)), [], postgres, redis, url)
        for _ in range(workers):
            command, environment = [*COMMAND, "worker", "--home", str(home), *options], clean_environment() | settings
            worker = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment))
            stack.callback(worker.terminate)
            if not (worker.stdout and "is ready" in worker.stdout.readline()):
                raise SystemExit("a worker did not start")
            cluster.workers.append(worker)
        yield cluster
