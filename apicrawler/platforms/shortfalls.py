"""Compares the length of a whole listing with the total that the platform states for it."""

from collections.abc import Mapping
from typing import Any

from apicrawler.model import Gap, Page, Request

POSTS_MISSING, REPLIES_MISSING = "posts_missing", "replies_missing"


def get_shortfall_state(listing_name: str, memory: Mapping[str, Any]) -> dict[str, Any]:
    """Return the request state that enables `report_shortfall`, with the shortfall that earlier spiders reported."""
    key = f"shortfall:{listing_name}"
    return {"shortfall": {"key": key, "reported": memory.get(key, 0)}}


def report_shortfall(page: Page, request: Request, reason: str, subject: str, stated: int | None, listed: int) -> None:
    """Add a gap to the last `page` of a listing if `stated` exceeds `listed` by more than was reported before.

    `subject` names what is counted, such as "comments". Does nothing without the state from `get_shortfall_state`.
    """
    if stated is None or not (state := request.state.get("shortfall")):
        return
    shortfall = max(stated - listed, 0)
    if shortfall > state["reported"]:
        message = (
            f"The platform counts {stated:,} {subject} but listed {listed:,}. "
            "The others may be hidden, deleted or not visible to this credential."
        )
        page.gaps.append(Gap(reason, message, request.target))
    if shortfall != state["reported"]:
        page.learned[state["key"]] = shortfall
