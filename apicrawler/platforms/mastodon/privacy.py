"""What is taken out of a reply before it is archived: non-public posts, and those that the option `authors` skips."""

import re
from collections.abc import Callable
from typing import Any

from apicrawler.model import Gap, Request
from apicrawler.platforms.reading import non_public_gap, rewrite

# Unlisted posts are open to anyone. Whatever else other software may call a post's audience is taken as private.
_PUBLIC = ("public", "unlisted")
# kmyblue gives a post for logged-in users the `visibility` "public", and the real one as `visibility_ex`.
_PUBLIC_EXTENDED = (*_PUBLIC, "public_unlisted")
_NON_PUBLIC_PATTERNS = [
    re.compile(rb'"visibility(?:_ex)?"\s*:\s*"(?!public"|unlisted")'),
    re.compile(rb'"local_only"\s*:\s*true'),
]


def agrees(authors: str, *, noindex: object, indexable: object) -> bool:
    """Whether the option `authors` keeps the posts of an account with these flags."""
    return authors == "all" or (not noindex and (authors == "not_opted_out" or bool(indexable)))


def _is_non_public(node: Any) -> bool:
    """GoToSocial, Hometown and glitch-soc show a `local_only` post only to their users, whatever its `visibility`."""
    return isinstance(node, dict) and (
        node.get("local_only") is True
        or (isinstance(node.get("visibility"), str) and node["visibility"] not in _PUBLIC)
        or (isinstance(node.get("visibility_ex"), str) and node["visibility_ex"] not in _PUBLIC_EXTENDED)
    )


def without_non_public(body: bytes) -> bytes | None:
    if not any(pattern.search(body) for pattern in _NON_PUBLIC_PATTERNS):
        return None
    return rewrite(body, lambda reply: _remove(reply, _is_non_public))


def without_opted_out(authors: str, body: bytes) -> bytes | None:
    def is_unwanted(node: Any) -> bool:
        """A boost shows another's post, so both authors count."""
        if not (isinstance(node, dict) and "uri" in node and isinstance(account := node.get("account"), dict)):
            return False
        is_kept = agrees(authors, noindex=account.get("noindex"), indexable=account.get("indexable"))
        return not is_kept or is_unwanted(node.get("reblog"))

    return rewrite(body, lambda reply: _remove(reply, is_unwanted)) if b'"account"' in body else None


def withheld_gaps(request: Request, unfiltered: bytes | None) -> list[Gap]:
    if not unfiltered:
        return []
    gaps, authors = [], request.state["authors"]
    if not request.state["always_signed"] and without_non_public(unfiltered) is not None:
        gaps.append(non_public_gap(request.target))
    if authors != "all" and without_opted_out(authors, unfiltered) is not None:
        message = f'Posts were left out by the option authors = "{authors}", and removed from the archived reply.'
        gaps.append(Gap("author_opted_out", message, request.target))
    return gaps


def _remove(node: Any, goes: Callable[[Any], bool]) -> bool:
    """A status may be the whole reply, in a list, or inside a boost or a quote."""
    if goes(node):
        node.clear()
        return True
    if isinstance(node, list):
        before = len(node)
        node[:] = [child for child in node if not goes(child)]
        return sum(_remove(child, goes) for child in node) > 0 or len(node) < before
    if isinstance(node, dict):
        hidden = [key for key, child in node.items() if goes(child)]
        node.update(dict.fromkeys(hidden))
        return sum(_remove(child, goes) for child in node.values()) > 0 or bool(hidden)
    return False
