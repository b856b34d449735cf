"""What a crawl has collected, read back from its WARCs."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from apicrawler.crawls.replay import Replay, Spider, StoredItem
from apicrawler.model import WEB, Item, WebPage, hash64
from apicrawler.store.database import Record


def collected_items(replay: Replay, crawl: Record, spiders: Sequence[Spider]) -> Iterator[tuple[Item, float]]:
    """Each item once, as it was first seen, with the time of that. It closes `replay`, and may raise FileDamaged."""
    urls: set[int] = set()
    with closing(replay):
        for spider in spiders:
            for stored in replay.read(spider._replace(number=0)):  # one scope, though spiders observe items again
                if isinstance(stored, StoredItem):
                    yield stored.item, stored.time
                elif (
                    crawl.platform == WEB
                    and _has_content(stored.status)
                    and (key := hash64(stored.url.encode())) not in urls
                ):
                    urls.add(key)
                    yield WebPage(stored.url, content_type=stored.content_type), stored.time


def _has_content(status: int) -> bool:
    return 200 <= status < 300 or status == 304
