"""The configured consumers, each with its courier."""

import time
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from apicrawler.config import Settings
from apicrawler.dates import listed
from apicrawler.delivery.base import EMBEDDED, Consumer, TripleStore, graph_of
from apicrawler.delivery.courier import Courier
from apicrawler.errors import Invalid, NotFound, suggestion
from apicrawler.home import Home
from apicrawler.logs import open_logs
from apicrawler.model import SANDBOX
from apicrawler.outputs.outlinks import Outlinks
from apicrawler.outputs.triples import Triples
from apicrawler.redaction import Redactor
from apicrawler.store import outbox
from apicrawler.store.database import Database, Record

_SHOWN_REJECTIONS = 20


def _triple_store(home: Home, settings: Settings) -> TripleStore:
    if settings.triple_store.graph_store_url:
        from apicrawler.delivery.remote_store import RemoteStore

        return RemoteStore(settings.triple_store)
    from apicrawler.delivery.embedded import EmbeddedStore

    return EmbeddedStore(home, settings.triple_store)


def _queue_crawl(db: Connection, consumer: str, output: str, crawl: Record) -> None:
    outbox.queue_files(db, consumer, output, crawl.id)
    outbox.forget_rejections(db, consumer, graph_of(crawl))


class Deliveries:
    def __init__(self, home: Home, settings: Settings, database: Database) -> None:
        self._database = database
        self.store = _triple_store(home, settings)
        consumers: list[Consumer] = [self.store]
        if settings.heritrix.is_set:
            from apicrawler.delivery.heritrix import Heritrix

            consumers.append(Heritrix(settings, database))
        redactor = Redactor(settings.secrets())
        self.couriers = {consumer.name: Courier(consumer, home, database, redactor) for consumer in consumers}
        self._started: list[Courier] = []
        open_logs(home, settings, self.couriers)

    def start(self, *, foreground: bool = False) -> None:
        self._started = [c for c in self.couriers.values() if c.consumer.in_foreground or not foreground]
        for courier in self._started:
            courier.start()

    def catch_up(self, seconds: float) -> list[str]:
        """Gives the names of the started consumers that still have a backlog."""
        deadline = time.monotonic() + seconds
        for courier in self._started:
            courier.wake()
        late = [c.consumer.name for c in self._started if not c.catch_up(max(deadline - time.monotonic(), 0))]
        with self._database.read() as db:
            return [name for name in late if any(outbox.backlog(db, name))]

    def close(self) -> None:
        for courier in self.couriers.values():
            courier.close()

    def takers_of(self, output: str) -> list[str]:
        """The consumers whose backlog a new file of this output joins."""
        names = [name for name, courier in self.couriers.items() if courier.consumer.output == output]
        return list(dict.fromkeys([*names, *([EMBEDDED] if output == self.store.output else [])]))

    def replace_graph(self, db: Connection, graph: str, ntriples: bytes) -> None:
        """With no triples, the graph is dropped."""
        for name in self.takers_of(self.store.output):
            outbox.queue_replacement(db, name, graph, ntriples)

    def anew(self, db: Connection, crawl: Record) -> None:
        """Has the crawl's graph emptied and filled from its files. Heritrix passes over the links that it has had."""
        if crawl.spec.get("environment") == SANDBOX:
            return
        self.replace_graph(db, graph_of(crawl), b"")
        for output in (Triples.name, Outlinks.name):
            for name in self.takers_of(output):
                _queue_crawl(db, name, output, crawl)

    def again(self, crawl_ids: Sequence[str], names: Sequence[str]) -> None:
        """Queues these crawls, or all, for these consumers, or all. An id also means deleted crawls that had it."""
        for name in names:
            if name not in self.couriers:
                raise Invalid({"to": f'no consumer "{name:.60}" is configured; {suggestion(name, self.couriers)}'})
        with self._database.read() as db:
            crawls = [c for c in outbox.kept_crawls(db) if not crawl_ids or str(c.spec["id"]) in crawl_ids]
        if unknown := set(crawl_ids) - {str(crawl.spec["id"]) for crawl in crawls}:
            raise NotFound(f'there is no crawl "{min(unknown):.200}"')
        crawls = [crawl for crawl in crawls if crawl.spec.get("environment") != SANDBOX]
        if trials := set(crawl_ids) - {str(crawl.spec["id"]) for crawl in crawls}:
            raise Invalid({"crawl_ids": f'"{min(trials):.200}" is a sandbox crawl, which is delivered nowhere'})
        for name in dict.fromkeys(names or self.couriers):
            consumer = self.couriers[name].consumer
            with self._database.write() as db:
                for campaign in {crawl.campaign for crawl in crawls}:
                    consumer.forget(db, campaign)
                for crawl in crawls:
                    _queue_crawl(db, name, consumer.output, crawl)
                if consumer is self.store and not crawl_ids:
                    outbox.queue_kept_graphs(db, name)

    def report(self) -> list[dict[str, Any]]:
        with self._database.read() as db:
            return [self._report(db, courier.consumer) for courier in self.couriers.values()]

    def _report(self, db: Connection, consumer: Consumer) -> dict[str, Any]:
        state, (files, size, graphs) = outbox.state(db, consumer.name), outbox.backlog(db, consumer.name)
        total, latest = outbox.rejections_of(db, consumer.name, _SHOWN_REJECTIONS)
        return {
            "name": consumer.name,
            "output": consumer.output,
            "address": consumer.address,
            "backlog": {"files": files, "bytes": size, "graphs": graphs},
            "delivered": state.delivered if state else 0,
            "last_success": listed(state.succeeded_at if state else None),
            "last_error": state.error if state else None,
            "last_error_date": listed(state.failed_at if state else None),
            "total_set_aside": total,
            "set_aside": [{"graph": r.graph, "item": r.item, "reason": r.reason, "date": listed(r.at)} for r in latest],
        }
