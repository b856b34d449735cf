"""Paging through Mastodon's listings: back in time at first, and forward from the mark on a repeat.

A mark is `{"id": highest id, "dated": whether ids are snowflakes, "time": when read, "until": the bound then,
"rescanned": when backdated ids were last looked for}`.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec
from msgspec import Raw, Struct
from requests.utils import parse_header_links

from apicrawler.dates import DAY, platform_date
from apicrawler.model import Page, Request, Response
from apicrawler.platforms.marks import no_later_than_reply
from apicrawler.platforms.mastodon.ids import decode_snowflake, encode_snowflake, encode_ulid, get_sort_key, is_ulid
from apicrawler.platforms.mastodon.privacy import withheld_gaps
from apicrawler.platforms.mastodon.replies import read_posts
from apicrawler.platforms.reading import decode, each, same

PAGE_SIZE = 40
# A post from another server may arrive late, and then gets an id below the newest.
_OVERLAP = 600
#: The longest time from a post's creation to its arrival that listings allow for. A delivered post has an id from its
#: arrival. One that the server fetched, because of a boost or a reply, has an id from its creation.
ARRIVAL_LAG = 6 * 3600
# How often a repeating crawl reads its earlier range again, for the fetched posts whose ids are below its mark.
_RESCAN_INTERVAL = 12 * 3600
_MAX_DELIVERY_DELAY = 30 * DAY


class Position(Struct):
    id: str
    created_at: str | None = None

    @property
    def created_time(self) -> float | None:
        created = platform_date(self.created_at)
        return created.timestamp() if created else None

    @property
    def id_time(self) -> float | None:
        """On Mastodon itself an id holds a time. Other software's numeric ids do not."""
        created_time, id_time = self.created_time, decode_snowflake(self.id)
        if created_time is not None and id_time is not None and -DAY < id_time - created_time < _MAX_DELIVERY_DELAY:
            return id_time
        return None

    @property
    def time(self) -> float | None:
        return self.id_time or self.created_time


class ParsedPage(NamedTuple):
    """A response's items and gaps, before the next request is chosen."""

    page: Page
    #: The request, with its state advanced past this response and the default `limit`.
    request: Request
    #: In ascending order of id, including the statuses that were withheld from the archive.
    positions: list[Position]


class _Results(Struct):
    statuses: list[Raw]


def _in_order(positions: list[Position]) -> list[Position]:
    """Where ids hold a time, one of another form would send the listing or its mark astray."""
    lengths = {len(position.id) for position in positions if position.id_time}
    sound = [p for p in positions if ((len(p.id) in lengths and p.id.isdecimal()) if lengths else p.id)]
    return sorted(sound, key=lambda position: get_sort_key(position.id))


def begin(first: Request, mark_name: str, marks: Mapping[str, Any], *, is_federated: bool = False) -> list[Request]:
    """The listing's first request, if its dates leave anything to ask for.

    `is_federated` says that the listing holds other servers' posts, which can appear below the mark.
    """
    request, mark = first.with_params(limit=str(PAGE_SIZE)).with_state(mark=mark_name), marks.get(mark_name)
    if not mark or not mark["id"]:
        return [request]
    covered, until = mark["time"], mark["until"]
    rescanned = mark.get("rescanned", covered) if is_federated else covered
    if until != first.state["until"]:  # a resume can move the end, and posts past the old one were dropped
        covered = min(covered, until or covered)
    elif until is not None and rescanned > until + ARRIVAL_LAG:
        return []
    start_time = covered - _OVERLAP
    if is_federated and first.state["now"] - rescanned >= _RESCAN_INTERVAL:
        start_time = min(start_time, rescanned - ARRIVAL_LAG)
    elif is_federated:
        request = request.with_state(rescanned=rescanned)
    min_id = mark["id"]
    if mark["dated"] or is_ulid(min_id):
        min_id = min(min_id, (encode_snowflake if mark["dated"] else encode_ulid)(start_time), key=get_sort_key)
    return [request.with_params(min_id=min_id).with_state(highest=mark["id"], dated=mark["dated"])]


def _statuses(request: Request, body: bytes) -> list[Raw]:
    return decode(body, _Results).statuses if request.step == "search" else decode(body, list[Raw])


