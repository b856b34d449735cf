"""What the rest needs of a database: transactions, on a schema that is up to date."""

import sqlite3
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any

from sqlalchemy import Connection, Row, exc, inspect, text
from sqlalchemy.engine import ExceptionContext

from apicrawler.errors import Error, cause_of, may_pass
from apicrawler.store import layout, schema

Record = Row[*tuple[Any, ...]]
#: data_corrupted and index_corrupted.
_POSTGRES_CORRUPTION_STATES = ("XX001", "XX002")


class WrongClock(Error):
    """This machine's clock is not that of its cluster's database."""

    status = 503
    code = "unavailable"


#: The database is away, busy or full, or must not be used with this clock. That may pass.
OUTAGES = (exc.OperationalError, exc.TimeoutError, WrongClock)


def is_corruption(error: BaseException) -> bool:
    """Return whether `error`, from SQLAlchemy or a driver, reports corrupt data in the database's files."""
    cause = getattr(error, "orig", error)
    primary_sqlite_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    is_sqlite_corruption = primary_sqlite_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return is_sqlite_corruption or getattr(cause, "sqlstate", None) in _POSTGRES_CORRUPTION_STATES


def build_damage_error(cause: str) -> Error:
    return Error(
        f"the database is damaged: {cause}. Stop the daemon, and either restore a backup or run `apicrawler recover`, "
        "which records the crawls again from their directories (in a cluster, into a new, empty database).",
        code="database_damaged",
        status=503,
    )


def as_outage(error: BaseException) -> Error | None:
    """In words for people, if it is a fault of the database or the disk, for which no request is to blame."""
    if isinstance(error, WrongClock):
        return error
    if is_corruption(error):
        return build_damage_error(cause_of(error))
    if isinstance(error, OUTAGES):
        return Error(f"the database is not available: {cause_of(error)}", code="unavailable", status=503)
    if may_pass(error):
        return Error(f"files cannot be read or written: {cause_of(error)}", code="unavailable", status=503)
    return None


class Database(ABC):
    #: Whether `write` waits out an outage to learn if its commit took place. Clear it only if none will be repeated.
    is_patient = True
    _damage: str | None = None

    def find_damage(self) -> str | None:
        """Return a description of the corruption that this process has met, if any."""
        return self._damage

    def _record_damage(self, failure: ExceptionContext) -> None:
        """Handle SQLAlchemy's `handle_error` event."""
        if is_corruption(failure.original_exception):
            self._damage = cause_of(failure.original_exception)

    @abstractmethod
    def read(self) -> AbstractContextManager[Connection]:
        """All queries in the block see one moment."""

    @abstractmethod
    def glance(self) -> AbstractContextManager[Connection]:
        """For queries that need not see one moment. It saves two calls into the database."""

    @abstractmethod
    def write(self) -> AbstractContextManager[Connection]:
        """One transaction, while no other writes. It is on disk if the block ends, and undone if that raises."""

    def settle(self) -> None:
        """Makes sure that no commit which failed can take effect after all. Call it before cutting a file back."""
        return

    @abstractmethod
    def compact(self) -> str | None:
        """Clears deleted rows out of its files. Gives the reason if some may be left."""

    @abstractmethod
    def close(self) -> None: ...


def bring_up_to_date(connection: Connection) -> None:
    # Alembic takes a third of a second to import, so a new or current database does without it.
    if not inspect(connection).has_table("alembic_version"):
        schema.metadata.create_all(connection, checkfirst=False)
        if connection.dialect.name == "postgresql":
            layout.fit_to_postgres(connection)
        connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
        connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": schema.REVISION})
    elif connection.scalar(text("SELECT version_num FROM alembic_version")) != schema.REVISION:
        from apicrawler.store.migrations import upgrade

        upgrade(connection)
