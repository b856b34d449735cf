"""Finishes the files of a spider that was running when its database was lost, which knew their committed lengths."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from isal import isal_zlib

from apicrawler.outputs import files as disk

_READ_BYTES = 1 << 14
_HEAD_BYTES = 64
#: An exchange is complete after its metadata record.
_LAST_RECORD_TYPES = (b"WARC-Type: metadata\r\n", b"WARC-Type: warcinfo\r\n")


def finish_open_file(path: Path) -> None:
    """Give the open file for `path` its final name, without the incomplete write that it may end with.

    A file with corrupt data keeps all of its bytes, because intact records can follow the corruption.
    """
    open_path = disk.open_path(path)
    if path.exists():  # A cluster's daemon has already finished a copy.
        open_path.unlink()
        return
    length, is_warc = 0, path.name.endswith(".warc.gz")
    with open_path.open("rb") as file:
        try:
            for head, end_offset in _read_complete_members(file):
                if not is_warc or any(record_type in head for record_type in _LAST_RECORD_TYPES):
                    length = end_offset
        except isal_zlib.error:  # type: ignore[misc]
            length = file.seek(0, os.SEEK_END)
    disk.finish(path, length)


def _read_complete_members(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield the first decompressed bytes and the end offset of each complete gzip member."""
    compressed = b""
    while True:
        decompressor, head = isal_zlib.decompressobj(16 + isal_zlib.MAX_WBITS), b""
        while not decompressor.eof:
            if not (compressed := compressed or file.read(_READ_BYTES)):
                return
            head += decompressor.decompress(compressed)[: _HEAD_BYTES - len(head)]
            compressed = decompressor.unused_data
        yield head, file.tell() - len(compressed)
