"""Makes a document's links absolute, as a browser does."""

import re
from urllib.parse import quote

import can_ada

from apicrawler.urls import MAX_URL_LENGTH, clean_url, whole_characters

_PLAIN = r"A-Za-z0-9\-._~!$&()*+,;=@/"
# Most links are a path that can be put after the base as it is.
_PLAIN_PATH = re.compile(rf"(?!//)[{_PLAIN}]++(?:\?[{_PLAIN}:?]++)?").fullmatch
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


class Resolver:
    """Resolves links against one base. Queries are sent in the encoding of the page, paths in UTF-8."""

    def __init__(self, base: str, encoding: str = "utf-8") -> None:
        self._encoding = None if encoding.startswith("utf") else encoding
        self._base = can_ada.parse(base)
        self._origin = f"{self._base.protocol}//{self._base.host}"
        self._folder = self._origin + self._base.pathname.rpartition("/")[0] + "/"

    def absolute(self, link: str) -> str | None:
        if _PLAIN_PATH(link) and "/." not in link and link[0] != ".":
            url = (self._origin if link[0] == "/" else self._folder) + link
            return url if len(url) <= MAX_URL_LENGTH else None
        link, mark, _ = link.partition("#")
        if len(link) > MAX_URL_LENGTH:
            return None
        # Only the parser can tell whether an international host name is valid.
        if link.startswith(("https://", "http://")) and "xn--" not in link and clean_url(link) == link:
            return link
        if not link.isascii():
            link = self._with_encoded_query(whole_characters(link))
        try:
            # The mark stays for now, because it makes any space before it part of the URL.
            return clean_url((self._base + (link + mark)).href.partition("#")[0])
        except ValueError:
            return None

    def _with_encoded_query(self, link: str) -> str:
        if self._encoding is None:
            return link
        path, mark, query = link.partition("?")
        return path + mark + _NOT_ASCII.sub(self._escape, query)

    def _escape(self, character: re.Match[str]) -> str:
        try:
            return quote(character[0], encoding=self._encoding, errors="strict")
        except UnicodeError, LookupError:
            return quote(f"&#{ord(character[0])};")


def resolve(base: str, link: str) -> str | None:
    """The link as a clean absolute URL without fragment. None unless base and result are both http(s)."""
    clean = clean_url(base)
    return Resolver(clean).absolute(link) if clean else None
