"""Databases and rows for the store's tests."""

from apicrawler.config import ClusterSettings
from apicrawler.store import crawls, spiders
from apicrawler.store.claims import Claim
from apicrawler.store.opening import open_postgres


def settings_for(url, **more):
    return ClusterSettings(database_url=url, broker_url="redis://127.0.0.1:1/0", **more)


def open_at(url):
    return open_postgres(settings_for(url))


def add_crawl(db, terms=(), **columns):
    texts = dict.fromkeys(("campaign", "platform", "suffix", "folder", "status", "runner"), "x")
    return crawls.add(db, terms, **texts | {"created_at": 0, "start_at": 0, "spec": {}} | columns)


def add_spider(db, **crawl):
    """Gives a claim on its requests to an API."""
    crawl_id = add_crawl(db, **crawl)
    return Claim(0, 0, "", "x", spiders.add(db, crawl_id=crawl_id, number=1, planned_at=0, started_at=0), crawl_id)
