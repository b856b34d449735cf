"""The subcommands that rebuild, import and recover crawls. They work on the home itself, not through its daemon."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from apicrawler.cli.options import AsJson, HomeOption, complete_id, require_crawls
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.logs import printable

if TYPE_CHECKING:
    from apicrawler.archive.database_recovery import RecoveryReport

_DELIVERY = "The triple store follows: the daemon sees to that, or else the next `apicrawler sparql` or `deliver`."


def rebuild(
    crawl: Annotated[str | None, Option(metavar="ID", help="The crawl.", autocompletion=complete_id)] = None,
    campaign: Annotated[str | None, Option(metavar="ID", help="Every crawl of this campaign.")] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Derive triples and outlinks again from the WARCs."""
    from apicrawler.archive import rebuilding
    from apicrawler.crawls.idle import idle_service

    if (crawl is None) == (campaign is None):
        raise Error("expected either --crawl ID or --campaign ID")
    require_crawls(found := Home.find(home))
    with idle_service(found) as service:
        reports = rebuilding.rebuild(service.engine.context, crawl, campaign)
    if as_json:
        print(json.dumps(reports, indent=2))
    else:
        for report in reports:
            changes = ", ".join(
                f"{name} {report['before'][f'total_{name}']:,} -> {report['after'][f'total_{name}']:,}"
                for name in ("items", "triples", "outlinks")
            )
            left = f" {report['spiders_left']} left: {report['error'] or 'still running'}" * bool(
                report["spiders_left"]
            )
            print(printable(f"{report['id']}: {report['spiders_rebuilt']} spider(s) rebuilt; {changes}.{left}"))
        print(_DELIVERY)
    raise typer.Exit(int(any(report["error"] for report in reports)))


def import_files(
    paths: Annotated[
        list[Path],
        Argument(exists=True, metavar="PATH...", help="A crawl's folder or its zip, or twarc2 JSONL files."),
    ],
    crawl_id: Annotated[str | None, Option("--id", help="For JSONL, the new crawl's id.")] = None,
    campaign: Annotated[str | None, Option("--campaign", help="For JSONL, the campaign's id.")] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Take in a crawl's folder from another home, or JSONL files of twarc2."""
    from apicrawler.archive.importing import import_folder, is_crawl_folder, twarc_crawl
    from apicrawler.cli import foreground
    from apicrawler.crawls.idle import idle_service

    if not any(map(is_crawl_folder, paths)):
        given = twarc_crawl(list(map(str, paths)), crawl_id, campaign)
        raise typer.Exit(foreground.run(Home.find(home), lambda service: service.create(given), as_json=as_json))
    if len(paths) > 1 or crawl_id or campaign:
        raise Error("a crawl's folder is imported alone, and keeps its own id and campaign")
    with idle_service(Home.find(home)) as service:
        crawl = import_folder(service.engine.context, paths[0])
    said = f"Imported {crawl['id']}, with {crawl['statistics']['total_items']:,} items, into {crawl['folder']}"
    print(json.dumps(crawl, indent=2) if as_json else f"{printable(said)}\n{_DELIVERY}")


def recover(as_json: AsJson = False, home: HomeOption = None) -> None:
    """Record the crawls again from their directories, after the database was lost, damaged or set back."""
    from apicrawler.archive.database_recovery import recover_home

    found = Home.find(home)
    if not found.crawls.is_dir():
        require_crawls(found)
    report = recover_home(found)
    print(json.dumps(asdict(report), indent=2) if as_json else "\n".join(map(printable, _format_report(found, report))))
    raise typer.Exit(int(bool(report.problems)))


def _format_report(home: Home, report: RecoveryReport) -> Iterator[str]:
    home_option = f"--home {shlex.quote(str(home.root))}"
    if report.damaged_database:
        yield f"The damaged database is now in {report.damaged_database}. No takedown is complete until you delete it."
    for crawl in report.crawls:
        yield f"Recovered {crawl.id} from {crawl.directory}"
        yield from (f"  Spider {number} had not finished, and has a gap." for number in crawl.unfinished_spiders)
        if crawl.deleted:
            yield f"  It is recorded as deleted. To export it, use --crawl {shlex.quote(Path(crawl.directory).name)}"
    yield from (f"Problem: {problem}" for problem in report.problems)
    if report.crawls:
        yield "Recovered crawls are stopped and cannot be resumed. To go on collecting, create new ones."
    elif not report.problems:
        yield "The database records every crawl directory, so there was nothing to recover."
    if report.takedown_pending:
        list_path = shlex.quote(str(home.data / "takedown-list.txt"))
        yield f"Apply the takedown list again with: apicrawler forget --list {list_path} --yes {home_option}"
    if report.crawls:  # last, because verify fails while the takedown list is pending
        yield f"Check the recovered files with: apicrawler verify {home_option}"
