"""`apicrawler token` and its subcommands."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from apicrawler.cli.options import HomeOption
from apicrawler.home import Home

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def token(context: typer.Context, home: HomeOption = None) -> None:
    """Print the main API token, or manage named ones."""
    context.obj = home
    if context.invoked_subcommand is None:
        found = Home.find(home)
        was_new = not found.data.exists()
        print(found.token())
        if was_new and found.data.exists():
            print(f"This is a new token for {found.root}. For a daemon on another home, give --home.", file=sys.stderr)


@app.command()
def create(
    context: typer.Context,
    name: Annotated[str, Argument(help="Whose it is. Crawls made with it record this name.")],
    read_only: Annotated[bool, Option("--read-only", help="It may read, query and make dry runs.")] = False,
    address: Annotated[list[str] | None, Option(help="An address or network that it works from; repeatable.")] = None,
    rate: Annotated[float | None, Option(help="The most requests a second.")] = None,
    home: HomeOption = None,
) -> None:
    """Make a named token and print it, this once."""
    from apicrawler.tokens import Tokens

    found = Home.find(home or context.obj)
    print(Tokens(found).create(name, read_only=read_only, networks=address or (), rate=rate))
    print(f"This token is for {found.root}. Keep it now: it cannot be shown again.", file=sys.stderr)


@app.command("list")
def list_tokens(context: typer.Context, home: HomeOption = None) -> None:
    """List the named tokens, without their secrets."""
    from apicrawler.dates import iso
    from apicrawler.tokens import Tokens

    tokens = Tokens(Home.find(home or context.obj)).all()
    for each in tokens:
        rights = "read-only" if each.read_only else "read-write"
        rate = f"{each.requests_per_second:g}/s" if each.requests_per_second else "any rate"
        print(each.name, iso(each.created), rights, ",".join(each.networks) or "any address", rate, sep="\t")
    if not tokens:
        print("There are no named tokens. Make one with `apicrawler token create NAME`.", file=sys.stderr)


@app.command()
def revoke(context: typer.Context, name: str, home: HomeOption = None) -> None:
    """End a named token at once. Its crawls go on."""
    from apicrawler.tokens import Tokens

    Tokens(Home.find(home or context.obj)).revoke(name)
    print(f"Revoked {name}.")
