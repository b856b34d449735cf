"""Reads a Takeout zip in place, within limits. No message names a member: a post's file name holds its first words."""

import io
import os
import stat
import zipfile
import zlib
from functools import lru_cache
from typing import Any

from apicrawler.errors import GiveUp
from apicrawler.model import hash64

MB = 2**20
MAX_MEMBER_BYTES = 16 * MB
MAX_MEMBERS = 1_000_000
MAX_EXPANSION = 100
_ALWAYS_ALLOWED_BYTES = 64 * MB
# Posts are small and are read in their order, so one opening of the file serves many.
_READ_AHEAD = 2**16
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)


class UnreadableMember(Exception):
    pass


class _UnheldFile(io.RawIOBase):
    """Opens the file for each read, so that a remembered zip does not keep a deleted export's disk space."""

    def __init__(self, path: str, size: int) -> None:
        self._path, self._size, self._place = path, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._place = max(offset + (0, self._place, self._size)[whence], 0)
        return self._place

    def readinto(self, buffer: Any, /) -> int:
        with open(self._path, "rb") as file:
            file.seek(self._place)
            count = file.readinto(buffer)
        self._place += count
        return count


class Export:
    def __init__(self, path: str, size: int) -> None:
        try:
            self._zip = zipfile.ZipFile(io.BufferedReader(_UnheldFile(path, size), _READ_AHEAD))
        except _DAMAGE:
            raise GiveUp(
                f"{path} is not a zip file, or was cut short. Give the .zip that Google Takeout made; "
                "a .tgz or an unpacked export must be zipped first."
            ) from None
        self.members = self._zip.infolist()
        if len(self.members) > MAX_MEMBERS:
            raise GiveUp(f"{path} holds more than {MAX_MEMBERS:,} files, which is the limit")
        unpacked = sum(m.file_size for m in self.members if is_json(m) and m.file_size <= MAX_MEMBER_BYTES)
        if unpacked > max(size * MAX_EXPANSION, _ALWAYS_ALLOWED_BYTES):
            raise GiveUp(
                f"{path} is refused as a zip bomb: its JSON files unpack to {unpacked // MB:,} MB, "
                f"more than {MAX_EXPANSION} times its size"
            )
        #: Changes when the members, or their order, do.
        self.version = str(hash64(b"".join(member.CRC.to_bytes(4) for member in self.members)))

    def read(self, member: zipfile.ZipInfo) -> bytes:
        if member.file_size > MAX_MEMBER_BYTES:
            raise UnreadableMember(f"larger than the limit of {MAX_MEMBER_BYTES // MB} MB")
        # zipfile unpacks the other methods without a bound.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableMember("compressed by another method than deflate")
        try:
            with self._zip.open(member) as file:
                return file.read(MAX_MEMBER_BYTES)
        except _DAMAGE:
            raise UnreadableMember("damaged or encrypted") from None


def is_json(member: zipfile.ZipInfo) -> bool:
    """macOS adds a binary `._NAME` for each file that it zips."""
    return member.filename.lower().endswith(".json") and not member.filename.rpartition("/")[2].startswith("._")


def open_export(path: str) -> Export:
    found = os.stat(path)
    if not stat.S_ISREG(found.st_mode):
        raise GiveUp(f"{path} is not a zip file. Give the .zip that Google Takeout made, or zip the unpacked folder.")
    return _remembered(path, found.st_size, found.st_mtime_ns)


@lru_cache(maxsize=8)
def _remembered(path: str, size: int, modified: int) -> Export:
    """Reading the list of members again for each post would take quadratic time."""
    return Export(path, size)
