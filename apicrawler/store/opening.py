"""Opens a home's database, and sees to it that the files and the database belong together."""

import secrets
from contextlib import ExitStack
from importlib.util import find_spec
from typing import TYPE_CHECKING

from apicrawler.config import ClusterSettings, Settings
from apicrawler.config_loading import load_settings
from apicrawler.errors import Error
from apicrawler.extras import format_install_command
from apicrawler.home import Home, write_atomically
from apicrawler.store import facts, retired
from apicrawler.store.crawl_directories import (
    format_recover_command,
    require_no_crawl_directories,
    require_recorded_directories,
)
from apicrawler.store.database import Database
from apicrawler.store.import_staging import remove_import_leftovers_if_idle
from apicrawler.store.read_only import ReadOnlyDatabase
from apicrawler.store.sqlite import SqliteDatabase

if TYPE_CHECKING:
    from apicrawler.store.postgres import PostgresDatabase


def open_database(home: Home, settings: Settings | None = None, *, is_recovery: bool = False) -> Database:
    """Return the home's database. Without `settings`, they are read only if the home is a cluster's.

    Unless `is_recovery` is set, a database that lacks any of the home's crawl directories is refused.
    """
    cluster = _get_cluster_settings(home, settings)
    with ExitStack() as on_failure:
        database = open_postgres(cluster) if cluster else _open_sqlite(home, is_recovery=is_recovery)
        on_failure.callback(database.close)
        if cluster:
            _pair(home, database, is_recovery=is_recovery)
        remove_import_leftovers_if_idle(home, database)
        if not is_recovery:
            require_recorded_directories(home, database)
        on_failure.pop_all()
    return database


def _get_cluster_settings(home: Home, settings: Settings | None) -> ClusterSettings | None:
    """Return None for a single machine's home. Raise an Error if `settings` and `home` are of different kinds."""
    is_shared = home.cluster_id.exists()
    if is_shared and retired.has_remains(home):
        raise Error(f"{home.root} is part of the way into a cluster's database; `apicrawler migrate` finishes the move")
    if is_shared and settings is None:
        settings = load_settings(home)
    if not (settings and settings.cluster.is_set):
        if is_shared:
            raise Error(f"{home.data} belongs to a cluster; set [cluster] in {home.config_file} or the environment")
        return None
    if home.database.exists() and not is_shared:
        raise Error(f"{home.root} has its state in SQLite; `apicrawler migrate` moves it into the cluster's database")
    return settings.cluster


def _open_sqlite(home: Home, *, is_recovery: bool) -> Database:
    exists = home.database.exists()
    if not (exists and home.database.stat().st_size):
        if not is_recovery:
            require_no_crawl_directories(home, f"{home.database} is {'empty' if exists else 'missing'}")
        home.require_writable()
    return ReadOnlyDatabase(home) if home.is_read_only() else SqliteDatabase(home.database)


def require_cluster_extra() -> None:
    if not all(map(find_spec, ("psycopg", "celery", "redis"))):
        raise Error(f"[cluster] needs more libraries: {format_install_command('cluster')}")


def open_postgres(settings: ClusterSettings) -> PostgresDatabase:
    require_cluster_extra()
    from apicrawler.store.postgres import PostgresDatabase

    return PostgresDatabase(settings)


def _pair(home: Home, database: Database, *, is_recovery: bool) -> None:
    with database.write() as db:
        stored, kept = facts.get(db, "id"), home.read_cluster_id()
        if stored is None and (is_recovery or not home.crawls.exists()):
            home.require_writable()
            stored = kept = kept or secrets.token_hex(16)
            write_atomically(home.cluster_id, f"{kept}\n".encode())
            facts.put(db, "id", stored)
    if stored is None:
        raise Error(
            f"{home.data} holds crawls, but the cluster's database is empty; check database_url. If the database was "
            f"lost, run {format_recover_command(home)} to record the crawls again from their directories."
        )
    if stored != kept:
        raise Error(
            f"{home.data} is not the folder that goes with the cluster's database. "
            "All of its processes need the same data/ folder; check the mount, --home and database_url."
        )
