"""The key under which a CDXJ index files a URL, such as `org,example)/path?a=1` (a SURT).

No standard fixes its details. A replay finds a capture only under the very key that it computes itself, so these are
the ones that pywb shows, odd ones included.
"""

import re
import string
from urllib.parse import quote, unquote_to_bytes, urlsplit

_USUAL_PORTS = {"http": 80, "https": 443}
_LEFT_BARE = string.punctuation.replace("%", "").replace("#", "")

_ID_24, _ID_32 = "[a-z0-9]{24}", "[a-z0-9]{32}"
# Sessions of ASP.NET, as a folder somewhere above a page.
_SESSION_FOLDERS = [re.compile(rf"/(?=(\({inside}\)/)[^?]+\.aspx)") for inside in (rf"(?:[a-z]\({_ID_24}\))+", _ID_24)]
# They need not begin an argument: of `xsid=...` the x stays.
_SESSION_ARGUMENTS = [
    re.compile(rf"(?=({argument}(?:&|$)))")
    for argument in (
        f"jsessionid={_ID_32}",
        f"phpsessid={_ID_32}",
        f"sid={_ID_32}",
        "aspsessionid[a-z]{8}=[a-z]{24}",
        "cfid=[^&]+&cftoken=[^&]+",
    )
]


def url_key(url: str) -> str:
    """`url` is the target of one of our records: a cleaned web address, or the name of an imported file."""
    parts = urlsplit(url)
    if not (parts.hostname or parts.path.startswith("/")):
        return _one_spelling(url)
    labels = [label for label in (parts.hostname or "").split(".") if label]
    if len(labels) > 1 and re.fullmatch(r"www\d*", labels[0]):
        del labels[0]
    port = "" if parts.port in (None, _USUAL_PORTS.get(parts.scheme)) else f":{parts.port}"
    site = f"{','.join(reversed(labels))}{port})" if labels else f"{parts.scheme}:"
    return site + _path_key(parts.path) + _query_key(parts.query)


def _one_spelling(text: str) -> str:
    """However often and in whichever case it was escaped."""
    plain = text.encode()
    while (plainer := unquote_to_bytes(plain)) != plain:
        plain = plainer
    return quote(plain, safe=_LEFT_BARE).lower()


def _path_key(path: str) -> str:
    kept: list[str] = []
    for name in _one_spelling(path).split("/")[1:]:
        if name == ".." and kept:
            kept.pop()
        elif name != ".":
            kept.append(name)
    return _without_sessions("/" + "/".join(filter(None, kept)), _SESSION_FOLDERS)


def _query_key(query: str) -> str:
    query = _without_sessions(_one_spelling(query), _SESSION_ARGUMENTS)
    return "?" + "&".join(sorted(query.split("&"), key=lambda argument: argument.partition("="))) if query else ""


def _without_sessions(text: str, kinds: list[re.Pattern[str]]) -> str:
    """Of each kind, only the last goes."""
    for kind in kinds:
        if spans := [found.span(1) for found in kind.finditer(text)]:
            start, end = spans[-1]
            text = text[:start] + text[end:]
    return text
