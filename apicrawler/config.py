"""The settings, with their defaults and what each may hold."""

import base64
import re
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FilePath,
    PlainValidator,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from apicrawler.urls import clean_url
from apicrawler.version import __version__

ENVIRONMENT_PREFIX = "APICRAWLER_"
LEAST_APP_MEMORY_MB = 32


def _header_text(text: str) -> str:
    text = text.strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("holds a line break or a character outside ASCII; paste it again")
    return text


def _endpoint(url: str) -> str:
    cleaned = clean_url(url.strip())
    if cleaned is None or "?" in cleaned or "#" in cleaned or "@" in urlsplit(url).netloc:
        raise ValueError("expected an http(s) URL without a query or a password")
    return cleaned


def _base_url(url: str) -> str:
    return _endpoint(url).rstrip("/")


def _network(value: Any) -> IPv4Network | IPv6Network:
    try:
        return ip_network(str(value).strip())  # as a number, 10 would be read as 0.0.0.10
    except ValueError:
        raise ValueError('expected an address, or a network by its first address, such as "10.1.0.0/16"') from None


Network = Annotated[IPv4Network | IPv6Network, PlainValidator(_network)]
Secret = Annotated[SecretStr, AfterValidator(lambda secret: SecretStr(_header_text(secret.get_secret_value())))]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
OptionalUrl = Annotated[str, AfterValidator(lambda url: url and _base_url(url))]
Endpoint = Annotated[str, AfterValidator(lambda url: url and _endpoint(url))]
NO_SECRET = SecretStr("")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_booleans(cls, value: Any, info: ValidationInfo) -> Any:
        """`requests_per_second = false` would be read as 0, which turns the pacing off."""
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation is not bool:
            raise ValueError("takes neither true nor false")
        return value

    def secrets(self) -> list[str]:
        """Every credential in this section and below it."""
        return _secrets_in(self)


def _secrets_in(value: Any) -> list[str]:
    if isinstance(value, SecretStr):
        return [value.get_secret_value()] if value else []
    if isinstance(value, BaseModel | dict):
        return [secret for child in dict(value).values() for secret in _secrets_in(child)]
    return []


class PlatformSettings(Section):
    base_url: BaseUrl
    requests_per_second: float | None = Field(None, ge=0)
    threads: int = Field(8, ge=1, le=256)
    daily_budget: float | None = Field(None, ge=0)
    monthly_budget: float | None = Field(None, ge=0)


class TwitterSettings(PlatformSettings):
    base_url: BaseUrl = "https://api.x.com/2"
    bearer_token: Secret = NO_SECRET
    client_id: str = ""
    client_secret: Secret = NO_SECRET
    refresh_token: Secret = NO_SECRET
    consumer_key: Secret = NO_SECRET
    consumer_secret: Secret = NO_SECRET
    access_token: Secret = NO_SECRET
    access_token_secret: Secret = NO_SECRET
    price_per_post: float = Field(0.005, ge=0)
    price_per_user: float = Field(0.010, ge=0)
    price_per_media: float = Field(0.005, ge=0)
    includes_are_billed: bool = True
    post_parameters: dict[str, str] = {}
    user_parameters: dict[str, str] = {}


class MastodonSettings(PlatformSettings):
    base_url: BaseUrl = "https://mastodon.social"
    tokens: dict[str, Secret] = {}


class BlueskySettings(PlatformSettings):
    #: Empty for Bluesky's own hosts, of which there is one for logins and one for anonymous reads.
    base_url: OptionalUrl = ""
    identifier: str = ""
    app_password: Secret = NO_SECRET


class YouTubeSettings(PlatformSettings):
    base_url: BaseUrl = "https://youtube.googleapis.com/youtube/v3"
    api_key: Secret = NO_SECRET
    units_per_day: int = Field(10_000, ge=1)
    searches_per_day: int = Field(100, ge=1)


class FlickrSettings(PlatformSettings):
    base_url: BaseUrl = "https://api.flickr.com/services/rest"
    api_key: Secret = NO_SECRET
    api_secret: Secret = NO_SECRET
    access_token: Secret = NO_SECRET
    access_token_secret: Secret = NO_SECRET


class FacebookSettings(PlatformSettings):
    base_url: BaseUrl = "https://graph.facebook.com/v26.0"
    access_token: Secret = NO_SECRET
    app_secret: Secret = NO_SECRET
    calls_per_hour: int = Field(200, ge=1)


class GooglePlusSettings(PlatformSettings):
    base_url: OptionalUrl = ""
    api_key: Secret = NO_SECRET


class Platforms(Section):
    twitter: TwitterSettings = TwitterSettings()
    mastodon: MastodonSettings = MastodonSettings()
    bluesky: BlueskySettings = BlueskySettings()
    youtube: YouTubeSettings = YouTubeSettings()
    flickr: FlickrSettings = FlickrSettings()
    facebook: FacebookSettings = FacebookSettings()
    google_plus: GooglePlusSettings = GooglePlusSettings()


class WebSettings(Section):
    allow_networks: list[Network] = []
    threads: int = Field(16, ge=1, le=256)
    max_file_mb: float = Field(1000, gt=0)


class FetchSettings(Section):
    user_agent: Annotated[str, AfterValidator(_header_text)] = f"APICrawler/{__version__} (web archiving)"
    timeout_seconds: float = Field(60, gt=0, le=3600)
    max_body_mb: float = Field(32, gt=0)
    attempts: int = Field(10, ge=1, le=1000)
    backoff_seconds: float = Field(1, gt=0)
    ca_file: FilePath | None = None


