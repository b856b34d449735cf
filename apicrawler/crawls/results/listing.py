"""The result files that can be had."""

from pathlib import Path
from typing import Any

from apicrawler.crawls.results.posting import results_folder
from apicrawler.errors import Conflict
from apicrawler.home import Home
from apicrawler.outputs.zips import zips_in
from apicrawler.store import results
from apicrawler.store.database import Database, Record


def result_files(
    home: Home, database: Database, crawl: Record, analysis: str | None = None
) -> tuple[Path, list[dict[str, Any]]]:
    """Their folder and their entries: those of the crawl itself, or of a later analysis with that number."""
    if analysis is None:
        with database.read() as db:
            posted = results.posted_numbers(db, crawl.id)
        folder = results_folder(home, crawl)
        return folder, [entry for entry in zips_in(folder) if entry["spider"] in posted]
    from apicrawler.crawls.results.reanalysis import analysis_folder, analysis_report

    report = analysis_report(home, crawl, analysis)
    if not report["results_posted"]:
        state = f"has failed: {report['error']}" if report["error"] else "is still running"
        raise Conflict(f"the analysis {analysis} {state}", code="not_posted")
    folder = analysis_folder(home, crawl, analysis)
    return folder, zips_in(folder)
