"""The JSON queue update of ARCOMEM's adaptive Heritrix."""

import re
from collections.abc import Sequence
from urllib.parse import quote

import msgspec

from apicrawler.delivery.base import Rejection, Unavailable
from apicrawler.delivery.heritrix.links import Link
from apicrawler.delivery.heritrix.way import call, described, direct_session

_CAMPAIGNS = "http://crawlspec.arcomem.eu/"
_BLAMES_THE_CONTENT = (400, 413, 422)
_is_page = re.compile(rb"<(!doctype )?html", re.IGNORECASE).search


def _entry(link: Link) -> dict[str, object]:
    entry = {"url": link.url, "score": 1.0, "campaign": _CAMPAIGNS + quote(link.campaign, safe="")}
    return entry | {"parentUrl": link.via} if link.via else entry


class QueueUpdate:
    def __init__(self, url: str) -> None:
        self.address = url
        self._session = direct_session()
        self._session.headers["Content-Type"] = "text/json"

    def hand_over(self, links: Sequence[Link]) -> list[Rejection]:
        if not (refusal := self._post(links)):
            return []
        # A server that refuses everything must not get every link set aside.
        if self._post([]):
            raise Unavailable(f"{self.address} refuses even an empty update: {refusal}")
        return self._narrow(links, refusal)

    def _narrow(self, refused: Sequence[Link], refusal: str) -> list[Rejection]:
        if len(refused) == 1:
            return [Rejection(refused[0].graph, refused[0].url, refusal)]
        middle, rejections = len(refused) // 2, []
        for half in (refused[:middle], refused[middle:]):
            if reason := self._post(half):
                rejections += self._narrow(half, reason)
        return rejections

    def _post(self, links: Sequence[Link]) -> str | None:
        """Why the links were refused, if they were."""
        reply = call(self._session, "POST", self.address, data=msgspec.json.encode([_entry(link) for link in links]))
        if reply.status_code in _BLAMES_THE_CONTENT:
            return described(reply)
        if not 200 <= reply.status_code < 300:
            raise Unavailable(f"{self.address} answered {described(reply)}")
        # A proxy's error page or a login form says 200 to anything.
        if _is_page(reply.content):
            raise Unavailable(f"{self.address} answers with a page, so it is not a queue: {described(reply)}")
        return None
