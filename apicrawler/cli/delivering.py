"""`apicrawler deliver`: waits while the backlog goes out, from here or from the home's daemon."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from apicrawler.cli.connection import running_daemon
from apicrawler.cli.options import require_crawls
from apicrawler.client.shapes import Json
from apicrawler.dates import listed
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.logs import printable

if TYPE_CHECKING:
    from apicrawler.delivery.deliveries import Deliveries

_PATIENCE = 5
_PAUSE = 0.5

#: Waits a few seconds for the consumers, and gives their states.
Wait = Callable[[], list[Json]]


def deliver(home: Home, url: str | None, crawl_ids: list[str], to: list[str], *, again: bool) -> int:
    """Gives the exit status."""
    if (crawl_ids or to) and not again:
        raise Error("crawl ids and --to say what to send again; add --again, or leave them out")
    began = listed(time.time())
    with _delivering(home, url, crawl_ids, to, again=again) as wait:
        consumers = wait()
        while busy := [consumer for consumer in consumers if _is_busy(consumer, began)]:
            print("; ".join(f"{one['name']}: {_backlog(one)}" for one in busy), file=sys.stderr)
            time.sleep(_PAUSE)
            consumers = wait()
    print("\n".join(map(_summary, consumers)))
    return int(any(map(_is_behind, consumers)))


@contextmanager
def _delivering(home: Home, url: str | None, crawl_ids: list[str], to: list[str], *, again: bool) -> Iterator[Wait]:
    if remote := running_daemon(home, url):
        print(f"The daemon at {remote.url} delivers, with its own settings.", file=sys.stderr)
        orders = iter([{"again": again, "crawl_ids": crawl_ids, "to": to}])
        yield lambda: remote.call("POST", "/outputs/deliver", next(orders, {}), patient=True)
        return
    with own_deliveries(home) as deliveries:
        if again:
            deliveries.again(crawl_ids, to)
        deliveries.start()

        def wait() -> list[Json]:
            deliveries.catch_up(_PATIENCE)
            return deliveries.report()

        yield wait


@contextmanager
def own_deliveries(home: Home) -> Iterator[Deliveries]:
    """For a home without a daemon. None is started."""
    from apicrawler.config_loading import settings_for_reading
    from apicrawler.crawls.takedown_list import require_list_applied
    from apicrawler.delivery.deliveries import Deliveries
    from apicrawler.store.opening import open_database

    require_crawls(home)
    home.require_writable()
    settings = settings_for_reading(home)
    with (
        closing(open_database(home, settings)) as database,
        closing(Deliveries(home, settings, database)) as deliveries,
    ):
        require_list_applied(home, database)
        yield deliveries


def _is_behind(consumer: Json) -> bool:
    return any(consumer["backlog"].values())


def _is_busy(consumer: Json, began: str) -> bool:
    """It has a backlog, and has not failed since the command began. Dates in this layout sort as text."""
    return _is_behind(consumer) and not (consumer["last_error"] and consumer["last_error_date"] >= began)


def _backlog(consumer: Json) -> str:
    return "waiting are {files:,} files ({bytes:,} bytes) and {graphs:,} graphs".format(**consumer["backlog"])


def _summary(consumer: Json) -> str:
    state = _backlog(consumer) if _is_behind(consumer) else "up to date"
    lines = [f"{consumer['name']} ({consumer['address']}): {state}; {consumer['delivered']:,} delivered in all"]
    if _is_behind(consumer):
        lines.append(f"  last error: {consumer['last_error']}")
    if consumer["total_set_aside"]:
        lines.append(f"  {consumer['total_set_aside']:,} set aside; the latest:")
        lines += [f"    {one['item']:.200}: {one['reason']:.400}" for one in consumer["set_aside"]]
    return "\n".join(map(printable, lines))
