"""Drives a daemon from Python. The command talks to daemons through this too."""

from apicrawler.client.client import Client, is_over
from apicrawler.client.errors import (
    AccessDenied,
    BadDownload,
    BadRequest,
    ClientError,
    Conflict,
    NoDaemon,
    NotFound,
    RateLimited,
    ServerError,
    Unreachable,
    WaitTimeout,
)
from apicrawler.client.shapes import Crawl, CrawlId, Gap, Item, Plan, Spider

__all__ = [
    "AccessDenied",
    "BadDownload",
    "BadRequest",
    "Client",
    "ClientError",
    "Conflict",
    "Crawl",
    "CrawlId",
    "Gap",
    "Item",
    "NoDaemon",
    "NotFound",
    "Plan",
    "RateLimited",
    "ServerError",
    "Spider",
    "Unreachable",
    "WaitTimeout",
    "is_over",
]
