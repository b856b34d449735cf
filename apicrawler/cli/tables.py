"""Crawls as plain columns, which cut nothing off and suit grep. Every cell is made printable."""

from collections.abc import Sequence

from rich.cells import cell_len

from apicrawler.cli.report import View, activity_of, findings, totals_of
from apicrawler.logs import printable

_SHOWN_SPIDERS = _SHOWN_PARAMETERS = 10


def _table(rows: Sequence[Sequence[object]], *, numbers: Sequence[int] = ()) -> list[str]:
    """The columns that are named in `numbers` are set to the right."""
    cells = [[printable(str(value)) for value in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(place: int, text: str) -> str:
        room = " " * (widths[place] - cell_len(text))
        return room + text if place in numbers else text + room

    return ["  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in cells]


def crawl_table(crawls: Sequence[View]) -> str:
    if not crawls:
        return "No crawls."
    rows = [
        (crawl["id"], crawl["campaign_id"], crawl["platform"], crawl["strategy"], _items(crawl), _state(crawl))
        for crawl in crawls
    ]
    return "\n".join(_table([("ID", "CAMPAIGN", "PLATFORM", "STRATEGY", "ITEMS", "STATE"), *rows], numbers=[4]))


def crawl_page(crawl: View, place: list[str]) -> str:
    dates, parameters = crawl["dates"], crawl["parameters"]
    more = ", ..." if len(parameters) > _SHOWN_PARAMETERS else ""
    end = "" if dates["end_date"] == "None" else f" until {dates['end_date']}"
    facts = [
        ("Crawl", crawl["id"]),
        ("Campaign", crawl["campaign_id"]),
        ("Collects", f"{crawl['platform']} {crawl['strategy']}: {', '.join(parameters[:_SHOWN_PARAMETERS])}{more}"),
        ("When", f"{_rhythm(crawl['period'])} from {dates['start_date']}{end} UTC"),
        ("Limit", f"{crawl['counted_items']:,} of {crawl['max_items']:,} items" if crawl["max_items"] else "none"),
        ("State", _state(crawl)),
        ("Totals", totals_of(crawl)),
    ]
    return "\n".join([*_table(facts), "", *_spider_table(crawl), *map(printable, findings(crawl, place))])


def _spider_table(crawl: View) -> list[str]:
    """The latest of those that have started."""
    rows = [
        (spider["id"], spider["status"], began, _items(spider), f"{spider['total_gaps']:,}")
        for spider in crawl["spiders"]
        if (began := spider["dates"]["actual_start_date"]) != "None"
    ]
    heading = ("SPIDER", "STATUS", "STARTED (UTC)", "ITEMS", "GAPS")
    return [*_table([heading, *rows[-_SHOWN_SPIDERS:]], numbers=[0, 3, 4]), ""] if rows else []


def _rhythm(period: str | float | None) -> str:
    return "once," if period is None else f"every {period}{'' if isinstance(period, str) else 'h'}"


def _items(counted: View) -> str:
    return f"{counted['statistics']['total_items']:,}"


def _state(crawl: View) -> str:
    """A repeating crawl goes on after a failure, which must not look like health."""
    ended = [spider for spider in crawl["spiders"] if spider["status"] in ("finished", "failed")]
    is_ailing = crawl["status"] == "running" and ended and ended[-1]["status"] == "failed"
    return activity_of(crawl) + (f"; spider {ended[-1]['id']} failed" if is_ailing else "")
