"""`apicrawler sparql`: query the triple store, through the home's daemon or without one."""

import json
import sys
import time
from threading import TIMEOUT_MAX

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from apicrawler.cli.connection import running_daemon
from apicrawler.cli.delivering import own_deliveries
from apicrawler.delivery.base import SparqlQuery
from apicrawler.delivery.queries import check_query, query_form
from apicrawler.errors import Error, suggestion
from apicrawler.home import Home
from apicrawler.logs import printable
from apicrawler.result_types import RESULT_TYPES

_QUIET_SECONDS = 2


def sparql(home: Home, url: str | None, text: str, result_format: str | None) -> None:
    text = sys.stdin.read() if text == "-" else text
    if result_format not in (None, "table", *RESULT_TYPES):
        raise Error(f"unknown --format; {suggestion(result_format or '', ['table', *RESULT_TYPES])}")
    check_query(text)
    on_terminal, gives_graph = sys.stdout.isatty(), query_form(text) in ("CONSTRUCT", "DESCRIBE")
    result_format = result_format or ("table" if on_terminal else "json")
    if result_format == "table" and gives_graph:
        result_format = "turtle"
    query = SparqlQuery(text, RESULT_TYPES["json" if result_format == "table" else result_format])
    body = _ask(home, url, query)
    if result_format == "table":
        _print_table(body)
    elif on_terminal:
        for line in body.decode(errors="replace").rstrip("\r\n").split("\n"):
            print("\t".join(map(printable, line.removesuffix("\r").split("\t"))))
    else:
        sys.stdout.buffer.write(body)


def _ask(home: Home, url: str | None, query: SparqlQuery) -> bytes:
    if not (daemon := running_daemon(home, url)):
        return _ask_here(home, query)
    result = daemon.sparql(query.text, query.accept)
    if not result.is_current:
        _warn_of_backlog()
    return result.body


def _ask_here(home: Home, query: SparqlQuery) -> bytes:
    with own_deliveries(home) as deliveries:
        courier = deliveries.couriers[deliveries.store.name]
        courier.start()
        began = time.monotonic()
        is_current = courier.catch_up(_QUIET_SECONDS)
        if not is_current and time.monotonic() - began >= _QUIET_SECONDS:  # sooner means that it failed
            print("Bringing the triple store up to date first...", file=sys.stderr)
            is_current = courier.catch_up(TIMEOUT_MAX)
        if not is_current:
            _warn_of_backlog()
        return deliveries.store.query(query).body


def _warn_of_backlog() -> None:
    print("warning: some triples have not reached the store yet, so the result may lack them", file=sys.stderr)


def _print_table(body: bytes) -> None:
    result = json.loads(body)
    if "boolean" in result:
        print(json.dumps(bool(result["boolean"])))
        return
    names = result["head"]["vars"]
    # As Text, so that nothing in a value is taken for markup.
    table = Table(*(Column(Text(printable(name)), overflow="fold") for name in names), box=None, pad_edge=False)
    for row in result["results"]["bindings"]:
        table.add_row(*(Text(printable(str(row[name]["value"])) if name in row else "") for name in names))
    Console().print(table)
