"""What a platform and its strategies provide. Everything else is done once, by the runner."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from msgspec import Struct
from pydantic import BaseModel, ConfigDict, Field, create_model

from apicrawler.config import ENVIRONMENT_PREFIX, PlatformSettings
from apicrawler.fetch.budgets import Budget, Price
from apicrawler.fetch.calls import Call
from apicrawler.fetch.fetcher import Filters
from apicrawler.fetch.limits import Allowance, Limit
from apicrawler.fetch.logins import Login
from apicrawler.model import CoverageLimit, Item, LocalFile, Page, Post, Request, Response

if TYPE_CHECKING:
    from apicrawler.platforms.pruning import Layout


class Options(BaseModel):
    """The options that every strategy takes."""

    model_config = ConfigDict(extra="forbid")

    include_non_public: bool = Field(False, description="Also archive posts that only the credential's owner may see.")


class PostOptions(Options):
    since: str | None = Field(None, description="Collect only posts from this date on.")
    until: str | None = Field(None, description="Collect only posts from before this date.")
    comments: bool = Field(False, description="Also collect the replies under each post.")


#: In a crawl's memory: the time by the platform's clock when ours was last found to be behind it.
THEIR_TIME = "their time"


class Query(Struct, frozen=True):
    """All that a strategy knows when a spider starts."""

    parameters: list[str]
    options: Mapping[str, Any] = {}
    now: float = 0
    #: The bounds on the posts' dates. The runner drops posts outside them, so a strategy need only come close.
    since: float | None = None
    until: float | None = None
    #: What the crawl's earlier spiders learned, and their marks.
    memory: Mapping[str, Any] = {}
    #: What the platform tells its strategies about its configuration.
    context: Mapping[str, Any] = {}

    @property
    def dates(self) -> dict[str, Any]:
        """Its times, in a form that can travel in a request's state."""
        known = {THEIR_TIME: self.memory[THEIR_TIME]} if THEIR_TIME in self.memory else {}
        return {"now": self.now, "since": self.since, "until": self.until, **known}


class Strategy(ABC):
    summary: ClassVar[str]
    options: ClassVar[type[Options]] = PostOptions
    #: Whether the parameters are the terms of one query. Otherwise each is a target.
    is_search: ClassVar[bool] = False
    #: Whether each spider collects the same items again, to see how they change.
    observes: ClassVar[bool] = False
    #: Whether the parameters are paths on this machine. They arrive absolute, from the command or from uploads.
    reads_files: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        """Give every search the option `match`, which the runner implements."""
        if cls.is_search and "match" not in cls.options.model_fields:
            description = "all: the parameters are the terms of one query. any: each parameter is a query of its own."
            match_field: Any = (Literal["all", "any"], Field("all", description=description))
            cls.options = create_model(cls.options.__name__, __base__=cls.options, match=match_field)

    @abstractmethod
    def check(self, parameter: str) -> object:
        """Raises ValueError, saying what was expected, if this cannot be a target or a term."""

    @abstractmethod
    def start(self, query: Query) -> Page:
        """A spider's first requests, in `follow`."""

    @abstractmethod
    def parse(self, request: Request, response: Response) -> Page:
        """Reads any reply, or raises the Setback that it means."""

    def earliest(self, options: Mapping[str, Any], now: float) -> float | None:
        """How far back a spider reaches when it is given no start, if that is not to the beginning."""
        return None

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        """Return what the platform can omit undetectably from a crawl with `options`. Coverage reports it."""
        return []

    def has_separate_queries(self, options: Mapping[str, Any]) -> bool:
        """Return whether this is a search in which each parameter is a query of its own."""
        return self.is_search and options.get("match") == "any"

    def has_single_query(self, options: Mapping[str, Any]) -> bool:
        """Return whether this is a search in which all parameters form one query."""
        return self.is_search and not self.has_separate_queries(options)

    def targets(self, parameters: list[str], options: Mapping[str, Any]) -> list[str]:
        """The names under which requests and gaps are filed."""
        return [search_target(parameters)] if self.has_single_query(options) else parameters


class WithImporters(Mapping[str, Strategy]):
    """A platform's strategies, and those behind `apicrawler import`, which are found by name but not listed."""

    def __init__(self, listed: Mapping[str, Strategy], importers: Mapping[str, Strategy]) -> None:
        self._listed, self._all = listed, {**listed, **importers}

    def __getitem__(self, name: str) -> Strategy:
        return self._all[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed)

    def __len__(self) -> int:
        return len(self._listed)


def search_target(terms: list[str]) -> str:
    return " ".join(terms)


class CommentStrategy(Strategy):
    """A platform's `comments`. Through it, its other strategies take `options.comments`."""

    @abstractmethod
    def under(self, post: Post, query: Query) -> Page:
        """The first requests for the replies to a post that is in hand. The query has no parameters or memory."""


class Plan(Struct, frozen=True):
    """A crawl whose cost is asked for."""

    strategy: str
    parameters: list[str]
    options: Mapping[str, Any]
    #: 0 for no bound.
    max_items: int
    #: How often it runs, the final pass included. None if it repeats until it is stopped.
    spiders: int | None

    @property
    def query_count(self) -> int:
        """For a search, the number of its queries."""
        return len(self.parameters) if self.options.get("match") == "any" else 1


