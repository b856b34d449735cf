"""A line for each link of each item: the URL, a tab, the item's own URL."""

from apicrawler.addresses import AddressRule
from apicrawler.model import WebPage
from apicrawler.outputs.base import Capture, Chunk, Source, gzip_member


class Outlinks:
    name = "outlinks"
    ending = ".outlinks.tsv.gz"
    statistic = "outlinks"

    def __init__(self, rule: AddressRule) -> None:
        self._rule = rule

    def opening(self, source: Source, file_name: str) -> bytes:
        return b""

    def close(self) -> None:
        pass

    def encode(self, captures: list[Capture]) -> list[Chunk]:
        parts, count = [], 0
        for item in (item for capture in captures for item in capture.items):
            # Most of a page's links stay on its host, which was allowed to be crawled.
            own = item.url[: item.url.index("/", 8) + 1] if isinstance(item, WebPage) else " "
            links = item.links if isinstance(item, WebPage) else item.links + item.media
            if allowed := [link for link in links if link.startswith(own) or self._rule.allows_url(link)]:
                parts.append(f"\t{item.url}\n".join([*allowed, ""]))
                count += len(allowed)
        return [Chunk(gzip_member("".join(parts).encode()), count)]
