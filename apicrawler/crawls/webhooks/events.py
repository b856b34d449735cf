"""The events, and how they join the queue."""

import secrets
import time
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection

from apicrawler.config import WebhookSettings
from apicrawler.crawls.views import statistics_view
from apicrawler.dates import iso
from apicrawler.fetch.limits import Delay, fingerprint
from apicrawler.platforms.base import Platform
from apicrawler.redaction import Redactor
from apicrawler.store import crawls, facts, notices, reports, spiders
from apicrawler.store.schema import FAILED


class Alarm(NamedTuple):
    """What stops all the spiders of a credential."""

    event: str
    #: Alarms with the same key are one.
    key: str
    data: dict[str, Any]


def credential_refused(platform: Platform, message: str) -> Alarm:
    key = f"{platform.name} {fingerprint(' '.join(platform.settings.secrets()))} {iso(time.time())[:10]}"
    return Alarm("credential.refused", key, {"platform": platform.name, "message": message})


def budget_spent(platform: str, delay: Delay) -> Alarm | None:
    """None if the delay has another cause."""
    if not delay.spent_by:
        return None
    data = {"platform": platform, "credential": delay.spent_by, "message": delay.reason, "until": iso(delay.until)}
    return Alarm("budget.spent", " ".join(data.values()), data)


class Events:
    def __init__(self, settings: WebhookSettings, redactor: Redactor) -> None:
        #: Replaced when the configuration changes.
        self.settings = settings
        self._redactor = redactor

    def alarm(self, db: Connection, alarm: Alarm) -> None:
        receivers = facts.audience(db, alarm.event, self.receivers_of(alarm.event))
        if receivers and notices.is_news(db, f"{alarm.event} {alarm.key}", time.time()):
            self._queue(db, receivers, alarm.event, alarm.data)

    def spider_ended(self, db: Connection, spider_id: int, status: str) -> None:
        event = "spider.failed" if status == FAILED else "spider.ended"
        if not (receivers := self.receivers_of(event)):
            return
        spider = spiders.get(db, spider_id)
        crawl, gaps = crawls.get(db, spider.crawl_id), reports.first_gaps(db, [spider_id], 1)[spider_id]
        data = {
            "crawl_id": crawl.spec["id"],
            "campaign_id": crawl.spec["campaign_id"],
            "platform": crawl.platform,
            "crawl_status": crawl.status,
            "stop_reason": crawl.stop_reason,
            "spider": spider.number,
            "status": status,
            "error": spider.error,
            "statistics": statistics_view(spider),
            "total_gaps": gaps[0].total if gaps else 0,
        }
        self._queue(db, receivers, event, data)

    def receivers_of(self, event: str) -> list[str]:
        return list(self.settings.urls) if event in self.settings.events else []

    def _queue(self, db: Connection, receivers: list[str], event: str, data: dict[str, Any]) -> None:
        now = time.time()
        redactor = self._redactor.get_scoped(data["platform"])
        data = data | {key: redactor.text(data[key]) for key in ("message", "error") if data.get(key)}
        body = msgspec.json.encode({"type": event, "timestamp": iso(now), "data": data})
        notices.add(db, receivers, f"msg_{secrets.token_hex(12)}", body, now)
