"""What an output is given, and what it gives back."""

import os
from collections.abc import Iterable
from typing import IO, Protocol

from isal import isal_zlib
from msgspec import Struct

from apicrawler.model import Exchange, Item, Note, Request

_GZIP_WINDOW = 31


class Source(Struct, frozen=True):
    """The spider that a capture comes from."""

    crawl_id: str
    campaign_id: str
    #: Tells this crawl from any other that had, or will have, the same id.
    suffix: str
    platform: str
    site: str
    strategy: str
    spider: int
    crawl_started: float
    spider_started: float


class Capture(Struct):
    source: Source
    request: Request
    exchange: Exchange
    #: Only those that the crawl did not have yet.
    items: list[Item]
    #: Names the slice. Its captures are committed in order, so a later one may rely on what an earlier one wrote.
    slice_name: str
    notes: list[Note] = []


class Chunk(Struct):
    """Whole gzip members, and how many responses, links or triples they hold."""

    content: bytes
    count: int
    #: A temporary file with a member too large for memory, which goes before `content`.
    spooled: IO[bytes] | None = None
    #: Once it is appended: its file's id, and the offset of its first member.
    place: tuple[int, int] | None = None

    @property
    def size(self) -> int:
        return len(self.content) + (self.spooled.seek(0, os.SEEK_END) if self.spooled else 0)


class FileKind(Protocol):
    @property
    def name(self) -> str:
        """Names its log, and its files in the database."""

    @property
    def ending(self) -> str: ...

    def opening(self, source: Source, file_name: str) -> bytes:
        """What a new file begins with."""


class Output(FileKind, Protocol):
    #: The statistic that its chunks count towards.
    statistic: str

    def encode(self, captures: list[Capture]) -> list[Chunk]:
        """The captures are of one slice. The WARC output gives a chunk for each."""

    def close(self) -> None: ...


def gzip_member(content: bytes, level: int = 2) -> bytes:
    return isal_zlib.compress(content, level, _GZIP_WINDOW) if content else b""


def write_gzip_member(file: IO[bytes], pieces: Iterable[bytes]) -> None:
    member = isal_zlib.compressobj(1, wbits=_GZIP_WINDOW)
    file.writelines(map(member.compress, pieces))
    file.write(member.flush())
    file.flush()
