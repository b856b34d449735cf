"""How to sign a call to Flickr, and how fast calls may go."""

from collections.abc import Mapping
from typing import Any, ClassVar

from apicrawler.config import FlickrSettings
from apicrawler.errors import BadCredential
from apicrawler.fetch import oauth1
from apicrawler.fetch.calls import Call
from apicrawler.fetch.fetcher import Filters
from apicrawler.fetch.limits import Limit, fingerprint
from apicrawler.model import Item, Params, Request, Response
from apicrawler.platforms.base import Platform, Strategy
from apicrawler.platforms.flickr.errors import check
from apicrawler.platforms.flickr.listings import narrowed
from apicrawler.platforms.flickr.private import remove_viewer_state, without_private_photos
from apicrawler.platforms.flickr.replies import to_profile
from apicrawler.platforms.flickr.strategies import Comments, Group, Posts, Search, Timeline, Users
from apicrawler.platforms.flickr.targets import SITE
from apicrawler.platforms.pruning import LAYOUTS
from apicrawler.platforms.reading import decode

_OAUTH_KEYS = ("api_secret", "access_token", "access_token_secret")


class Flickr(Platform):
    name = "flickr"
    takedown_rules = LAYOUTS["flickr"]
    title = "Flickr"
    site = SITE
    own_hosts = ("flickr.com", "flic.kr")
    strategies: ClassVar[Mapping[str, Strategy]] = {
        "search": Search(),
        "timeline": Timeline(),
        "users": Users(),
        "posts": Posts(),
        "comments": Comments(),
        "group": Group(),
    }
    settings: FlickrSettings

    def __init__(self, settings: FlickrSettings) -> None:
        super().__init__(settings)
        self._key = settings.api_key.get_secret_value()
        self._oauth = [getattr(settings, key).get_secret_value() for key in _OAUTH_KEYS]
        # Every key comes with a secret, so that alone does not ask for OAuth.
        self._as_user = any(self._oauth[1:])

    def missing_credential(self, strategy: str, options: Mapping[str, Any]) -> str | None:
        if not self._key:
            return f"Flickr needs an API key: {self.where_to_put('api_key')}"
        lacking = [key for key, value in zip(_OAUTH_KEYS, self._oauth, strict=True) if not value]
        if self._as_user and lacking:
            return f"OAuth 1.0a for Flickr lacks {', '.join(lacking)}: {self.where_to_put(lacking[0])}"
        return None

    def sign(self, request: Request) -> Call:
        if problem := self.missing_credential("", {}):
            raise BadCredential(problem)
        url = self.settings.base_url + request.path
        params: Params = {**request.params, "format": "json", "nojsoncallback": "1"}
        if not (self._as_user and request.signed):
            return Call(url, params, secret_params={"api_key": self._key})
        secret, token, token_secret = self._oauth
        header = oauth1.authorization(url, params, (self._key, secret), (token, token_secret))
        return Call(url, params, secret_headers={"Authorization": header})

    def withhold(self, body: bytes) -> bytes | None:
        return without_private_photos(body, as_user=self._as_user)

    def filters(self, options: Mapping[str, Any]) -> Filters:
        filters = super().filters(options)
        return {**filters, "viewer": remove_viewer_state} if filters and self._as_user else filters

    def limit(self, request: Request) -> Limit:
        # Flickr gives no warning: it switches an overused key off.
        return Limit(fingerprint(self._key), "calls", calls=3600, seconds=3600, spacing=1)

    def narrow(self, request: Request, room: int) -> tuple[Request, Request | None]:
        return narrowed(request, room), None

    def parse_context_items(self, request: Request, response: Response) -> list[Item]:
        """Return the account of a lookup by name. Only the request has the URL with the account's alias."""
        if request.step != "lookup" or not (user := decode(response.body, dict[str, Any]).get("user")):
            return []
        account = to_profile({"nsid": user["id"], "username": user.get("username")})
        account.url = str(request.params.get("url", account.url))
        return [account]

    def probes(self) -> dict[str, Request]:
        probes = {"api_key": Request("/", {"method": "flickr.test.echo"}, signed=False)}
        if self._as_user:
            probes["access_token"] = Request("/", {"method": "flickr.test.login"})
        return probes

    def judge(self, request: Request, response: Response) -> None:
        check(request, response)
