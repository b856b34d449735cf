"""Where Google+ requests go: to a configured server, or into a file."""

from collections.abc import Mapping
from typing import Any, ClassVar

from apicrawler.config import GooglePlusSettings
from apicrawler.errors import BadCredential
from apicrawler.fetch.budgets import Price
from apicrawler.fetch.calls import Call
from apicrawler.fetch.limits import Limit, fingerprint
from apicrawler.model import LocalFile, Request, Response
from apicrawler.platforms.base import Estimate, Plan, Platform, Strategy
from apicrawler.platforms.batches import smaller_page
from apicrawler.platforms.google import QUOTA_ZONE
from apicrawler.platforms.google_plus.common import SITE
from apicrawler.platforms.google_plus.errors import CLOSED, check
from apicrawler.platforms.google_plus.replies import without_echoed_keys, without_limited_posts
from apicrawler.platforms.google_plus.strategies import Comments, Search, Timeline, Users
from apicrawler.platforms.google_plus.takeout import POST, SURVEY, Takeout, read_export
from apicrawler.platforms.pruning import LAYOUTS


def _imports(request: Request) -> bool:
    return request.step in (SURVEY, POST)


class GooglePlus(Platform):
    name = "google_plus"
    takedown_rules = LAYOUTS["google_plus"]
    profile_lookup_steps = ("person",)
    title = "Google+"
    site = SITE
    own_hosts = ("plus.google.com",)
    strategies: ClassVar[Mapping[str, Strategy]] = {
        "search": Search(),
        "timeline": Timeline(),
        "users": Users(),
        "comments": Comments(),
        "takeout": Takeout(),
    }
    day_zone = QUOTA_ZONE
    settings: GooglePlusSettings

    def _closed(self) -> str:
        return f"{CLOSED}. To read a server that replays the API, {self.where_to_put('base_url')}."

    def problems(self, strategy: str, parameters: list[str], options: Mapping[str, Any]) -> dict[str, str]:
        return {} if strategy == "takeout" or self.settings.base_url else {"strategy": self._closed()}

    def read_file(self, request: Request) -> LocalFile | None:
        return read_export(request) if _imports(request) else None

    def sign(self, request: Request) -> Call:
        if not self.settings.base_url:
            raise BadCredential(self._closed())
        key = self.settings.api_key.get_secret_value()
        return Call(self.settings.base_url + request.path, request.params, secret_params={"key": key} if key else {})

    def scrub(self, body: bytes) -> bytes:
        return without_echoed_keys(body)

    def withhold(self, body: bytes) -> bytes | None:
        return without_limited_posts(body)

    def limit(self, request: Request) -> Limit:
        """A replay does not have Google's quota, so only its replies set one."""
        if _imports(request):
            return Limit("", "files", local=True)
        key = self.settings.api_key.get_secret_value()
        return Limit(fingerprint(key) if key else "anonymous", "calls")

    def narrow(self, request: Request, room: int) -> tuple[Request, Request | None]:
        return smaller_page(request, "maxResults", room), None

    def price(self, request: Request) -> Price:
        return Price(0 if _imports(request) else 1)

    def most_cost(self, plan: Plan) -> Estimate:
        return Estimate(0, "An import makes no calls.") if plan.strategy == "takeout" else super().most_cost(plan)

    def probes(self) -> dict[str, Request]:
        return {"api_key": Request("/activities", {"query": "google", "maxResults": "1"}, "probe")}

    def judge(self, request: Request, response: Response) -> None:
        check(response)
