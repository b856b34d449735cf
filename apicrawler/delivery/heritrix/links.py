"""Which lines of an outlinks file are for Heritrix."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlsplit

from apicrawler.addresses import AddressRule
from apicrawler.config import Settings
from apicrawler.delivery.base import Parcel
from apicrawler.platforms.base import Platform
from apicrawler.platforms.registry import Registry
from apicrawler.urls import clean_url

#: Heritrix drops a line without a word if its URL or its via is longer.
LONGEST_URL = 2083

# A name without a dot, or under an ending that only private resolvers answer for.
_PRIVATE_NAME = re.compile(
    r"^[^.:]*$|\.(?:local|localdomain|internal|intranet|private|lan|home|corp|arpa|test|invalid|svc)$"
).search
_MEDIA_FILE = re.compile(r"\.(?:jpe?g|png|gif|webp|avif|heic|svg|mp[34]|m4[av]|mov|webm|og[agv]|opus|wav|flac)$").search
_EDITION = re.compile(r"^(?:www|m|mobile)\.")


@dataclass(frozen=True)
class Link:
    url: str
    #: The item that holds it; empty if Heritrix could not read that URL.
    via: str
    campaign: str
    graph: str


def _host(url: str) -> str:
    return (urlsplit(url).hostname or "").rstrip(".")


def _site(url: str) -> str:
    return _EDITION.sub("", _host(url))


def _is_own_page(platform: Platform | type[Platform], url: str, via: str) -> bool:
    if _site(url) not in (platform.own_hosts or (_site(via),)):
        return False
    path = urlsplit(url).path.lower()
    return not (path.startswith(platform.media_paths) or _MEDIA_FILE(path))


def _fetchable(text: str) -> str:
    return (clean_url(text) or "").partition("#")[0]


class LinkChooser:
    def __init__(self, settings: Settings) -> None:
        self._rule = AddressRule(settings.web.allow_networks)
        self._platforms = Registry(settings)
        self._wants_all = settings.heritrix.links == "all"

    def links(self, parcel: Parcel) -> Iterator[Link]:
        platform = self._platforms.get(parcel.platform) or Platform
        for line in parcel.content.decode().split("\n"):
            url, _, via = line.partition("\t")
            url, via = _fetchable(url), _fetchable(via)
            if url and self._may_be_fetched(url) and (self._wants_all or not _is_own_page(platform, url, via)):
                yield Link(url, via if len(via) <= LONGEST_URL else "", parcel.campaign, parcel.graph)

    def _may_be_fetched(self, url: str) -> bool:
        """Judged again here, because allow_networks may have shrunk since the file was written."""
        host = _host(url)
        return self._rule.allows_url(url) and (host == "localhost" or not _PRIVATE_NAME(host))
