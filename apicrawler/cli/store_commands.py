"""The subcommands for the triple store and the other consumers."""

from typing import Annotated

import typer
from typer import Argument, Option

from apicrawler.cli.options import HomeOption, UrlOption
from apicrawler.home import Home


def sparql(
    query: Annotated[str, Argument(help="A SPARQL query, or - to read it from standard input.")],
    result_format: Annotated[str | None, Option("--format", help="table, json, xml, csv, tsv or turtle.")] = None,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """Query the triple store."""
    from apicrawler.cli import querying

    querying.sparql(Home.find(home), url, query, result_format)


def deliver(
    crawl_ids: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="With --again, the crawls to resend.")
    ] = None,
    again: Annotated[bool, Option("--again", help="Send these crawls again, or all if none is named.")] = False,
    to: Annotated[
        list[str] | None, Option(help="Resend only to this consumer: embedded, triple_store or heritrix.")
    ] = None,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """Send what is waiting to the triple store and to Heritrix."""
    from apicrawler.cli import delivering

    raise typer.Exit(delivering.deliver(Home.find(home), url, crawl_ids or [], to or [], again=again))
