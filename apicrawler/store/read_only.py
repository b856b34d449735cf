"""The SQLite database of a home that this process must not write to, such as a snapshot."""

import shutil
import sqlite3
import tempfile
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from pathlib import Path

from sqlalchemy import Connection

from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.store import schema
from apicrawler.store.sqlite import SqliteDatabase, SqliteReader, require_sqlite_version


class ReadOnlyDatabase(SqliteReader):
    """Reads the home's file if SQLite can do so without writing, and otherwise a temporary copy of it."""

    def __init__(self, home: Home) -> None:
        require_sqlite_version()
        self._home = home
        with ExitStack() as stack:
            path, revision = home.database, _read_revision(home.database)
            if revision != schema.REVISION:
                path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="apicrawler-")), path.name)
                (_copy_files if revision is None else _copy_live_database)(home.database, path)
                try:
                    SqliteDatabase(path).close()  # This merges the write-ahead log and upgrades the schema.
                except Error as error:
                    message = str(error).replace(str(path), str(home.database))
                    raise Error(message, code=error.code, status=error.status) from None
            super().__init__(path, mode="ro")
            self._cleanup = stack.pop_all()

    def write(self) -> AbstractContextManager[Connection]:
        raise self._home.build_read_only_error()

    def compact(self) -> str | None:
        raise self._home.build_read_only_error()

    def close(self) -> None:
        super().close()
        self._cleanup.close()


def _connect_read_only(path: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True))


def _read_revision(path: Path) -> str | None:
    """Return the schema's revision, or None if SQLite cannot read it from the file in place."""
    with suppress(sqlite3.DatabaseError), _connect_read_only(path) as connection:
        for (revision,) in connection.execute("SELECT version_num FROM alembic_version"):
            return str(revision)
    return None


def _copy_live_database(source: Path, destination: Path) -> None:
    with _connect_read_only(source) as reader, closing(sqlite3.connect(destination)) as writer:
        reader.backup(writer)


def _copy_files(source: Path, destination: Path) -> None:
    """Copy a database that no process has open, with the commits that are only in its write-ahead log."""
    modified_at = source.stat().st_mtime_ns
    shutil.copyfile(source, destination)
    with suppress(FileNotFoundError):
        shutil.copyfile(f"{source}-wal", f"{destination}-wal")
    if source.stat().st_mtime_ns != modified_at:
        raise Error(f"{source} changed while it was being copied; try again", code="busy", status=503)
