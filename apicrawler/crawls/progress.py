"""What a slice hands to the committer."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from sqlalchemy import Connection

from apicrawler.crawls.results.findings import Subject
from apicrawler.crawls.webhooks.events import Alarm
from apicrawler.fetch.calls import Line
from apicrawler.model import Gap
from apicrawler.outputs.base import Capture, Chunk, Source
from apicrawler.outputs.rows import Rows
from apicrawler.platforms.base import Platform
from apicrawler.store.claims import Claim
from apicrawler.store.database import Record
from apicrawler.store.reply_checks import ReplyCheck
from apicrawler.store.work import Task


def source_of(platform: Platform, crawl: Record, spider: Record) -> Source:
    return Source(
        crawl.name,
        crawl.campaign,
        crawl.suffix,
        platform.name,
        platform.site,
        crawl.spec["strategy"],
        spider.number,
        crawl.start_at,
        spider.started_at,
    )


@dataclass(frozen=True, eq=False)
class Job:
    """One slice of one spider."""

    claim: Claim
    source: Source
    folder: str
    #: Within what an item counts as seen.
    scope: int
    line: Line
    #: Where its outcomes lead on to web pages.
    frontier: Follower | None = None
    #: The kinds of rows that its result files take.
    rows: Sequence[Rows] = ()

    @property
    def name(self) -> str:
        return f"{self.source.suffix}/{self.claim.partition_id}/{self.claim.number}"


@dataclass
class Outcome:
    """All that one attempt at a request changed."""

    task: Task
    #: What the outputs are to write, and then what the WARC got of it.
    capture: Capture | None = None
    records: Chunk | None = None
    new_tasks: list[Task] = field(default_factory=list)
    #: The keys of the new items.
    seen: list[int] = field(default_factory=list)
    items: int = 0
    #: Towards max_items.
    counted: int = 0
    #: In the platform's unit.
    cost: float = 0
    cpu_microseconds: int = 0
    gaps: list[Gap] = field(default_factory=list)
    learned: dict[str, Any] = field(default_factory=dict)
    marks: dict[str, Any] = field(default_factory=dict)
    reply_checks: list[ReplyCheck] = field(default_factory=list)
    #: For the job's frontier: the links of new posts, or what a web request found.
    links: list[str] = field(default_factory=list)
    visit: object = None
    #: For the result files.
    subjects: list[Subject] = field(default_factory=list)

    def warc_place(self) -> tuple[int, int] | None:
        """The file and offset of its first record, once that is appended."""
        return self.records.place if self.records else None


class Follower(Protocol):
    #: Whether its latest commit gave work to another partition.
    has_woken: bool

    def record(self, db: Connection, outcomes: Sequence[Outcome]) -> None:
        """Called inside the commit, and again if that has to be repeated."""

    def committed(self, outcomes: Sequence[Outcome]) -> None: ...


@dataclass(frozen=True)
class Release:
    """The end of a slice."""

    not_before: float = 0
    waits_for: str | None = None
    #: Requests that became due after this time were not tried, and need not wait.
    looked_at: float = 0
    #: Leaves the partition's pending linked pages to the crawl's next spider.
    hand_over: bool = False
    #: The slice's time since its last outcome.
    cpu_microseconds: int = 0
    #: Set if the whole spider has failed.
    error: str | None = None
    alarm: Alarm | None = None
