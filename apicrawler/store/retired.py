"""The note that takes the place of SQLite's file once a home has moved to a cluster.

With no file there, an older version would make a new one and crawl on. No copy is kept: `forget` could not reach it.
"""

import os

from apicrawler.home import Home

_NOTE = b"This home's state is in its cluster's PostgreSQL. This note keeps programs from starting a new one here.\n"


def _beginning(home: Home) -> bytes:
    """Not for a process that has the database open, since closing a file drops SQLite's locks on it."""
    try:
        with home.database.open("rb") as file:
            return file.read(len(_NOTE) + 1)
    except FileNotFoundError:
        return b""


def has_state(home: Home) -> bool:
    return _beginning(home)[: len(_NOTE)] not in (b"", _NOTE)


def has_remains(home: Home) -> bool:
    """Also true if `retire` was cut off."""
    return _beginning(home) not in (b"", _NOTE)


def retire(home: Home) -> None:
    """In place, so that a process which is waiting for the file's lock finds the note too."""
    with home.database.open("r+b", buffering=0) as file:
        file.write(_NOTE)
        for ending in ("-wal", "-shm", "-journal"):
            home.database.with_name(home.database.name + ending).unlink(missing_ok=True)
        file.truncate()
        os.fsync(file.fileno())
