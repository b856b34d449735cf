"""Paging through the Graph API's edges. A mark is the time of the newest item: cursors go stale."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from msgspec import Raw, Struct

from apicrawler.dates import platform_date
from apicrawler.errors import GiveUp, Retry, Skip
from apicrawler.model import MOST_RESTARTS, Gap, Page, Params, Post, Request, Response
from apicrawler.platforms.facebook.errors import check, is_too_heavy
from apicrawler.platforms.facebook.fields import reduce_fields
from apicrawler.platforms.facebook.privacy import CREDENTIALS
from apicrawler.platforms.facebook.replies import Count, query_of
from apicrawler.platforms.marks import newest_after
from apicrawler.platforms.reading import decode, each, non_public_gap
from apicrawler.platforms.shortfalls import REPLIES_MISSING, report_shortfall

PAGE_SIZE = "100"
_OVERLAP = 600
_NEAR_YEARLY_CAP = 550
#: The age in seconds from which a cursor that gives an empty last page may be stale.
_CURSOR_LIFETIME = 600
_NOT_FOR_PAGING = (*CREDENTIALS, "fields", "pretty")
_CURSORS = ("after", "__paging_token")


class _Paging(Struct):
    next: str | None = None
    cursors: dict[str, str | None] | None = None


class _Edge(Struct):
    data: list[Raw]
    paging: _Paging | None = None
    summary: Count | None = None


class _Dated(Struct):
    created_time: str


def begin(
    first: Request, since: float | None, until: float | None, mark_name: str, mark: float | None
) -> list[Request]:
    if mark:
        since = max(since or 0, mark - _OVERLAP)
    if until is not None and until <= max(since or 0, 0):
        return []
    # Whether Facebook's bounds are inclusive is not documented. The comments edge has no upper one.
    request = first.with_params(
        limit=PAGE_SIZE,
        since=str(int(since) - 1) if since and since > 1 else None,
        until=str(int(until) + 1) if until and first.step == "timeline" else None,
    )
    return [request.with_state(mark=mark_name, newest=mark or 0, since=since, until=until)]


def another_way(request: Request, response: Response) -> Page | None:
    """What to ask in place of a page that Facebook has refused, if anything."""
    if is_too_heavy(response):
        return _smaller(request)
    if not _is_later_page(request):
        reduced = reduce_fields(request, response)
        return Page(next=reduced) if reduced else None
    # No code is documented for a stale cursor. If the fault lies elsewhere, the first page will say so.
    try:
        check(response)
        _check_cursor(request, response)
    except GiveUp, Skip:
        if request.restarts >= MOST_RESTARTS:
            raise
        first = request.but(params=_first_params(request), restarts=request.restarts + 1)
        first = first.with_params(limit=request.state.get("size", PAGE_SIZE))
        return Page(next=first.with_state(first={}, months={}, listed_count=0))
    return None


def _check_cursor(request: Request, response: Response) -> None:
    """Raise GiveUp if an old cursor gave an empty last page, which does not prove that the listing has ended."""
    cursor_age = response.time - request.state.get("cursor_time", response.time)
    if cursor_age > _CURSOR_LIFETIME and not response.unfiltered:
        edge = decode(response.body, _Edge)
        if not edge.data and not (edge.paging and edge.paging.next):
            raise GiveUp(f"Facebook gave an empty page for a cursor that is {cursor_age:.0f} seconds old")


def _is_later_page(request: Request) -> bool:
    return bool(request.state.get("first")) or any(name in request.params for name in _CURSORS)


def _first_params(request: Request) -> Params:
    """A later page keeps them in its state, unless version 0.1.0 stored it."""
    return request.state.get("first") or {name: v for name, v in request.params.items() if name not in _CURSORS}


def _smaller(request: Request) -> Page:
    """The same page at half the size. The later pages keep that size."""
    half = int(str(request.params["limit"])) // 2
    if not half:
        raise Retry("Facebook asks to reduce the amount of data, even for a page of one item")
    return Page(next=request.with_params(limit=str(half)).with_state(size=str(half)))


def read_edge(request: Request, response: Response) -> tuple[Page, list[Raw]]:
    """The page without items, and its entries. Only a missing `next` ends a listing, not an empty page."""
    try:
        check(response)
    except Skip as error:
        if request.step in ("search", "ads"):  # these name no object, so the token is the cause
            raise GiveUp(str(error)) from None
        raise
    edge = decode(response.body, _Edge)
    page = Page(gaps=[non_public_gap(request.target)] if response.unfiltered else [])
    if edge.paging and edge.paging.next:
        # Only the query: the token must not follow a reply to another host or path.
        query = {name: value for name, value in query_of(edge.paging.next).items() if name not in _NOT_FOR_PAGING}
        if not query and (after := (edge.paging.cursors or {}).get("after")):
            query = {"after": after}
        params = {**request.params, **query, "limit": request.state.get("size", PAGE_SIZE)}
        page.next = request.but(params=params).with_state(first=_first_params(request), cursor_time=response.time)
    return page, edge.data


def read[Shape](request: Request, response: Response, shape: type[Shape], convert: Callable[[Shape], Post]) -> Page:
    """A page of a listing that `begin` began."""
    if again := another_way(request, response):
        return again
    page, entries = read_edge(request, response)
    posts = each(entries, shape, convert, page.gaps, request.target)
    page.items += posts
    newest = newest_after((post.created.timestamp() for post in posts if post.created), request, response)
    state: dict[str, Any] = (page.next or request).state | {"newest": newest}
    if request.step == "timeline":
        sent = decode(response.unfiltered, _Edge).data if response.unfiltered else entries  # all count towards the cap
        dates = each(sent, _Dated, lambda entry: platform_date(entry.created_time))
        months = Counter(str(date.year * 12 + date.month - 1) for date in dates if date)
        state["months"] = dict(months + Counter(state.get("months")))
    else:
        state |= _count_comments(request, response)
    if page.next:
        page.next = page.next.but(state=state)
    else:
        page.marks = {state["mark"]: newest}
        page.gaps += _capped(request, state, response.time)
        if request.step == "comments":
            report_shortfall(page, request, REPLIES_MISSING, "comments", state["stated_total"], state["listed_count"])
    return page


def _count_comments(request: Request, response: Response) -> dict[str, int | None]:
    """Return `listed_count` and `stated_total` after this page. Withheld comments count, as they have their own gap.

    The lowest total is used, so that comments which are added or deleted during the listing cause no gap.
    """
    edge = decode(response.unfiltered or response.body, _Edge)
    totals = (request.state.get("stated_total"), edge.summary.total_count if edge.summary else None)
    return {
        "listed_count": request.state.get("listed_count", 0) + len(edge.data),
        "stated_total": min((total for total in totals if total is not None), default=None),
    }


def _capped(request: Request, state: dict[str, Any], now: float) -> list[Gap]:
    """Facebook ends a capped listing like any other, and does not say where its years begin.

    So any 13 calendar months that come near the cap are in doubt.
    """
    months = {int(month): count for month, count in state.get("months", {}).items()}
    spans: list[list[int]] = []
    for last in sorted(months):
        if sum(months.get(last - back, 0) for back in range(13)) >= _NEAR_YEARLY_CAP:
            if spans and spans[-1][1] >= last - 12:
                spans[-1][1] = last + 1
            else:
                spans.append([last - 12, last + 1])
    message = f"Facebook lists about 600 posts a year for a Page, so some of Page {state.get('page')} may be missing."
    return [
        Gap(
            "result_cap",
            message,
            request.target,
            max(_start_of(first), state["since"] or 0),
            min(_start_of(end), state["until"] or now, now),
        )
        for first, end in spans
    ]


def _start_of(month: int) -> float:
    return datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp()
