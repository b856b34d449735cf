"""Crawls and spiders as the REST API shows them."""

import time
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
from sqlalchemy import Connection

from apicrawler.analysis.spec import as_given
from apicrawler.crawls.periods import Timetable, parse_period
from apicrawler.crawls.write_access import get_write_error
from apicrawler.dates import END_OF_TIME, listed
from apicrawler.home import Home
from apicrawler.outputs.files import OPEN
from apicrawler.outputs.terms import graph_iri
from apicrawler.store import reports
from apicrawler.store.database import Record
from apicrawler.store.schema import FINISHED, RUNNING, STATISTICS, STOPPED, WAITING

View = dict[str, Any]

LISTED_SPIDERS = 100
LISTED_GAPS = 100
_FINAL_PASS_REASON = "it fetches the posts of the last period at end_date"


def timetable_of(crawl: Record) -> Timetable:
    period = crawl.spec["period"]
    return Timetable(
        crawl.start_at, crawl.end_at, None if period is None else parse_period(period), crawl.spec["timezone"]
    )


def is_final_pass_next(crawl: Record) -> bool:
    """Return whether `crawl` has started its last spider, so that any further run is that spider's final pass."""
    return bool(crawl.spiders_started) and timetable_of(crawl).due_at(crawl.next_slot) is None


def statistics_view(row: Record | None) -> dict[str, int]:
    return {f"total_{name}": getattr(row, name) if row else 0 for name in STATISTICS}


def gap_view(gap: Record) -> View:
    return {
        "reason": gap.reason,
        "message": gap.message,
        "target": gap.target or None,
        "since": listed(gap.since),
        "until": listed(gap.until),
    }