class Estimate(Struct, frozen=True):
    #: None if nothing bounds it.
    amount: float | None
    #: How it was reckoned, in a sentence.
    basis: str


class Platform(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    site: ClassVar[str]
    #: The hosts of its own pages, less any www., m. or mobile. With none, it is the host of the item that links.
    own_hosts: ClassVar[tuple[str, ...]] = ()
    #: How paths begin that hold media on those hosts.
    media_paths: ClassVar[tuple[str, ...]] = ()
    strategies: ClassVar[Mapping[str, Strategy]]
    default_max_items: ClassVar[int] = 0
    #: Whether max_items counts every object returned, and not just the new ones.
    bills_reads: ClassVar[bool] = False
    #: The minimum age in seconds of a post that its listings are certain to return.
    indexing_delay: ClassVar[float] = 0
    #: What prices and budgets are in, and where a budget's days begin.
    unit: ClassVar[str] = "calls"
    day_zone: ClassVar[str] = "UTC"
    #: The values of `Request.step` with which other strategies request a profile that `users` can parse.
    profile_lookup_steps: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: PlatformSettings) -> None:
        self.settings = settings

    @property
    @abstractmethod
    def takedown_rules(self) -> Layout:
        """Where responses have the ids of posts and accounts. Define it as a class attribute."""

    def parse_context_items(self, request: Request, response: Response) -> list[Item]:
        """Return the profiles and posts that `response` archives without collecting them, so a takedown finds them.

        Like `Strategy.parse`, it may raise for an error response.
        """
        if request.step not in self.profile_lookup_steps:
            return []
        return self.strategies["users"].parse(request, response).items

    # Checking a crawl

    def has_credentials(self) -> bool:
        return bool(self.settings.secrets())

    def missing_credential(self, strategy: str, options: Mapping[str, Any]) -> str | None:
        """What such a crawl needs and does not have, and where to put it."""
        return None

    def where_to_put(self, key: str) -> str:
        variable = f"{ENVIRONMENT_PREFIX}PLATFORMS__{self.name}__{key}".upper()
        return f"set {key} under [platforms.{self.name}] in config/apicrawler.toml, or {variable} in the environment"

    def problems(self, strategy: str, parameters: list[str], options: Mapping[str, Any]) -> dict[str, str]:
        """Bad fields, for what no single parameter or option shows."""
        return {}

    def context(self) -> dict[str, Any]:
        """What strategies may know of the configuration. Never a secret."""
        return {}

    # Sending

    def read_file(self, request: Request) -> LocalFile | None:
        """For a request that imports, what it reads; None for one that is to be sent. May raise a Setback."""
        return None

    def log_in(self, request: Request, login: Login) -> None:
        """Called before each `sign`, where tokens come from a login. May raise a Setback."""
        return

    @abstractmethod
    def sign(self, request: Request) -> Call:
        """Credentials join here, just before sending."""

    def session_expired(self, call: Call, response: Response) -> bool:
        """Whether the reply says that the call's token is spent. If so, the next `log_in` must renew it."""
        return False

    def secrets(self) -> list[str]:
        """The credentials, and whatever is derived from them."""
        return self.settings.secrets()

    def get_secrets_by_server(self) -> dict[str, list[str]]:
        """Return `secrets()` by the origin that receives them. The empty key means all of the platform's servers."""
        return {"": self.secrets()}

    def scrub(self, body: bytes) -> bytes:
        """Removes credentials that only their place in a reply gives away. Known ones are removed anyway."""
        return body

    def withhold(self, body: bytes) -> bytes | None:
        """The body without its non-public posts, or None if it has none."""
        return None

    def filters(self, options: Mapping[str, Any]) -> Filters:
        """What a crawl with these options takes out of replies, by the name that a WARC record gives it."""
        return {} if options.get("include_non_public") else {"non-public posts": self.withhold}

    # Limits and cost

    @abstractmethod
    def limit(self, request: Request) -> Limit: ...

    def limits(self) -> list[Limit]:
        """The configured credentials' buckets that are worth showing before their first use."""
        return [self.limit(request) for request in self.probes().values()] if self.has_credentials() else []

    def allowance(self, response: Response) -> Allowance | None:
        return None

    def narrow(self, request: Request, room: int) -> tuple[Request, Request | None]:
        """The request cut down to about `room` items, and one for the rest if paging will not bring it."""
        return request, None

    def get_cheaper_request(self, request: Request) -> Request | None:
        """Return a substitute for `request`, whose worst-case cost exceeds the budget even after `narrow`, or None."""
        return None

    def price(self, request: Request) -> Price:
        return Price()

    def budget(self) -> Budget:
        return Budget(self.name, self.unit, self.day_zone, self.settings.daily_budget, self.settings.monthly_budget)

    def most_cost(self, plan: Plan) -> Estimate:
        return Estimate(None, f"{self.title} charges nothing for calls. Their number depends on what is found.")

    # Trying the credentials

    @abstractmethod
    def probes(self) -> dict[str, Request]:
        """The cheapest call for each configured credential, by the name of its setting."""

    def get_credential_notices(self) -> list[str]:
        """Return warnings about the configured credentials, such as an end date. `apicrawler check` prints them."""
        return []

    @abstractmethod
    def judge(self, request: Request, response: Response) -> None:
        """Raises the Setback that the reply to a probe means, if any."""
