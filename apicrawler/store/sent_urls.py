"""Queries on which URLs have gone to Heritrix in each campaign."""

from collections.abc import Iterable
from hashlib import blake2b

from sqlalchemy import Connection, delete, select

from apicrawler.store.dialects import insert_new, many, with_keys
from apicrawler.store.schema import sent_urls


def _key(url: str) -> int:
    return int.from_bytes(blake2b(url.encode(), digest_size=8).digest(), signed=True)


def among(db: Connection, campaign: str, urls: Iterable[str]) -> set[str]:
    """Those of the URLs that have gone."""
    by_key = {_key(url): url for url in urls}
    query = select(sent_urls.c.key).where(with_keys(sent_urls.c.campaign == campaign, sent_urls.c.key, "keys"))
    return {by_key[key] for key in db.scalars(query, {"keys": many(by_key)})}


def add(db: Connection, campaigns_and_urls: Iterable[tuple[str, str]]) -> None:
    if rows := [{"campaign": campaign, "key": _key(url)} for campaign, url in campaigns_and_urls]:
        db.execute(insert_new(sent_urls), rows)


def forget(db: Connection, campaign: str) -> None:
    db.execute(delete(sent_urls).where(sent_urls.c.campaign == campaign))
