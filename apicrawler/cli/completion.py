"""Crawls' ids for the shell's completion."""

import re
from contextlib import closing
from pathlib import Path

from apicrawler.errors import Error
from apicrawler.home import Home

# The completion scripts evaluate what they are given, and anyone with a token can choose an id.
_is_harmless = re.compile(r"\w[\w.@+-]*").fullmatch


def crawl_ids(home: Path | None, url: str | None, start: str) -> list[str]:
    try:
        names = _ids_at(Home.find(home), url) if url else _ids_in(Home.find(home))
    except Error, OSError:  # a message would land in the middle of the command line
        return []
    return [name for name in names if name.startswith(start) and _is_harmless(name)]


def _ids_at(home: Home, url: str) -> list[str]:
    from apicrawler.cli.connection import connect

    return [str(crawl["id"]) for crawl in connect(home, url).list()]


def _ids_in(home: Home) -> list[str]:
    if not home.has_state():
        return []
    from apicrawler.store import crawls
    from apicrawler.store.opening import open_database

    with closing(open_database(home)) as database, database.read() as db:
        return [crawl.name for crawl in crawls.matching(db, {}, None, 0)]
