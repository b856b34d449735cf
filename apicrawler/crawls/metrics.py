"""The daemon's state for Prometheus. No label holds a crawl, a campaign or a target, so the series stay few."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from apicrawler.crawls import workforce
from apicrawler.crawls.engine import Engine
from apicrawler.store import campaigns, claims, notices
from apicrawler.store.schema import FAILED, FINISHED, RUNNING, STATISTICS, STOPPED
from apicrawler.version import __version__

_Values = Mapping[tuple[str, ...], float]


def exposition(engine: Engine) -> bytes:
    registry = CollectorRegistry()
    registry.register(_State(engine))
    ProcessCollector(registry=registry)
    return generate_latest(registry)


def _gauge(name: str, meaning: str, labels: Sequence[str], values: _Values) -> Metric:
    family = GaugeMetricFamily(f"apicrawler_{name}", meaning, labels=labels)
    for key, value in values.items():
        family.add_metric(key, value)
    return family


class _State(Collector):
    """The totals are gauges, since deleting a crawl lowers them."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._context = engine, engine.context

    def collect(self) -> Iterator[Metric]:
        engine, free = self._engine, shutil.disk_usage(self._context.home.data).free
        yield _gauge("info", "The version.", ["version"], {(__version__,): 1})
        yield _gauge("paused", "1 while the daemon cannot write or hand out work.", [], {(): bool(engine.trouble)})
        yield _gauge("config_refused", "1 while the configuration is bad.", [], {(): bool(engine.reloader.problem)})
        yield _gauge("disk_free_bytes", "Free space for data/.", [], {(): free})
        yield from self._crawls()
        yield from self._budgets()
        yield from self._backlogs()
        if self._context.settings.cluster.is_set:
            yield from self._workers()

    def _per_platform(self, found: _Values, *states: str) -> _Values:
        """With zeros, or else a rule would miss the step from no series to 1."""
        ends: list[tuple[str, ...]] = [(state,) for state in states] or [()]
        return {(name, *end): found.get((name, *end), 0) for name in self._context.platforms for end in ends}

    def _crawls(self) -> Iterator[Metric]:
        crawls: Counter[tuple[str, ...]] = Counter()
        totals: dict[str, Counter[tuple[str, ...]]] = {kind: Counter() for kind in (*STATISTICS, "gaps")}
        with self._context.database.read() as db:
            for row in campaigns.totals(db):
                crawls[row.platform, row.status] += row.crawls
                for kind in STATISTICS:
                    totals[kind][row.platform,] += int(getattr(row, kind))
            for row in campaigns.gap_totals(db):
                totals["gaps"][row.platform,] += row.gaps
            spiders = self._per_platform(campaigns.spider_totals(db), RUNNING, FINISHED, STOPPED, FAILED)
            sizes: _Values = dict(claims.queue_sizes(db, time.time()).items())
        yield _gauge("crawls", "Crawls.", ["platform", "status"], self._per_platform(crawls, RUNNING, STOPPED))
        yield _gauge("spiders", "Spiders that have started.", ["platform", "status"], spiders)
        queues = self._per_platform(sizes, "running", "ready", "waiting")
        yield _gauge("queue", "Work that has a thread, lacks one, or waits for a time.", ["platform", "state"], queues)
        for kind, values in totals.items():
            yield _gauge(kind, f"The {kind} of all crawls.", ["platform"], self._per_platform(values))

    def _workers(self) -> Iterator[Metric]:
        """By host, since a worker has a new name at every start."""
        workers = workforce.workers(self._context)
        states = Counter(map(workforce.state_of, workers))
        yield _gauge("workers", "Workers.", ["state"], {(state,): states[state] for state in workforce.STATES})
        for key, meaning in (("threads", "The most slices that workers run at once."), ("slices", "Slices running.")):
            sums: Counter[tuple[str, ...]] = Counter()
            for worker in workers:
                sums[worker["host"], worker["version"]] += worker[key]
            yield _gauge(f"worker_{key}", meaning, ["host", "version"], sums)
        serving = self._per_platform({(name,): count for name, count in workforce.serving(workers).items()})
        yield _gauge("platform_workers", "Workers that take its work.", ["platform"], serving)
        unserved = self._per_platform({(name,): 1 for name in workforce.unserved(self._context, workers)})
        yield _gauge("unserved", "1 while work is ready and no worker takes it.", ["platform"], unserved)

    def _budgets(self) -> Iterator[Metric]:
        used: dict[tuple[str, ...], float] = {}
        left: dict[tuple[str, ...], float] = {}
        ledger = self._context.ledger
        for name, platform in self._context.platforms.items():
            budget = platform.budget()
            for credential in {limit.credential for limit in platform.limits()} or ledger.credentials(name):
                for balance in ledger.balances(budget, credential):
                    key = (name, balance.period, budget.unit)
                    used[key] = used.get(key, 0) + balance.used
                    if balance.left is not None:
                        left[key] = min(left.get(key, balance.left), balance.left)
        labels = ["platform", "period", "unit"]
        yield _gauge("budget_used", "What the credentials have spent this day or month.", labels, used)
        yield _gauge("budget_left", "The least that a credential has left, where there is a budget.", labels, left)

    def _backlogs(self) -> Iterator[Metric]:
        with self._context.database.read() as db:
            waiting = {row.receiver: row.waiting for row in notices.backlogs(db)}
        receivers: _Values = {(name,): waiting.get(name, 0) for name in self._context.events.settings.urls}
        yield _gauge("webhooks_waiting", "Events that have not arrived.", ["receiver"], receivers)
        backlogs: _Values = {(row["name"],): row["backlog"]["bytes"] for row in self._context.deliveries.report()}
        yield _gauge("delivery_backlog_bytes", "What has yet to be delivered.", ["consumer"], backlogs)
