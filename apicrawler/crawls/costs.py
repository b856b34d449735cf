"""What credentials have spent and have left, and what a crawl can cost."""

from typing import Any

from apicrawler.crawls.context import Context
from apicrawler.crawls.periods import Timetable, parse_period
from apicrawler.crawls.spec import CrawlSpec, checked_date
from apicrawler.crawls.views import LISTED_SPIDERS, View
from apicrawler.dates import listed
from apicrawler.model import SANDBOX
from apicrawler.platforms.base import Plan, Platform


def quota(context: Context, platform: Platform) -> list[View]:
    buckets = context.limiter.quota(platform.name, platform.limits(), platform.settings.requests_per_second)
    return [bucket | {"until": listed(bucket["until"])} for bucket in buckets]


def account(context: Context) -> list[View]:
    """A row for each credential that is configured or was used this month."""
    rows = []
    for name, platform in context.platforms.items():
        budget, buckets = platform.budget(), quota(context, platform)
        credentials = [*(limit.credential for limit in platform.limits()), *context.ledger.credentials(name)]
        for credential in dict.fromkeys(credentials):
            row: dict[str, Any] = {"platform": name, "credential": credential, "unit": budget.unit}
            for balance in context.ledger.balances(budget, credential):
                row[balance.period] = {
                    "used": balance.used,
                    "budget": balance.budget,
                    "left": balance.left,
                    "resets_at": listed(balance.resets_at),
                }
            rows.append(row | {"quota": [bucket for bucket in buckets if bucket["credential"] == credential]})
    return rows


def dry_run(spec: CrawlSpec, platform: Platform) -> View:
    start, end = checked_date(spec.start_date) or 0, checked_date(spec.end_date)
    timetable = Timetable(start, end, None if spec.period is None else parse_period(spec.period), spec.timezone)
    slots, budget = timetable.slots, platform.budget()
    has_final_pass = spec.period is not None and not platform.strategies[spec.strategy].observes
    run_count = None if slots is None else slots + has_final_pass
    estimate = platform.most_cost(Plan(spec.strategy, spec.parameters, spec.options, spec.max_items or 0, run_count))
    return spec.model_dump(exclude={"start_date", "end_date"}) | {
        "dry_run": True,
        "dates": {"start_date": listed(start), "end_date": listed(end)},
        "total_spiders": slots,
        "spiders": [
            {
                "id": slot + 1,
                "status": "waiting",
                "dates": {"start_date": listed(timetable.time_of(slot)), "end_date": listed(end)},
            }
            for slot in range(min(LISTED_SPIDERS, slots or LISTED_SPIDERS))
        ],
        "max_cost": {
            "amount": None if estimate.amount is None else round(estimate.amount, 6),
            "unit": budget.unit,
            "basis": estimate.basis,
            "daily_budget": budget.daily,
            "monthly_budget": budget.monthly,
            "max_items_notice": _format_max_items_notice(spec, slots),
        },
    }


def _format_max_items_notice(spec: CrawlSpec, spider_count: int | None) -> str | None:
    """Return a statement of where `spec.max_items` ends the crawl, or None if the crawl has no such limit."""
    if not spec.max_items:
        return None
    notice = f"The crawl stops for good at {spec.max_items:,} item{'' if spec.max_items == 1 else 's'} (max_items)"
    if spider_count != 1:
        notice += ", counted over all its spiders, and then repeats no more"
    return notice + ("." if spec.environment == SANDBOX else ". Set a larger max_items, or 0 for no limit.")
