"""Who mentions, answers, reposts and quotes whom, as GEXF."""

import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from typing import IO
from xml.sax.saxutils import quoteattr

from apicrawler.archive.export.entries import Entry
from apicrawler.model import Account, Post

_KINDS = ("mentions", "replies", "reposts", "quotes")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# `owners` has the account behind each name of a post or an account. A tie's `target` is null where only it can tell.
_TABLES = """
CREATE TABLE accounts (iri PRIMARY KEY, label, platform, posts) WITHOUT ROWID;
CREATE TABLE owners (name PRIMARY KEY, account) WITHOUT ROWID;
CREATE TABLE ties (source, kind, name, target, platform);
"""
_RESOLVE = """
UPDATE ties SET target = account FROM owners WHERE owners.name = ties.name;
INSERT OR IGNORE INTO accounts SELECT target, target, platform, 0 FROM ties WHERE target NOT NULL;
"""
_ADD_ACCOUNT = """
INSERT INTO accounts VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET posts = posts + excluded.posts, label = iif(label = iri, excluded.label, label)
"""
_EDGES = f"""
SELECT source, target, {", ".join(f"sum(kind = '{kind}')" for kind in _KINDS)}
FROM ties WHERE target NOT NULL GROUP BY source, target
"""
_OPENING = f"""<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://www.gexf.net/1.2draft" version="1.2">
<graph defaultedgetype="directed" mode="static">
<attributes class="node">
<attribute id="platform" title="platform" type="string"/><attribute id="posts" title="posts" type="integer"/>
</attributes>
<attributes class="edge">
{"".join(f'<attribute id="{kind}" title="{kind}" type="integer"/>' for kind in _KINDS)}
</attributes>
<nodes>
"""


def write_gexf(entries: Iterable[Entry], file: IO[bytes]) -> list[str]:
    with closing(sqlite3.connect("")) as index:
        index.executescript(_TABLES)
        for entry in entries:
            if isinstance(item := entry.item, Account):
                _add_account(index, entry.platform, item, 0)
            elif isinstance(item, Post) and item.author:
                _add_post(index, entry.platform, item, item.author)
        index.executescript(_RESOLVE)
        file.write(_OPENING.encode())
        for iri, label, platform, posts in index.execute("SELECT * FROM accounts"):
            file.write(_element("node", {"id": iri, "label": label}, {"platform": platform, "posts": posts}))
        file.write(b"</nodes>\n<edges>\n")
        for number, (source, target, *counts) in enumerate(index.execute(_EDGES)):
            edge = {"id": number, "source": source, "target": target, "weight": sum(counts)}
            file.write(_element("edge", edge, dict(zip(_KINDS, counts, strict=True))))
        file.write(b"</edges>\n</graph>\n</gexf>\n")
        [unknown] = index.execute("SELECT count(*) FROM ties WHERE target IS NULL").fetchone()
    note = f"{unknown:,} reply, repost or quote tie(s) are left out, since the other post's author is not known."
    return [note] if unknown else []


def _add_account(index: sqlite3.Connection, platform: str, account: Account, posts: int) -> None:
    index.execute(_ADD_ACCOUNT, (account.iri, account.handle or account.name or account.iri, platform, posts))
    _add_names(index, account, account.url)  # Mastodon's mentions give a profile's URL


def _add_names(index: sqlite3.Connection, account: Account, *names: str) -> None:
    index.executemany("INSERT OR IGNORE INTO owners VALUES (?, ?)", [(name, account.iri) for name in names if name])


def _add_post(index: sqlite3.Connection, platform: str, post: Post, author: Account) -> None:
    _add_account(index, platform, author, 1)
    _add_names(index, author, post.iri, post.alias)
    ties: list[tuple[str, str, str | None]] = []
    if post.reposts:  # its mentions and its quote are the original author's doing
        ties.append(("reposts", post.reposts.iri, post.reposts.author_iri or None))
    else:
        ties += [("mentions", account, account) for account in set(post.mentions)]
        if post.reply_to:
            ties.append(("replies", post.reply_to, None))
        if post.quotes:
            ties.append(("quotes", post.quotes.iri, post.quotes.author_iri or None))
    index.executemany("INSERT INTO ties VALUES (?, ?, ?, ?, ?)", [(author.iri, *tie, platform) for tie in ties])


def _element(name: str, attributes: dict[str, object], values: dict[str, object]) -> bytes:
    own = " ".join(f"{key}={_quoted(value)}" for key, value in attributes.items())
    listed = "".join(f'<attvalue for="{key}" value={_quoted(value)}/>' for key, value in values.items())
    return f"<{name} {own}><attvalues>{listed}</attvalues></{name}>\n".encode()


def _quoted(value: object) -> str:
    return quoteattr(_NOT_XML.sub("\ufffd", str(value)))
