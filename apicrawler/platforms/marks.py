"""Marks that are times: how far one may move, and when a listing has reached it.

The runner drops the posts from a spider's `until` on, and a resume can move that end. So no mark may pass it.
"""

from collections.abc import Iterable, Sequence

from apicrawler.model import Request, Response
from apicrawler.platforms.headers import server_time


def up_to_end(moment: float, request: Request) -> float:
    """The end is the `until` of the request's state. Requests that version 0.1.0 stored may have none."""
    until: float | None = request.state.get("until")
    return moment if until is None else min(moment, until)


def newest_after(times: Iterable[float], request: Request, response: Response) -> float:
    """The `newest` of the request's state, moved on by a page's times. A post that claims the future counts as now."""
    before: float = request.state.get("newest") or 0
    latest = no_later_than_reply(min(max(times, default=0), response.time), response)
    return max(before, up_to_end(latest, request))


def ends_before(times: Sequence[float], floor: float) -> bool:
    """Whether a page, newest first, has run past a time. One wrong date must not end a listing, so it takes two."""
    return bool(times) and max(times[-2:]) < floor


def no_later_than_reply(moment: float, response: Response) -> float:
    """For a time of ours that becomes a mark. From a clock that is ahead, it would pass over posts yet to come."""
    return min(moment, server_time(response))
