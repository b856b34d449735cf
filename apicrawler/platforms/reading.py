"""Reads platforms' JSON so that one odd character or item never costs the page."""

import json
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import msgspec

from apicrawler.errors import Retry
from apicrawler.model import Gap, Response
from apicrawler.platforms.odd_json import repaired, repairing
from apicrawler.urls import clean_url

_ODD_ITEM = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
_GARBAGE_ATTEMPTS = 4


@cache
def _decoder(shape: Any) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(shape, strict=False)


def _decode(content: bytes | msgspec.Raw, shape: Any) -> Any:
    try:
        return _decoder(shape).decode(content)
    except (ValueError, RecursionError) as error:
        if isinstance(error, msgspec.ValidationError) and "out of range" not in str(error):
            raise
    # Platforms cut texts in the middle of a character, and some pass on whatever a user's client wrote.
    return _decoder(shape).decode(repaired(bytes(content)))


def decode[Shape](body: bytes, shape: type[Shape]) -> Shape:
    """A successful reply's body. Keep its lists as `msgspec.Raw`, and read them with `each`."""
    try:
        document: Shape = _decode(body, shape)
    except (ValueError, RecursionError) as error:
        raise Retry(
            f"expected JSON of the platform's API, got {excerpt(body)} ({error})", attempts=_GARBAGE_ATTEMPTS
        ) from None
    return document


def each[Shape, Result](
    raws: Iterable[msgspec.Raw | Shape] | None,
    shape: type[Shape],
    convert: Callable[[Shape], Result],
    gaps: list[Gap] | None = None,
    target: str = "",
) -> list[Result]:
    """Converts the items that can be read. The others become one gap, if `gaps` is given."""
    results, errors = [], []
    for raw in raws or ():
        try:
            results.append(convert(_decode(raw, shape) if isinstance(raw, msgspec.Raw) else raw))
        except _ODD_ITEM as error:
            errors.append(error)
    if errors and gaps is not None:
        message = f"{len(errors)} item(s) could not be read ({errors[0]!s:.200}). The reply is in the WARC."
        gaps.append(Gap("malformed_item", message, target))
    return results


def same[Shape](value: Shape) -> Shape:
    return value


def error_body(response: Response) -> dict[str, Any]:
    """Empty where a proxy answered in place of the platform."""
    try:
        return decode(response.body, dict[str, Any])
    except Retry:
        return {}


def rewrite(body: bytes, change: Callable[[Any], bool]) -> bytes | None:
    """The JSON body after `change` has edited it in place; None if that changed nothing.

    A body that cannot be read cannot be checked either, so nothing of it is kept.
    """

    def changed(content: bytes) -> bytes | None:
        document = json.loads(content.decode("utf-8-sig", errors="replace"))
        return json.dumps(document, separators=(",", ":"), allow_nan=False).encode() if change(document) else None

    try:
        return repairing(changed, body)
    except _ODD_ITEM:
        return b""


def non_public_gap(target: str) -> Gap:
    return Gap("non_public", "Posts that are not public were left out, and removed from the archived reply.", target)


def excerpt(body: bytes) -> str:
    return repr(body[:120].decode(errors="replace")) if body else "an empty body"


def web_links(links: Iterable[str | None]) -> list[str]:
    """Cleaned and distinct, in order. An item's `links` and `media` must come from here."""
    return list({url: None for link in links if link and (url := clean_url(link))})


def counts(**numbers: int | None) -> dict[str, int]:
    return {kind: number for kind, number in numbers.items() if type(number) is int and abs(number) < 2**63}