class TripleStoreSettings(Section):
    """With no URLs, the embedded store is used."""

    query_url: Endpoint = ""
    graph_store_url: Endpoint = ""
    user: str = ""
    password: Secret = NO_SECRET
    bearer_token: Secret = NO_SECRET
    ca_file: FilePath | None = None
    query_seconds: float = Field(30, gt=0)
    max_result_mb: float = Field(64, gt=0)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not self.graph_store_url and (self.query_url or self.user or self.password or self.bearer_token):
            raise ValueError("another store needs graph_store_url, to which the triples go")
        if bool(self.user) != bool(self.password) or (self.user and self.bearer_token):
            raise ValueError("expected user and password, or bearer_token")
        return self


class HeritrixSettings(Section):
    action_dir: str = ""
    url: OptionalUrl = ""
    job: str = ""
    user: str = ""
    password: Secret = NO_SECRET
    ca_file: FilePath | None = None
    fingerprint: str = ""
    queue_url: Endpoint = ""
    links: Literal["outward", "all"] = "outward"

    @property
    def is_set(self) -> bool:
        return bool(self.action_dir or self.url or self.queue_url)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(map(bool, (self.action_dir, self.url, self.queue_url))) > 1:
            raise ValueError("expected only one of action_dir, url and queue_url")
        if any(rest := [self.url, self.job, self.user, self.password]) and not all(rest):
            raise ValueError("its REST API needs all of url, job, user and password")
        return self


def _receiver(url: str) -> str:
    if (cleaned := clean_url(url.strip())) is None or "@" in urlsplit(url).netloc:
        raise ValueError("expected an http(s) URL without a password")
    return cleaned


Event = Literal["spider.ended", "spider.failed", "credential.refused", "budget.spent"]


class WebhookSettings(Section):
    #: By the names that logs and metrics show, since a URL may hold a token.
    urls: dict[str, Annotated[str, AfterValidator(_receiver)]] = {}
    secret: Secret = NO_SECRET
    events: list[Event] = list(get_args(Event))

    @property
    def key(self) -> bytes:
        try:
            return base64.b64decode(self.secret.get_secret_value().removeprefix("whsec_"), validate=True)
        except ValueError:
            return b""

    @model_validator(mode="after")
    def _can_sign(self) -> Self:
        if self.urls and len(self.key) < 24:
            raise ValueError("needs a secret of at least 24 bytes in base64; `openssl rand -base64 32` makes one")
        return self


class OutputSettings(Section):
    rotate_mb: float = Field(1000, gt=0)
    rotate_seconds: float = Field(3600, gt=0)
    operator: str = ""


class AppSettings(Section):
    memory_mb: int = Field(512, ge=LEAST_APP_MEMORY_MB)
    max_memory_mb: int = Field(2048, ge=LEAST_APP_MEMORY_MB, le=10**7)
    max_result_bytes: int = Field(1024, ge=1, le=9_000_000)
    initialize_seconds: float = Field(60, gt=0, le=3600)
    document_seconds: float = Field(10, gt=0, le=3600)
    processes: int = Field(2, ge=1, le=64)

    def memory_for(self, asked_mb: int | None) -> int:
        return min(asked_mb or self.memory_mb, self.max_memory_mb)


class UploadSettings(Section):
    max_seedlists_mb: float = Field(256, gt=0)
    max_data_mb: float = Field(4096, gt=0)
    max_code_mb: float = Field(64, gt=0)


class LogSettings(Section):
    rotate_mb: float = Field(10, gt=0)
    keep: int = Field(5, ge=1)


def _server_url(*schemes: str) -> AfterValidator:
    def check(url: SecretStr) -> SecretStr:
        scheme, is_url, rest = url.get_secret_value().partition("://")
        if url and not (is_url and scheme in schemes):
            raise ValueError(f"expected a URL that begins with {' or '.join(f'{name}://' for name in schemes)}")
        # Otherwise a part of the password is taken for the host or the port, and shown in errors.
        if not re.fullmatch(r"([^@/?#]*@)?[^@]*", rest):
            raise ValueError("in a user name or password, write @ as %40, / as %2F, ? as %3F and # as %23")
        return url

    return AfterValidator(check)


class ClusterSettings(Section):
    """With no URLs, one process does everything, on SQLite."""

    database_url: Annotated[Secret, _server_url("postgresql", "postgres")] = NO_SECRET
    broker_url: Annotated[Secret, _server_url("redis", "rediss")] = NO_SECRET
    claim_seconds: float = Field(30, ge=2, le=3600)

    @property
    def is_set(self) -> bool:
        return bool(self.database_url)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if bool(self.database_url) != bool(self.broker_url):
            raise ValueError("expected both database_url and broker_url")
        return self

    def passwords(self) -> list[str]:
        urls = (self.database_url.get_secret_value(), self.broker_url.get_secret_value())
        return [found for url in urls for found in re.findall(r"(?:://[^:/@]*:(?=.*@)|[?&]password=)([^@&]+)", url)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=ENVIRONMENT_PREFIX, env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    platforms: Platforms = Platforms()
    web: WebSettings = WebSettings()
    triple_store: TripleStoreSettings = TripleStoreSettings()
    heritrix: HeritrixSettings = HeritrixSettings()
    webhooks: WebhookSettings = WebhookSettings()
    fetch: FetchSettings = FetchSettings()
    output: OutputSettings = OutputSettings()
    apps: AppSettings = AppSettings()
    uploads: UploadSettings = UploadSettings()
    logs: LogSettings = LogSettings()
    cluster: ClusterSettings = ClusterSettings()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    def of_platform(self, name: str) -> PlatformSettings | WebSettings:
        return self.web if name == "web" else getattr(self.platforms, name)

    def secrets(self) -> list[str]:
        return _secrets_in(self) + self.cluster.passwords()
