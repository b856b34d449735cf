"""Campaigns as the REST API shows them."""

from collections import Counter, defaultdict

from sqlalchemy import Connection

from apicrawler.crawls.views import View, crawl_summary
from apicrawler.errors import NotFound
from apicrawler.store import campaigns, crawls, reports
from apicrawler.store.database import Record
from apicrawler.store.schema import RUNNING, STATISTICS, STOPPED


def campaign_views(db: Connection, **wanted: str) -> list[View]:
    groups: dict[str, list[Record]] = defaultdict(list)
    for row in campaigns.totals(db, **wanted):
        groups[row.campaign].append(row)
    gaps: Counter[str] = Counter()
    for row in campaigns.gap_totals(db, **wanted):
        gaps[row.campaign] += row.gaps
    return [_view(name, rows, gaps[name]) for name, rows in groups.items()]


def _view(name: str, rows: list[Record], gaps: int) -> View:
    running = sum(row.crawls for row in rows if row.status == RUNNING)
    return {
        "id": name,
        "status": RUNNING if running else STOPPED,
        "total_crawls": sum(row.crawls for row in rows),
        "running_crawls": running,
        "platforms": sorted({row.platform for row in rows}),
        "statistics": {f"total_{kind}": sum(int(getattr(row, kind)) for row in rows) for kind in STATISTICS},
        "total_gaps": gaps,
    }


def crawls_of(db: Connection, name: str) -> list[Record]:
    if not (found := crawls.matching(db, {"campaign": name}, None, 0)):
        raise NotFound(f'there is no campaign "{name:.200}"')
    return list(found)


def campaign_with_crawls(db: Connection, name: str) -> View:
    rows = crawls_of(db, name)
    parameters = reports.parameters_of(db, [crawl.id for crawl in rows if not crawl.spec.get("seed_list")])
    summaries = [crawl_summary(crawl, [term for row in parameters[crawl.id] for term in row.terms]) for crawl in rows]
    return campaign_views(db, campaign=name)[0] | {"crawls": summaries}
