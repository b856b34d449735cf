"""Clears deleted rows out of PostgreSQL's table files."""

import time

import psycopg

from apicrawler.store.schema import metadata

PATIENCE = 20
_OLDER_READERS = """
    SELECT FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'
        AND age(backend_xmin) >= age(%s::xid)
"""
_NOT_OURS = "SELECT FROM pg_class WHERE oid = ANY(%s::regclass[]) AND NOT pg_has_role(relowner, 'USAGE')"


def rewrite_tables(connection: psycopg.Connection, write_lock: int) -> str | None:
    """Gives the reason if deleted rows may be left. The lock goes with the connection."""
    tables = list(metadata.tables)
    try:
        if connection.execute(_NOT_OURS, [tables]).rowcount:  # VACUUM would pass over them
            return "the database was not compacted, since its tables belong to another role"
        # A rewrite keeps the rows that an older transaction can still see.
        [[now]] = connection.execute("SELECT (txid_current() % 4294967296)::text").fetchall()
        deadline = time.monotonic() + PATIENCE
        while connection.execute(_OLDER_READERS, [now]).rowcount:
            if time.monotonic() > deadline:
                return "the database is being read, so it could not be compacted"
            time.sleep(0.05)
        connection.execute(f"SET lock_timeout = '{PATIENCE}s'; SELECT pg_advisory_lock({write_lock}, 0)")
        connection.execute(f"VACUUM FULL {', '.join(tables)}")
    except psycopg.OperationalError as error:
        return f"the database could not be compacted: {error}"
    return None
