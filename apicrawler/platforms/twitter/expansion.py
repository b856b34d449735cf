"""Reads a listing in two steps when a budget cannot cover the worst case of its smallest page.

The page is requested without expansions, which fixes its cost. Its posts are then looked up with expansions, as few
at a time as the budget requires. The lookup carries the request for the next page, so that the listing does not run
ahead of the lookups.
"""

import msgspec

from apicrawler.model import Gap, Page, Request
from apicrawler.platforms.twitter.costs import UNEXPANDED_POSTS
from apicrawler.platforms.twitter.targets import post_id

_STEP_PREFIX = "expand:"
_IS_UNEXPANDED, _NEXT_PAGE = "is_unexpanded", "next_page"


def defer_expansions(request: Request) -> Request:
    return request.with_state(**{_IS_UNEXPANDED: True})


def restore_expansions(request: Request) -> Request:
    return request.but(state={key: value for key, value in request.state.items() if key != _IS_UNEXPANDED})


def is_unexpanded(request: Request) -> bool:
    return _IS_UNEXPANDED in request.state


def is_expansion_lookup(request: Request) -> bool:
    return request.step.startswith(_STEP_PREFIX)


def get_lookup_ids(request: Request) -> list[str]:
    """Return the values of the `ids` parameter. Requests with a `batch` have none."""
    return [value for value in str(request.params.get("ids", "")).split(",") if value]


def schedule_lookup(page: Page, request: Request, post_ids: list[str]) -> None:
    """Make `page`, the result of the unexpanded `request`, lead to a lookup of `post_ids` and then to its next page."""
    post_count = page.billed.pop("posts")  # only the lookup counts towards max_items
    page.included[UNEXPANDED_POSTS] = post_count
    valid_ids = list(filter(_is_post_id, post_ids))
    if invalid_count := post_count - len(valid_ids):
        page.gaps.append(Gap("malformed_item", f"{invalid_count} post(s) have no valid id.", request.target))
    if valid_ids:
        # The step makes the key unique, since two listings can return the same posts.
        step, state = f"{_STEP_PREFIX}{request.key}", {_NEXT_PAGE: msgspec.to_builtins(page.next)}
        page.follow.append(Request("/tweets", {"ids": ",".join(valid_ids)}, step, request.target, state=state))
        page.next = None


def _is_post_id(value: str) -> bool:
    try:
        return post_id(value) == value
    except ValueError:
        return False


def split_lookup(request: Request, max_items: int) -> tuple[Request, Request | None]:
    """Return the lookup `request` limited to `max_items` posts, and a request for the remainder, if any."""
    post_ids = get_lookup_ids(request)
    if len(post_ids) <= max_items:
        return request, None
    first = request.with_params(ids=",".join(post_ids[:max_items])).with_state(**{_NEXT_PAGE: None})
    return first, request.with_params(ids=",".join(post_ids[max_items:]))


def get_next_page(lookup: Request) -> Request | None:
    next_page = lookup.state[_NEXT_PAGE]
    return msgspec.convert(next_page, Request) if next_page else None
