"""Reconstructs a crawl's spiders from its directory, including those that have no valid description."""

from collections import defaultdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from apicrawler.archive.described import DescribedCrawl, DescribedSpider, read_sealed_description
from apicrawler.archive.salvage import finish_open_file
from apicrawler.archive.scanning import scan_file
from apicrawler.crawls.lifecycle import INTERRUPTED
from apicrawler.dates import listed
from apicrawler.errors import Error
from apicrawler.outputs.files import OPEN
from apicrawler.redaction import Redactor
from apicrawler.store.crawl_directories import match_output_name, spider_file_name
from apicrawler.store.schema import STATISTICS, STOPPED

_STATISTIC_BY_ENDING = {"warc.gz": "total_responses", "nq.gz": "total_triples", "outlinks.tsv.gz": "total_outlinks"}
UNFINISHED_MESSAGE = (
    "The database was lost, and the crawl's directory does not show that this spider had finished. "
    "Create a new crawl to collect the rest."
)


class RecoveredSpiders(NamedTuple):
    spiders: list[DescribedSpider]
    #: The numbers of those that were described from their files. Their count of items is 0 until they are rebuilt.
    unfinished_numbers: list[int]


def recover_spiders(directory: Path, crawl: DescribedCrawl) -> RecoveredSpiders:
    """Finish the open files in `directory`, and return a description of each spider in the order of their numbers."""
    for path in sorted(directory.glob(f"*{OPEN}")):
        if match_output_name(path.stem):
            finish_open_file(path.with_suffix(""))
    paths_by_number = defaultdict(list)
    for path in sorted(directory.iterdir()):
        if match := match_output_name(path.name):
            paths_by_number[int(match["spider"])].append(path)
    recovered = RecoveredSpiders([], [])
    for number in range(1, max([crawl.spiders_started, *paths_by_number]) + 1):
        paths = paths_by_number[number]
        try:
            spider = read_sealed_description(directory / spider_file_name(number), DescribedSpider)
        except Error:
            spider = None
        # A resumed spider has the description of its previous run, and files that this does not list.
        if spider is None or {path.name for path in paths} - {file.name for file in spider.files}:
            fallback_time = recovered.spiders[-1].dates.actual_end_date if number > 1 else crawl.dates.start_date
            spider = _describe_from_files(paths, spider, fallback_time)
            recovered.unfinished_numbers.append(number)
        recovered.spiders.append(spider)
    return recovered


def _parse_creation_time(path: Path) -> float:
    return datetime.strptime(path.name.split("-")[1], "%Y%m%d%H%M%S").replace(tzinfo=UTC).timestamp()


def _describe_from_files(paths: list[Path], previous: DescribedSpider | None, fallback_time: float) -> DescribedSpider:
    statistics = {f"total_{name}": 0 for name in STATISTICS}
    files, gaps = [], [_build_gap(INTERRUPTED, UNFINISHED_MESSAGE)]
    for path in paths:
        with path.open("rb") as file:
            scan = scan_file(file, path.name, Redactor([]))
        files.append({"name": path.name, "size": scan.size, "sha256": scan.sha256})
        gaps += [_build_gap("file_damaged", f"{path.name}: {problem}") for problem in scan.problems]
        if statistic := _STATISTIC_BY_ENDING.get(path.name.partition(".")[2]):
            statistics[statistic] += scan.count
    creation_times = [_parse_creation_time(path) for path in paths] or [fallback_time]
    started_at = previous.dates.actual_start_date if previous else min(creation_times)
    dates = {
        "start_date": listed(previous.dates.start_date if previous else started_at),
        "actual_start_date": listed(started_at),
        "actual_end_date": listed(max([started_at, *(path.stat().st_mtime for path in paths)])),
    }
    spider = DescribedSpider.model_validate(
        {"status": STOPPED, "error": None, "dates": dates, "statistics": statistics, "gaps": gaps, "files": files}
    )
    if previous:
        names = {path.name for path in paths}
        spider.files += [file for file in previous.files if file.name not in names]  # `verify` reports their loss.
        spider.gaps += [gap for gap in previous.gaps if gap not in spider.gaps]
    return spider


def _build_gap(reason: str, message: str) -> dict[str, Any]:
    return {"reason": reason, "message": message, "target": None, "since": listed(None), "until": listed(None)}
