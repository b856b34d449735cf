"""How to sign a call to X, which fields to ask for, and what its limits are."""

from collections.abc import Mapping
from typing import Any, ClassVar

from apicrawler.config import TwitterSettings
from apicrawler.errors import BadCredential
from apicrawler.fetch import oauth1
from apicrawler.fetch.budgets import Price
from apicrawler.fetch.calls import Call
from apicrawler.fetch.limits import Allowance, Limit, fingerprint
from apicrawler.fetch.logins import Login
from apicrawler.model import LocalFile, Params, Request, Response
from apicrawler.platforms.base import Estimate, Plan, Platform, Strategy, WithImporters
from apicrawler.platforms.batches import smaller_page, split_batch
from apicrawler.platforms.headers import whole_header
from apicrawler.platforms.pruning import LAYOUTS
from apicrawler.platforms.twitter import costs, expansion
from apicrawler.platforms.twitter.errors import WINDOW, check, seconds_in_window
from apicrawler.platforms.twitter.fields import POST_PARAMETERS, USER_PARAMETERS, get_field_parameters
from apicrawler.platforms.twitter.listings import ARCHIVE, POST_COUNT_STEP, RECENT
from apicrawler.platforms.twitter.oauth2 import OAuth2Session
from apicrawler.platforms.twitter.protected import without_protected_posts
from apicrawler.platforms.twitter.strategies import Comments, Posts, Search, Timeline, Users
from apicrawler.platforms.twitter.targets import search_query
from apicrawler.platforms.twitter.twarc import TWARC, Twarc
from apicrawler.platforms.twitter.twarc_lines import read_twarc

_TIMELINE = "/users/:id/tweets"
# Calls in 15 minutes, with an app's token and with a user's.
_CALLS = {
    RECENT: (450, 300),
    ARCHIVE: (300, 300),
    _TIMELINE: (10_000, 900),
    "/tweets": (3500, 5000),
    "/users": (300, 900),
    "/users/by": (300, 900),
}
_USER_LOOKUPS = ("/users", "/users/by")
_OWN_PROFILE = "/users/me"
_OAUTH_KEYS = ("consumer_key", "consumer_secret", "access_token", "access_token_secret")


