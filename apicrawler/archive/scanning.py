"""Reads one file through, in flat memory: its hash, its gzip members, its WARC records, and any credential."""

import hashlib
import io
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any
from zipfile import BadZipFile

from isal import igzip, isal_zlib

from apicrawler.archive.leaks import PIECE, PackedSearch, Search
from apicrawler.digests import Digest
from apicrawler.redaction import Redactor
from apicrawler.urls import clean_url, origin

LEAK = "a configured credential occurs in it"
UNREADABLE: tuple[Any, ...] = (OSError, EOFError, BadZipFile, zlib.error, isal_zlib.error)
_CAPTURES = (b"response", b"revisit", b"resource")
_LONGEST_LINE = 1 << 20
_MOST_PROBLEMS = 5
_MAX_HEADER_COUNT = 256


@dataclass
class Scan:
    size: int = 0
    sha256: str = ""
    #: The captures of a WARC file, or the lines of any other.
    count: int = 0
    #: They never quote the file.
    problems: list[str] = field(default_factory=list)
    #: All that occur in the file. Whether one is a leak can depend on the crawl's other files.
    secrets: set[str] = field(default_factory=set, repr=False)
    #: Those that occur in responses of a service that does not receive them.
    third_party_secrets: set[str] = field(default_factory=set, repr=False)
    #: Whether a response contains a secret that its own service receives.
    has_echoed_secret: bool = False
    #: The platforms that a WARC file's metadata records name.
    platforms: set[str] = field(default_factory=set)

    def note(self, problem: str) -> None:
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(problem)


class _Malformed(OSError):
    pass


class _Tap(io.RawIOBase):
    """Shows what is read to a function, and ends at a limit."""

    def __init__(self, file: IO[bytes], show: Callable[[bytes], None], limit: int | None = None) -> None:
        self._file, self._show, self._limit = file, show, limit
        self.size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._file.read(len(buffer) if self._limit is None else min(len(buffer), self._limit - self.size))
        self._show(piece)
        buffer[: len(piece)] = piece
        self.size += len(piece)
        return len(piece)


def scan_file(file: IO[bytes], name: str, redactor: Redactor, limit: int | None = None) -> Scan:
    """The name's ending says what it should hold."""
    scan, sha256, search = Scan(), hashlib.sha256(), Search(redactor)
    raw = _Tap(file, sha256.update, limit)
    stored = io.BufferedReader(raw)
    try:
        unpacked = igzip.open(stored, "rb") if name.endswith(".gz") else stored  # type: ignore[no-untyped-call]
        content = io.BufferedReader(_Tap(unpacked, search.feed), PIECE // 4)
        if name.endswith((".warc.gz", ".warc")):
            _check_records(content, scan, redactor)
        else:
            while piece := content.read(PIECE):
                scan.count += piece.count(b"\n")
    except _Malformed as error:
        scan.note(str(error))
    except EOFError:
        scan.note("it ends in the middle of a gzip member")
    except UNREADABLE:
        scan.note("it cannot be unpacked to its end")
    while raw.read(PIECE):
        pass
    scan.secrets |= search.found
    if scan.has_echoed_secret:
        scan.problems.append(LEAK)
    scan.size, scan.sha256 = raw.size, sha256.hexdigest()
    return scan


def _check_records(content: IO[bytes], scan: Scan, redactor: Redactor) -> None:
    number, capture_secrets = 0, set[str]()
    while version := content.readline(_LONGEST_LINE):
        number += 1
        fields = _fields(content)
        length = fields.get(b"content-length", b"")
        if not (version.startswith(b"WARC/1.") and length.isdigit() and len(length) < 19):
            raise _Malformed(f"record {number} has no valid WARC header")
        kind, left = fields.get(b"warc-type"), int(length)
        block, payload, first_chunk = Digest(), Digest(), b""
        plain_search, packed_search = Search(redactor), PackedSearch(redactor)
        head_lines = deque[bytes](maxlen=_MAX_HEADER_COUNT)
        if fields.get(b"content-type", b"").startswith(b"application/http"):
            while line := content.readline(min(left, _LONGEST_LINE)):
                block.update(line)
                head_lines.append(line)
                left -= len(line)
                if line == b"\r\n":
                    break
        plain_search.feed(b"".join(head_lines))
        for piece in _pieces(content, left):
            first_chunk = first_chunk or piece
            block.update(piece)
            payload.update(piece)
            plain_search.feed(piece)
            packed_search.feed(piece)
        if content.read(4) != b"\r\n\r\n":
            raise _Malformed(f"record {number} does not end where its length says")
        if fields.get(b"warc-block-digest") != str(block).encode():
            scan.note(f"record {number} does not match its block digest")
        # A revisit's is that of the capture which it refers to.
        if kind != b"revisit" and fields.get(b"warc-payload-digest") not in (None, str(payload).encode()):
            scan.note(f"record {number} does not match its payload digest")
        scan.count += kind in _CAPTURES
        scan.secrets |= packed_search.found
        if kind in _CAPTURES:
            capture_secrets = plain_search.found | packed_search.found
        elif kind == b"metadata":  # it follows its capture, and names the platform
            _attribute_secrets(scan, capture_secrets, _fields(io.BytesIO(first_chunk)), fields, redactor)
            capture_secrets = set()


def _attribute_secrets(
    scan: Scan, secrets: set[str], metadata: dict[bytes, bytes], warc_headers: dict[bytes, bytes], redactor: Redactor
) -> None:
    """Classify the `secrets` of one capture by the rule with which the fetcher redacts responses."""
    platform = metadata.get(b"platform", b"").decode(errors="replace")
    scan.platforms.add(platform)
    if not secrets:
        return
    url = clean_url(warc_headers.get(b"warc-target-uri", b"").decode(errors="replace"))
    is_web_page = bool(metadata.get(b"depth"))  # a page that a post links to has the post's platform
    received = frozenset[str]() if is_web_page else redactor.get_scoped(platform, origin(url) if url else "").secrets
    scan.has_echoed_secret |= bool(secrets & received)
    scan.third_party_secrets |= secrets - received


def _fields(content: IO[bytes]) -> dict[bytes, bytes]:
    fields = {}
    while (line := content.readline(_LONGEST_LINE)) not in (b"", b"\r\n"):
        name, _, value = line.partition(b":")
        fields[name.lower()] = value.strip()
    return fields


def _pieces(content: IO[bytes], left: int) -> Iterator[bytes]:
    while piece := content.read(min(left, PIECE)):
        left -= len(piece)
        yield piece
