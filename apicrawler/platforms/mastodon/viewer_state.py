"""Removes from a response what it tells about the token's owner: bookmarks, mutes, filters, votes and follows."""

import re
from collections.abc import Iterator
from typing import Any

from apicrawler.platforms.odd_json import list_at
from apicrawler.platforms.reading import rewrite

_VIEWER_FIELDS = (
    *("favourited", "reblogged", "bookmarked", "muted", "filtered", "voted", "own_votes"),
    # Pleroma, Akkoma and Mastodon's forks. `me` is in an emoji reaction.
    *("thread_muted", "quote_muted", "bookmark_folder", "relationship", "me"),
)
# A quote has one of these states in place of "accepted" if the viewer blocks or mutes the quoted author.
_VIEWER_QUOTE_STATES = ("blocked_account", "blocked_domain", "muted_account")
# Separate patterns, because only one with a literal prefix is searched for quickly.
_PATTERNS = [
    *(re.compile(rf'"{name}"\s*:'.encode()) for name in (*_VIEWER_FIELDS, "current_user")),
    *(re.compile(f'"{state}"'.encode()) for state in _VIEWER_QUOTE_STATES),
]


def remove_viewer_state(body: bytes) -> bytes | None:
    """Return `body` without any viewer field, or None if all of them have the values that every viewer gets."""
    return rewrite(body, _remove_fields) if any(pattern.search(body) for pattern in _PATTERNS) else None


def _remove_fields(document: Any) -> bool:
    """Remove the fields from every object, since the absence of some would reveal their values."""
    is_private = False
    for node in _walk_objects(document):
        is_private |= any([node.pop(name, None) for name in _VIEWER_FIELDS])  # noqa: C419 (every field is popped)
        # The viewer's permission under a quote or feature policy reveals a follow, unless the public has it too.
        if (permission := node.pop("current_user", None)) in ("automatic", "manual"):
            is_private |= "public" not in list_at(node, permission)
        if node.get("state") in ("accepted", *_VIEWER_QUOTE_STATES):
            is_private |= node.pop("state") != "accepted"
    return is_private


def _walk_objects(document: Any) -> Iterator[dict[str, Any]]:
    stack = [document]
    while stack:
        node = stack.pop()
        if isinstance(node, dict):
            yield node
            stack += node.values()
        elif isinstance(node, list):
            stack += node
