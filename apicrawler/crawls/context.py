"""What the parts of a running process share."""

from collections.abc import Sequence
from dataclasses import dataclass

from apicrawler.config import Settings
from apicrawler.crawls.results.analyses import Analyses
from apicrawler.crawls.web.hosts import Hosts
from apicrawler.crawls.webhooks.events import Events
from apicrawler.delivery.deliveries import Deliveries
from apicrawler.fetch.budgets import Ledger
from apicrawler.fetch.fetcher import Fetcher
from apicrawler.fetch.limits import Limiter
from apicrawler.home import Home
from apicrawler.model import Page, Request, Response
from apicrawler.outputs.base import Output
from apicrawler.platforms.registry import Registry
from apicrawler.redaction import Redactor
from apicrawler.store.database import Database
from apicrawler.workers import Worker


@dataclass(frozen=True)
class Context:
    home: Home
    #: As at the start. `platforms` and `events` have those that may change since.
    settings: Settings
    #: It runs the crawls that carry this name, and no others. It is the name of their owner's lock.
    runner: str
    #: The name on its claims and its open files. It is `runner`, except in a cluster's worker.
    process: str
    database: Database
    platforms: Registry
    outputs: Sequence[Output]
    fetcher: Fetcher
    limiter: Limiter
    ledger: Ledger
    redactor: Redactor
    deliveries: Deliveries
    hosts: Hosts
    analyses: Analyses
    events: Events
    #: Reads a web page's reply, in a second process once that pays.
    web_reader: Worker[list[tuple[Request, Response]], list[Page]]
