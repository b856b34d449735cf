"""A package ends with the SHA-256 of all its other bytes, as the zip's comment.

The manifest covers the members. This covers the zip's own bookkeeping, by which a replay finds them.
"""

import hashlib
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from warcio.limitreader import LimitReader

from apicrawler.archive.leaks import PIECE

_LABEL, _DIGITS = b"APICrawler sha256:", 64
_BLANK = _LABEL + b"0" * _DIGITS
_is_digest = re.compile(b"[0-9a-f]{%d}" % _DIGITS).fullmatch


class _Sealing:
    """It cannot seek, so zipfile writes each byte once and in order. The comment comes last, in a piece of its own."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._hash = file, hashlib.sha256()
        self.flush = file.flush

    def write(self, piece: bytes) -> int:
        if piece is _BLANK:
            self._hash.update(_LABEL)
            piece = _LABEL + self._hash.hexdigest().encode()
        self._hash.update(piece)
        self._file.write(piece)
        return len(piece)


@contextmanager
def sealed_zip(file: IO[bytes]) -> Iterator[zipfile.ZipFile]:
    with zipfile.ZipFile(cast(IO[bytes], _Sealing(file)), "w") as archive:
        yield archive
        archive.comment = _BLANK


def matches_seal(path: Path, comment: bytes) -> bool | None:
    """None if it has none. Damage to either half of a seal leaves the other to show that it is one."""
    covered, digest = max(path.stat().st_size - _DIGITS, 0), hashlib.sha256()
    with path.open("rb") as file:
        file.seek(covered)
        if not (_is_digest(said := file.read()) or comment.startswith(_LABEL)):
            return None
        file.seek(0)
        start = LimitReader(file, covered)
        while piece := start.read(PIECE):
            digest.update(piece)
    return said == digest.hexdigest().encode()
