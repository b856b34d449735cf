"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "announced",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.create_table(
        "consumers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("delivered", sa.BigInteger(), nullable=False),
        sa.Column("succeeded_at", sa.Double(), nullable=True),
        sa.Column("failed_at", sa.Double(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "crawls",
        sa.Column("id", _ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("suffix", sa.Text(), nullable=False),
        sa.Column("folder", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("stop_reason", sa.Text(), nullable=True),
        sa.Column("purge", sa.Boolean(), nullable=False),
        sa.Column("runner", sa.Text(), nullable=False),
        sa.Column("attendant", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("start_at", sa.Double(), nullable=False),
        sa.Column("end_at", sa.Double(), nullable=True),
        sa.Column("max_items", sa.BigInteger(), nullable=False),
        sa.Column("counted", sa.BigInteger(), nullable=False),
        sa.Column("spiders_started", sa.BigInteger(), nullable=False),
        sa.Column("next_slot", sa.BigInteger(), nullable=False),
        sa.Column("cpu_microseconds", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=True),
        sa.Column("responses", sa.BigInteger(), nullable=False),
        sa.Column("items", sa.BigInteger(), nullable=False),
        sa.Column("outlinks", sa.BigInteger(), nullable=False),
        sa.Column("triples", sa.BigInteger(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_index("crawls_attended", "crawls", ["attendant"], unique=False)
    op.create_index("crawls_due", "crawls", ["status", "runner", "due_at"], unique=False)
    op.create_index(op.f("ix_crawls_campaign"), "crawls", ["campaign"], unique=False)
    op.create_table(
        "forgotten",
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "kept_graphs",
        sa.Column("graph", sa.Text(), nullable=False),
        sa.Column("ntriples", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("graph"),
    )
    op.create_table(
        "limits",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("credential", sa.Text(), nullable=False),
        sa.Column("bucket", sa.Text(), nullable=False),
        sa.Column("state", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("platform", "credential", "bucket"),
    )
    op.create_table(
        "notices",
        sa.Column("id", _ID, nullable=False),
        sa.Column("receiver", sa.Text(), nullable=False),
        sa.Column("event_id", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("notices_due", "notices", ["receiver", "due_at"], unique=False)
    op.create_table(
        "rejections",
        sa.Column("id", _ID, nullable=False),
        sa.Column("consumer", sa.Text(), nullable=False),
        sa.Column("graph", sa.Text(), nullable=False),
        sa.Column("item", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_rejections_consumer"), "rejections", ["consumer"], unique=False)
    op.create_table(
        "replacements",
        sa.Column("id", _ID, nullable=False),
        sa.Column("consumer", sa.Text(), nullable=False),
        sa.Column("graph", sa.Text(), nullable=False),
        sa.Column("ntriples", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_replacements_consumer"), "replacements", ["consumer"], unique=False)
    op.create_table(
        "seen",
        sa.Column("crawl_id", sa.BigInteger(), nullable=False),
        sa.Column("scope", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("crawl_id", "scope", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sent_urls",
        sa.Column("campaign", sa.Text(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("campaign", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "usage",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("credential", sa.Text(), nullable=False),
        sa.Column("day", sa.Text(), nullable=False),
        sa.Column("amount", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("platform", "credential", "day"),
    )
    op.create_table(
        "memory",
        sa.Column("crawl_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["crawl_id"], ["crawls.id"]),
        sa.PrimaryKeyConstraint("crawl_id", "name"),
    )
    op.create_table(
        "pages",
        sa.Column("crawl_id", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("spider_id", sa.BigInteger(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("is_page", sa.Boolean(), nullable=False),
        sa.Column("visited_at", sa.Double(), nullable=False),
        sa.Column("record_id", sa.Text(), nullable=True),
        sa.Column("captured_at", sa.Double(), nullable=True),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("file_id", sa.BigInteger(), nullable=True),
        sa.Column("offset", sa.BigInteger(), nullable=True),
        sa.Column("size", sa.BigInteger(), nullable=True),
        sa.Column("content_type", sa.Text(), nullable=True),
        sa.Column("etag", sa.Text(), nullable=True),
        sa.Column("last_modified", sa.Text(), nullable=True),
        sa.Column("leads", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["crawl_id"], ["crawls.id"]),
        sa.PrimaryKeyConstraint("crawl_id", "key"),
    )
    op.create_index("pages_listed", "pages", ["crawl_id", "is_page", "spider_id", "visited_at", "key"], unique=False)
    op.create_table(
        "parameters",
        sa.Column("crawl_id", sa.BigInteger(), nullable=False),
        sa.Column("terms", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["crawl_id"], ["crawls.id"]),
        sa.PrimaryKeyConstraint("crawl_id"),
    )
    op.create_table(
        "spiders",
        sa.Column("id", _ID, nullable=False),
        sa.Column("crawl_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("planned_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=True),
        sa.Column("since", sa.Double(), nullable=True),
        sa.Column("until", sa.Double(), nullable=True),
        sa.Column("pages", sa.BigInteger(), nullable=False),
        sa.Column("results_posted", sa.Boolean(), nullable=False),
        sa.Column("to_do", sa.BigInteger(), nullable=False),
        sa.Column("done", sa.BigInteger(), nullable=False),
        sa.Column("resumed_at", sa.Double(), nullable=True),
        sa.Column("responses", sa.BigInteger(), nullable=False),
        sa.Column("items", sa.BigInteger(), nullable=False),
        sa.Column("outlinks", sa.BigInteger(), nullable=False),
        sa.Column("triples", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["crawl_id"], ["crawls.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("crawl_id", "number"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_spiders_results_posted"), "spiders", ["results_posted"], unique=False)
    op.create_index(op.f("ix_spiders_status"), "spiders", ["status"], unique=False)
    op.create_table(
        "analysis_reports",
        sa.Column("spider_id", sa.BigInteger(), nullable=False),
        sa.Column("documents", sa.JSON(), nullable=False),
        sa.Column("incidents", sa.JSON(), nullable=False),
        sa.Column("cpu_ms", sa.Double(), nullable=False),
        sa.Column("printed", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["spider_id"], ["spiders.id"]),
        sa.PrimaryKeyConstraint("spider_id"),
    )
    op.create_table(
        "files",
        sa.Column("id", _ID, nullable=False),
        sa.Column("spider_id", sa.BigInteger(), nullable=False),
        sa.Column("output", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("length", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("writer", sa.Text(), nullable=True),
        sa.Column("sha256", sa.Text(), nullable=True),
        sa.Column("swapping", sa.Boolean(), nullable=True),
        sa.ForeignKeyConstraint(["spider_id"], ["spiders.id"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_files_spider_id"), "files", ["spider_id"], unique=False)
    op.create_index(op.f("ix_files_swapping"), "files", ["swapping"], unique=False)
    op.create_index(op.f("ix_files_writer"), "files", ["writer"], unique=False)
    op.create_table(
        "gaps",
        sa.Column("id", _ID, nullable=False),
        sa.Column("spider_id", sa.BigInteger(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("since", sa.Double(), nullable=True),
        sa.Column("until", sa.Double(), nullable=True),
        sa.Column("resumable", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["spider_id"], ["spiders.id"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("gaps_of_target", "gaps", ["spider_id", "target"], unique=False)
    op.create_table(
        "partitions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("spider_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("waits_for", sa.Text(), nullable=True),
        sa.Column("claim", sa.BigInteger(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(["spider_id"], ["spiders.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("spider_id", "name"),
        sqlite_autoincrement=True,
    )
    op.create_index("partitions_due", "partitions", ["platform", "due_at"], unique=False)
    op.create_table(
        "requests",
        sa.Column("id", _ID, nullable=False),
        sa.Column("spider_id", sa.BigInteger(), nullable=False),
        sa.Column("partition", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("depth", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(["spider_id"], ["spiders.id"]),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("spider_id", "key"),
    )
    op.create_index(
        "requests_queue", "requests", ["spider_id", "status", "partition", "host", "depth", "id"], unique=False
    )
    op.create_table(
        "staged_marks",
        sa.Column("spider_id", sa.BigInteger(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("value", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["spider_id"], ["spiders.id"]),
        sa.PrimaryKeyConstraint("spider_id", "name"),
    )
    op.create_table(
        "deliveries",
        sa.Column("id", _ID, nullable=False),
        sa.Column("consumer", sa.Text(), nullable=False),
        sa.Column("file_id", sa.BigInteger(), nullable=False),
        sa.Column("offset", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["file_id"], ["files.id"]),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(op.f("ix_deliveries_consumer"), "deliveries", ["consumer"], unique=False)
    op.create_index(op.f("ix_deliveries_file_id"), "deliveries", ["file_id"], unique=False)
