"""Output files on disk. One that is being written ends in `.open`, and only its committed length counts."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from apicrawler.home import make_folder, sync_folder

OPEN, DRAFT = ".open", ".draft"
_BUFFER = 1 << 20


class FileDamaged(OSError):
    """Committed bytes are gone: something other than the daemon cut or removed the file."""


def open_path(path: Path) -> Path:
    return path.with_name(path.name + OPEN)


def draft_path(path: Path) -> Path:
    return path.with_name(f".{path.name}{DRAFT}")


def open_to_read(path: Path) -> IO[bytes]:
    """Whether it is finished or not."""
    try:
        return open_path(path).open("rb")
    except FileNotFoundError:  # in this order, a rename between the two does no harm
        return path.open("rb")


def append(path: Path, committed: int, pieces: Iterable[bytes | IO[bytes]]) -> None:
    """Writes after the committed length, over whatever an earlier attempt left. On disk when this returns."""
    unfinished = open_path(path)
    if committed:
        _check_length(unfinished, committed)
    else:
        make_folder(path.parent)
    # Never created anew: its writer may have been given up for dead, and the file finished by another.
    with unfinished.open("r+b" if committed else "wb", buffering=_BUFFER) as file:
        file.truncate(file.seek(committed))
        for piece in pieces:
            if isinstance(piece, bytes):
                file.write(piece)
            else:
                piece.seek(0)
                shutil.copyfileobj(piece, file)
        file.flush()
        os.fsync(file.fileno())
    if not committed:
        sync_folder(path.parent)


def finish(path: Path, committed: int) -> None:
    """Cuts the file back to its committed length and gives it its final name. Safe to repeat after a crash."""
    unfinished = open_path(path)
    if not committed:
        unfinished.unlink(missing_ok=True)
    elif unfinished.exists() or not path.exists():
        _cut(unfinished, committed)
        unfinished.rename(path)
        sync_folder(path.parent)


def finish_a_copy(path: Path, committed: int) -> None:
    """Like `finish`, where the writer may be alive. Whatever it still writes goes to a file that has no name."""
    # Not at `draft_path`: a rebuild or a takedown that begins meanwhile clears those away.
    unfinished, draft = open_path(path), path.with_name(f".{path.name}.copy")
    if committed and unfinished.exists():
        try:
            shutil.copyfile(unfinished, draft)
            _cut(draft, committed)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(path.parent)
    elif committed:
        _check_length(path, committed)
    with suppress(FileNotFoundError):
        unfinished.unlink()
        sync_folder(path.parent)


def _cut(path: Path, length: int) -> None:
    _check_length(path, length)
    with path.open("r+b") as file:
        file.truncate(length)
        os.fsync(file.fileno())


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _check_length(path: Path, committed: int) -> None:
    size = path.stat().st_size if path.exists() else 0
    if size < committed:
        raise FileDamaged(f"{path} should hold {committed} bytes but has {size}: something else cut or removed it")
