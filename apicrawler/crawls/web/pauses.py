"""Carries the pauses of hosts over a restart, by way of the rate limits, which every commit stores."""

from apicrawler.crawls.context import Context
from apicrawler.fetch.limits import Delay
from apicrawler.model import WEB, Request

# Shorter ones are mostly our own back-off from dead hosts, and each stored host costs a row for good.
_WORTH_KEEPING = 10


def keep_pause(context: Context, url: str, now: float) -> None:
    if context.hosts.are_shared:  # they are stored already
        return
    limit = context.platforms[WEB].limit(Request(url))
    if (pause := context.hosts.pause_of(limit.bucket)) and pause.until > now + _WORTH_KEEPING:
        context.limiter.park(WEB, limit, pause.until - now, pause.reason, whole_credential=False)


def restore_pauses(context: Context) -> None:
    for kept in context.limiter.quota(WEB, (), None):
        context.hosts.pause(kept["bucket"], Delay(kept["until"], kept["parked_for"]))
