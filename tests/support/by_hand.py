"""Runs a crawl's spiders against a simulator without a daemon, on a clock that the test sets."""

from collections import deque
from urllib.parse import urlencode

import msgspec

from apicrawler.config import Settings
from apicrawler.crawls.intake import within_dates
from apicrawler.demo.simulator import Incoming
from apicrawler.model import Page, Request
from apicrawler.platforms.registry import Registry
from tests.support.strategies import NOW, reply, start


def filtered(platform, response, options):
    """As a crawl with these options gives it to a strategy."""
    sent = response.body
    for withhold in platform.filters(options).values():
        if (kept := withhold(response.body)) is not None:
            response.body, response.unfiltered = kept, sent
    return response


class CrawlByHand:
    def __init__(self, name, simulator):
        self.simulator, self.memory, self.now = simulator, {}, NOW
        self.platform = Registry(Settings(platforms={name: simulator.settings()}))[name]
        simulator.world.clock = lambda: self.now

    def spider(self, strategy, *parameters, **query):
        """All that it collects, as one page."""
        platform, total, asked = self.platform, Page(), set()
        pages = deque([start(platform, strategy, *parameters, now=self.now, memory=dict(self.memory), **query)])
        while pages:
            page = pages.popleft()
            total.items += within_dates(page.items, query.get("since"), query.get("until"))
            total.gaps += page.gaps
            self.memory |= page.learned | page.marks
            for request in filter(None, [*page.follow, page.next]):
                if request.key not in asked:
                    asked.add(request.key)
                    stored = msgspec.json.decode(msgspec.json.encode(request), type=Request)
                    pages.append(
                        platform.strategies[strategy].parse(stored, self._reply_to(stored, query.get("options", {})))
                    )
        return total

    def _reply_to(self, request, options):
        call = self.platform.sign(request)
        query = urlencode(call.params | call.secret_params, doseq=True)
        headers = {name.lower(): value for name, value in call.secret_headers.items()}
        answer = self.simulator.receive(Incoming("GET", f"{call.url}?{query}", headers))
        response = filtered(self.platform, reply(answer.body, answer.status, self.now), options)
        response.headers = {name.lower(): value for name, value in answer.headers.items() if name != "Date"}
        return response
