"""A single machine's database."""

import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, QueuePool, create_engine, event
from sqlalchemy.exc import DatabaseError

from apicrawler.errors import Error
from apicrawler.home import make_folder
from apicrawler.store.database import OUTAGES, Database, bring_up_to_date, build_damage_error, is_corruption

_PATIENCE = 30
#: The first version with RETURNING.
_MINIMUM_VERSION = (3, 35)
_CHECK_INTERVAL_SECONDS = 60
#: In a larger file, a health check reads only the table `crawls`.
_MAX_FULL_CHECK_BYTES = 32_000_000


def require_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < _MINIMUM_VERSION:
        raise Error(
            f"SQLite {'.'.join(map(str, _MINIMUM_VERSION))} or later is required, and this Python uses "
            f"{sqlite3.sqlite_version}. Upgrade the system's SQLite library, or use a Python that bundles a newer one."
        )


class SqliteReader(Database):
    """The read operations on the SQLite file at `path`, which is opened in the URI mode `mode`."""

    def __init__(self, path: Path, mode: Literal["ro", "rw"]) -> None:
        self._path, self._uri = path, f"{path.absolute().as_uri()}?mode={mode}"
        self._engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=QueuePool, pool_size=8, max_overflow=-1
        )
        event.listen(self._engine, "handle_error", self._record_damage)
        self._next_check_at = 0.0

    def _connect(self) -> sqlite3.Connection:
        # We say BEGIN ourselves.
        return sqlite3.connect(self._uri, uri=True, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def glance(self) -> Connection:
        return self._engine.connect()

    def find_damage(self) -> str | None:
        """Also look for corruption that no query has met, at most once in `_CHECK_INTERVAL_SECONDS`."""
        if not self._path.exists():
            return f"{self._path.name} has been removed"
        if self._damage is None and time.monotonic() >= self._next_check_at:
            self._next_check_at = time.monotonic() + _CHECK_INTERVAL_SECONDS
            self._check_integrity()
        return self._damage

    def _check_integrity(self) -> None:
        scope = "1" if self._path.stat().st_size <= _MAX_FULL_CHECK_BYTES else "crawls"
        try:
            with closing(self._connect()) as connection:  # A pooled connection would answer from its page cache.
                if connection.execute(f"PRAGMA quick_check({scope})").fetchone() != ("ok",):
                    self._damage = "it fails SQLite's quick_check"
        except sqlite3.DatabaseError as error:
            if is_corruption(error):
                self._damage = str(error)

    def close(self) -> None:
        self._engine.dispose()


class SqliteDatabase(SqliteReader):
    def __init__(self, path: Path) -> None:
        require_sqlite_version()
        make_folder(path.parent)
        # Only here is the file created, so that one which is removed later is not replaced by an empty one.
        with suppress(FileExistsError):
            path.touch(0o644, exist_ok=False)
        super().__init__(path, mode="rw")
        event.listen(self._engine, "connect", _configure)
        # SQLite makes a waiting writer poll; among our own threads a lock is quicker and fairer.
        self._one_writer = threading.Lock()
        self._is_in_doubt = False
        try:
            with self.write() as connection:
                bring_up_to_date(connection)
        except DatabaseError as error:
            self.close()
            if is_corruption(error):
                raise build_damage_error(f"{path}: {error.orig}") from None
            raise Error(f"cannot open {path}: {error.orig}") from None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._one_writer:
            is_committing = False
            try:
                with self._engine.begin() as connection:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                    yield connection
                    is_committing = True
            except OUTAGES:
                if is_committing:
                    self._is_in_doubt = True
                    with suppress(*OUTAGES):
                        self._write_over_the_failed_commit()
                raise

    def settle(self) -> None:
        if self._is_in_doubt:
            with self._one_writer:
                self._write_over_the_failed_commit()

    def _write_over_the_failed_commit(self) -> None:
        """One whose fsync failed is still whole in the write-ahead log, where the start after a crash would find it."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA user_version=0")  # it changes nothing, but is a commit
        self._is_in_doubt = False

    def compact(self) -> str | None:
        """Deleted rows stay in free pages, and in the write-ahead log."""
        with closing(self._connect()) as db:
            db.execute("PRAGMA secure_delete=ON")
            db.execute("VACUUM")
            is_busy = db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return "the database is being read, so its write-ahead log could not be emptied" if is_busy else None


def _configure(connection: sqlite3.Connection, _: object) -> None:
    _use_write_ahead_log(connection)
    for pragma in ("synchronous=FULL", "foreign_keys=ON", "journal_size_limit=33554432"):
        connection.execute(f"PRAGMA {pragma}")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """When two processes switch a new file at once, SQLite refuses one without waiting for its timeout."""
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)
