"""A spider's output files: which one the next bytes go to, and when one is finished."""

import errno
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, NamedTuple

from sqlalchemy import Connection

from apicrawler.crawls.context import Context
from apicrawler.dates import utc
from apicrawler.errors import cause_of
from apicrawler.home import sync_folder, write_atomically
from apicrawler.logs import log
from apicrawler.model import Gap
from apicrawler.outputs import files as disk
from apicrawler.outputs.base import Chunk, FileKind, Source
from apicrawler.store import claims, facts, files, outbox, spiders
from apicrawler.store.claims import Claim, ClaimLost
from apicrawler.store.database import Record


class Place(NamedTuple):
    """Where a spider's bytes go, and the process whose files they are."""

    spider_id: int
    source: Source
    folder: str
    writer: str
    #: What it must hold in order to begin a file.
    claims: Sequence[Claim] = ()


def require_shared_folder(context: Context) -> None:
    """Where a mount has gone, new files would land in the empty folder beneath it, and old ones would seem damaged."""
    if context.settings.cluster.is_set:
        try:
            context.home.cluster_id.read_bytes()
        except OSError as error:
            raise OSError(errno.EIO, f"the shared data/ folder is out of reach ({cause_of(error)})") from None


@contextmanager
def _in_shared_folder(context: Context) -> Iterator[None]:
    """The mount may go at any instant, so neither a success nor a failure counts unless it is still there after."""
    require_shared_folder(context)
    try:
        yield
    finally:
        require_shared_folder(context)


def append_chunks(context: Context, place: Place, chunks: dict[FileKind, list[Chunk]]) -> dict[int, int]:
    """Puts the bytes on disk, notes each chunk's place, and returns the files' new lengths for the commit."""
    with _in_shared_folder(context):
        return _append_chunks(context, place, chunks)


def _append_chunks(context: Context, place: Place, chunks: dict[FileKind, list[Chunk]]) -> dict[int, int]:
    context.database.settle()
    with context.database.read() as db:
        its_files = files.open_for(db, place.writer, place.spider_id)
    # One may have its final name already, if the database could not be told of that.
    current = {file.output: file for file in its_files if not (context.home.crawls / file.path).exists()}
    lengths: dict[int, int] = {}
    for output, its_chunks in chunks.items():
        file = current.get(output.name)
        added: dict[Record, list[bytes | IO[bytes]]] = defaultdict(list)
        for chunk in its_chunks:
            if not (size := chunk.size):
                continue
            if file is None or lengths.get(file.id, file.length) >= _full_size(context):
                file = _new_file(context, place, output)
            if not lengths.setdefault(file.id, file.length):
                opening = output.opening(place.source, file.path.rpartition("/")[2])
                added[file].append(opening)
                lengths[file.id] = len(opening)
            chunk.place = (file.id, lengths[file.id])
            added[file] += (chunk.spooled, chunk.content) if chunk.spooled else (chunk.content,)
            lengths[file.id] += size
        for file, pieces in added.items():
            disk.append(context.home.crawls / file.path, file.length, pieces)
            if not file.length:
                _remove_if_lost(context, file)
    return lengths


def _remove_if_lost(context: Context, file: Record) -> None:
    """A worker that froze just before its first write has made a file that nobody will look for."""
    with context.database.read() as db:
        if not files.is_still_open(db, file):
            disk.open_path(context.home.crawls / file.path).unlink(missing_ok=True)
            raise ClaimLost


def _full_size(context: Context) -> int:
    return max(int(context.settings.output.rotate_mb * 1e6), 1)


def _new_file(context: Context, place: Place, output: FileKind) -> Record:
    with context.database.write() as db:
        claims.insist(db, place.claims)
        return _add_row(db, context, place, output, _new_path(db, place, output), place.writer)


def add_whole_file(db: Connection, context: Context, place: Place, output: FileKind, content: bytes) -> None:
    """For a spider that has ended. It is a draft until `finish_swaps` is called, after the commit."""
    path = _new_path(db, place, output)
    write_atomically(draft := disk.draft_path(context.home.crawls / path), content)
    sync_folder(draft.parent)
    sha256 = disk.sha256_of(draft)
    files.begin_swap(db, _add_row(db, context, place, output, path, None).id, len(content), sha256)


def _new_path(db: Connection, place: Place, output: FileKind) -> str:
    serial = files.last_id(db) + 1  # a count would repeat a name once an empty file was dropped
    source, moment = place.source, f"{utc(time.time()):%Y%m%d%H%M%S}"
    return f"{place.folder}/{source.platform}-{moment}-{source.spider:05}-{serial:06}-{source.suffix}{output.ending}"


def _add_row(db: Connection, context: Context, place: Place, output: FileKind, path: str, writer: str | None) -> Record:
    file = files.add(db, place.spider_id, output.name, path, writer, time.time())
    outbox.queue_file(db, file.id, facts.audience(db, output.name, context.deliveries.takers_of(output.name)))
    return file


def finish_files(context: Context, open_files: Sequence[Record]) -> bool:
    """Return whether all `open_files` are finished. One that lacks write permission stays open for a later call."""
    finished: list[tuple[Record, str | None, Sequence[Gap]]] = []
    for file in open_files:
        context.database.settle()
        finish = disk.finish_a_copy if file.writer == files.ABANDONED else disk.finish
        try:
            with _in_shared_folder(context):
                finish(context.home.crawls / file.path, file.length)
                sha256 = disk.sha256_of(context.home.crawls / file.path) if file.length else None
        except PermissionError as error:
            _log_once(file.output, f"{file.path} stays open until it can be finished: {error}")
        except disk.FileDamaged as error:
            log(file.output).error("%s", error)
            finished.append((file, None, [Gap("file_damaged", str(error))]))
        else:
            log(file.output).info("finished %s, %d bytes", file.path, file.length)
            finished.append((file, sha256, []))
    if finished:
        with context.database.write() as db:
            for file, sha256, gaps in finished:
                if files.is_still_open(db, file):
                    files.set_finished(db, file, sha256)
                    spiders.add_gaps(db, file.spider_id, gaps)
    return len(finished) == len(open_files)


@lru_cache(maxsize=1024)
def _log_once(log_name: str, message: str) -> None:
    log(log_name).error("%s", message)


def salvage_files(context: Context) -> None:
    """Only the holder of the daemon's lock may call this."""
    with context.database.read() as db:
        abandoned = files.open_by(db, files.ABANDONED)
    for file in sorted(abandoned, key=lambda file: file.length):
        if file.length > shutil.disk_usage(context.home.data).free:  # to try would fill the workers' disk
            raise OSError(errno.ENOSPC, f"No space left for a copy of a lost worker's file of {file.length:,} bytes")
        finish_files(context, [file])


def rotate_files(context: Context) -> None:
    age = context.settings.output.rotate_seconds
    with context.database.read() as db:
        due = files.due_for_rotation(db, context.process, _full_size(context), age, time.time())
    finish_files(context, due)
