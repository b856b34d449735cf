"""Sends each URL once a campaign, by the way that is configured."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from apicrawler.config import HeritrixSettings, Settings
from apicrawler.delivery.base import Consumer, Parcel, Receipt, Rejection
from apicrawler.delivery.heritrix.action_directory import ActionDirectory
from apicrawler.delivery.heritrix.links import LONGEST_URL, Link, LinkChooser
from apicrawler.delivery.heritrix.queue_update import QueueUpdate
from apicrawler.delivery.heritrix.rest_api import RestApi
from apicrawler.delivery.heritrix.way import Way
from apicrawler.store import sent_urls
from apicrawler.store.database import Database

_TOO_LONG = f"Heritrix takes no URL of more than {LONGEST_URL} characters"


def _way(settings: HeritrixSettings) -> Way:
    if settings.action_dir:
        return ActionDirectory(settings.action_dir)
    return RestApi(settings) if settings.url else QueueUpdate(settings.queue_url)


class Heritrix(Consumer):
    name = "heritrix"
    output = "outlinks"
    batch_bytes = 256 * 1024

    def __init__(self, settings: Settings, database: Database) -> None:
        self._database = database
        self._chooser = LinkChooser(settings)
        self._way = _way(settings.heritrix)
        self.address = self._way.address

    def send(self, parcels: Sequence[Parcel]) -> Receipt:
        links = self._unsent(parcels)
        rejections = [Rejection(link.graph, link.url, _TOO_LONG) for link in links if len(link.url) > LONGEST_URL]
        if fitting := [link for link in links if len(link.url) <= LONGEST_URL]:
            rejections += self._way.hand_over(fitting)
        # Rejected ones count as sent, so that each is reported once.
        sent = [(link.campaign, link.url) for link in links]
        return Receipt(len(links) - len(rejections), rejections, lambda db: sent_urls.add(db, sent))

    def forget(self, db: Connection, campaign: str) -> None:
        sent_urls.forget(db, campaign)

    def _unsent(self, parcels: Sequence[Parcel]) -> list[Link]:
        campaigns: dict[str, dict[str, Link]] = defaultdict(dict)
        for parcel in parcels:
            for link in self._chooser.links(parcel):
                campaigns[link.campaign].setdefault(link.url, link)
        with self._database.read() as db:
            sent = {campaign: sent_urls.among(db, campaign, links) for campaign, links in campaigns.items()}
        return [link for links in campaigns.values() for link in links.values() if link.url not in sent[link.campaign]]
