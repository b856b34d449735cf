"""What has been forgotten, as hashes, and how it is kept out of what is fetched."""

from functools import partial

from msgspec.structs import replace

from apicrawler.fetch.exchanges import GZIP_CODINGS, by_name, true_framing
from apicrawler.model import Exchange, Headers, Item, Request, Response, hash64
from apicrawler.platforms.base import Platform
from apicrawler.platforms.pruning import PAGE, pruned
from apicrawler.platforms.replies import read_page

#: How a record names this kind of redaction.
TAKEDOWN = "takedown"


def key_of(platform: str, kind: str, name: str) -> int:
    return hash64(f"{platform} {kind} {name}".encode(errors="backslashreplace"))


def page_key(url: str) -> int:
    """The same over http and https."""
    return key_of("", PAGE, url.partition("://")[2])


class Forgotten:
    def __init__(self, keys: set[int]) -> None:
        self.keys = keys

    def has(self, platform: str, kind: str, name: str) -> bool:
        return key_of(platform, kind, name) in self.keys

    def has_page(self, url: str) -> bool:
        return bool(self.keys) and page_key(url) in self.keys

    def pruned(self, platform: str, body: bytes) -> bytes | None:
        return pruned(platform, body, partial(self.has, platform)) if self.keys else None

    def redact(self, platform: str, exchange: Exchange | None, response: Response) -> Response | None:
        """Changes the exchange, and gives the response as it is archived. None if nothing is taken out."""
        if (body := self.pruned(platform, response.body)) is None:
            return None
        if exchange:
            exchange.body = body
            exchange.response_redactions = [*exchange.response_redactions, TAKEDOWN]
            exchange.response_headers = reframed(exchange.response_headers, len(body))
        return replace(response, body=body)


def reframed(headers: Headers, length: int) -> Headers:
    """For a new body, which is not compressed."""
    if "x-crawler-content-length" in (named := by_name(headers)) and named.get("content-encoding") not in GZIP_CODINGS:
        return [(name, str(length) if name.lower() == "content-length" else value) for name, value in headers]
    return true_framing(headers, length, decoded=True)


def items_in(platform: Platform, strategy: str, request: Request, response: Response) -> list[Item]:
    try:
        return read_page(platform, strategy, request, response).items
    except Exception:  # an error, or a reply that held one post and has lost it
        return []
