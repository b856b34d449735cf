"""Gets files into a folder, and carries on where an earlier try broke off."""

import gzip
import hashlib
import logging
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from apicrawler.client.download_log import UNFINISHED, DownloadLog, is_plain_name, sha256_of
from apicrawler.client.errors import BadDownload
from apicrawler.client.shapes import Json
from apicrawler.client.wire import PIECE
from apicrawler.dates import parse_date

#: Gives the bytes of a listed file from a position on.
Read = Callable[[Json, int], Iterator[bytes]]
OnRemoval = Callable[[Path], object]
# Only the crawl with that unique suffix has a file of such a name.
_has_crawl_suffix = re.compile(r"-[0-9a-f]{10}\.").search


class Download(NamedTuple):
    path: Path
    was_there: bool
    resumed_at: int = 0


def fill(
    folder: Path, entries: Sequence[Json], read: Read, source: str, on_removal: OnRemoval | None = None
) -> Iterator[Download]:
    """At its end it removes the files that it got from this source before, and that the listed ones have replaced."""
    log = DownloadLog(folder, source)
    written = log.read_hashes()
    for entry in entries:
        yield _get(folder, entry, read, log, written.get(entry["name"], set()))
    for path in log.remove_superseded([entry["name"] for entry in entries]):
        if on_removal:
            on_removal(path)


def _get(folder: Path, entry: Json, read: Read, log: DownloadLog, written_hashes: set[str]) -> Download:
    name, size = entry["name"], entry["size"]
    if not is_plain_name(name):
        raise BadDownload(f"{name!r:.100} is not the name of a crawl's file")
    # A resumed spider's result files are made anew under the same names, so the time tells the versions apart.
    path, made = folder / name, parse_date(entry["created"]) if "created" in entry else None
    sha256 = entry.get("sha256")
    if _matches(path, size, sha256) and made in (None, path.stat().st_mtime):
        return Download(path, was_there=True)
    folder.mkdir(parents=True, exist_ok=True)
    part = folder / f"{name}.{hashlib.sha256(f'{sha256 or made} {size}'.encode()).hexdigest()[:8]}.part"
    log.note(part.name, UNFINISHED)
    with part.open("ab") as file:
        if (start := file.tell()) < size:
            file.writelines(read(entry, start))
    if not (_matches(part, size, sha256) and (sha256 or _is_sound(part, path.suffix))):
        part.unlink()
        raise BadDownload(f"{name} arrived damaged, or has changed meanwhile; try again")
    if made is not None:
        os.utime(part, (made, made))
    if path.exists() and not _has_crawl_suffix(name) and sha256_of(path) not in written_hashes:
        _back_up_file(path)
    log.note(name, sha256 or sha256_of(part))
    part.replace(path)
    return Download(path, was_there=False, resumed_at=start)


def _back_up_file(path: Path) -> None:
    """Rename a file that belongs to the user or to another crawl, such as `seeds.txt` or a result zip."""
    candidates = (path.with_name(f"{path.name}.~{number}~") for number in count(1))
    backup = next(candidate for candidate in candidates if not os.path.lexists(candidate))
    path.rename(backup)
    logging.getLogger(__name__).warning(
        "%s was not downloaded from this crawl, and was renamed to %s", path, backup.name
    )


def _matches(path: Path, size: int, sha256: str | None) -> bool:
    return path.exists() and path.stat().st_size == size and (sha256 is None or sha256_of(path) == sha256)


def _is_sound(path: Path, kind: str) -> bool:
    try:
        if kind == ".zip":
            with zipfile.ZipFile(path) as archive:
                return archive.testzip() is None
        if kind == ".gz":
            with gzip.open(path) as file:
                while file.read(PIECE):
                    pass
    except zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError:
        return False
    return True
