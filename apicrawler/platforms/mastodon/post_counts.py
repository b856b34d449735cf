"""Compares an account's timeline with its profile's `statuses_count`.

The count includes followers-only posts, which the timeline omits, so only a large shortfall shows that a server
withholds posts. The timeline's mark keeps the count that has been accounted for, so no shortfall is reported twice.
"""

from typing import Any

from apicrawler.model import Gap, Page, Request, Response
from apicrawler.platforms.mastodon import listings
from apicrawler.platforms.mastodon.ids import get_sort_key

_MIN_SHORTFALL = 10


def start_count(request: Request, statuses_count: int, mark: dict[str, Any] | None) -> Request:
    """Return the timeline's first `request` with the state that `read_timeline` compares."""
    state = request.state
    if state["until"] is not None and state["until"] < state["now"]:
        return request
    if mark:
        baseline = mark.get("statuses_count", statuses_count) if mark["until"] == state["until"] else statuses_count
    else:
        baseline = 0 if state["since"] is None else statuses_count
    counts = {"total": statuses_count, "baseline": baseline, "listed": 0, "after_id": state.get("highest", "")}
    return request.with_state(counts=counts | {"is_first_listing": not mark})


def read_timeline(request: Request, response: Response) -> Page:
    parsed = listings.parse_page(request, response)
    if not (counts := request.state.get("counts")):
        return listings.paginate(parsed, response)
    after_key = get_sort_key(counts["after_id"])
    listed_count = counts["listed"] + sum(get_sort_key(position.id) > after_key for position in parsed.positions)
    counted_request = parsed.request.with_state(counts=counts | {"listed": listed_count})
    page = listings.paginate(parsed._replace(request=counted_request), response)
    if page.next:
        return page

    expected_count = counts["total"] - counts["baseline"]
    shortfall = expected_count - listed_count
    min_shortfall = 1 if counts["is_first_listing"] and not listed_count else _MIN_SHORTFALL
    is_short = shortfall > listed_count and shortfall >= min_shortfall
    if is_short:
        message = (
            f"{request.server} counts {expected_count:,} {'' if counts['is_first_listing'] else 'new '}posts by this "
            f"account, but listed {listed_count:,}. The others are followers-only, or the server withholds them."
        )
        page.gaps.append(Gap("posts_missing", message, request.target))
    # While the timeline lists nothing, small shortfalls add up over the repeats.
    is_carried_over = shortfall > 0 and not listed_count and not is_short
    page.marks[request.state["mark"]]["statuses_count"] = counts["baseline" if is_carried_over else "total"]
    return page
