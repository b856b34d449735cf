"""Result files: numbered zips of one file each, split between rows."""

import os
import re
import time
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any

from apicrawler.dates import listed
from apicrawler.home import sync_folder
from apicrawler.outputs.rows import Rows

is_result_name = re.compile(r"spider-(\d+)-(crawled|analyzed)-(\d+)\.zip").fullmatch
_BUFFER = 1 << 18


class Zips:
    """Writes one spider's files of one kind over those of any earlier attempt. It is a context manager."""

    def __init__(self, folder: Path, spider: int, kind: Rows, max_bytes: int) -> None:
        self._folder, self._kind, self._max_bytes = folder, kind, max_bytes
        self._stem = f"spider-{spider:05}-{kind.type}"
        self._draft = folder / f".{self._stem}.open"
        self._open = ExitStack()
        self._member: IO[bytes]
        self._buffer = bytearray()
        self._chunk = self._size = 0

    def __enter__(self) -> Zips:
        self._begin()
        return self

    def add(self, row: bytes) -> None:
        if self._size + len(row) > self._max_bytes and self._size > len(self._kind.header):
            self._finish()
            self._begin()
        self._buffer += row
        self._size += len(row)
        if len(self._buffer) > _BUFFER:
            self._flush()

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if not failure:
                self._finish()
                while (stale := self._path(self._chunk + 1)).exists():
                    stale.unlink()
                    self._chunk += 1
                sync_folder(self._folder)
        finally:
            with suppress(OSError):  # on a full disk, closing fails again
                self._open.close()
            self._draft.unlink(missing_ok=True)

    def _path(self, chunk: int) -> Path:
        return self._folder / f"{self._stem}-{chunk:03}.zip"

    def _begin(self) -> None:
        self._chunk += 1
        entry = zipfile.ZipInfo(f"{self._path(self._chunk).stem}.{self._kind.extension}", time.gmtime()[:6])
        entry.compress_type, entry.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
        archive = self._open.enter_context(zipfile.ZipFile(self._draft, "w"))
        self._member = self._open.enter_context(archive.open(entry, "w"))
        self._buffer += self._kind.header
        self._size = len(self._kind.header)

    def _flush(self) -> None:
        self._member.write(self._buffer)
        self._buffer.clear()

    def _finish(self) -> None:
        self._flush()
        self._open.close()
        with self._draft.open("rb") as file:
            os.fsync(file.fileno())
        self._draft.replace(self._path(self._chunk))


def zips_in(folder: Path) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = []
    for path in folder.glob("*.zip"):
        if found := is_result_name(path.name):
            facts = path.stat()
            entries.append(
                {"spider": int(found[1]), "type": found[2], "chunk": int(found[3]), "name": path.name}
                | {"size": facts.st_size, "created": listed(facts.st_mtime)}
            )
    return sorted(entries, key=lambda entry: (entry["spider"], entry["type"], entry["chunk"]))
