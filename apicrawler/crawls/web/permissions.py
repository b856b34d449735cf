"""Gets each origin's robots.txt before anything else is asked of it (RFC 9309)."""

import time
from dataclasses import dataclass

from apicrawler.addresses import AddressRule
from apicrawler.crawls.context import Context
from apicrawler.crawls.web.hosts import Hop
from apicrawler.crawls.web.rules import Rules
from apicrawler.crawls.web.visitor import Obstacle, Visitor, obstacle_of
from apicrawler.errors import Retry, Setback, Skip
from apicrawler.fetch.downloads import Downloaded
from apicrawler.fetch.limits import Delay
from apicrawler.logs import printable
from apicrawler.model import WEB, Request
from apicrawler.platforms.web.replies import REDIRECTS, read_reply
from apicrawler.platforms.web.robots import Robots
from apicrawler.platforms.web.scope import host_of
from apicrawler.store.claims import Claim
from apicrawler.store.schema import DONE
from apicrawler.store.work import Task

DISALLOWED = Obstacle("ROBOTS", "robots", "robots.txt forbids it.")

_MAX_REDIRECTS = 5
_MAX_OBSTACLES = 10_000
# A slice can last for days, and a host that was down may be back.
_OBSTACLE_LASTS = 600
_PUBLIC = AddressRule()


@dataclass
class Inquiry:
    """The fetch of one origin's robots.txt, which may take some hops."""

    origin: str
    #: The request that is waiting for it.
    task: Task
    url: str
    hops: int = 0


class Permissions:
    def __init__(self, context: Context, claim: Claim, rules: Rules) -> None:
        self._context, self._rules = context, rules
        # Each spider of a website crawl reads them anew, so that its own WARCs show what it obeyed.
        self._reader = (claim.crawl_id, 0 if rules.linked else claim.spider_id)
        self._agent = context.settings.fetch.user_agent
        self._anything = Robots(b"", self._agent)
        self._may_ignore = not rules.options.respect_robots and rules.options.scope != "all"
        # By host or origin, each with its end. The slice goes on until it has given up the URLs behind them.
        self._obstacles: dict[str, tuple[Obstacle, float]] = {}

    def block(self, host_or_origin: str, obstacle: Obstacle) -> None:
        if len(self._obstacles) > _MAX_OBSTACLES:
            self._obstacles.clear()
        self._obstacles[host_or_origin] = obstacle, time.time() + _OBSTACLE_LASTS
        self._context.hosts.answered(host_of(host_or_origin + "/") if "://" in host_or_origin else host_or_origin)

    def look_up(self, task: Task, host: str, now: float) -> Robots | Obstacle | Inquiry:
        url = task.request.path
        origin = url[: url.index("/", 8)]
        for place in (host, origin):
            if (blocked := self._obstacles.get(place)) and now < blocked[1]:
                return blocked[0]
        if self._may_ignore and not _PUBLIC.allows_url(url):
            return self._anything
        known = self._context.hosts.robots((self._reader, origin), now) or _first_hop(origin)
        if isinstance(known, Hop):
            return Inquiry(origin, task, known.url, known.number)
        return known if known.allows(url) else DISALLOWED

    def finish(self, inquiry: Inquiry, done: Downloaded, visitor: Visitor) -> None:
        request, now, hosts = (
            Request(inquiry.url, step="robots", target=inquiry.task.request.target),
            time.time(),
            self._context.hosts,
        )
        exchange, response, origin = done.exchange, done.response, inquiry.origin
        if exchange:
            visitor.submit(Task(request, request.key, DONE), exchange)
        try:
            if not (exchange and response):
                raise done.error or Retry("no reply")
            if self._may_ignore and not inquiry.hops and exchange.address and not _PUBLIC.allows(exchange.address):
                return hosts.keep_robots((self._reader, origin), self._anything, now)
            if exchange.truncated in ("time", "disconnect"):
                raise Retry("the reply did not arrive whole")
            self._context.platforms[WEB].judge(request, response)
        except Skip:
            pass  # any other 4xx means that there are no rules
        except Setback as setback:
            return self._after(setback, inquiry, visitor, now, answered=response is not None)
        assert response
        if response.status in REDIRECTS and inquiry.hops < _MAX_REDIRECTS:
            for onward in read_reply(request, response).follow:
                # Kept outside the slice, which may end before the host's interval allows the next hop.
                return hosts.keep_robots((self._reader, origin), Hop(onward.path, inquiry.hops + 1), now)
        hosts.answered(host_of(origin + "/"))
        robots = Robots(response.body, self._agent) if 200 <= response.status < 300 else self._anything
        return hosts.keep_robots((self._reader, origin), robots, now)

    def _after(self, setback: Setback, inquiry: Inquiry, visitor: Visitor, now: float, *, answered: bool) -> None:
        """Until a robots.txt can be read, everything is forbidden."""
        hosts, is_own = self._context.hosts, self._rules.is_of_seeds_site(inquiry.task.request)
        hosts.keep_robots((self._reader, inquiry.origin), _first_hop(inquiry.origin), now)
        if isinstance(setback, Retry):
            setback.args = (
                f"robots.txt cannot be read, so nothing may be fetched: {setback}" if answered else str(setback),
            )
            backoff, host = self._context.settings.fetch.backoff_seconds, host_of(inquiry.origin + "/")
            failures, until = hosts.failed(host, printable(str(setback)), backoff, setback.seconds, now)
            if setback.seconds and (asked := host_of(inquiry.url)) != host:
                hosts.pause(asked, Delay(until, printable(f"{asked}: {setback}")))
            # A seed's whole site may be waiting, so it gets every attempt, and its pages are kept for a resume.
            most = self._context.settings.fetch.attempts
            if failures < (
                min(most, setback.attempts or most) if is_own else visitor.attempts_for(inquiry.task, setback)
            ):
                return
        self.block(inquiry.origin, obstacle_of(setback, host_is_down=is_own))


def _first_hop(origin: str) -> Hop:
    return Hop(f"{origin}/robots.txt", 0)
