"""Turns the descriptions of an imported folder into the rows of a stopped crawl."""

import gzip
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, insert

from apicrawler.archive.described import DescribedCrawl, DescribedSpider
from apicrawler.archive.scanning import UNREADABLE
from apicrawler.crawls import views
from apicrawler.crawls.context import Context
from apicrawler.crawls.lifecycle import ORDERED
from apicrawler.crawls.spec import CrawlSpec, checked_date
from apicrawler.dates import parse_date
from apicrawler.errors import Error
from apicrawler.model import Gap
from apicrawler.outputs.rows import KINDS
from apicrawler.outputs.terms import graph_iri
from apicrawler.platforms.web.options import WebOptions
from apicrawler.store import crawls, schema, spiders

#: By the ending of its files.
OUTPUTS = {"warc.gz": "warc", "nq.gz": "triples", "outlinks.tsv.gz": "outlinks"}
OUTPUTS |= {kind.ending.removeprefix("."): kind.name for kind in KINDS}  # a spider's description lists its rows too
_started = re.compile(r'<([^>]+)> <http://www\.w3\.org/ns/prov#startedAtTime> "([0-9T:.Z-]+)"').match
_OPENING_LINES = 40


def stored_spec(context: Context, crawl: DescribedCrawl) -> dict[str, Any]:
    """Without its analysis, whose code belongs to the other home."""
    platform = context.platforms.get(crawl.platform)
    if platform is None or (strategy := platform.strategies.get(crawl.strategy)) is None:
        raise Error(f"crawl.json: this version has no strategy {crawl.strategy!r:.60} of {crawl.platform!r:.60}")
    follow_links = {} if crawl.follow_links is True else crawl.follow_links or None
    same = crawl.model_dump(include={"id", "campaign_id", "platform", "strategy", "period", "timezone", "options"})
    try:
        spec = CrawlSpec.model_validate(same | {"parameters": "-", "environment": crawl.environment or "live"})
        strategy.options.model_validate(crawl.options)
        WebOptions.model_validate(follow_links or {})
        for bound in ("since", "until"):
            checked_date(crawl.options.get(bound))
    except ValueError as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise Error(f"crawl.json does not describe a crawl: {cause!s:.200}") from None
    seed_list = crawl.seed_list and {"name": crawl.seed_list, "shown": crawl.parameters, "about": crawl.seeds}
    return {
        name: value for name, value in spec if name not in ("parameters", "start_date", "end_date", "max_items")
    } | {
        "follow_links": follow_links,
        "seed_list": seed_list,
        "created_by": crawl.created_by,
        "imported": True,
    }


def _exact_starts(staged: Path, spider: DescribedSpider) -> dict[str, float]:
    """By IRI. The descriptions have whole seconds, and a rebuild must say what the triples said."""
    for name in [file.name for file in spider.files if file.name.endswith(".nq.gz")][:1]:
        with suppress(*UNREADABLE), gzip.open(staged / name, "rt", encoding="utf-8", errors="replace") as lines:
            return {found[1]: parse_date(found[2]) for found in map(_started, islice(lines, _OPENING_LINES)) if found}
    return {}


def add_crawl(
    db: Connection,
    context: Context,
    staged: Path,
    folder: str,
    crawl: DescribedCrawl,
    spec: dict[str, Any],
    its_spiders: Sequence[DescribedSpider],
    *,
    is_deleted: bool = False,
) -> int:
    graph, now = graph_iri(str(crawl.id), crawl.suffix), time.time()
    starts = {name: at for spider in its_spiders for name, at in _exact_starts(staged, spider).items()}
    terms = (staged / "seeds.txt").read_text(encoding="utf-8").splitlines() if crawl.seed_list else crawl.parameters
    crawl_id = crawls.add(
        db,
        terms,
        name=None if is_deleted else str(crawl.id),
        campaign=str(crawl.campaign_id),
        platform=crawl.platform,
        suffix=crawl.suffix,
        folder=folder,
        status=schema.STOPPED,
        stop_reason=crawl.stop_reason or ORDERED,
        runner=context.runner,
        created_at=now,
        start_at=starts.get(graph, crawl.dates.start_date),
        end_at=crawl.dates.end_date,
        max_items=crawl.max_items,
        counted=crawl.counted_items,
        spiders_started=crawl.spiders_started,
        spec=spec,
    )
    slots = views.timetable_of(crawls.get(db, crawl_id)).slots
    crawls.change(db, crawl_id, schema.STOPPED, next_slot=slots or crawl.spiders_started)  # none is planned here
    observes, end_at = context.platforms[crawl.platform].strategies[crawl.strategy].observes, crawl.dates.end_date
    for number, spider in enumerate(its_spiders, 1):
        started_at = starts.get(f"{graph}:spider:{number}", spider.dates.actual_start_date)
        until = checked_date(crawl.options.get("until"))
        if end_at is not None and (spider.final_pass_at or started_at) >= end_at and not observes:
            until = min(until or end_at, end_at)
        spider_id = spiders.add(
            db,
            crawl_id=crawl_id,
            number=number,
            status=spider.status,
            error=spider.error,
            planned_at=spider.dates.start_date,
            started_at=started_at,
            ended_at=spider.dates.actual_end_date,
            since=checked_date(crawl.options.get("since")),
            until=until,
            final_pass_at=spider.final_pass_at,
            results_posted=True,
        )
        spiders.add_counts(db, crawl_id, spider_id, spider.statistics.model_dump())
        spiders.add_gaps(
            db, spider_id, [Gap(g.reason, g.message, g.target or "", g.since, g.until) for g in spider.gaps]
        )
        for file in spider.files:
            place = {"path": f"{folder}/{file.name}", "output": OUTPUTS[file.name.partition(".")[2]]}
            facts = {"spider_id": spider_id, "length": file.size, "sha256": file.sha256, "created_at": now}
            db.execute(insert(schema.files), place | facts)
    if is_deleted:
        crawls.change(db, crawl_id, schema.STOPPED, status=schema.DELETED)
    return crawl_id
