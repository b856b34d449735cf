"""Compares a finished listing with the total that X states for it."""

from typing import Any

from apicrawler.model import Gap


def is_unbounded(state: dict[str, Any]) -> bool:
    """Return whether the listing with `state` was limited neither by dates nor by a mark."""
    return state["since"] is None and state["until"] is None


def get_timeline_gaps(stated_count: int | None, listed_count: int, target: str) -> list[Gap]:
    if stated_count is None or listed_count >= stated_count:
        return []
    message = (
        f"The profile counts {stated_count:,} posts, and its timeline lists {listed_count:,}. "
        "The others may be reposts of unavailable posts. A full_archive search for from:NAME may find more."
    )
    return [Gap("posts_missing", message, target)]


def get_thread_gaps(state: dict[str, Any], target: str) -> list[Gap]:
    """Compare a post's reply count with its whole thread, which holds whether or not X counts nested replies."""
    stated_count, listed_count = state.get("stated_reply_count"), state.get("listed_reply_count", 0)
    if not stated_count or listed_count >= stated_count:
        return []
    is_covered = state["until"] is None and (state["since"] or 0) <= state["parent_time"]
    message = (
        f"X counts {stated_count:,} replies, and its search lists {listed_count:,} in the thread. "
        "The others may be protected, deleted or not indexed."
    )
    return [Gap("replies_missing", message, target)] if is_covered else []
