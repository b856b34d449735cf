"""The routes for archived web pages."""

import re
from collections.abc import Iterator
from typing import Any, Literal, TypedDict, get_args

import msgspec

from apicrawler.crawls.web import pages
from apicrawler.errors import Invalid, suggestion
from apicrawler.server.descriptions import Content, Parameter, paging
from apicrawler.server.http import Asked, Reply, Routes

routes = Routes()

_Format = Literal["binary", "text"]
_FORMATS = get_args(_Format)
_UNSAFE_IN_NAME = re.compile(r"[^A-Za-z0-9._-]")


class Link(TypedDict):
    id: str
    url: str


class Page(TypedDict):
    Id: str
    Url: str
    ContentType: str
    LastModified: str | None
    Links: list[Link]


class Payload(TypedDict):
    payload: list[Page]


class Pages(TypedDict):
    response: Payload


@routes.on(
    "GET",
    "/crawl/{id}/pages",
    paging(1000, 10_000),
    summary="List a crawl's web pages with their links",
    replies={200: Pages},
)
def listed(asked: Asked, name: str) -> Reply:
    limit, offset = asked.number("limit", 1000, 10_000), asked.number("offset", 0)
    return Reply(_payload(pages.listed(asked.service.engine.context, name, limit, offset)))


def _payload(entries: Iterator[Any]) -> Iterator[bytes]:
    """One page at a time, since each may have thousands of links."""
    yield b'{"response":{"payload":['
    for number, entry in enumerate(entries):
        yield (b"," if number else b"") + msgspec.json.encode(entry)
    yield b"]}}\n"


@routes.on(
    "GET",
    "/crawl/{id}/content",
    (
        Parameter("url", "The page's address.", required=True),
        Parameter("format", "As archived, or as text in UTF-8.", _Format, "binary"),
    ),
    summary="Download an archived page's content",
    replies={200: Content("application/octet-stream text/plain")},
    errors=(410,),
)
def content(asked: Asked, name: str) -> Reply:
    form = asked.query.get("format", "binary")
    if form not in _FORMATS:
        raise Invalid({"format": f"unknown format; {suggestion(form, _FORMATS)}"})
    found = pages.content(asked.service.engine.context, name, asked.query.get("url", ""))
    file_name = _UNSAFE_IN_NAME.sub("_", found.url.partition("?")[0].rpartition("/")[2])[-100:].lstrip(".")
    # A stranger wrote this content. Under its own type it could run with the rights of the API's origin.
    headers = {
        "Content-Disposition": f'attachment; filename="{file_name or "index"}"',
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Archived-Url": found.url,
        "Archived-Content-Type": re.sub(r"[^ -~]", "?", found.content_type[:200]),
        "Archived-Whole": str(found.is_whole).lower(),
    }
    if form == "text":
        return Reply(found.utf8(), content_type="text/plain; charset=utf-8", headers=headers)
    return Reply(found.binary(), content_type="application/octet-stream", headers=headers)
