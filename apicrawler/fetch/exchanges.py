"""What makes an exchange a true record, whichever client fetched it."""

import uuid

from apicrawler.model import Headers
from apicrawler.redaction import REDACTED

GZIP_CODINGS = ("gzip", "x-gzip")
_COOKIES = ("set-cookie", "set-cookie2")


def new_record_id() -> str:
    return f"urn:uuid:{uuid.uuid4()}"


def by_name(headers: Headers) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for name, value in headers:
        values.setdefault(name.lower(), []).append(value)
    return {name: ", ".join(each) for name, each in values.items()}


def without_cookies(headers: Headers) -> Headers:
    return [(name, REDACTED if name.lower() in _COOKIES else value) for name, value in headers]


def true_framing(headers: Headers, length: int, *, decoded: bool, cut: bool = False) -> Headers:
    """Headers that no longer describe the stored body are kept under another name."""
    names, untrue = {name.lower() for name, _ in headers}, {"transfer-encoding"}
    if decoded or cut or "transfer-encoding" in names:
        untrue.add("content-length")
    if decoded:
        untrue.add("content-encoding")
    kept = [(f"X-Crawler-{name}" if name.lower() in untrue else name, value) for name, value in headers]
    if "content-length" not in names - untrue:
        kept.append(("Content-Length", str(length)))
    return kept
