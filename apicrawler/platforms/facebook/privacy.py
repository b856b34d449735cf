"""What must not be archived: credentials that a reply echoes, and what only a Page's own token sees."""

import re
from typing import Any

from apicrawler.platforms.reading import rewrite
from apicrawler.redaction import REDACTED

CREDENTIALS = ("access_token", "appsecret_proof")

_PERCENT = r"(?:%|\\u0025)(?:25)*+"
_ECHO = re.compile(
    (
        rf'((?:{"|".join(CREDENTIALS)})(?:=|{_PERCENT}3D|\\u003d|\\*"\s*:\s*\\*"))'
        rf"(?:[\w.|~+=/-]|\\/|\\u007c|{_PERCENT}(?!2[0236])[0-9a-f]{{2}})+"
    ).encode(),
    re.IGNORECASE,
)
_HAS_OBJECTS = re.compile(rb'"(?:id|message|created_time)"').search


def without_credentials(body: bytes) -> bytes:
    return _ECHO.sub(rb"\1" + REDACTED.encode(), body)


def without_non_public(body: bytes) -> bytes | None:
    """None if all is public. A reply that is itself one such object becomes `{}`."""
    return rewrite(body, _remove) if _HAS_OBJECTS(body) else None


def _remove(reply: dict[str, Any]) -> bool:
    if _is_non_public(reply):
        reply.clear()
        return True
    entries = reply.get("data")
    if not (isinstance(entries, list) and any(map(_is_non_public, entries))):
        return False
    reply["data"] = [entry for entry in entries if not _is_non_public(entry)]
    return True


def _is_non_public(entry: Any) -> bool:
    """`targeting` limits who may see a post. `feed_targeting` only ranks it, so it does not count."""
    if not isinstance(entry, dict):
        return False
    privacy, targeting = entry.get("privacy"), entry.get("targeting")
    return (
        entry.get("is_published") is False
        or any(entry.get(flag) for flag in ("is_hidden", "is_private", "is_expired"))
        or entry.get("timeline_visibility") == "hidden"
        or (isinstance(privacy, dict) and privacy.get("value") not in (None, "", "EVERYONE"))
        or (isinstance(targeting, dict) and any(targeting.values()))
        or _is_non_public(entry.get("parent"))
    )