class Twitter(Platform):
    name = "twitter"
    takedown_rules = LAYOUTS["twitter"]
    profile_lookup_steps = ("resolve", POST_COUNT_STEP)
    title = "Twitter/X"
    site = "https://x.com/"
    own_hosts = ("x.com", "twitter.com")
    strategies: ClassVar[Mapping[str, Strategy]] = WithImporters(
        {
            "search": Search(),
            "timeline": Timeline(),
            "users": Users(),
            "posts": Posts(),
            "comments": Comments(),
        },
        {TWARC: Twarc()},
    )
    default_max_items = 1000
    bills_reads = True
    indexing_delay = 31  # search ends 30 seconds before the request by default
    unit = "USD"
    settings: TwitterSettings

    def __init__(self, settings: TwitterSettings) -> None:
        super().__init__(settings)
        self._bearer = settings.bearer_token.get_secret_value()
        self._oauth = [getattr(settings, key).get_secret_value() for key in _OAUTH_KEYS]
        session = OAuth2Session(settings)
        self._session = session if session.is_configured and not self._bearer else None

    def has_credentials(self) -> bool:
        return bool(self._bearer or self._session) or all(self._oauth)

    def missing_credential(self, strategy: str, options: Mapping[str, Any]) -> str | None:
        if self._bearer or strategy == TWARC:
            return None
        if options.get("full_archive"):
            return f"X's full archive takes only a bearer token: {self.where_to_put('bearer_token')}"
        if self._session:
            return None
        settings = self.settings
        if not all(self._oauth) and (settings.client_id or settings.client_secret or settings.refresh_token):
            key = "refresh_token" if settings.client_id else "client_id"
            return f"OAuth 2.0 for X lacks {key}: {self.where_to_put(key)}"
        if not any(self._oauth):
            return f"X needs a credential: {self.where_to_put('bearer_token')}"
        lacking = [key for key, value in zip(_OAUTH_KEYS, self._oauth, strict=True) if not value]
        return f"OAuth 1.0a for X lacks {', '.join(lacking)}: {self.where_to_put(lacking[0])}" if lacking else None

    def problems(self, strategy: str, parameters: list[str], options: Mapping[str, Any]) -> dict[str, str]:
        longest = 1024 if options.get("full_archive") else 512
        if strategy == "search" and (length := len(search_query(parameters))) > longest:
            return {"parameters": f"X takes a query of at most {longest} characters, and this one has {length}"}
        return {}

    def read_file(self, request: Request) -> LocalFile | None:
        return read_twarc(request) if request.step == TWARC else None

    def log_in(self, request: Request, login: Login) -> None:
        if self._session:
            self._session.ensure_access_token(login)

    def sign(self, request: Request) -> Call:
        if problem := self.missing_credential("", {"full_archive": request.path == ARCHIVE}):
            raise BadCredential(problem)
        if request.step == "probe":
            fields = {}
        elif request.path in _USER_LOOKUPS:
            fields = USER_PARAMETERS | self.settings.user_parameters
        else:
            fields = POST_PARAMETERS | self.settings.post_parameters
        if expansion.is_unexpanded(request):
            fields = {name: fields[name] for name in ("tweet.fields", "post.fields") if name in fields}
        params: Params = {**request.params, **get_field_parameters(request, fields)}
        if request.batch:
            params["usernames" if request.path == "/users/by" else "ids"] = ",".join(
                dict.fromkeys(request.batch.values())
            )
        url = self.settings.base_url + request.path
        if self._bearer:
            return Call(url, params, secret_headers={"Authorization": f"Bearer {self._bearer}"})
        if self._session:
            return Call(url, params, secret_headers={"Authorization": self._session.get_authorization_header()})
        key, secret, token, token_secret = self._oauth
        header = oauth1.authorization(url, params, (key, secret), (token, token_secret))
        return Call(url, params, secret_headers={"Authorization": header})

    def session_expired(self, call: Call, response: Response) -> bool:
        return self._session is not None and self._session.record_response(call, response)

    def limit(self, request: Request) -> Limit:
        if request.step == TWARC:
            return Limit("", "files", local=True)
        bucket = request.path if request.path in _CALLS else _TIMELINE
        calls = _CALLS[bucket][0 if self._bearer else 1]
        # OAuth 2.0 tokens rotate, and the budget must not restart when they do.
        credential = self.settings.client_id if self._session else self._bearer or self._oauth[2]
        return Limit(fingerprint(credential), bucket, calls, WINDOW, 1.05 if bucket == ARCHIVE else 0)

    def allowance(self, response: Response) -> Allowance | None:
        remaining = whole_header(response, "x-rate-limit-remaining")
        return None if remaining is None else Allowance(remaining, seconds_in_window(response))

    def withhold(self, body: bytes) -> bytes | None:
        return without_protected_posts(body, as_user=not self._bearer)

    def narrow(self, request: Request, room: int) -> tuple[Request, Request | None]:
        if expansion.is_expansion_lookup(request):
            return expansion.split_lookup(request, room)
        least = costs.SMALLEST_SEARCH_PAGE if request.path in (RECENT, ARCHIVE) else 5
        return split_batch(smaller_page(request, "max_results", room, least), room)

    def get_cheaper_request(self, request: Request) -> Request | None:
        if "max_results" in request.params and self.price(request).reserve:
            return expansion.defer_expansions(request)
        return None

    def price(self, request: Request) -> Price:
        if request.step == TWARC:
            return Price()
        if request.path == _OWN_PROFILE:
            return costs.price(self.settings, "users", 1, is_expanded=False)
        kind = "users" if request.path in _USER_LOOKUPS else "posts"
        max_items = len(request.batch or expansion.get_lookup_ids(request))
        max_items = max_items or int(str(request.params.get("max_results", 0)))
        return costs.price(self.settings, kind, max_items, is_expanded=not expansion.is_unexpanded(request))

    def most_cost(self, plan: Plan) -> Estimate:
        if plan.strategy == TWARC:
            return Estimate(0, "An import makes no calls.")
        return costs.most_cost(self.settings, plan)

    def probes(self) -> dict[str, Request]:
        """The usage report is free, but only an app's token may ask for it."""
        if self._bearer:
            return {"bearer_token": Request("/usage/tweets", step="probe")}
        is_oauth2 = self._session or (self.settings.refresh_token and not all(self._oauth))
        return {"OAuth 2.0" if is_oauth2 else "OAuth 1.0a": Request(_OWN_PROFILE, step="probe")}

    def get_credential_notices(self) -> list[str]:
        if self._bearer or self._session or not any(self._oauth):
            return []
        return [
            "X does not accept OAuth 1.0a after 2027-03-31. To switch to OAuth 2.0, add your app's client_id "
            "and client_secret under [platforms.twitter]; the existing token is then exchanged automatically."
        ]

    def limits(self) -> list[Limit]:
        return [self.limit(Request(RECENT))] if self.has_credentials() else []

    def judge(self, request: Request, response: Response) -> None:
        check(response)
