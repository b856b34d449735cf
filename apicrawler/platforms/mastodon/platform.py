"""Which token goes to which Mastodon server, what the limits are, and which posts are not public."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar
from urllib.parse import urlsplit

from apicrawler.addresses import is_loopback
from apicrawler.config import MastodonSettings
from apicrawler.errors import BadCredential, Error
from apicrawler.fetch.calls import Call
from apicrawler.fetch.fetcher import Filters
from apicrawler.fetch.limits import Allowance, Limit, fingerprint
from apicrawler.model import Item, Request, Response
from apicrawler.platforms.base import Platform, Strategy
from apicrawler.platforms.batches import smaller_page
from apicrawler.platforms.headers import whole_header
from apicrawler.platforms.mastodon.privacy import without_non_public, without_opted_out
from apicrawler.platforms.mastodon.replies import Profile, to_profile
from apicrawler.platforms.mastodon.servers import WINDOW, check, seconds_in_window
from apicrawler.platforms.mastodon.strategies import Comments, Hashtag, Posts, Search, Timeline, Users
from apicrawler.platforms.mastodon.viewer_state import remove_viewer_state
from apicrawler.platforms.pruning import LAYOUTS
from apicrawler.platforms.reading import decode
from apicrawler.urls import origin


class Mastodon(Platform):
    name = "mastodon"
    takedown_rules = LAYOUTS["mastodon"]
    title = "Mastodon"
    site = "https://joinmastodon.org/"
    media_paths = ("/system/", "/media/", "/media_proxy/", "/files/", "/fileserver/")
    strategies: ClassVar[Mapping[str, Strategy]] = {
        "hashtag": Hashtag(),
        "search": Search(),
        "timeline": Timeline(),
        "users": Users(),
        "posts": Posts(),
        "comments": Comments(),
    }

    def __init__(self, settings: MastodonSettings) -> None:
        super().__init__(settings)
        self._default = origin(settings.base_url)
        self._tokens = {
            self._server_of(name): token.get_secret_value() for name, token in settings.tokens.items() if token
        }

    def _server_of(self, name: str) -> str:
        """A bare name means https, so that a crawl which names http:// cannot have the token sent in clear."""
        try:
            address = urlsplit(origin(name))
        except ValueError as error:
            raise Error(f"tokens under [platforms.mastodon]: the keys are servers; {error}") from None
        if "://" not in name and address.netloc == urlsplit(self._default).netloc:
            return self._default
        if "://" not in name and is_loopback(address.hostname or ""):
            return f"http://{address.netloc}"
        return address.geturl()

    def context(self) -> dict[str, Any]:
        return {"default_server": self._default, "with_token": sorted(self._tokens)}

    def missing_credential(self, strategy: str, options: Mapping[str, Any]) -> str | None:
        server = origin(options.get("server") or self._default) if strategy == "search" else None
        if server is None or server in self._tokens:
            return None
        return (
            f"Mastodon's keyword search comes back empty without a user's token for {server}. "
            'Use the strategy "hashtag", which needs none, or set '
            f'tokens = {{ "{urlsplit(server).netloc}" = "..." }} under [platforms.mastodon] in config/apicrawler.toml'
        )

    def _token(self, request: Request) -> str:
        return self._tokens.get(request.server, "") if request.signed else ""

    def sign(self, request: Request) -> Call:
        token, is_default = self._token(request), request.server == self._default
        if request.step == "search" and (problem := self.missing_credential("search", {"server": request.server})):
            raise BadCredential(problem)
        return Call(
            (self.settings.base_url if is_default else request.server) + request.path,
            request.params,
            secret_headers={"Authorization": f"Bearer {token}"} if token else {},
            guarded=not is_default,
        )

    def limit(self, request: Request) -> Limit:
        token = self._token(request)
        # 300 calls in 5 minutes are documented, but calls that page have 15. The replies' headers say more.
        return Limit(f"{request.server} {fingerprint(token) if token else 'anonymous'}", "calls", 300, WINDOW)

    def get_secrets_by_server(self) -> dict[str, list[str]]:
        return {server: [token] for server, token in self._tokens.items()}

    def allowance(self, response: Response) -> Allowance | None:
        remaining = whole_header(response, "x-ratelimit-remaining")
        return None if remaining is None else Allowance(remaining, seconds_in_window(response))

    def withhold(self, body: bytes) -> bytes | None:
        return without_non_public(body)

    def filters(self, options: Mapping[str, Any]) -> Filters:
        filters = dict(super().filters(options))
        if (authors := options.get("authors", "all")) != "all":
            filters["opted-out authors"] = partial(without_opted_out, authors)
        if not options.get("include_non_public"):
            filters["viewer"] = remove_viewer_state
        return filters

    def narrow(self, request: Request, room: int) -> tuple[Request, Request | None]:
        return smaller_page(request, "limit", room), None

    def parse_context_items(self, request: Request, response: Response) -> list[Item]:
        """Include a suspended account and another server's copy of an account, which `users` does not collect."""
        return [to_profile(decode(response.body, Profile), request.server)] if request.step == "account" else []

    def probes(self) -> dict[str, Request]:
        path, state = "/api/v1/accounts/verify_credentials", {"with_token": list(self._tokens)}
        return {
            f"token for {server}": Request(path, step="probe", server=server, state=state) for server in self._tokens
        }

    def judge(self, request: Request, response: Response) -> None:
        check(request, response)