def _drop_previously_read(request: Request, statuses: list[Raw]) -> list[Raw]:
    """Drop the statuses up to the state's `floor_id`, so that a repeat does not report their gaps again."""
    if not (floor_id := request.state.get("floor_id")):
        return statuses
    floor_key = get_sort_key(floor_id)
    return [
        status
        for status in statuses
        if not any(each([status], Position, lambda position: get_sort_key(position.id) <= floor_key))
    ]


def _linked_id(response: Response, relation: str, parameter: str) -> str | None:
    """Only the id is taken: the link drops filters, and could lead a token to another host."""
    for link in parse_header_links(response.headers.get("link", "")):
        if link.get("rel") == relation and (found := re.search(rf"[?&]{parameter}=([^&]+)", link["url"])):
            return unquote(found[1])
    return None


def parse_page(request: Request, response: Response) -> ParsedPage:
    page, statuses = Page(), _statuses(request, response.body)
    page.items += read_posts(_drop_previously_read(request, statuses), request, page.gaps)
    if response.unfiltered:
        statuses = _statuses(request, response.unfiltered)
        page.gaps += withheld_gaps(request, msgspec.json.encode(_drop_previously_read(request, statuses)))
    positions = _in_order(each(statuses, Position, same))
    # max_items may have made this page smaller, which must not last beyond a resume.
    request = _with_highest(request, positions).with_params(limit=str(PAGE_SIZE))
    return ParsedPage(page, request.with_state(now=no_later_than_reply(request.state["now"], response)), positions)


def read(request: Request, response: Response) -> Page:
    return paginate(parse_page(request, response), response)


def paginate(parsed: ParsedPage, response: Response) -> Page:
    """Return the page of a timeline with its next request, or with its mark if it is the last."""
    page, request, positions = parsed
    page.next = (_newer if "min_id" in request.params else get_older_request)(request, response, positions)
    if page.next is None:
        page.marks = build_marks(request)
    return page


def build_marks(request: Request) -> dict[str, Any]:
    state = request.state
    mark = {
        "id": state.get("highest"),
        "dated": state.get("dated"),
        "time": state["now"],
        "until": state["until"],
        "rescanned": min(state.get("rescanned", state["now"]), state["now"]),
    }
    return {state["mark"]: mark}


def _with_highest(request: Request, positions: list[Position]) -> Request:
    """Posts from `until` on are dropped, so the mark must not pass them."""
    state = request.state
    kept = [position.id for position in positions if state["until"] is None or (position.time or 0) < state["until"]]
    return request.with_state(
        highest=max([state.get("highest", ""), *kept], key=get_sort_key),
        dated=state.get("dated") or any(position.id_time for position in positions),
    )


def _newer(request: Request, response: Response, positions: list[Position]) -> Request | None:
    until = request.state["until"]
    if positions and until is not None and (positions[-1].time or 0) > until + ARRIVAL_LAG:
        return None
    above = positions[-1].id if positions else _linked_id(response, "prev", "min_id")
    if above is None or (not positions and above == request.params["min_id"]):
        return None
    return request.with_params(min_id=above)


def has_passed_since(request: Request, positions: list[Position]) -> bool:
    """Return whether the pages after the non-empty `positions` hold only posts from before the state's `since`."""
    since = request.state["since"]
    # One backdated post must not end the listing, so an id without a time needs the whole page to be old.
    times = [positions[0].id_time] if positions[0].id_time else [position.time for position in positions]
    return since is not None and all(timestamp is not None and timestamp < since for timestamp in times)


def get_older_request(request: Request, response: Response, positions: list[Position]) -> Request | None:
    below = _linked_id(response, "next", "max_id")
    if positions:
        if has_passed_since(request, positions):
            return None
        oldest, until = positions[0], request.state["until"]
        # Only `prev` alone means the end: search has no links, and proxies drop them or add their own.
        if below is None and _linked_id(response, "prev", "min_id") is None:
            below = oldest.id
        if below and until is not None and oldest.id_time:
            below = min(below, encode_snowflake(until + ARRIVAL_LAG), key=get_sort_key)
    return request.with_params(max_id=below) if below else None
