"""The subcommands that run crawls in the foreground."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from apicrawler.cli.options import AsJson, CrawlId, HomeOption, UrlOption, name_and_value, require_crawls
from apicrawler.errors import Error
from apicrawler.home import Home

MaxItems = Annotated[
    int | None, Option(help="Stop after so many items; 0 for no limit. Default: 1000 on X, else none.")
]
EndDate = Annotated[str | None, Option("--end-date", "--end", help="Start no spider from this date on.")]


def crawl(
    platform: Annotated[str | None, Argument(help="Such as mastodon, twitter or web.")] = None,
    strategy: Annotated[
        str | None, Argument(help="Such as hashtag, search, timeline, users, posts or comments.")
    ] = None,
    parameters: Annotated[list[str] | None, Argument(help="Search terms, or targets.")] = None,
    seeds: Annotated[Path | None, Option(help="A text, CSV or xlsx file of targets, in place of PARAMETERS.")] = None,
    column: Annotated[str | None, Option(help="The heading or number of the column of --seeds.")] = None,
    first_line: Annotated[int | None, Option(help="The line of --seeds that holds the first target.")] = None,
    sheet: Annotated[str | None, Option(help="The sheet of --seeds.")] = None,
    spec: Annotated[Path | None, Option(help="A JSON or TOML file with a crawl or a list of crawls.")] = None,
    crawl_id: Annotated[str | None, Option("--id", help="The crawl's id. Default: a generated one.")] = None,
    campaign: Annotated[str | None, Option("--campaign", "--campaign-id", help="The campaign's id.")] = None,
    max_items: MaxItems = None,
    since: Annotated[str | None, Option(help="Collect only posts from this date on.")] = None,
    until: Annotated[str | None, Option(help="Collect only posts from before this date.")] = None,
    period: Annotated[str | None, Option(help="Repeat this often, such as 15m, 6h or 1d.")] = None,
    start_date: Annotated[str | None, Option("--start-date", "--start", help="Start the first spider then.")] = None,
    end_date: EndDate = None,
    timezone: Annotated[str | None, Option(help="For dates without an offset. Default: UTC.")] = None,
    option: Annotated[
        list[str] | None, Option("--option", "-o", metavar="NAME=VALUE", help="A strategy's option.")
    ] = None,
    follow_links: Annotated[
        bool, Option("--follow-links", help="Also archive the pages and media that posts link to.")
    ] = False,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Run a crawl in the foreground. No daemon is needed."""
    from apicrawler.cli import foreground

    fields = _given(
        id=crawl_id,
        seed_column=column,
        seed_first_line=first_line,
        seed_sheet=sheet,
        campaign_id=campaign,
        max_items=max_items,
        period=period,
        start_date=start_date,
        end_date=end_date,
        timezone=timezone,
        follow_links=follow_links or None,
        options=(_given(since=since, until=until) | dict(map(_option, option or ()))) or None,
    )
    if spec and (platform or fields or seeds):
        raise Error("--spec describes the whole crawl; put the other arguments in that file")
    if seeds:
        from apicrawler.cli.seeding import crawl_from_file

        listed = {"platform": platform, "strategy": strategy, "parameters": parameters or None, **fields}
        raise typer.Exit(crawl_from_file(Home.find(home), listed, seeds, as_json=as_json))
    if not spec and not parameters:
        raise Error("expected PLATFORM STRATEGY PARAMETER..., such as `mastodon hashtag opendata`, or --spec FILE")
    given = (
        foreground.read_spec(spec)
        if spec
        else {"platform": platform, "strategy": strategy, "parameters": parameters, **fields}
    )
    raise typer.Exit(foreground.run(Home.find(home), lambda service: service.create(given), as_json=as_json))


def resume(
    crawl_id: CrawlId,
    max_items: Annotated[int | None, Option(help="A new limit for the whole crawl; 0 for none.")] = None,
    end_date: EndDate = None,
    detach: Annotated[bool, Option("--detach", help="Leave it to the daemon, and return at once.")] = False,
    as_json: AsJson = False,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """Carry a stopped crawl on, in the foreground."""
    from apicrawler.cli import foreground, managing

    found, changes = Home.find(home), _given(max_items=max_items, end_date=end_date)
    if detach:
        return managing.resume_detached(found, url, crawl_id, changes, as_json=as_json)
    if url is None:
        require_crawls(found)
    raise typer.Exit(
        foreground.run(found, lambda service: [service.resume(crawl_id, changes)], url=url, as_json=as_json)
    )


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _option(text: str) -> tuple[str, Any]:
    name, value = name_and_value("--option", text)
    if value.startswith(("[", "{")):
        with suppress(ValueError):
            return name, json.loads(value)
    return name, value
