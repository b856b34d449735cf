"""Websites as a platform. Its requests have a depth, and are run by `crawls.web`, many at a time."""

from collections.abc import Mapping
from typing import ClassVar

from apicrawler.config import PlatformSettings, WebSettings
from apicrawler.errors import Retry, Skip
from apicrawler.fetch.calls import Call
from apicrawler.fetch.limits import Limit
from apicrawler.model import Request, Response
from apicrawler.platforms.base import Estimate, Plan, Platform, Strategy
from apicrawler.platforms.headers import retry_after
from apicrawler.platforms.pruning import Layout
from apicrawler.platforms.web.scope import host_of
from apicrawler.platforms.web.strategies import Pages, Site

_LONGEST_RETRY_AFTER = 24 * 3600


class Throttled(Retry):
    """The host as a whole asks for a pause."""


class Web(Platform):
    name = "web"
    takedown_rules = Layout(posts=(), accounts=())  # pages are taken down by their URL
    title = "Websites"
    site = "urn:apicrawler:web"
    strategies: ClassVar[Mapping[str, Strategy]] = {"site": Site(), "pages": Pages()}

    def __init__(self, settings: WebSettings) -> None:
        super().__init__(PlatformSettings.model_construct(base_url="", threads=settings.threads))

    def sign(self, request: Request) -> Call:
        return Call(request.path, guarded=True)

    def limit(self, request: Request) -> Limit:
        return Limit("anonymous", host_of(request.path))

    def most_cost(self, plan: Plan) -> Estimate:
        return Estimate(0, "Websites charge nothing.")

    def probes(self) -> dict[str, Request]:
        return {}

    def judge(self, request: Request, response: Response) -> None:
        """A dead link is part of the site as it is, so only a missing seed is a gap."""
        status, said = response.status, f"the server answered {response.status}"
        if status in (429, 503):
            raise Throttled(said, seconds=min(retry_after(response), _LONGEST_RETRY_AFTER))
        if status >= 500 or status == 408:
            raise Retry(said)
        if status in (404, 410):
            if request.depth == 0:
                raise Skip("not_found", said)
        elif status >= 400:
            raise Skip("unavailable", said)
