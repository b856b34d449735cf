"""Which of Bluesky's hosts gets a call, how it is signed, and what the limits are."""

from collections.abc import Mapping
from typing import Any, ClassVar

from apicrawler.config import BlueskySettings
from apicrawler.errors import BadCredential
from apicrawler.fetch.calls import Call
from apicrawler.fetch.fetcher import Filters
from apicrawler.fetch.limits import Allowance, Limit
from apicrawler.fetch.logins import Login
from apicrawler.model import Item, Request, Response
from apicrawler.platforms.base import Platform, Strategy
from apicrawler.platforms.batches import smaller_page, split_batch
from apicrawler.platforms.bluesky.context_items import parse_context_items
from apicrawler.platforms.bluesky.errors import WINDOW, check, seconds_in_window, token_is_spent
from apicrawler.platforms.bluesky.privacy import without_private_viewer
from apicrawler.platforms.bluesky.sessions import Session, xrpc_url
from apicrawler.platforms.bluesky.strategies import POSTS, PROFILES, SEARCH, Comments, Posts, Search, Timeline, Users
from apicrawler.platforms.headers import whole_header
from apicrawler.platforms.pruning import LAYOUTS

_PUBLIC_HOST, _LOGIN_HOST = "https://public.api.bsky.app", "https://bsky.social"
_BATCH_PARAMETERS = {POSTS: "uris", PROFILES: "actors"}
# Documented for a login. The anonymous host publishes no figure, so it gets the same.
_CALLS = 3000


class Bluesky(Platform):
    name = "bluesky"
    takedown_rules = LAYOUTS["bluesky"]
    title = "Bluesky"
    site = "https://bsky.app/"
    own_hosts = ("bsky.app",)
    strategies: ClassVar[Mapping[str, Strategy]] = {
        "search": Search(),
        "timeline": Timeline(),
        "users": Users(),
        "posts": Posts(),
        "comments": Comments(),
    }
    settings: BlueskySettings

    def __init__(self, settings: BlueskySettings) -> None:
        super().__init__(settings)
        identifier, password = settings.identifier.removeprefix("@"), settings.app_password.get_secret_value()
        self._lacking = [key for key, value in (("identifier", identifier), ("app_password", password)) if not value]
        host = settings.base_url.removesuffix("/xrpc")
        self._session = Session(identifier, password, host or _LOGIN_HOST, follows_did=not host)

    def has_credentials(self) -> bool:
        return not self._lacking

    def missing_credential(self, strategy: str, options: Mapping[str, Any]) -> str | None:
        return self._needs_login("Bluesky's search") if strategy == "search" and self._lacking else None

    def _needs_login(self, what: str) -> str:
        return f"{what} needs a login: {'; '.join(map(self.where_to_put, self._lacking))}"

    def log_in(self, request: Request, login: Login) -> None:
        if request.signed:
            if self._lacking:
                raise BadCredential(self._needs_login(f"On this host, {request.path}"))
            self._session.ensure(login)

    def sign(self, request: Request) -> Call:
        if request.signed:
            call = self._session.call(request.path)
        else:
            call = Call(xrpc_url(self.settings.base_url or _PUBLIC_HOST, request.path))
        call.params = dict(request.params)
        if name := _BATCH_PARAMETERS.get(request.path):
            call.params[name] = list(dict.fromkeys(request.batch.values()))
        return call

    def session_expired(self, call: Call, response: Response) -> bool:
        if expired := bool(call.secret_headers) and token_is_spent(response):
            self._session.expire(call)
        return expired

    def filters(self, options: Mapping[str, Any]) -> Filters:
        return {} if options.get("include_non_public") else {"viewer": without_private_viewer}

    def limit(self, request: Request) -> Limit:
        return Limit(self._session.name if request.signed else "anonymous", "reads", _CALLS, WINDOW)

    def allowance(self, response: Response) -> Allowance | None:
        remaining = whole_header(response, "ratelimit-remaining")
        return None if remaining is None else Allowance(remaining, seconds_in_window(response))

    def narrow(self, request: Request, room: int) -> tuple[Request, Request | None]:
        if request.path in _BATCH_PARAMETERS:
            return split_batch(request, room)
        return smaller_page(request, "limit", room), None

    def parse_context_items(self, request: Request, response: Response) -> list[Item]:
        return parse_context_items(request, response)

    def probes(self) -> dict[str, Request]:
        """Search is what the login is for."""
        return {"app_password": Request(SEARCH, {"q": "bluesky", "limit": "1"}, "probe")}

    def judge(self, request: Request, response: Response) -> None:
        check(response)
