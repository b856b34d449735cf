"""The columns of a dataset, the same for every platform and for web pages."""

from datetime import datetime

from apicrawler.archive.export.entries import Entry
from apicrawler.dates import utc
from apicrawler.model import Post, WebPage
from apicrawler.outputs.item_rows import item_row

Value = str | int | datetime | list[str] | None

#: `kind` is first, so that a CSV file's byte order mark sticks to no column that scripts commonly ask for.
COLUMNS: dict[str, type] = {
    **dict.fromkeys(("kind", "platform", "id", "url"), str),
    "created": datetime,
    **dict.fromkeys(("author_id", "author", "text"), str),
    "links": list,
    **dict.fromkeys(("author_name", "language"), str),
    **dict.fromkeys(("tags", "mentions", "media"), list),
    **dict.fromkeys(("iri", "author_iri", "reply_to", "reposts", "quotes", "quoted_text"), str),
    **dict.fromkeys(("likes", "shares", "comments", "views", "followers"), int),
    "collected": datetime,
    **dict.fromkeys(("crawl", "record_id"), str),
    **dict.fromkeys(("alt_text", "poll_options"), list),
}
_COUNTS = [name for name, kind in COLUMNS.items() if kind is int]
_NO_POST = Post("", "", "")


def values_of(entry: Entry) -> list[Value]:
    """In the order of COLUMNS. What is not known is None."""
    item = entry.item
    row, post = item_row(entry.platform, item), item if isinstance(item, Post) else _NO_POST
    if isinstance(item, WebPage):
        kind, author, media, counts = "page", None, [], {}
        row.text = "\n\n".join(filter(None, (row.text, entry.page_text)))
    else:
        kind, author = ("post", item.author) if isinstance(item, Post) else ("account", item)
        media, counts = item.media, item.counts
    return [
        kind,
        row.platform,
        row.id,
        row.url,
        row.created,
        row.author_id,
        row.author,
        row.text,
        row.links,
        (author.name or None) if author else None,
        post.language or None,
        list(dict.fromkeys(post.tags)),
        list(dict.fromkeys(post.mentions)),
        media,
        item.iri,
        author.iri if author else None,
        post.reply_to or None,
        post.reposts.iri if post.reposts else None,
        post.quotes.iri if post.quotes else None,
        (post.quotes.text or None) if post.quotes else None,
        *map(counts.get, _COUNTS),
        utc(int(entry.time)),
        entry.origin.name,
        entry.record_id,
        post.alt_texts,
        post.poll_options,
    ]


def joined(values: list[str]) -> str:
    """A list in one cell. Each value is on one line, so a line break inside a value becomes a space."""
    return "\n".join(" ".join(value.splitlines()) for value in values)
