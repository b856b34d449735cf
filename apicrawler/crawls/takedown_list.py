"""The takedown list: a file of the hashes of everything that was taken down in a home.

The file outlives the database and can be applied to other homes. Crawls read the `forgotten` table, which holds the
same keys. Both only grow, and the file is written first. The database's write lock serializes changes to both.
"""

import hashlib
import re
from collections.abc import Set
from contextlib import nullcontext
from pathlib import Path

from sqlalchemy import Connection, select

from apicrawler.errors import Conflict, Error
from apicrawler.home import Home, locked, sync_folder, write_atomically
from apicrawler.logs import log
from apicrawler.store import forgotten
from apicrawler.store.database import Database
from apicrawler.store.schema import crawls

_HEADER_PREFIX = "# APICrawler takedown list, format 1, sha256 "
_KEY_PATTERN = re.compile(r"[0-9a-f]{16}")
PENDING_MESSAGE = (
    "the takedown list has entries that have not been applied to this home's archive, as happens after a restore. "
    "Run `apicrawler forget --list data/takedown-list.txt --yes` in the home, or let the daemon apply them"
)


def get_list_path(home: Home) -> Path:
    return home.data / "takedown-list.txt"


def get_receipt_directory(home: Home) -> Path:
    """`add_keys` locks it, so that a reader can wait until the file and the table agree."""
    return home.data / "takedowns"


def _get_pending_marker_path(home: Home) -> Path:
    """Return the path of the file that exists while the archive may hold items of merged entries."""
    return home.data / "takedown-list.pending"


def _format_header(lines: list[str]) -> str:
    return _HEADER_PREFIX + hashlib.sha256("".join(f"{line}\n" for line in lines).encode()).hexdigest()


def format_list(keys: Set[int]) -> str:
    """Return a header with a checksum, followed by one line of 16 hexadecimal digits for each of `keys`."""
    lines = sorted(key.to_bytes(8, signed=True).hex() for key in keys)
    return "\n".join([_format_header(lines), *lines, ""])


def parse_list(text: str) -> set[int]:
    """Return the keys in `text`. Raise ValueError unless it is a complete, unmodified takedown list."""
    header, *lines = [line.strip() for line in text.strip().splitlines()] or [""]
    if not header.startswith(_HEADER_PREFIX):
        raise ValueError(f'expected a takedown list, whose first line starts with "{_HEADER_PREFIX.strip()}"')
    for line_number, line in enumerate(lines, 2):
        if line and not _KEY_PATTERN.fullmatch(line):
            raise ValueError(f"expected 16 hexadecimal digits on line {line_number} of the takedown list")
    lines = [line for line in lines if line]
    if header != _format_header(lines):
        raise ValueError("the takedown list does not match its checksum: it was truncated or edited")
    return {int.from_bytes(bytes.fromhex(line), signed=True) for line in lines}


def read_list(path: Path) -> set[int]:
    """Return the keys in the file at `path`. Raise ValueError like `parse_list`."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(len(_HEADER_PREFIX))
        return parse_list(text + file.read() if text == _HEADER_PREFIX else text)  # any other file may be huge


def _read_file_keys(home: Home) -> set[int]:
    path = get_list_path(home)
    try:
        return read_list(path)
    except FileNotFoundError:
        return set()
    except ValueError as error:
        remedy = "Replace it with an intact copy, or delete it to have it written again from the database"
        raise Error(f"{path} is damaged: {error}. {remedy}", code="takedown_list_damaged", status=503) from None


def _has_crawls(db: Connection) -> bool:
    return db.scalar(select(crawls.c.id).limit(1)) is not None


def add_keys(home: Home, database: Database, new_keys: Set[int]) -> set[int]:
    """Store the union of `new_keys`, the file and the table durably in both, and return it.

    Keys that only the file had were never applied to this database's crawls, so they mark the list as pending.
    """
    with locked(get_receipt_directory(home)), database.write() as db:
        file_keys, table_keys = _read_file_keys(home), forgotten.keys(db)
        all_keys = file_keys | table_keys | new_keys
        if (unapplied_keys := file_keys - table_keys) and _has_crawls(db):
            mark_list_pending(home)
            log("crawls").warning("%s (%d new entries)", PENDING_MESSAGE, len(unapplied_keys))
        if all_keys != file_keys:
            write_atomically(get_list_path(home), format_list(all_keys).encode())
        sync_folder(home.data)
        forgotten.add(db, all_keys - table_keys)
    return all_keys


def read_keys(home: Home, db: Connection) -> set[int]:
    """Return the keys that are in the file or the table, without writing."""
    return _read_file_keys(home) | forgotten.keys(db)


def synchronize_list(home: Home, database: Database) -> None:
    """Merge the file and the table if they differ, as they do after an upgrade, a restore or the loss of either."""
    with database.read() as db:
        is_synchronized = _read_file_keys(home) == forgotten.keys(db)
    if not is_synchronized:
        add_keys(home, database, set())


def mark_list_pending(home: Home) -> None:
    """Record that the archive may hold items that are on the list."""
    write_atomically(_get_pending_marker_path(home), b"")
    sync_folder(home.data)


def has_pending_marker(home: Home) -> bool:
    return _get_pending_marker_path(home).exists()


def is_list_pending(home: Home, database: Database) -> bool:
    """Return whether the list has entries that no takedown has applied to this home. This does not write."""
    directory = get_receipt_directory(home)
    file_keys = _read_file_keys(home)
    with locked(directory) if directory.exists() else nullcontext(), database.read() as db:
        return bool(file_keys - forgotten.keys(db) and _has_crawls(db)) or has_pending_marker(home)


def require_list_applied(home: Home, database: Database) -> None:
    if is_list_pending(home, database):
        raise Conflict(PENDING_MESSAGE, code="takedown_pending")


def mark_list_applied(home: Home, database: Database, applied_keys: Set[int]) -> None:
    """Remove the pending marker, unless keys other than `applied_keys` were merged in the meantime."""
    with database.write() as db:
        if forgotten.keys(db) <= applied_keys:
            _get_pending_marker_path(home).unlink(missing_ok=True)
