"""Reads a request's body, within a limit."""

from contextlib import suppress
from typing import Any

from apicrawler.errors import Error

MAX_BODY = 4 * 2**20
#: A client that is still sending cannot read our refusal, so up to this much is read and thrown away.
MAX_DISCARDED = 128 * 2**20
_PIECE = 2**20


class Body:
    """A stream that raises an Error, and does not just end, if the body is too large or breaks off."""

    def __init__(self, environ: Any, limit: int, advice: str = "") -> None:
        self._stream, self._stated = environ["wsgi.input"], int(environ.get("CONTENT_LENGTH") or 0)
        self._limit, self._advice, self._count = limit, advice, 0

    def read(self, size: int, /) -> bytes:
        if self._stated > self._limit:
            raise self._too_large()
        try:
            piece = self._next(size)
            if not piece and self._count < self._stated:
                raise ValueError(f"it ended after {self._count:,} of {self._stated:,} bytes")
        except Exception as error:  # cheroot has no one class for a body that breaks off, stalls or outgrows its limit
            if "Too Large" in str(error):
                raise self._too_large() from None
            raise closing(Error(f"the body could not be read: {error!s:.200}", code="bad_body")) from None
        if self._count > self._limit:
            raise self._too_large()
        return piece

    def discard(self) -> None:
        most = self._count + MAX_DISCARDED
        with suppress(Exception):
            while self._stated <= most and self._count <= most and self._next(_PIECE):
                pass

    def _next(self, size: int) -> bytes:
        if self._stated < 0:
            raise ValueError("its length is negative")
        if hasattr(self._stream, "maxlen"):  # cheroot holds a whole chunk in memory
            self._stream.maxlen = self._stream.bytes_read + MAX_DISCARDED
        piece = bytes(self._stream.read(size))
        self._count += len(piece)
        return piece

    def _too_large(self) -> Error:
        message = f"the body is larger than {self._limit:,} bytes{self._advice}"
        return closing(Error(message, code="too_large", status=413))


def read_body(environ: dict[str, Any]) -> bytes:
    body = Body(environ, MAX_BODY)
    try:
        return b"".join(iter(lambda: body.read(_PIECE), b""))
    except Error as error:
        raise refusing(environ, error) from None


def refusing(environ: dict[str, Any], error: Error) -> Error:
    """Makes an error fit to be sent while some of the body is unread."""
    if error.code != "bad_body":
        Body(environ, 0).discard()
    return closing(error)


def closing(error: Error) -> Error:
    """On a connection that stays open, cheroot would read the rest of the body into memory."""
    error.details["headers"] = error.details.get("headers", {}) | {"Connection": "close"}
    return error
