"""Wires the parts that a process needs for crawls, be it the daemon, a foreground command or a worker."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from apicrawler.addresses import AddressRule
from apicrawler.config import Settings
from apicrawler.crawls.context import Context
from apicrawler.crawls.pacing import open_pacing
from apicrawler.crawls.results.analyses import Analyses
from apicrawler.crawls.takedown_list import synchronize_list
from apicrawler.crawls.webhooks.events import Events
from apicrawler.delivery.deliveries import Deliveries
from apicrawler.fetch.fetcher import Fetcher
from apicrawler.fetch.transport import Transport
from apicrawler.home import Home
from apicrawler.logs import open_logs
from apicrawler.model import Page, Request, Response
from apicrawler.outputs.base import Output
from apicrawler.outputs.outlinks import Outlinks
from apicrawler.outputs.triples import Triples
from apicrawler.outputs.warcs import Warcs
from apicrawler.platforms.registry import Registry
from apicrawler.platforms.secrets import register_secrets
from apicrawler.redaction import Redactor
from apicrawler.store.opening import open_database
from apicrawler.workers import Worker


@contextmanager
def wired(home: Home, settings: Settings, runner: str, process: str, *, is_recovery: bool = False) -> Iterator[Context]:
    """Nothing is started. `is_recovery` is passed to `open_database`."""
    rule, platforms = AddressRule(settings.web.allow_networks), Registry(settings)
    redactor = Redactor([])
    register_secrets(redactor, settings)
    outputs: list[Output] = [Warcs(settings.output.operator, home.spool), Triples(), Outlinks(rule)]
    cluster_log = ["cluster"] if settings.cluster.is_set else []
    log_names = ["crawls", "webhooks", *cluster_log, *platforms, *(output.name for output in outputs)]
    open_logs(home, settings, log_names, redactor=redactor)
    with ExitStack() as stack:
        database = open_database(home, settings, is_recovery=is_recovery)
        transport = Transport(settings.fetch, rule)
        stack.callback(database.close)
        stack.callback(transport.close)
        if not home.is_read_only():
            synchronize_list(home, database)
        limiter, ledger, hosts = stack.enter_context(open_pacing(database, settings, home.run))
        fetcher = Fetcher(settings.fetch, transport, redactor)
        deliveries = Deliveries(home, settings, database)
        stack.callback(deliveries.close)
        web_reader: Worker[list[tuple[Request, Response]], list[Page]] = Worker(
            "apicrawler.platforms.web.replies:read_replies"
        )
        stack.callback(web_reader.close)
        yield Context(
            home,
            settings,
            runner,
            process,
            database,
            platforms,
            outputs,
            fetcher,
            limiter,
            ledger,
            redactor,
            deliveries,
            hosts,
            Analyses(home, settings),
            Events(settings.webhooks, redactor),
            web_reader,
        )
