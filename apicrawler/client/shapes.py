"""The main keys of the daemon's replies, for type checkers. A reply is a plain dict, and may have more."""

from typing import Any, Literal, NamedTuple, TypedDict

CrawlId = str | int
Json = dict[str, Any]


class Statistics(TypedDict):
    total_responses: int
    total_items: int
    total_outlinks: int
    total_triples: int


class Gap(TypedDict):
    reason: str
    message: str
    target: str | None
    since: str
    until: str


class Spider(TypedDict):
    id: int
    status: Literal["waiting", "running", "finished", "stopped", "failed"]
    error: str | None
    waiting_reason: str | None
    waiting_until: str
    output_warc: str | None
    warcs: list[str]
    dates: dict[str, str]
    statistics: Statistics
    gaps: list[Gap]
    total_gaps: int
    results_posted: bool


class _Described(TypedDict):
    campaign_id: str | int
    platform: str
    strategy: str
    parameters: list[str]
    dates: dict[str, str]
    period: str | float | None
    timezone: str
    max_items: int
    options: Json
    total_spiders: int | None


class Crawl(_Described):
    id: CrawlId
    status: Literal["running", "stopped", "being deleted", "deleted"]
    stop_reason: Literal["ended", "failed", "ordered", "max_items", "interrupted"] | None
    counted_items: int
    statistics: Statistics
    package: Json | None
    created_by: str | None
    graph: str
    folder: str
    imported: bool
    spiders: list[Spider]


class Cost(TypedDict):
    amount: float | None
    unit: str
    basis: str
    max_items_notice: str | None


class Plan(_Described):
    id: CrawlId | None
    max_cost: Cost


class Item(TypedDict):
    platform: str
    id: str
    url: str
    created: str | None
    author_id: str | None
    author: str | None
    text: str
    links: list[str]


class QueryResult(NamedTuple):
    body: bytes
    #: False if some triples had not reached the store.
    is_current: bool
