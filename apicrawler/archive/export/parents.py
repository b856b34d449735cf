"""Resolves a `reply_to` that holds the parent's alias to the parent's IRI."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from msgspec.structs import replace

from apicrawler.archive.export.entries import Entry, Origin
from apicrawler.crawls.damaged_files import DamagedFiles
from apicrawler.crawls.forgotten import items_in
from apicrawler.crawls.replay import exchanges_in_order
from apicrawler.model import Post

#: Its comments refer to their post by an alias, and have none themselves.
_GOOGLE_PLUS = "google_plus"


def resolve_parents(
    entries: Iterable[Entry], origins: Sequence[Origin], damaged_files: DamagedFiles
) -> Iterator[Entry]:
    """Yield `entries`, with `reply_to` set to the parent's IRI wherever the WARCs of `origins` hold the parent.

    The parent may come after its reply, so a platform's WARCs are read once more, but only if it uses aliases.
    """
    with closing(sqlite3.connect("")) as index:  # in an anonymous temporary file
        index.execute("CREATE TABLE aliases (alias PRIMARY KEY, iri) WITHOUT ROWID")
        indexed_platforms: set[str] = set()
        for entry in entries:
            post, platform = entry.item, entry.platform
            if isinstance(post, Post) and post.reply_to and (post.alias or platform == _GOOGLE_PLUS):
                if platform not in indexed_platforms:
                    indexed_platforms.add(platform)
                    for origin in origins:
                        if origin.platform.name == platform:
                            aliases = _read_aliases(origin, damaged_files)
                            index.executemany("INSERT OR IGNORE INTO aliases VALUES (?, ?)", aliases)
                if row := index.execute("SELECT iri FROM aliases WHERE alias = ?", (post.reply_to,)).fetchone():
                    entry = entry._replace(item=replace(post, reply_to=row[0]))
            yield entry


def _read_aliases(origin: Origin, damaged_files: DamagedFiles) -> Iterator[tuple[str, str]]:
    """Yield the alias and IRI of every observation of a post, since its alias differs on each Mastodon server."""
    for spider in origin.spiders:
        for _, request, reply in exchanges_in_order(spider.warcs, with_bodies=True, on_error=damaged_files.add_error):
            if request.depth is None and not reply.is_truncated:
                for item in items_in(origin.platform, origin.crawl.spec["strategy"], request, reply.response):
                    if isinstance(item, Post) and item.alias:
                        yield item.alias, item.iri
