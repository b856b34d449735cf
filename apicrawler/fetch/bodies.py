"""A body as it arrives: in memory while it is small, and then on disk."""

import io
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from isal import isal_zlib

from apicrawler.digests import Digest
from apicrawler.home import make_folder

_MOST_IN_MEMORY = 1_000_000
# Deflate expands at most about 1,000 times, so this bounds what one step can allocate.
_INFLATED_AT_ONCE = 1 << 14
_GZIP_WINDOW = 31
_GZIP_MAGIC = b"\x1f\x8b"


class Body:
    def __init__(self, spool: Path) -> None:
        self._spool = spool
        self._pieces: list[bytes] = []
        self.file: IO[bytes] | None = None
        self.size = 0
        self.digest = Digest()

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        self.digest.update(piece)
        self._pieces.append(piece)
        if self.size > _MOST_IN_MEMORY:
            if self.file is None:
                make_folder(self._spool)
                self.file = tempfile.TemporaryFile(dir=self._spool)  # noqa: SIM115 - it goes on with the exchange
            self.file.writelines(self._pieces)
            self.file.flush()
            self._pieces.clear()

    def in_memory(self) -> bytes:
        """Empty if the body is in `file`."""
        self._pieces = [b"".join(self._pieces)]
        return self._pieces[0]

    def discard(self) -> None:
        if self.file:
            with suppress(OSError):  # on a full disk, closing fails to write what is buffered
                self.file.close()

    def reader(self) -> IO[bytes]:
        source = self.file or io.BytesIO(self.in_memory())
        source.seek(0)
        return source


class Inflated(NamedTuple):
    content: bytes
    #: Whether the gzip stream was read to a proper end.
    whole: bool
    #: How many times it had grown when it passed the cap, or 0 if it did not.
    excess_ratio: float = 0


def inflate(source: IO[bytes], cap: int) -> Inflated:
    """As much of a gzip stream as is sound, up to `cap` bytes."""
    pieces: list[bytes] = []
    size, member = 0, isal_zlib.decompressobj(_GZIP_WINDOW)
    block = source.read(_INFLATED_AT_ONCE)
    while block:
        try:
            pieces.append(member.decompress(block))
        except isal_zlib.error:  # type: ignore[misc]
            break
        size += len(pieces[-1])
        if size > cap:
            pieces[-1] = pieces[-1][: cap - size]
            return Inflated(b"".join(pieces), False, size / source.tell())
        block = member.unused_data
        if len(block) < len(_GZIP_MAGIC):
            block += source.read(_INFLATED_AT_ONCE)
        if member.eof:
            if not block.startswith(_GZIP_MAGIC):  # browsers too ignore what trails
                return Inflated(b"".join(pieces), True)
            member = isal_zlib.decompressobj(_GZIP_WINDOW)
    return Inflated(b"".join(pieces), False)
