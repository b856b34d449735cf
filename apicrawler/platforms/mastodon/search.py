"""Pagination of keyword search, from the highest id down to the mark.

Servers disagree on the id parameters. Mastodon sorts by id, but turns `min_id` and `max_id` into bounds on
`created_at`, in whole seconds. GoToSocial answers `min_id` with the oldest matches, and any `offset` with none. So
`min_id` is never sent, servers with snowflake ids are paged by `offset`, and the others by `max_id`.

A request's state holds:
- `floor_id`: the id at which a repeat stops.
- `lowest_id`: every result from this id upward has been read.
- `anchor_id`: a `max_id` whose results hold everything below `lowest_id`, and at least one post that has been read.
- `id_range`: the lowest and highest id of the previous page.
"""

from collections.abc import Mapping
from typing import Any

from apicrawler.errors import Retry
from apicrawler.model import Gap, Page, Post, Request, Response
from apicrawler.platforms.mastodon import listings
from apicrawler.platforms.mastodon.ids import encode_snowflake, get_sort_key
from apicrawler.platforms.mastodon.listings import Position
from apicrawler.platforms.mastodon.search_terms import matches_terms

# Elasticsearch refuses to page beyond 10,000 results.
_MAX_OFFSET = 9000
# Consecutive pages share this many results, which proves that deletions moved none from one page to the other.
_PAGE_OVERLAP = 4
# How far, in seconds, another server's clock may put `created_at` ahead of the time in the id.
_CLOCK_SKEW = 60


def build_first_requests(first: Request, marks: Mapping[str, Any]) -> list[Request]:
    return [_replace_min_id(request) for request in listings.begin(first, "search", marks, is_federated=True)]


def _replace_min_id(request: Request) -> Request:
    return request.with_params(min_id=None, max_id=None).with_state(floor_id=request.params.get("min_id"))


def read_results(request: Request, response: Response) -> Page:
    limit = int(str(request.params["limit"]))
    page, request, positions = listings.parse_page(request, response)
    if terms := request.state.get("terms"):
        page.items = [post for post in page.items if isinstance(post, Post) and matches_terms(post, terms)]

    if "min_id" in request.params:  # stored by version 0.2.0
        page.next = _replace_min_id(request)
    elif not request.state["dated"]:
        if not (positions and _has_reached_floor(request, positions)):
            page.next = listings.get_older_request(request, response, positions)
    elif positions:
        page.next = _get_next_request(request, positions, limit, page.gaps)
    elif "anchor_id" in request.state:
        page.next = _confirm_end(request)
    else:
        return page  # the search engine may have failed, so the mark stays
    if page.next is None:
        page.marks = listings.build_marks(request)
    return page


def _has_reached_floor(request: Request, positions: list[Position]) -> bool:
    return get_sort_key(positions[0].id) <= get_sort_key(request.state.get("floor_id") or "")


def _restart_at(request: Request, max_id: str | None) -> Request | None:
    """Return the request for the first page under `max_id`, or None if that would not narrow the search."""
    current_max_id = request.params.get("max_id")
    if max_id is None or (current_max_id and get_sort_key(max_id) >= get_sort_key(str(current_max_id))):
        return None
    return request.with_params(max_id=max_id, offset=None)


def _confirm_end(request: Request) -> Request | None:
    """Handle an empty page, which is also Mastodon's response when its search engine fails."""
    if "offset" not in request.params:
        raise Retry(f"{request.server} no longer finds posts that it just returned; its search engine may be down")
    return _restart_at(request, request.state["anchor_id"])


def _get_next_request(request: Request, positions: list[Position], limit: int, gaps: list[Gap]) -> Request | None:
    state, offset = request.state, int(str(request.params.get("offset", 0)))
    id_range = [positions[0].id, positions[-1].id]
    may_have_skipped = offset and get_sort_key(id_range[1]) < get_sort_key(state["lowest_id"])
    if may_have_skipped and (restart := _restart_at(request, state.get("anchor_id"))):
        return restart
    if _has_reached_floor(request, positions) or listings.has_passed_since(request, positions):
        return None
    if state["until"] is not None:
        until_id = encode_snowflake(state["until"] + listings.ARRIVAL_LAG)
        if get_sort_key(id_range[0]) > get_sort_key(until_id) and (restart := _restart_at(request, until_id)):
            return restart

    request = _record_progress(request, positions).with_state(id_range=id_range)
    if offset < _MAX_OFFSET and not (offset and id_range == state["id_range"]):
        return request.with_params(offset=str(offset + max(limit - _PAGE_OVERLAP, 1)))
    if not (restart := _restart_at(request, request.state.get("anchor_id"))):
        message = f"{request.server} does not page beyond offset {offset:,}, so older matches are missing."
        gaps.append(Gap("result_cap", message, request.target))
    return restart


def _record_progress(request: Request, positions: list[Position]) -> Request:
    lowest = positions[0]
    lowest_id = min(request.state.get("lowest_id", lowest.id), lowest.id, key=get_sort_key)
    request = request.with_state(lowest_id=lowest_id)
    for position in positions:
        if position.id_time:
            anchor_id = encode_snowflake(max(position.id_time, position.created_time or 0) + _CLOCK_SKEW)
            return request.with_state(
                anchor_id=min(request.state.get("anchor_id", anchor_id), anchor_id, key=get_sort_key)
            )
    return request
