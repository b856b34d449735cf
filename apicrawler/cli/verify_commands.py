"""The subcommand that verifies an archive."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from apicrawler.cli.options import AsJson, HomeOption
from apicrawler.home import Home


def verify(
    path: Annotated[
        Path | None, Argument(help="A home, a crawl's folder or a WACZ package. Default: the home.")
    ] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Check files against their hashes, digests and counts, and for credentials."""
    from apicrawler.cli import verifying

    raise typer.Exit(verifying.verify(Home.find(home), path, as_json=as_json))
