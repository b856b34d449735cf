"""The subcommand for takedowns."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from apicrawler.cli.options import HomeOption, UrlOption, require_crawls
from apicrawler.errors import Error
from apicrawler.home import Home


def forget(
    urls: Annotated[
        list[str] | None, Argument(metavar="URL", help="The address of a post, an account or a page.")
    ] = None,
    list_path: Annotated[
        Path | None,
        Option("--list", metavar="FILE", help="Instead of URLs: a home's data/takedown-list.txt, to apply here."),
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Remove it. This cannot be undone.")] = False,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """Remove posts, accounts or pages from the archive, and keep them out. Without --yes, show what would go."""
    from apicrawler.logs import printable

    urls = urls or []
    if bool(urls) == (list_path is not None):
        raise typer.BadParameter("expected either URLs or --list FILE")
    receipt = _receipt(Home.find(home), url, urls, list_path, yes)
    verb = "rewritten" if yes else "would be rewritten"
    lines = [f"{asked}: {kind}" for asked, kind in zip(dict.fromkeys(urls), receipt["targets"], strict=True)]
    lines += [f"crawl {crawl['id']}: {crawl['records']:,} record(s) {verb}" for crawl in receipt["crawls"]]
    if list_path and not receipt["crawls"]:
        lines.append("No crawl holds anything on the list.")
    lines += ["Out of reach:", *(f"  {what}" for what in receipt["out_of_reach"])]
    lines += [f"Problem: {problem}" for problem in receipt["problems"]]
    if not yes:
        lines.append("Nothing was changed. Add --yes to remove it.")
    else:
        state = "NOT complete; run it again once the problems are mended" if receipt["problems"] else "complete"
        lines.append(f"The takedown is {state}. Its receipt is data/takedowns/{receipt['id']}.json.")
        lines.append("Keep a copy of data/takedown-list.txt: after a restore, `forget --list` applies it again.")
    print("\n".join(map(printable, lines)))
    raise typer.Exit(int(bool(receipt["problems"])))


def _receipt(home: Home, url: str | None, urls: list[str], list_path: Path | None, yes: bool) -> Mapping[str, Any]:
    from apicrawler.cli.connection import running_daemon

    keys = _read_keys(list_path) if list_path else set()
    if remote := running_daemon(home, url):
        return remote.apply_takedown_list(list_path, yes=yes) if list_path else remote.forget(urls, yes=yes)
    from apicrawler.archive.takedown import forgetting
    from apicrawler.crawls.idle import idle_service

    require_crawls(home)
    with idle_service(home) as service:
        if yes:
            service.engine.context.deliveries.start(foreground=True)
        if list_path:
            return forgetting.apply_list(service.engine.context, keys, confirmed=yes)
        return forgetting.forget(service.engine.context, urls, confirmed=yes)


def _read_keys(list_path: Path) -> set[int]:
    from apicrawler.crawls.takedown_list import read_list

    try:
        return read_list(list_path)
    except OSError as error:
        raise Error(f"cannot read {list_path}: {error.strerror}") from None
    except ValueError as error:
        raise Error(f"{list_path}: {error}") from None
