"""Where PostgreSQL's indexes differ from those in the schema."""

from sqlalchemy import Connection

# A B-tree entry holds 2,700 bytes, so these columns are unique by their digests. Each is last in its table's key.
LONG_KEYS = {
    "memory": ("crawl_id", "name"),
    "staged_marks": ("spider_id", "name"),
    "kept_graphs": ("graph",),
    "announced": ("key",),
    "sent_urls": ("key", "campaign"),
}

_CHANGES = (
    # Of the indexes on a table that grows fast, only one fits each query. The planner's statistics are from before a
    # spider began, so it expects one row of any index that starts with the spider, and might read a million.
    "ALTER TABLE requests DROP CONSTRAINT requests_pkey, DROP CONSTRAINT requests_spider_id_key_key",
    "CREATE UNIQUE INDEX requests_by_key ON requests (spider_id, key) WHERE key IS NOT NULL",
    "DROP INDEX requests_queue, pages_listed",
    "CREATE INDEX requests_queue ON requests (spider_id, status, partition, host, depth, id) WHERE status IS NOT NULL",
    "CREATE INDEX pages_listed ON pages (crawl_id, spider_id, visited_at, key) WHERE is_page",
    # Its check could use neither index, and would read all requests for each spider that is purged.
    "ALTER TABLE requests DROP CONSTRAINT requests_spider_id_fkey",
    # Hash indexes take text of any length.
    "ALTER TABLE crawls DROP CONSTRAINT crawls_name_key, ADD CONSTRAINT crawls_named EXCLUDE USING hash (name WITH =)",
    "DROP INDEX ix_crawls_campaign, gaps_of_target",
    "CREATE INDEX ix_crawls_campaign ON crawls USING hash (campaign)",
    "CREATE INDEX kept_graphs_named ON kept_graphs USING hash (graph)",
    "CREATE INDEX gaps_of_target ON gaps USING hash (target)",
    "CREATE INDEX gaps_of_spider ON gaps (spider_id)",
    # Statistics quote samples, which would outlast a takedown.
    "ALTER TABLE pages ALTER url SET STATISTICS 0, ALTER leads SET STATISTICS 0",
    "ALTER TABLE requests ALTER body SET STATISTICS 0",
    "ALTER TABLE reply_checks ALTER post SET STATISTICS 0",
    "ALTER TABLE rejections ALTER item SET STATISTICS 0, ALTER reason SET STATISTICS 0",
    "ALTER TABLE analysis_reports ALTER printed SET STATISTICS 0",
)


def unique_key(table: str) -> list[str]:
    *short, long = LONG_KEYS[table]
    return [*short, rf"sha256(decode(replace({long}, E'\\', E'\\\\'), 'escape'))"]


def fit_to_postgres(db: Connection) -> None:
    """For tables that have just been made."""
    for table in LONG_KEYS:
        db.exec_driver_sql(f"ALTER TABLE {table} DROP CONSTRAINT {table}_pkey")
        db.exec_driver_sql(f"CREATE UNIQUE INDEX {table}_unique ON {table} ({', '.join(unique_key(table))})")
    for change in _CHANGES:
        db.exec_driver_sql(change)
