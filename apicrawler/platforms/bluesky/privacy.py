"""Removes the state of the operator's account, which responses to a login carry in their `viewer` objects."""

import re
from collections.abc import Iterator
from typing import Any

from apicrawler.platforms.reading import rewrite

# Avoids parsing the usual response, in which every `viewer` has only false values.
_NON_DEFAULT_VIEWER = re.compile(rb'"viewer"\s*:(?!\s*\{(?:\s*"\w+"\s*:\s*false\s*,?)*+\s*\})')
# The author's setting for the post. It is the same for every reader.
_PUBLIC_FIELD = "embeddingDisabled"


def without_private_viewer(body: bytes) -> bytes | None:
    """Return `body` without its `viewer` objects, or None if none has a follow, like, mute, block or similar state.

    All are removed together, because the absence of only some would identify the accounts and posts concerned.
    """
    return rewrite(body, _remove_viewers) if _NON_DEFAULT_VIEWER.search(body) else None


def _remove_viewers(document: Any) -> bool:
    viewers = [view.pop("viewer") for view in _iterate_views(document) if isinstance(view.get("viewer"), dict)]
    return any(value for viewer in viewers for name, value in viewer.items() if name != _PUBLIC_FIELD)


def _iterate_views(document: Any) -> Iterator[dict[str, Any]]:
    """Yield the objects that the AppView built. A view with a `cid` holds the author's own record, which is skipped."""
    nodes = [document]
    while nodes:
        node = nodes.pop()
        if isinstance(node, dict):
            yield node
            nodes += (child for name, child in node.items() if not (name in ("record", "value") and "cid" in node))
        elif isinstance(node, list):
            nodes += node
