"""Turns strangers' links into URLs that every output can hold."""

import re
from functools import lru_cache
from urllib.parse import quote

import can_ada

from apicrawler.redaction import quote_input, redact_userinfo

MAX_URL_LENGTH = 8192

_PLAIN = r"A-Za-z0-9\-._~!$&()*+,;=:@/"
# No name in the DNS is this long, with its port. A host is part of a key in the database.
_NOT_TOO_LONG = "(?![^/]{261})"
# Most links need no work. Numeric hosts, ports, dot segments and escapes go the long way.
_ALREADY_CLEAN = re.compile(
    rf"https?://{_NOT_TOO_LONG}(?:[a-z0-9-]++\.)++[a-z]++/[{_PLAIN}?]*+(?:#[{_PLAIN}?]++)?"
).fullmatch
_NOT_IN_RFC_3986 = re.compile(rf"[^{_PLAIN}?'%]|%(?![0-9A-Fa-f]{{2}})")
_HOST = re.compile(rf"{_NOT_TOO_LONG}[a-z0-9\-._~]+(:\d+)?|\[[0-9a-f:.]+\](:\d+)?").fullmatch
_SURROGATE = re.compile("[\ud800-\udfff]")


def whole_characters(text: str) -> str:
    """Replaces lone surrogates, which no UTF-8 file can hold."""
    return _SURROGATE.sub("\ufffd", text)


def clean_url(link: str) -> str | None:
    """The link as a browser would ask for it, in ASCII and valid by RFC 3986. None unless it is http(s).

    A user name and password in it are dropped.
    """
    if len(link) > MAX_URL_LENGTH:
        return None
    return link if _ALREADY_CLEAN(link) and "/." not in link else _normalised(link)


@lru_cache(maxsize=1024)  # reposts repeat their links
def _normalised(link: str) -> str | None:
    try:
        url = can_ada.parse(whole_characters(link))
    except ValueError:
        return None
    if url.protocol not in ("http:", "https:") or not _HOST(url.host):
        return None
    fragment = "#" + _escaped(url.hash[1:]) if url.hash else ""
    return f"{url.protocol}//{url.host}{_escaped(url.pathname + url.search)}{fragment}"


def _escaped(part: str) -> str:
    return _NOT_IN_RFC_3986.sub(lambda found: quote(found[0], safe=""), part)


def has_userinfo(text: str) -> bool:
    """Return whether `text` is, or contains, a URL with a user name or a password."""
    if "@" not in text:
        return False
    try:
        url = can_ada.parse(whole_characters(text))  # it also accepts spaces, backslashes and missing slashes
    except ValueError:
        return redact_userinfo(text) != text
    return bool(url.username or url.password)


def origin(server: str) -> str:
    """`https://host[:port]` for a server given as a bare name or as any URL on it."""
    server = server.strip()
    url = clean_url(server if "://" in server else f"https://{server}")
    if url is None:
        raise ValueError(f"expected a server such as mastodon.social or https://example.org, got {quote_input(server)}")
    return url[: url.index("/", 8)]
