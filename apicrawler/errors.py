"""Exceptions, sorted by what the caller does next."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from apicrawler.redaction import redact_userinfo

_PASSING = {errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EROFS, errno.EMFILE, errno.ENFILE, errno.ENOMEM}


class Error(Exception):
    """A mistake or a state that the user can act on. The message says how."""

    status = 400
    code = "bad_request"

    def __init__(self, message: str, *, code: str | None = None, status: int | None = None, **details: Any) -> None:
        super().__init__(redact_userinfo(message))  # it may quote a URL from the user or from a server
        self.code = code or self.code
        self.status = status or self.status
        self.details = details


class Invalid(Error):
    """Names each bad field."""

    code = "invalid"

    def __init__(self, fields: dict[str, str], *, code: str | None = None) -> None:
        fields = {name: redact_userinfo(problem) for name, problem in fields.items()}
        super().__init__("; ".join(f"{name}: {problem}" for name, problem in fields.items()), code=code, fields=fields)
        self.fields = fields


class NotFound(Error):
    status = 404
    code = "not_found"


class Conflict(Error):
    status = 409
    code = "conflict"


class Setback(Exception):
    """A request did not give its page."""


class Wait(Setback):
    """Send nothing in this bucket, or with this credential, for a while. Then repeat the request."""

    def __init__(self, message: str, seconds: float, *, whole_credential: bool = False) -> None:
        super().__init__(message)
        self.seconds = seconds
        self.whole_credential = whole_credential


class Retry(Setback):
    """Repeat the request with backoff, at most `attempts` times in all if that is given."""

    def __init__(self, message: str, *, attempts: int | None = None, seconds: float = 0) -> None:
        super().__init__(message)
        self.attempts = attempts
        self.seconds = seconds


class Skip(Setback):
    """The target cannot be had. Note a gap and go on."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class GiveUp(Setback):
    """This request failed. The others go on, and the spider ends as failed."""


class BadCredential(Setback):
    """No request of this spider can succeed, so it fails at once."""


def may_pass(error: BaseException) -> bool:
    """Whether the disk is full or failing, or the system is short of something. No request or crawl is to blame."""
    return isinstance(error, OSError) and error.errno in _PASSING


def cause_of(error: BaseException) -> str:
    """What the system or the database said, on one line, without the path or the query."""
    said = getattr(error, "strerror", None) or getattr(error, "orig", None) or str(error) or repr(error)
    return " ".join(str(said).split())


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = sorted(known)
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f'did you mean "{nearest[0]}"?'
    return f"known are {', '.join(names)}" if names else "none is known"
