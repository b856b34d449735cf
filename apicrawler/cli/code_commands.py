"""The `code` subcommands and their options."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from apicrawler.cli.options import HomeOption
from apicrawler.home import Home

code = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Try, list and approve users' own apps.")

Unconfined = Annotated[
    bool, Option("--unconfined", help="Where it cannot be confined, let it run with this account's files and network.")
]


@code.command()
def approve(
    name: Annotated[str, Argument(help="The upload's name.")],
    unconfined: Unconfined = False,
    sha1: Annotated[str | None, Option(help="Approve only if the content is still the one that you read.")] = None,
    home: HomeOption = None,
) -> None:
    """Check that uploaded code loads, and let crawls use it."""
    from apicrawler.cli import coding

    raise typer.Exit(coding.approve(Home.find(home), name, sha1, unconfined=unconfined))


@code.command("list")
def list_code(home: HomeOption = None) -> None:
    """List the uploaded code, with its status and the file to review."""
    from apicrawler.cli import coding

    coding.list_code(Home.find(home))


@code.command()
def test(
    file: Annotated[str, Argument(help="A Python file, a zip with app.py, or the name of a built-in app.")],
    document: Annotated[str, Argument(metavar="URL_OR_FILE", help="The document to give it.")],
    data: Annotated[Path | None, Option(exists=True, dir_okay=False, help="A data file for initialize.")] = None,
    properties: Annotated[
        list[str] | None, Option("--property", "-p", metavar="NAME=VALUE", help="A property for initialize.")
    ] = None,
    memory_mb: Annotated[int | None, Option(help="Its memory limit.")] = None,
    unconfined: Unconfined = False,
    home: HomeOption = None,
) -> None:
    """Run an app on one document, under the limits of a crawl."""
    from apicrawler.cli import coding

    raise typer.Exit(
        coding.try_app(Home.find(home), file, document, data, properties or [], memory_mb, unconfined=unconfined)
    )
