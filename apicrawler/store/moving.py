"""Moves a home's state from SQLite into a cluster's database.

The steps are: copy in one transaction, write `cluster-id`, commit, overwrite the SQLite file. Before the second the
home is a single machine's. From then until the last, nothing but another move opens it, so neither database changes.
"""

import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

import psycopg
from sqlalchemy import URL, Connection, NullPool, create_engine, select
from sqlalchemy.exc import DBAPIError

from apicrawler.config import ClusterSettings
from apicrawler.errors import Error, cause_of
from apicrawler.home import Home, sync_folder, write_atomically
from apicrawler.locks import DAEMON, ProcessLock
from apicrawler.store import claims, facts, frontier, retired
from apicrawler.store.copying import copy_tables, counts
from apicrawler.store.database import bring_up_to_date
from apicrawler.store.opening import open_postgres
from apicrawler.store.schema import partitions

# For a brief command to end.
_PATIENCE = 2


def move(home: Home, settings: ClusterSettings) -> dict[str, int] | None:
    """Gives the number of rows in each table, or None if the home had moved before."""
    if home.cluster_id.exists() and not retired.has_state(home):
        if home.database.exists():
            retired.retire(home)
        return None
    try:
        with closing(open_postgres(settings)) as database, _alone(home) as source:
            with database.write() as target:
                moved = _fill(home, source, target)
            retired.retire(home)
    except (DBAPIError, psycopg.Error) as error:
        said = getattr(error, "orig", error)
        # PostgreSQL's whole message quotes the row.
        cause = (isinstance(said, psycopg.Error) and said.diag.message_primary) or cause_of(error)
        raise Error(f"the move did not finish: {cause}. Nothing is lost; run `apicrawler migrate` again.") from None
    return moved


@contextmanager
def _alone(home: Home) -> Iterator[Connection]:
    """SQLite's own lock, which meets every process that has the file open, of whatever version."""
    engine = create_engine(
        URL.create("sqlite", database=str(home.database)),
        connect_args={"timeout": _PATIENCE},
        isolation_level="AUTOCOMMIT",
        poolclass=NullPool,
    )
    with engine.connect() as db:
        try:
            for statement in ("PRAGMA locking_mode=EXCLUSIVE", "PRAGMA journal_mode=DELETE", "BEGIN EXCLUSIVE"):
                db.exec_driver_sql(statement)
        except DBAPIError as error:
            if isinstance(error.orig, sqlite3.Error) and error.orig.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                who = "a daemon" if ProcessLock(home, DAEMON).is_held_elsewhere() else "another command"
                raise Error(f"{who} is running on {home.root}; stop it first") from None
            raise Error(f"cannot open {home.database}: {error.orig}") from None
        bring_up_to_date(db)
        db.exec_driver_sql("COMMIT")  # in this mode the lock stays
        yield db


def _fill(home: Home, source: Connection, target: Connection) -> dict[str, int]:
    wanted, found, owner = counts(source), counts(target), facts.get(target, "id")
    if owner is not None and owner == home.read_cluster_id():  # cut off after its commit
        _compare(wanted, found | {partitions.name: wanted[partitions.name]}, home)
        return wanted
    if owner is not None or any(found.values()):
        raise Error("the cluster's database belongs to another home; give database_url an empty one")
    copy_tables(source, target)
    _compare(wanted, counts(target), home)
    # Those of a process that was killed. The daemon finishes its files when it starts.
    for holder in target.scalars(select(partitions.c.holder).where(partitions.c.holder.is_not(None)).distinct()).all():
        claims.revoke(target, holder)
    frontier.regroup(target)
    # A new one at each attempt, so that a database which an earlier attempt filled does not pass for this home's.
    cluster_id = secrets.token_hex(16)
    facts.put(target, "id", cluster_id)
    write_atomically(home.cluster_id, f"{cluster_id}\n".encode())
    sync_folder(home.data)
    return wanted


def _compare(wanted: dict[str, int], found: dict[str, int], home: Home) -> None:
    if wrong := [
        f"{name} has {found[name]:,} rows, not {rows:,}" for name, rows in wanted.items() if found[name] != rows
    ]:
        raise Error(f"the cluster's database differs from {home.database}, which is kept: {'; '.join(wrong)}")
