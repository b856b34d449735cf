"""The tables. A change here needs a migration and a new REVISION. Times are seconds since 1970."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    UniqueConstraint,
)

from apicrawler.store.columns import AnyJson, AnyText

REVISION = "0003"
STATISTICS = ("responses", "items", "outlinks", "triples")

RUNNING, STOPPED, BEING_DELETED, DELETED = "running", "stopped", "being deleted", "deleted"
WAITING, FINISHED, FAILED = "waiting", "finished", "failed"
PENDING, DONE, HANDED_OVER = "pending", "done", "handed over"

metadata = MetaData()


def _id() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _owner(table: str, **options: Any) -> Column[int]:
    return Column(f"{table}_id", BigInteger, ForeignKey(f"{table}s.id"), nullable=False, **options)


def _count(name: str) -> Column[int]:
    return Column(name, BigInteger, nullable=False, default=0)


def _text(name: str, **options: Any) -> Column[str]:
    return Column(name, AnyText, nullable=False, **options)


crawls = Table(
    "crawls",
    metadata,
    _id(),
    # The client's id as text. A deleted crawl gives it up, and its row stays as the record of its files.
    Column("name", AnyText, unique=True),
    _text("campaign", index=True),
    _text("platform"),
    _text("suffix"),
    _text("folder"),
    _text("status"),
    Column("stop_reason", AnyText),
    Column("purge", Boolean, nullable=False, default=False),
    # The locks of the process that runs it, and of a command without which it must not run.
    _text("runner"),
    Column("attendant", AnyText),
    Column("created_at", Double, nullable=False),
    Column("start_at", Double, nullable=False),
    Column("end_at", Double),
    _count("max_items"),
    _count("counted"),
    _count("spiders_started"),
    _count("next_slot"),
    _count("cpu_microseconds"),
    # When the next spider starts; null while one runs.
    Column("due_at", Double),
    *map(_count, STATISTICS),
    Column("spec", AnyJson, nullable=False),
    Index("crawls_due", "status", "runner", "due_at"),
    Index("crawls_attended", "attendant"),
    sqlite_autoincrement=True,
)

# Apart from the crawl, whose row is rewritten by every commit.
parameters = Table("parameters", metadata, _owner("crawl", primary_key=True), Column("terms", AnyJson, nullable=False))

spiders = Table(
    "spiders",
    metadata,
    _id(),
    _owner("crawl"),
    _count("number"),
    _text("status", index=True),
    Column("error", AnyText),
    Column("planned_at", Double, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("ended_at", Double),
    # The bounds on its posts' dates.
    Column("since", Double),
    Column("until", Double),
    # How many web pages it has taken up, towards max_urls.
    _count("pages"),
    Column("results_posted", Boolean, nullable=False, default=False, index=True),
    # Its requests that are pending or handed over, and those that have ended since it started or was resumed.
    _count("to_do"),
    _count("done"),
    Column("resumed_at", Double),
    *map(_count, STATISTICS),
    # When it last ran again at the crawl's end, for the posts of the last period.
    Column("final_pass_at", Double),
    UniqueConstraint("crawl_id", "number"),
    sqlite_autoincrement=True,
)

# How a spider's analysis went: documents by process status, an app's incidents by kind, and what it printed.
analysis_reports = Table(
    "analysis_reports",
    metadata,
    _owner("spider", primary_key=True),
    Column("documents", AnyJson, nullable=False),
    Column("incidents", AnyJson, nullable=False),
    Column("cpu_ms", Double, nullable=False),
    _text("printed"),
)

# A spider's share of work that one slice at a time may claim. It exists while it has pending requests.
partitions = Table(
    "partitions",
    metadata,
    _id(),
    _owner("spider"),
    _text("name"),
    _text("platform"),
    Column("due_at", Double, nullable=False),
    Column("waits_for", AnyText),
    _count("claim"),
    Column("holder", AnyText),
    UniqueConstraint("spider_id", "name"),
    Index("partitions_due", "platform", "due_at"),
    sqlite_autoincrement=True,
)

requests = Table(
    "requests",
    metadata,
    _id(),
    _owner("spider"),
    _text("partition"),
    # For a web page: its host, and the length of the shortest path to it that is known so far.
    _text("host"),
    _count("depth"),
    Column("key", BigInteger, nullable=False),
    _text("target"),
    _text("status"),
    _count("attempts"),
    Column("due_at", Double, nullable=False, default=0),
    # Null once done: only the key is still needed, to notice a repeat.
    Column("body", LargeBinary),
    UniqueConstraint("spider_id", "key"),
    Index("requests_queue", "spider_id", "status", "partition", "host", "depth", "id"),
)
#: PostgreSQL finds a spider's requests by an index only if the query names their key or their status.
IN_ANY_STATE = requests.c.status > ""

# Scope 0 is the whole crawl. A spider that observes its targets again has its number as its scope.
seen = Table(
    "seen",
    metadata,
    Column("crawl_id", BigInteger, primary_key=True),
    Column("scope", BigInteger, primary_key=True),
    Column("key", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# What a crawl's strategy has learned, and its marks.
memory = Table(
    "memory",
    metadata,
    _owner("crawl", primary_key=True),
    _text("name", primary_key=True),
    Column("value", AnyJson, nullable=False),
)

# A running spider's marks. They move to `memory` when everything for their target is done.
staged_marks = Table(
    "staged_marks",
    metadata,
    _owner("spider", primary_key=True),
    _text("name", primary_key=True),
    _text("target"),
    Column("value", AnyJson, nullable=False),
)

# The posts whose replies later spiders request again. The key is the post's takedown key.
reply_checks = Table(
    "reply_checks",
    metadata,
    _owner("crawl", primary_key=True),
    Column("key", BigInteger, primary_key=True),
    _text("target"),
    Column("post", LargeBinary, nullable=False),
    Column("collected_at", Double, nullable=False),
    Column("checked_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
)

gaps = Table(
    "gaps",
    metadata,
    _id(),
    _owner("spider"),
    _text("reason"),
    _text("message"),
    _text("target"),
    Column("since", Double),
    Column("until", Double),
    # Resuming the spider takes up this work again, and removes the gap.
    Column("resumable", Boolean, nullable=False, default=False),
    Index("gaps_of_target", "spider_id", "target"),
)

files = Table(
    "files",
    metadata,
    _id(),
    _owner("spider", index=True),
    _text("output"),
    # From the folder of all crawls.
    _text("path"),
    _count("length"),
    Column("created_at", Double, nullable=False),
    # The process that has it open; null once it is finished.
    Column("writer", AnyText, index=True),
    # Set when it is finished.
    Column("sha256", AnyText),
    # True while the length and the hash are those of a draft that has yet to take the file's place; else null.
    Column("swapping", Boolean, index=True),
    sqlite_autoincrement=True,
)

limits = Table(
    "limits",
    metadata,
    _text("platform", primary_key=True),
    _text("credential", primary_key=True),
    _text("bucket", primary_key=True),
    Column("state", AnyJson, nullable=False),
)

# What each credential has spent, in its platform's unit.
usage = Table(
    "usage",
    metadata,
    _text("platform", primary_key=True),
    _text("credential", primary_key=True),
    _text("day", primary_key=True),
    Column("amount", Double, nullable=False),
)

# How far a file has been delivered to a consumer. The row goes once the file is finished and all of it has arrived.
deliveries = Table(
    "deliveries",
    metadata,
    _id(),
    _text("consumer", index=True),
    _owner("file", index=True),
    _count("offset"),
    sqlite_autoincrement=True,
)

# Graphs to be replaced in a triple store, in this order. No triples means to drop the graph.
replacements = Table(
    "replacements",
    metadata,
    _id(),
    _text("consumer", index=True),
    _text("graph"),
    Column("ntriples", LargeBinary, nullable=False),
)

# Graphs that come from no file, such as crawl specifications. A rebuilt store gets them from here.
kept_graphs = Table(
    "kept_graphs", metadata, _text("graph", primary_key=True), Column("ntriples", LargeBinary, nullable=False)
)

consumers = Table(
    "consumers",
    metadata,
    _text("name", primary_key=True),
    _count("delivered"),
    Column("succeeded_at", Double),
    Column("failed_at", Double),
    Column("error", AnyText),
)

rejections = Table(
    "rejections",
    metadata,
    _id(),
    _text("consumer", index=True),
    _text("graph"),
    _text("item"),
    _text("reason"),
    Column("at", Double, nullable=False),
)

# The URLs that have gone to Heritrix, as hashes.
sent_urls = Table(
    "sent_urls",
    metadata,
    _text("campaign", primary_key=True),
    Column("key", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

# A crawl's latest visit to each URL, and its latest capture with a body, which an earlier spider may have made.
pages = Table(
    "pages",
    metadata,
    _owner("crawl", primary_key=True),
    Column("key", BigInteger, primary_key=True),
    Column("spider_id", BigInteger, nullable=False),
    _text("url"),
    _text("outcome"),
    Column("is_page", Boolean, nullable=False),
    Column("visited_at", Double, nullable=False),
    Column("record_id", AnyText),
    Column("captured_at", Double),
    Column("digest", AnyText),
    Column("file_id", BigInteger),
    Column("offset", BigInteger),
    Column("size", BigInteger),
    Column("content_type", AnyText),
    Column("etag", AnyText),
    Column("last_modified", AnyText),
    Column("leads", LargeBinary),
    Index("pages_listed", "crawl_id", "is_page", "spider_id", "visited_at", "key"),
)

# Hashes of the posts, accounts and pages that were taken down, and are kept out of later runs.
forgotten = Table("forgotten", metadata, Column("key", BigInteger, primary_key=True), sqlite_with_rowid=False)

# Webhooks that have not arrived yet.
notices = Table(
    "notices",
    metadata,
    _id(),
    _text("receiver"),
    _text("event_id"),
    Column("body", LargeBinary, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    _count("attempts"),
    Index("notices_due", "receiver", "due_at"),
    sqlite_autoincrement=True,
)

# What many slices may run into, and is announced once.
announced = Table("announced", metadata, _text("key", primary_key=True), Column("at", Double, nullable=False))

# The rest is used by a cluster only.

# Its id, and what the daemon tells the workers of its settings.
cluster = Table("cluster", metadata, _text("name", primary_key=True), Column("value", AnyJson, nullable=False))

# Claims and open files are a worker's for as long as it has its row. The times are the database's.
workers = Table(
    "workers",
    metadata,
    _text("name", primary_key=True),
    _text("host"),
    _count("pid"),
    _text("version"),
    Column("platforms", AnyJson, nullable=False),
    _count("threads"),
    Column("started_at", Double, nullable=False),
    Column("seen_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    # Why it cannot store anything at present, if so.
    Column("trouble", AnyText),
)

# What is set aside from a credential's budget for calls under way.
holds = Table(
    "holds",
    metadata,
    _text("platform", primary_key=True),
    _text("credential", primary_key=True),
    Column("state", AnyJson, nullable=False),
)

# The web hosts that were asked of late. The times have no index, which every request would have to update.
hosts = Table(
    "hosts",
    metadata,
    _text("name", primary_key=True),
    Column("state", AnyJson, nullable=False),
    Column("paused_until", Double, nullable=False),
    Column("busy_until", Double, nullable=False),
)

# Each process's latest transaction. It tells whether a commit that got no answer took place.
commits = Table("commits", metadata, _text("process", primary_key=True), _count("serial"))
