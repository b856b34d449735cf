"""The `.80` format, which holds an app's results. `read_results` is public, and needs only the standard library."""

import os
import struct
import zipfile
from collections.abc import Iterator
from typing import IO

HEADER = struct.pack("<ii", 218217067, 1)
_LENGTH = struct.Struct("<I")
_PIECE = 1 << 20


def record(url: str, data: bytes) -> bytes:
    address = url.encode(errors="replace")
    return b"".join([_LENGTH.pack(len(address)), address, _LENGTH.pack(len(data)), data])


def read_results(source: str | os.PathLike[str] | IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """Each document's URL and result, from the path of a `.80` file or of its zip, or from an open `.80` file.

    Raises ValueError if it is of another format, or is cut short.
    """
    if not isinstance(source, str | os.PathLike):
        if source.read(len(HEADER)) != HEADER:
            raise ValueError("this is no .80 file of version 1: it begins with other bytes")
        yield from read_records(source)
        return
    with open(source, "rb") as file:
        if file.peek(2).startswith(b"PK"):
            with zipfile.ZipFile(file) as archive:
                for name in archive.namelist():
                    with archive.open(name) as member:
                        yield from read_results(member)
        else:
            yield from read_results(file)


def read_records(file: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """What follows the header."""
    while first := file.read(1):
        url = _exactly(file, *_LENGTH.unpack(first + _exactly(file, _LENGTH.size - 1)))
        yield url.decode(), _exactly(file, *_LENGTH.unpack(_exactly(file, _LENGTH.size)))


def _exactly(file: IO[bytes], size: int) -> bytes:
    content = bytearray()
    while len(content) < size:  # in pieces, since a damaged length may claim gigabytes
        if not (piece := file.read(min(size - len(content), _PIECE))):
            raise ValueError("the .80 file is cut short")
        content += piece
    return bytes(content)
