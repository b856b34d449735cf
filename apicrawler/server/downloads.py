"""Sends a file, or the range of it that was asked for."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from apicrawler.errors import Error
from apicrawler.server.http import Asked, Reply

_RANGE = re.compile(r"bytes=([0-9]{1,18})?-([0-9]{1,18})?").fullmatch
_PIECE = 1 << 18


def file_reply(asked: Asked, path: Path, content_type: str) -> Reply:
    file = path.open("rb")  # now, so that the headers and the bytes are of one version
    facts = os.fstat(file.fileno())
    size, tag = facts.st_size, f'"{facts.st_mtime_ns:x}-{facts.st_size:x}"'
    headers = {"Accept-Ranges": "bytes", "ETag": tag, "Content-Disposition": f'attachment; filename="{path.name}"'}
    is_same = asked.environ.get("HTTP_IF_RANGE", tag) == tag
    part = _part(asked.environ.get("HTTP_RANGE", ""), size) if is_same else None
    if part is not None:
        if not part:
            file.close()
            unmet = {"Content-Range": f"bytes */{size}"}
            raise Error(f"the file has {size} bytes", code="bad_range", status=416, headers=unmet)
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{size}"
    sent = part or range(size)
    headers["Content-Length"] = str(len(sent))
    if asked.environ["REQUEST_METHOD"] == "HEAD":
        file.close()
    return Reply(_pieces(file, sent), 206 if part else 200, content_type, headers)


def _part(header: str, size: int) -> range | None:
    """None for the whole file: HTTP lets a server pass over a malformed header, or one with several ranges."""
    first, last = found.groups() if (found := _RANGE(header.strip())) else (None, None)
    if first is None:
        return None if last is None else range(max(size - int(last), 0), size)
    if last is None:
        return range(int(first), size)
    return range(int(first), min(int(last) + 1, size)) if int(first) <= int(last) else None


def _pieces(file: IO[bytes], part: range) -> Iterator[bytes]:
    with file:
        file.seek(part.start)
        for start in part[::_PIECE]:
            yield file.read(min(_PIECE, part.stop - start))
