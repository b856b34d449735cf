"""The most quota that a crawl can use. Every call costs one unit."""

from math import ceil

from apicrawler.platforms.base import Estimate, Plan
from apicrawler.platforms.youtube import targets
from apicrawler.platforms.youtube.listings import BATCH, PLAYLIST_CAP

# Of a window's 500 results, the last page comes again in the next window.
_NEW_IN_A_SEARCH_PAGE = 45


def most_cost(plan: Plan) -> Estimate:
    spiders, most = plan.spiders, plan.max_items
    if spiders is None and most and plan.strategy in ("users", "posts"):
        spiders = ceil(most / len(plan.parameters))
    if spiders is None:
        return Estimate(None, "Each repeat costs units, even with nothing new. Give the crawl an end_date.")
    has_comments = plan.strategy == "comments" or plan.options.get("comments")
    if not most and (has_comments or plan.strategy == "search"):
        return Estimate(None, "Nothing bounds the results. Give the crawl max_items, or set a budget.")
    if has_comments and (plan.options.get("since") or plan.options.get("until")):
        return Estimate(None, "Comments outside the dates are read, and do not count towards max_items. Set a budget.")
    calls = _calls(plan, spiders)
    if has_comments:  # at worst one call for each item, in each spider
        calls["calls for comments"] = spiders * (most + len(plan.parameters))
    parts = ", ".join(f"{count:,} {kind}" for kind, count in calls.items())
    basis = f"{parts}, at 1 unit each, in {spiders:,} run(s), if pages are full, targets exist and no call fails."
    return Estimate(sum(calls.values()), basis)


def _calls(plan: Plan, spiders: int) -> dict[str, int]:
    count, most = len(plan.parameters), plan.max_items
    if plan.strategy == "comments":
        return {"look-ups of comment totals": spiders * count}
    if plan.strategy == "posts":
        return {"video look-ups": spiders * ceil(count / BATCH)}
    if plan.strategy == "search":
        pages = ceil(most / _NEW_IN_A_SEARCH_PAGE) + 2 * spiders * plan.query_count
        return {"searches (from their own daily quota)": pages, "video look-ups": pages}
    calls = {}
    if plan.strategy != "playlist":
        names = sum(targets.channel(target)[0] != "id" for target in plan.parameters)
        calls["channel look-ups"] = spiders * (names + ceil((count - names) / BATCH))
    if plan.strategy != "users":
        whole = spiders * count * PLAYLIST_CAP // BATCH
        filled = min(whole, ceil(most / BATCH) + 2 * spiders * count) if most else whole
        # Pages that are passed over bring no items, so max_items does not bound them.
        skips_old_entries = plan.strategy == "playlist" and plan.options.get("since")
        pages = whole if spiders > 1 or skips_old_entries or plan.options.get("until") else filled
        calls[f"pages of lists of up to {PLAYLIST_CAP:,} videos"] = pages
        may_rescan = plan.strategy == "timeline" and spiders > 1  # which looks up known videos again
        is_bounded = most and pages > filled and not may_rescan
        calls["video look-ups"] = min(pages, most + 2 * spiders * count) if is_bounded else pages
    return calls
