"""The shapes of the JSON replies, for /openapi.json. Tests hold real replies against them."""

from datetime import datetime
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from pydantic import Field

Id = str | int | float
Date = Annotated[
    str,
    Field(
        pattern="^([0-9]{4}-[0-9]{2}-[0-9]{2}_[0-9]{2}:[0-9]{2}:[0-9]{2}|None)$",
        description='In UTC, or "None" if there is none.',
    ),
]
CrawlStatus = Literal["running", "stopped", "being deleted", "deleted"]
SpiderStatus = Literal["waiting", "running", "finished", "stopped", "failed"]
Environment = Literal["live", "sandbox"]


class Problem(TypedDict):
    """`code` is stable, and `message` is for people. `fields` says what is wrong with each bad field."""

    code: str
    message: str
    fields: NotRequired[dict[str, str]]


# Not a tuple, since Schemathesis 4.32 cannot read prefixItems in a reply's schema.
Failure = Annotated[
    list[Literal["error"] | Problem],
    Field(min_length=2, max_length=2, description='The word "error", and then the problem.'),
]


class Health(TypedDict):
    status: Literal["ok"]
    problem: None
    version: str


# Crawls and spiders


class Statistics(TypedDict):
    total_responses: int
    total_items: int
    total_outlinks: int
    total_triples: int


class Dates(TypedDict):
    start_date: Date
    end_date: Date


class SpiderDates(Dates):
    actual_start_date: Date
    actual_end_date: Date


class Reason(TypedDict):
    reason: str
    message: str


class Gap(Reason):
    """What was not collected, and why."""

    target: str | None
    since: Date
    until: Date


class CrawlGap(Gap):
    spider: int


_Timed = TypedDict("_Timed", {"running time in seconds": float | None})


class Spider(_Timed):
    """One run of a crawl. `gaps` holds the first 100."""

    id: int
    status: SpiderStatus
    error: str | None
    waiting_reason: str | None
    waiting_until: Date
    output_warc: str | None
    warcs: list[str]
    dates: SpiderDates
    statistics: Statistics
    gaps: list[Gap]
    total_gaps: int
    documents: dict[str, int]
    results_posted: bool


class LeftOut(TypedDict):
    part: str
    platform: str
    reason: str


class PackagePart(TypedDict):
    name: str
    part: str
    left_out: list[LeftOut]


class Seeds(TypedDict):
    sha1: str
    total: int
    duplicates: int
    skipped_lines: list[int]


class _Checked(TypedDict):
    campaign_id: Id
    platform: str
    strategy: str
    parameters: list[str]
    dates: Dates
    period: str | float | None
    timezone: str
    max_items: int
    options: dict[str, Any]
    analysis: dict[str, Any] | None
    environment: Environment
    package: PackagePart | None


class CrawlSummary(_Checked):
    id: Id
    status: CrawlStatus
    stop_reason: str | None
    seed_list: NotRequired[str]
    seeds: NotRequired[Seeds]
    counted_items: int
    follow_links: bool | dict[str, Any]
    created_by: str | None
    graph: str
    statistics: Statistics


class Crawl(CrawlSummary):
    """`spiders` holds the 100 around now. `total_spiders` is null while it repeats without an end."""

    folder: str
    imported: bool
    total_spiders: int | None
    spiders: list[Spider]


class PlannedSpider(TypedDict):
    id: int
    status: Literal["waiting"]
    dates: Dates


class Cost(TypedDict):
    """The most that a crawl can cost. `amount` is null if nothing bounds it."""

    amount: float | None
    unit: str
    basis: str
    daily_budget: float | None
    monthly_budget: float | None
    max_items_notice: str | None


class PlannedCrawl(_Checked):
    """What a dry run would have created."""

    id: Id | None
    dry_run: Literal[True]
    seed_list: dict[str, Any] | None
    seed_column: str | None
    seed_first_line: int | None
    seed_sheet: str | None
    follow_links: dict[str, Any] | None
    total_spiders: int | None
    spiders: list[PlannedSpider]
    max_cost: Cost


class Window(TypedDict):
    since: Date
    until: Date
    complete: bool
    gaps: list[Reason]


class Coverage(TypedDict):
    target: str
    complete: bool
    limits: list[Reason]
    windows: list[Window]


class ThrottledHost(TypedDict):
    host: str
    reason: str
    until: Date


class SpiderError(TypedDict):
    spider: int
    message: str


class Overview(TypedDict):
    """`spiders` counts them by status, and `gaps` by reason."""

    id: Id
    status: CrawlStatus
    stop_reason: str | None
    environment: Environment
    created_by: str | None
    spiders: dict[str, int]
    statistics: Statistics
    running_seconds: float
    cpu_seconds: float
    urls_to_do: int
    seconds_left: int | None
    queue_number: int | None
    waiting_reason: str | None
    waiting_until: Date
    throttled_hosts: list[ThrottledHost]
    errors: list[SpiderError]
    gaps: dict[str, int]


# Campaigns


class Campaign(TypedDict):
    id: str
    status: Literal["running", "stopped"]
    total_crawls: int
    running_crawls: int
    platforms: list[str]
    statistics: Statistics
    total_gaps: int


class CampaignWithCrawls(Campaign):
    crawls: list[CrawlSummary]


class StoppedCrawls(TypedDict):
    stopped: list[Id]


class Change(TypedDict):
    old: int | str
    new: int | str


class AppliedCrawl(TypedDict):
    id: str
    action: str
    status: CrawlStatus | None
    stop_reason: str | None
    changes: dict[str, Change]
    max_cost: Cost | None


class AppliedCampaign(TypedDict):
    id: str
    dry_run: bool
    crawls: list[AppliedCrawl]


# What was collected


class Item(TypedDict):
    platform: str
    id: str
    url: str
    created: datetime | None
    author_id: str | None
    author: str | None
    text: str
    links: list[str]


class File(TypedDict):
    name: str
    output: str
    size: int
    sha256: str | None
    url: str


class Step(TypedDict):
    date: Date
    count: int


class Tally(TypedDict):
    value: str
    count: int


class Sample(TypedDict):
    url: str
    author: str | None
    created: Date
    text: str


class Insights(TypedDict):
    """`complete` says whether every item was read."""

    posts_over_time: list[Step]
    step_seconds: int
    top_links: list[Tally]
    top_tags: list[Tally]
    top_authors: list[Tally]
    sample: list[Sample]
    items_read: int
    complete: bool


# Platforms and their credentials


class Quota(TypedDict):
    credential: str
    bucket: str
    remaining: int | None
    until: Date
    parked_for: str | None


class Queue(TypedDict):
    running: int
    ready: int
    waiting: int


class Strategy(TypedDict):
    """`options` has a JSON Schema for each option."""

    summary: str
    parameters: Literal["terms", "targets"]
    options: dict[str, dict[str, Any]]


class Platform(TypedDict):
    name: str
    title: str
    strategies: dict[str, Strategy]
    has_credentials: bool
    workers: Annotated[int | None, Field(description="How many take its work; null without a cluster.")]
    default_max_items: int
    queue: Queue
    quota: list[Quota]


class Balance(TypedDict):
    used: float
    budget: float | None
    left: float | None
    resets_at: Date


class Account(TypedDict):
    platform: str
    credential: str
    unit: str
    monthly: Balance
    daily: Balance
    quota: list[Quota]
