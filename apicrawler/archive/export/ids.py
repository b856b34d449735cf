"""A dataset of ids alone, one on each line, as the `posts` strategy takes them."""

from collections.abc import Iterable
from typing import IO

from apicrawler.archive.export.entries import Entry
from apicrawler.model import Post, WebPage


def write_ids(entries: Iterable[Entry], file: IO[bytes], *, as_urls: bool = False) -> list[str]:
    """`as_urls` is for a list of several platforms, where a bare number would not say whose it is."""
    left_out = 0
    for entry in entries:
        item = entry.item
        if isinstance(item, WebPage):
            file.write(f"{item.url}\n".encode())
        elif isinstance(item, Post) and _can_be_asked_for(entry, item):
            # A Mastodon id holds only on its server, and a video's id may begin like a formula or an option.
            target = item.alias or (item.iri if as_urls or entry.platform == "youtube" else item.id)
            file.write(f"{target}\n".encode())
        else:
            left_out += 1
    return [f"{left_out:,} item(s) are left out, since the posts strategy cannot ask for them."] if left_out else []


def _can_be_asked_for(entry: Entry, post: Post) -> bool:
    strategy = entry.origin.platform.strategies.get("posts")
    if strategy is None or (entry.platform == "facebook" and post.reply_to):  # a comment's id looks like a post's
        return False
    try:
        strategy.check(post.alias or post.id)
    except ValueError:
        return False
    return True
