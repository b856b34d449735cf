"""A WACZ 1.1.1 package, written as a stream and in flat memory."""

import hashlib
import json
import shutil
import struct
import tempfile
import time
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from typing import IO, Any

from sqlalchemy import Connection
from warcio.limitreader import LimitReader

from apicrawler.archive.capture_index import CaptureIndex
from apicrawler.archive.deposit_description import Description
from apicrawler.archive.package_seal import sealed_zip
from apicrawler.archive.selection import StoredFile, files_of
from apicrawler.crawls.damaged_files import CHECKSUM_MISMATCH, DamagedFiles
from apicrawler.crawls.replay import DAMAGE_ERRORS
from apicrawler.dates import iso
from apicrawler.home import Home
from apicrawler.outputs.base import gzip_member
from apicrawler.outputs.files import FileDamaged, open_to_read
from apicrawler.platforms.registry import Registry
from apicrawler.store.database import Record
from apicrawler.version import __version__

_READ_ERRORS: tuple[type[Exception], ...] = (OSError, *DAMAGE_ERRORS)
_LINES_PER_BLOCK = 1024
_INDEX = "index.cdx.gz"  # pywb takes no .cdxj out of a package
_PAGES_HEADER = {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}
#: Info-ZIP's extra field: header id, data size, flags (1 means modification time) and Unix time.
_EXTENDED_TIMESTAMP = struct.Struct("<HHBL")


class _Member:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.hash, self.size = file, hashlib.sha256(), 0

    def write(self, content: bytes) -> None:
        self._file.write(content)
        self.hash.update(content)
        self.size += len(content)


class _Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.resources: list[dict[str, Any]] = []

    @contextmanager
    def member(self, path: str) -> Iterator[_Member]:
        now = int(time.time())
        entry = zipfile.ZipInfo(path, time.gmtime(now)[:6])
        # ReplayWeb.page skips the local header's extra field, which holds the Zip64 sizes, only for a member that also
        # has an extra field in the central directory. zipfile writes `extra` to both.
        entry.extra = _EXTENDED_TIMESTAMP.pack(0x5455, 5, 1, now)
        # Replay reads ranges out of the gzipped files, so they must lie in the package as they are.
        entry.compress_type = zipfile.ZIP_STORED if path.endswith(".gz") else zipfile.ZIP_DEFLATED
        entry.external_attr = 0o644 << 16
        with self._archive.open(entry, "w", force_zip64=True) as file:
            member = _Member(file)
            yield member
        name, digest = path.rpartition("/")[2].lower(), f"sha256:{member.hash.hexdigest()}"
        self.resources.append({"name": name, "path": path, "type": "file", "hash": digest, "bytes": member.size})

    def add(self, path: str, pieces: Iterable[bytes]) -> None:
        with self.member(path) as member:
            for piece in pieces:
                member.write(piece)


class _HashingReader:
    """Reads at most `length` bytes of `source`, and hashes them."""

    def __init__(self, source: IO[bytes], length: int) -> None:
        self._source, self._length, self._position = source, length, 0
        self.hash = hashlib.sha256()

    def read(self, size: int) -> bytes:
        chunk = self._source.read(min(size, self._length - self._position))
        self.hash.update(chunk)
        self._position += len(chunk)
        return chunk

    def tell(self) -> int:
        return self._position


def write_wacz(
    db: Connection, home: Home, crawls: Sequence[Record], file: IO[bytes], platforms: Registry
) -> DamagedFiles:
    """Write the package to `file`, which need not be seekable. Return the WARCs that had to be omitted."""
    now, omitted_files = time.time(), DamagedFiles()
    description = Description(db, home, platforms, omitted_files)
    with closing(CaptureIndex()) as index, sealed_zip(file) as archive:
        package = _Package(archive)
        for crawl in crawls:
            for warc in files_of(db, home, crawl, "warc"):
                _add_warc(package, index, warc, omitted_files)
        _add_index(package, index.lines())
        package.add("pages/pages.jsonl", map(_json_line, chain([_PAGES_HEADER], index.pages())))
        package.add("about/README.html", (piece.encode() for piece in description.html(crawls, index, now)))
        manifest = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": description.get_title(crawls),
            "description": "about/README.html says what was collected, when, how and with which gaps.",
            "created": iso(now),
            "software": f"APICrawler/{__version__}",
            "resources": package.resources,
        }
        if omitted_files:
            manifest["omitted_files"] = [path.name for path in omitted_files]
        package.add("datapackage.json", [json.dumps(manifest, indent=2).encode()])
        digest = {name: package.resources[-1][name] for name in ("path", "hash")}
        package.add("datapackage-digest.json", [_json_line(digest)])
    return omitted_files


def _add_warc(package: _Package, index: CaptureIndex, warc: StoredFile, omitted_files: DamagedFiles) -> None:
    """Index and verify the file, and only then copy it: a damaged file must not get a checksum that vouches for it."""
    with ExitStack() as stack:
        stack.callback(index.rollback)
        try:
            source = stack.enter_context(open_to_read(warc.path))
            reader = _HashingReader(source, warc.length)
            if index.add(warc.path.name, reader) != warc.length:
                raise EOFError(f"its records end before byte {warc.length}")
        except _READ_ERRORS as error:
            omitted_files.add_error(warc.path, error)
            return
        if warc.row.sha256 not in (None, reader.hash.hexdigest()):
            omitted_files.add_problem(warc.path, CHECKSUM_MISMATCH)
            return
        source.seek(0)
        with package.member(f"archive/{warc.path.name}") as member:
            shutil.copyfileobj(LimitReader(source, warc.length), member)
        if member.hash.digest() != reader.hash.digest():
            raise FileDamaged(f"{warc.path.name} changed while it was being copied into the package")
        index.commit()


def _add_index(package: _Package, lines: Iterator[bytes]) -> None:
    """In blocks, with a list of their first keys, so that a browser loads only the block that it needs."""
    with tempfile.TemporaryFile() as blocks:
        blocks.write(b"!meta 0 " + _json_line({"format": "cdxj-gzip-1.0", "filename": _INDEX}))
        with package.member(f"indexes/{_INDEX}") as member:
            while some := list(islice(lines, _LINES_PER_BLOCK)):
                block = gzip_member(b"".join(some))
                digest = f"sha256:{hashlib.sha256(block).hexdigest()}"
                place = _json_line({"offset": member.size, "length": len(block), "digest": digest})
                blocks.write(b" ".join([*some[0].split(b" ", 2)[:2], place]))
                member.write(block)
        blocks.seek(0)
        package.add("indexes/index.idx", blocks)


def _json_line(value: object) -> bytes:
    return json.dumps(value).encode() + b"\n"
