"""The subcommands that set a home up and run its daemon."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from apicrawler.cli.options import HomeOption
from apicrawler.home import Home

Host = Annotated[str, Option(help="The address to listen on.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]
NoAuth = Annotated[bool, Option("--no-auth", help="Ask for no token. Only on a loopback address.")]


def init(home: HomeOption = None) -> None:
    """Write a commented configuration into a home."""
    from apicrawler.cli import initializing

    initializing.init(Home.find(home))


def check(home: HomeOption = None) -> None:
    """Try each configured credential with its platform's cheapest call."""
    from apicrawler.cli import checking

    raise typer.Exit(checking.check(Home.find(home)))


def serve(home: HomeOption = None, host: Host = "127.0.0.1", port: Port = 8080, no_auth: NoAuth = False) -> None:
    """Run the daemon and its REST API."""
    from apicrawler.cli import serving

    serving.serve(Home.find(home), host, port, auth=not no_auth)


def worker(
    home: HomeOption = None,
    platforms: Annotated[
        list[str] | None, Option(help="Serve only these, such as twitter,web. Default: all.", show_default=False)
    ] = None,
    threads: Annotated[int, Option(min=1, max=1024, help="The most slices at once.")] = 64,
) -> None:
    """Run crawls for a cluster's daemon."""
    from apicrawler.cli import working

    working.work(Home.find(home), platforms or [], threads)


def migrate(home: HomeOption = None) -> None:
    """Move a home's state from SQLite into its cluster's PostgreSQL."""
    from apicrawler.cli import migrating

    migrating.migrate(Home.find(home))


def demo(
    home: Annotated[Path | None, Option(help="A new or earlier demo home. Default: a new temporary folder.")] = None,
    host: Host = "127.0.0.1",
    port: Port = 8080,
    no_auth: NoAuth = False,
) -> None:
    """Run a daemon on simulated platforms, with an example campaign."""
    from apicrawler.cli import serving

    serving.demo(home, host, port, auth=not no_auth)