class _Plan:
    """The spiders that a crawl has yet to start. They have no rows: the timetable gives them."""

    def __init__(self, crawl: Record) -> None:
        self._crawl = crawl
        self._timetable = timetable = timetable_of(crawl)
        self._first_slot = timetable.catch_up(crawl.next_slot, time.time())
        slots = timetable.slots
        if slots is None and crawl.status != RUNNING:
            slots = self._first_slot + (not crawl.spiders_started)
        #: With those that have started; None if there is no end to them.
        self.total: int | None = None if slots is None else crawl.spiders_started + max(slots - self._first_slot, 0)

    def around_now(self) -> range:
        last = max(self._crawl.spiders_started + LISTED_SPIDERS // 2, LISTED_SPIDERS)
        if self.total is not None:
            last = min(last, self.total)
        return range(max(last - LISTED_SPIDERS, 0) + 1, last + 1)

    def _starts(self, numbers: range) -> tuple[range, list[str]]:
        first, last = self._crawl.spiders_started + 1, self.total
        if last is None:
            last = first - 1 + self._timetable.slots_before(END_OF_TIME) - self._first_slot
        shift = self._first_slot - first
        planned = range(max(numbers.start, first), min(numbers.stop, last + 1))
        return planned, self._timetable.listed_times(range(planned.start + shift, planned.stop + shift))

    def _view(self, number: object, start: str) -> View:
        view = _blank_spider(self._crawl, WAITING if self._crawl.status == RUNNING else STOPPED)
        view["id"], view["dates"]["start_date"] = number, start
        return view

    def views(self, numbers: range) -> list[View]:
        return [self._view(*start) for start in zip(*self._starts(numbers), strict=True)]

    def encoded(self, numbers: range) -> list[msgspec.Raw]:
        """The same views as one run of JSON list items. A page of crawls has ten thousand, nearly alike."""
        planned, starts = self._starts(numbers)
        if not planned:
            return []
        head, middle, tail = msgspec.json.encode(self._view(msgspec.Raw(b"@"), "@")).decode().split("@")
        pieces = [f"{tail},{head}", "", middle, ""] * len(planned)
        pieces[0], pieces[1::4], pieces[3::4] = head, _as_text(planned), starts
        pieces.append(tail)
        return [msgspec.Raw("".join(pieces))]


@lru_cache(maxsize=16)  # most crawls show their first hundred spiders
def _as_text(numbers: range) -> list[str]:
    return list(map(str, numbers))


def _blank_spider(crawl: Record, status: str) -> View:
    return {
        "id": None,
        "status": status,
        "error": None,
        "waiting_reason": None,
        "waiting_until": "None",
        "output_warc": None,
        "warcs": [],
        "running time in seconds": None,
        "dates": {
            "start_date": "None",
            "end_date": listed(crawl.end_at),
            "actual_start_date": "None",
            "actual_end_date": "None",
        },
        "statistics": statistics_view(None),
        "gaps": [],
        "total_gaps": 0,
        "results_posted": False,
        "documents": {},
    }


class _Started:
    """Spiders that have rows, with everything about them fetched at once."""

    def __init__(self, db: Connection, home: Home, spiders: Sequence[Record]) -> None:
        ids = [spider.id for spider in spiders]
        self._home, self._root = home, str(home.crawls)
        self._documents = reports.documents_of(db, ids)
        self._files = reports.files_of(db, ids)
        self._gaps = reports.first_gaps(db, ids, LISTED_GAPS)
        self._partitions = reports.next_partitions(db, [spider.id for spider in spiders if spider.status == RUNNING])

    def view(self, crawl: Record, spider: Record) -> View:
        now, gaps = time.time(), self._gaps[spider.id]
        ended_at = None if spider.status == RUNNING else spider.ended_at  # it is set while the files are being finished
        warcs = [
            f"{self._root}/{file.path}{OPEN if file.writer else ''}"
            for file in self._files[spider.id]
            if file.output == "warc"
        ]
        view: View = _blank_spider(crawl, spider.status) | {
            "id": spider.number,
            "error": spider.error,
            "results_posted": spider.results_posted,
            "documents": next((row.documents for row in self._documents[spider.id]), {}),
            "output_warc": warcs[0] if warcs else None,
            "warcs": warcs,
            "running time in seconds": round(max((ended_at or now) - spider.started_at, 0), 3),
            "statistics": statistics_view(spider),
            "gaps": [gap_view(gap) for gap in gaps],
            "total_gaps": gaps[0].total if gaps else 0,
        }
        view["dates"] |= {
            "start_date": listed(spider.planned_at),
            "actual_start_date": listed(spider.started_at),
            "actual_end_date": listed(ended_at),
        }
        is_latest = spider.number == crawl.spiders_started
        if is_latest and spider.status == FINISHED and crawl.due_at is not None and is_final_pass_next(crawl):
            view |= {"status": WAITING, "waiting_reason": _FINAL_PASS_REASON, "waiting_until": listed(crawl.due_at)}
            view["dates"]["actual_end_date"] = "None"
        for partition in self._partitions[spider.id]:
            if partition.holder is None and partition.waits_for and partition.due_at > now:
                view |= {
                    "status": WAITING,
                    "waiting_reason": partition.waits_for,
                    "waiting_until": listed(partition.due_at),
                }
        if spider.status == RUNNING and (write_error := get_write_error(self._home, crawl.folder)):
            view |= {"status": WAITING, "waiting_reason": write_error, "waiting_until": "None"}
        return view


def _parameters_view(listed: View | None, parameters: list[str]) -> View:
    """A seed list may hold a million, so only its first are shown."""
    if listed is None:
        return {"parameters": parameters}
    return {"parameters": listed["shown"], "seed_list": listed["name"], "seeds": listed["about"]}


def crawl_summary(crawl: Record, parameters: list[str]) -> View:
    """Without its spiders, and without anything that holds only on this machine."""
    spec = crawl.spec
    return {
        "id": spec["id"],
        "campaign_id": spec["campaign_id"],
        "platform": crawl.platform,
        "strategy": spec["strategy"],
        **_parameters_view(spec.get("seed_list"), parameters),
        "status": crawl.status,
        "stop_reason": crawl.stop_reason,
        "dates": {"start_date": listed(crawl.start_at), "end_date": listed(crawl.end_at)},
        "period": spec["period"],
        "timezone": spec["timezone"],
        "max_items": crawl.max_items,
        "counted_items": crawl.counted,
        "options": spec["options"],
        "follow_links": spec["follow_links"] or spec["follow_links"] is not None,
        "environment": spec.get("environment"),
        "package": spec.get("package"),
        "created_by": spec.get("created_by"),
        "analysis": as_given(spec.get("analysis")),
        "graph": graph_iri(str(spec["id"]), crawl.suffix),
        "statistics": statistics_view(crawl),
    }


def crawl_views(db: Connection, home: Home, crawls: Sequence[Record], *, encoded: bool = False) -> list[View]:
    ids = [crawl.id for crawl in crawls]
    parameters = reports.parameters_of(db, [crawl.id for crawl in crawls if not crawl.spec.get("seed_list")])
    spiders = reports.latest_spiders(db, ids, LISTED_SPIDERS)
    started = _Started(db, home, [spider for group in spiders.values() for spider in group])
    views = []
    for crawl in crawls:
        plan = _Plan(crawl)
        numbers = plan.around_now()
        shown = [started.view(crawl, spider) for spider in spiders[crawl.id] if spider.number in numbers]
        views.append(
            crawl_summary(crawl, [term for row in parameters[crawl.id] for term in row.terms])
            | {
                "folder": f"{home.crawls}/{crawl.folder}",
                "imported": crawl.spec.get("imported", False),
                "total_spiders": plan.total,
                "spiders": [*shown, *(plan.encoded if encoded else plan.views)(numbers)],
            }
        )
    return views


def spider_views(db: Connection, home: Home, crawl: Record, numbers: range) -> list[View]:
    spiders = reports.numbered_spiders(db, crawl.id, numbers)
    started = _Started(db, home, spiders)
    return [started.view(crawl, spider) for spider in spiders] + _Plan(crawl).views(numbers)
