"""What a website's reply holds. A worker process imports this, so it stays clear of pydantic."""

from apicrawler.model import Gap, Page, Request, Response, WebPage
from apicrawler.platforms.headers import http_date
from apicrawler.platforms.web.documents import MAX_SITEMAP_BYTES, MAX_URL_BYTES, read_document, resolve

REDIRECTS = (301, 302, 303, 307, 308)
_CUT_SHORT = (
    f"is damaged, is a sitemap of over {MAX_SITEMAP_BYTES >> 20} MiB, or has over {MAX_URL_BYTES >> 20} MiB of URLs, "
    "so not all of its links were read."
)


def read_replies(replies: list[tuple[Request, Response]]) -> list[Page]:
    return [read_reply(request, response) for request, response in replies]


def read_reply(request: Request, response: Response) -> Page:
    """The item is the document, be it a page or a requisite. A redirect's target and a sitemap's entries follow."""
    url, headers = request.path, response.headers
    if response.status in REDIRECTS:
        target = resolve(url, _as_utf8(headers.get("location", ""))) if headers.get("location") else None
        if target is None:
            return Page(gaps=[Gap("unavailable", f"{url} redirects to no web address.", request.target)])
        return Page(follow=[Request(target, step="redirect")])
    if not 200 <= response.status < 300:
        return Page()
    content_type = headers.get("content-type", "")
    found = read_document(url, content_type, response.body, exclude_header_footer=request.state.get("body_only", False))
    gaps = [Gap("truncated", f"{url:.300} {_CUT_SHORT}", request.target)] if found.cut_short else []
    if found.is_sitemap:
        return Page(follow=[Request(entry, step="sitemap") for entry in found.entries], gaps=gaps)
    links, requisites = found.links, found.requisites
    if styles := [link for link in links if link.endswith(".css")]:
        links, requisites = (
            [link for link in links if not link.endswith(".css")],
            list(dict.fromkeys(requisites + styles)),
        )
    return Page(
        items=[WebPage(url, found.title, content_type, http_date(headers.get("last-modified")), links, requisites)],
        gaps=gaps,
    )


def _as_utf8(header: str) -> str:
    """Headers are read as Latin-1, but browsers take a Location for UTF-8."""
    return header.encode("latin-1", errors="replace").decode(errors="replace")
