"""`apicrawler download`, `results` and `analyze`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from apicrawler.cli.options import CrawlId, HomeOption, UrlOption, name_and_value
from apicrawler.errors import Error
from apicrawler.home import Home, path_segment


def download(
    crawl_id: CrawlId,
    to: Annotated[Path | None, Option(help="The folder to fill. Default: ID-files.")] = None,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """Download a crawl's finished files from a daemon. Run again, it brings the folder up to date."""
    from apicrawler.cli import connection, downloading

    daemon, folder = connection.connect(Home.find(home), url), to or f"{path_segment(crawl_id)}-files"
    downloads = daemon.downloads(crawl_id, folder, on_removal=downloading.say_removed)
    downloading.report(downloads, "There are no finished files: they come when a spider ends.")


def results(
    crawl_id: CrawlId,
    to: Annotated[Path | None, Option(help="The folder to fill. Default: ID-results.")] = None,
    analysis: Annotated[int | None, Option(min=1, help="The number of a later analysis.")] = None,
    url: UrlOption = None,
    home: HomeOption = None,
) -> None:
    """Download a crawl's result files. Run again, it brings the folder up to date."""
    from apicrawler.cli import connection, downloading

    found, number = Home.find(home), None if analysis is None else str(analysis)
    folder = to or Path(f"{path_segment(crawl_id)}-results{f'-{number}' if number else ''}")
    if url is None:
        downloads = downloading.results_from_home(found, crawl_id, number, folder)
    else:
        downloads = connection.connect(found, url).downloads(
            crawl_id, folder, results=True, analysis=analysis, on_removal=downloading.say_removed
        )
    none = "There are no result files: they come when a spider of a website or with an analysis ends."
    downloading.report(downloads, none)


def analyze(
    crawl_id: CrawlId,
    keyword: Annotated[list[str] | None, Option("--keyword", "-k", help="Count this keyword. Repeatable.")] = None,
    regex: Annotated[list[str] | None, Option("--regex", "-e", help="Count this expression. Repeatable.")] = None,
    code: Annotated[str | None, Option(help="Run this approved upload or built-in app.")] = None,
    data: Annotated[str | None, Option(help="An uploaded data file for the app.")] = None,
    properties: Annotated[list[str] | None, Option("--property", metavar="NAME=VALUE", help="For the app.")] = None,
    result_type: Annotated[str | None, Option(help="unique_total, boolean_array or count_array.")] = None,
    url_pattern: Annotated[str | None, Option(help="Analyse only URLs that match this expression.")] = None,
    mime_type: Annotated[list[str] | None, Option(help="Analyse types that begin so. Default: text.")] = None,
    spec: Annotated[Path | None, Option(help="A JSON or TOML file with the analysis.")] = None,
    home: HomeOption = None,
) -> None:
    """Run a new analysis over a crawl's stored WARCs. Nothing is fetched."""
    from apicrawler.cli.downloading import opened_crawl
    from apicrawler.config_loading import settings_for_reading
    from apicrawler.crawls.results.reanalysis import Reanalysis
    from apicrawler.logs import printable
    from apicrawler.outputs.zips import zips_in
    from apicrawler.validation import read_document

    if sum(map(bool, (keyword, regex, code, spec))) != 1:
        raise Error("expected one of --keyword, --regex, --code and --spec")
    flags: dict[str, Any] = {"items": keyword or regex, "code": code, "data": data, "result_type": result_type}
    flags |= {"url_pattern": url_pattern, "mime_types": mime_type}
    flags["properties"] = dict(name_and_value("--property", pair) for pair in properties or ()) or None
    if spec and any(flags.values()):
        raise Error("--spec describes the whole analysis; put the other options in that file")
    given = read_document(spec) if spec else flags | {"method": "keywords" if keyword else "regex" if regex else "code"}
    found = Home.find(home)
    found.require_writable()
    with opened_crawl(found, crawl_id) as (database, crawl):
        reanalysis = Reanalysis(found, settings_for_reading(found), database, crawl, given)
    report = reanalysis.run()
    if report["error"]:
        raise Error(f"the analysis {reanalysis.number} has failed: {report['error']}")
    for line in report["printed"].splitlines():
        typer.echo(printable(line), err=True)
    counts = [f"{count:,} {kind}" for kind, count in (report["documents"] | report["incidents"]).items()]
    print(f"Analysis {reanalysis.number}: {', '.join(counts) or 'no document was of the wanted types and URLs'}")
    for entry in zips_in(reanalysis.folder):
        print(reanalysis.folder / entry["name"])
