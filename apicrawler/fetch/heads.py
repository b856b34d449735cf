"""The HTTP heads of a download: the one that is sent, and the one that comes back."""

import re
from typing import NamedTuple

from apicrawler.errors import GiveUp
from apicrawler.fetch.exchanges import by_name
from apicrawler.model import Headers

_URL = re.compile(r"https?://([!$-.0-;=A-\[\]-~]+)([/?][!-~]*)?")
_HEADER = re.compile(r"[\w-]+: [!-~\x80-\xff][\t -~\x80-\xff]*", re.ASCII)
_STATUS = re.compile(r"HTTP/[\d.]+[ \t]+(\d{3})", re.ASCII | re.IGNORECASE)


class RequestHead(NamedTuple):
    target: str
    headers: Headers


class ReplyHead(NamedTuple):
    status: int
    status_line: str
    headers: Headers
    named: dict[str, str]

    @property
    def mime_type(self) -> str:
        return self.named.get("content-type", "").partition(";")[0].strip().lower() or "application/octet-stream"


def request_head(url: str, user_agent: str, further: dict[str, str]) -> RequestHead:
    parts = _URL.fullmatch(url.partition("#")[0])
    if not parts:
        raise GiveUp(f"expected an http(s) URL in ASCII and without a password, got {url!r:.200}")
    host, target = parts.groups("")
    headers = {"Host": host, "User-Agent": user_agent, "Accept": "*/*", "Accept-Encoding": "gzip"}
    # Validators come from strangers. Without one that is no header, the whole page is fetched.
    headers |= {name: value for name, value in further.items() if _HEADER.fullmatch(f"{name}: {value}")}
    return RequestHead(target if target.startswith("/") else f"/{target}", list(headers.items()))


def reply_head(lines: list[bytes]) -> ReplyHead | None:
    """The first head that is not interim, if all of it came."""
    status_line = ""
    fields: list[tuple[str, list[str]]] = []
    for raw in lines:
        line = raw.decode("latin-1").rstrip("\r\n")
        if not status_line:
            status_line = line
        elif not line:
            if (found := _STATUS.match(status_line)) and (status := int(found[1])) >= 200:
                headers = [(name, " ".join(folded)) for name, folded in fields]
                return ReplyHead(status, status_line, headers, by_name(headers))
            status_line, fields = "", []
        elif line[0] in " \t" and fields:
            fields[-1][1].append(line.strip(" \t"))
        else:
            name, _, value = line.partition(":")
            fields.append((name.strip(" \t"), [value.strip(" \t")]))
    return None
