"""A collected item as one flat row, the same for every platform."""

from datetime import UTC, datetime

from msgspec import Struct

from apicrawler.model import Account, Item, Post


class ItemRow(Struct, gc=False):
    platform: str
    id: str
    url: str
    #: In UTC.
    created: datetime | None = None
    author_id: str | None = None
    author: str | None = None
    text: str = ""
    links: list[str] = []


def item_row(platform: str, item: Item) -> ItemRow:
    """An account is its own author, and its text is its description. A title is the first paragraph of the text."""
    if isinstance(item, Post):
        author, text = item.author, "\n\n".join(filter(None, (item.title, item.text)))
    elif isinstance(item, Account):
        author, text = item, item.description
    else:
        return ItemRow(platform, item.url, item.url, text=item.title, links=item.links)
    return ItemRow(
        platform,
        item.id,
        item.url,
        item.created and item.created.astimezone(UTC),
        author.id if author else None,
        (author.handle or author.name or None) if author else None,
        text,
        item.links,
    )
