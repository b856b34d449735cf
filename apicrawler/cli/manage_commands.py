"""The subcommands that look at crawls, stop them and delete them."""

from typing import Annotated

import typer
from typer import Argument, Option

from apicrawler.cli.options import AsJson, CrawlId, HomeOption, UrlOption, complete_id
from apicrawler.errors import Error
from apicrawler.home import Home

CrawlIds = Annotated[list[str] | None, Argument(metavar="[ID]...", help="The crawls' ids.", autocompletion=complete_id)]
Campaign = Annotated[str | None, Option("--campaign", "--campaign-id", help="This campaign's crawls.")]


def list_crawls(
    campaign: Campaign = None,
    platform: Annotated[str | None, Option(help="This platform's crawls.")] = None,
    status: Annotated[str | None, Option(help='running, stopped, "being deleted" or deleted.')] = None,
    as_json: AsJson = False,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """List the crawls."""
    from apicrawler.cli import managing

    managing.list_crawls(Home.find(home), url, campaign, platform, status, as_json=as_json)


def show(crawl_id: CrawlId, as_json: AsJson = False, url: UrlOption = None, home: HomeOption = None) -> None:
    """Show a crawl with its spiders, gaps and coverage."""
    from apicrawler.cli import managing

    managing.show(Home.find(home), url, crawl_id, as_json=as_json)


def watch(
    crawl_ids: CrawlIds = None,
    campaign: Campaign = None,
    as_json: AsJson = False,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """Follow crawls to their end; by default all that run. Ctrl-C leaves them running."""
    from apicrawler.cli import managing

    if crawl_ids or campaign is not None:
        _expect_one(crawl_ids, campaign)
    raise typer.Exit(managing.watch(Home.find(home), url, crawl_ids or [], campaign, as_json=as_json))


def stop(
    crawl_ids: CrawlIds = None,
    campaign: Campaign = None,
    as_json: AsJson = False,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """Stop crawls, and wait until their files are finished."""
    from apicrawler.cli import managing

    _expect_one(crawl_ids, campaign)
    managing.stop(Home.find(home), url, crawl_ids or [], campaign, as_json=as_json)


def delete(
    crawl_ids: CrawlIds = None,
    campaign: Campaign = None,
    purge: Annotated[bool, Option("--purge", help="Also remove their files and triples, for good.")] = False,
    yes: Annotated[bool, Option("--yes", help="Purge without asking.")] = False,
    as_json: AsJson = False,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """Delete stopped crawls. Their files stay."""
    from apicrawler.cli import managing

    _expect_one(crawl_ids, campaign)
    managing.delete(Home.find(home), url, crawl_ids or [], campaign, purge=purge, yes=yes, as_json=as_json)


def _expect_one(crawl_ids: list[str] | None, campaign: str | None) -> None:
    if bool(crawl_ids) == (campaign is not None):
        raise Error("expected either crawls' ids or --campaign")
