"""Reads what a fetched document refers to: a page, a style sheet or a sitemap."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable

from msgspec import Struct
from w3lib.encoding import html_to_unicode

from apicrawler.platforms.web.references import HtmlReferences, css_references
from apicrawler.platforms.web.resolving import Resolver, resolve
from apicrawler.tags import unescaped
from apicrawler.urls import clean_url

__all__ = ["Found", "decoded_text", "is_media", "read_document", "resolve", "text_encoding"]

MAX_SITEMAP_BYTES = 50 * 2**20  # unpacked; the limit of the sitemap protocol
MAX_URL_BYTES = 32 * 2**20  # in one list; a long base would otherwise multiply the size of a page

_HEAD = 4096
_HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNKNOWN_TYPES = ("", "unknown/unknown", "application/unknown", "*/*")
_LOOKS_LIKE_HTML = re.compile(r"\s*+<[A-Za-z!?]").match
_SITEMAP_ROOT = re.compile(
    r"(?:\s++|<\?[^>]*+>|<!--.*?-->|<!DOCTYPE[^>]*+>)*+<((?:[\w.-]++:)?)(?:urlset|sitemapindex)[\s>/]", re.DOTALL
).match
_SITEMAP_TOKEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<((?:[\w.-]++:)?)loc\s*+>\s*+(?:<!\[CDATA\[(.*?)(?:\]\]>|\Z)|([^<]*+))(?=\s*+(<)?)", re.DOTALL
)


class Found(Struct):
    """All URLs are absolute, clean, without fragment, distinct and in the document's order."""

    links: list[str] = []
    requisites: list[str] = []
    entries: list[str] = []
    is_sitemap: bool = False
    title: str = ""
    cut_short: bool = False  # a cap was reached or a gzipped sitemap is damaged, so URLs may be missing


def decoded_text(body: bytes, content_type: str | None) -> str:
    """The body as text: by its BOM, else the header's charset, else its own declaration."""
    return html_to_unicode(content_type, body)[1]


def text_encoding(head: bytes, content_type: str | None) -> str:
    """The encoding that `decoded_text` takes for a body with this beginning."""
    return html_to_unicode(content_type, head)[0]


def is_media(content_type: str | None) -> bool:
    """Whether the type alone says that the body holds no links."""
    return _media_type(content_type).startswith(("image/", "audio/", "video/", "font/"))


def _media_type(content_type: str | None) -> str:
    return (content_type or "").partition(";")[0].partition(",")[0].strip().lower()


def read_document(url: str, content_type: str | None, body: bytes, *, exclude_header_footer: bool = False) -> Found:
    """What the body refers to; nothing, if it is of a type without links."""
    base = clean_url(url)
    if base is None or is_media(content_type):
        return Found()
    media_type = _media_type(content_type)
    if media_type == "text/css":
        return _read_css(base, content_type, body)
    # Sitemaps are served under any type, so their first bytes decide.
    packed = body.startswith(b"\x1f\x8b")
    head = (_unpacked(body, _HEAD)[0] if packed else body[:_HEAD]).decode("utf-8-sig", "replace")
    if root := _SITEMAP_ROOT(head):
        xml, whole = _unpacked(body, MAX_SITEMAP_BYTES) if packed else (body, len(body) <= MAX_SITEMAP_BYTES)
        found = Found(is_sitemap=True, cut_short=not whole)
        locations = _locations(decoded_text(xml[:MAX_SITEMAP_BYTES], content_type), prefix=root[1])
        found.entries = _absolute(locations, Resolver(base), found)
        return found
    if media_type in _HTML_TYPES or (media_type in _UNKNOWN_TYPES and not packed and _LOOKS_LIKE_HTML(head)):
        return _read_html(base, content_type, body, exclude_header_footer)
    return Found()


def _read_html(url: str, content_type: str | None, body: bytes, exclude_header_footer: bool) -> Found:
    encoding, text = html_to_unicode(content_type, body)
    page = HtmlReferences(text, exclude_header_footer)
    resolver = Resolver(url, encoding)
    if page.base and (base := resolver.absolute(page.base)):
        resolver = Resolver(base, encoding)
    found = Found(title=page.title)
    found.links = _absolute(page.links, resolver, found)
    found.requisites = _absolute(_fetchable(page.requisites), resolver, found)
    return found


def _read_css(url: str, content_type: str | None, body: bytes) -> Found:
    found = Found()
    found.requisites = _absolute(_fetchable(css_references(decoded_text(body, content_type))), Resolver(url), found)
    return found


def _fetchable(references: list[str]) -> list[str]:
    """Browsers fetch nothing for `src=""` or `url(#gradient)`."""
    return [reference for reference in references if reference.lstrip()[:1] not in ("", "#")]


def _absolute(references: Iterable[str], resolver: Resolver, found: Found) -> list[str]:
    urls: dict[str, None] = {}
    size = 0
    for url in filter(None, map(resolver.absolute, dict.fromkeys(references))):
        size += len(url)
        if size > MAX_URL_BYTES:
            found.cut_short = True
            break
        urls[url] = None
    return list(urls)


def _locations(xml: str, prefix: str) -> Iterable[str]:
    """A scan, since an XML parser would give up at the first bare `&`. Other prefixes belong to extensions."""
    for token in _SITEMAP_TOKEN.finditer(xml):
        own_prefix, literal, escaped, closed = token.groups()
        if own_prefix == prefix and closed and (location := (literal or unescaped(escaped or "")).strip()):
            yield location


def _unpacked(body: bytes, limit: int) -> tuple[bytes, bool]:
    """As much as can be unpacked, up to the limit, and whether that is all."""
    data = bytearray()
    with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
        try:
            while len(data) <= limit and (chunk := file.read1(min(limit, 2**16))):
                data += chunk
        except OSError, EOFError, zlib.error:
            return bytes(data), False
    return bytes(data[:limit]), len(data) <= limit
