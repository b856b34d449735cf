"""Options that several modules of subcommands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from apicrawler.errors import Error
from apicrawler.home import Home


def complete_id(context: Context, incomplete: str) -> list[str]:
    from apicrawler.cli.completion import crawl_ids

    return crawl_ids(context.params.get("home"), context.params.get("url"), incomplete)


HomeOption = Annotated[
    Path | None,
    Option("--home", help="Holds config/, data/ and logs/. Default: $APICRAWLER_HOME, else the current folder."),
]
UrlOption = Annotated[
    str | None,
    Option("--url", help="A daemon other than the home's. The token is the URL's password, or $APICRAWLER_TOKEN."),
]
CrawlId = Annotated[str, Argument(metavar="ID", help="The crawl's id.", autocompletion=complete_id)]
AsJson = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]


def require_crawls(home: Home) -> None:
    """A mistyped --home must not become a new home."""
    if not home.has_state():
        from apicrawler.store.crawl_directories import require_no_crawl_directories

        require_no_crawl_directories(home, f"{home.database} is missing")
        raise Error(f"{home.root} holds no crawls; name their home with --home")


def name_and_value(option: str, pair: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise Error(f"{option} expects NAME=VALUE, and got {pair!r}")
    return name, value
