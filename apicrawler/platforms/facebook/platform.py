"""How to sign a call to the Graph API, and what its limits are."""

import hmac
from collections.abc import Mapping
from typing import Any, ClassVar

from apicrawler.config import FacebookSettings
from apicrawler.errors import BadCredential
from apicrawler.fetch.calls import Call
from apicrawler.fetch.limits import Allowance, Limit, fingerprint
from apicrawler.model import Item, Request, Response
from apicrawler.platforms.base import Platform, Strategy
from apicrawler.platforms.batches import smaller_page
from apicrawler.platforms.facebook import errors
from apicrawler.platforms.facebook.ads import Ads
from apicrawler.platforms.facebook.fields import get_fields
from apicrawler.platforms.facebook.listings import read_edge
from apicrawler.platforms.facebook.privacy import without_credentials, without_non_public
from apicrawler.platforms.facebook.replies import SITE, Profile, to_profile
from apicrawler.platforms.facebook.strategies import Comments, Posts, Search, Timeline, Users
from apicrawler.platforms.pruning import LAYOUTS
from apicrawler.platforms.reading import decode, each


class Facebook(Platform):
    name = "facebook"
    takedown_rules = LAYOUTS["facebook"]
    profile_lookup_steps = ("page",)
    title = "Facebook"
    site = SITE
    own_hosts = ("facebook.com", "web.facebook.com", "fb.com", "fb.watch")
    strategies: ClassVar[Mapping[str, Strategy]] = {
        "search": Search(),
        "timeline": Timeline(),
        "users": Users(),
        "posts": Posts(),
        "comments": Comments(),
        "ads": Ads(),
    }
    settings: FacebookSettings

    def __init__(self, settings: FacebookSettings) -> None:
        super().__init__(settings)
        self._token, secret = settings.access_token.get_secret_value(), settings.app_secret.get_secret_value()
        self._proof = hmac.new(secret.encode(), self._token.encode(), "sha256").hexdigest() if secret else ""

    def has_credentials(self) -> bool:
        return bool(self._token)

    def missing_credential(self, strategy: str, options: Mapping[str, Any]) -> str | None:
        return None if self._token else f"Facebook needs an access token: {self.where_to_put('access_token')}"

    def problems(self, strategy: str, parameters: list[str], options: Mapping[str, Any]) -> dict[str, str]:
        found = {}
        if strategy == "ads" and not options.get("countries"):
            found["options.countries"] = 'the Ad Library needs the countries that the ads reached, such as ["FR", "DE"]'
        if strategy == "ads" and options.get("comments"):
            found["options.comments"] = "the Ad Library gives no comments"
        return found

    def sign(self, request: Request) -> Call:
        if problem := self.missing_credential("", {}):
            raise BadCredential(problem)
        return Call(
            self.settings.base_url + request.path,
            {**request.params, "fields": get_fields(request)},
            secret_params={"appsecret_proof": self._proof} if self._proof else {},
            secret_headers={"Authorization": f"Bearer {self._token}"},
        )

    def secrets(self) -> list[str]:
        """An app's token is its id, a bar and its secret."""
        return [*super().secrets(), *filter(None, [self._proof, self._token.partition("|")[2]])]

    def scrub(self, body: bytes) -> bytes:
        return without_credentials(body)

    def withhold(self, body: bytes) -> bytes | None:
        return without_non_public(body)

    def limit(self, request: Request) -> Limit:
        bucket = "ads" if request.step == "ads" else "pages"
        return Limit(fingerprint(self._token), bucket, self.settings.calls_per_hour, errors.HOUR)

    def allowance(self, response: Response) -> Allowance | None:
        return errors.allowance(response)

    def narrow(self, request: Request, room: int) -> tuple[Request, Request | None]:
        """A search lists Pages, which are not the items."""
        return request if request.step == "search" else smaller_page(request, "limit", room), None

    def parse_context_items(self, request: Request, response: Response) -> list[Item]:
        if request.step == "search":
            return [*each(read_edge(request, response)[1], Profile, to_profile)]
        return super().parse_context_items(request, response)

    def probes(self) -> dict[str, Request]:
        """Every kind of token belongs to an app, while an app's own has no /me."""
        return {"access_token": Request("/app", step="probe")}

    def judge(self, request: Request, response: Response) -> None:
        errors.check(response)
        decode(response.body, Profile)
