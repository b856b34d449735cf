"""Reads an archived response back from a WARC file."""

import io
from pathlib import Path
from typing import IO, Any

from warcio.archiveiterator import ArchiveIterator
from warcio.exceptions import ArchiveLoadFailed

from apicrawler.fetch.exchanges import by_name
from apicrawler.outputs.files import FileDamaged, open_to_read


class _Payload(io.RawIOBase):
    def __init__(self, file: IO[bytes], records: ArchiveIterator, content: IO[bytes]) -> None:
        self._file, self._records, self._content = file, records, content

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._content.read(len(buffer))
        buffer[: len(piece)] = piece
        return len(piece)

    def close(self) -> None:
        self._records.the_iter.close()  # it is in a cycle, which would keep its buffers until a collection
        self._file.close()
        super().close()


def read_payload(path: Path, offset: int) -> tuple[dict[str, str], IO[bytes]]:
    """The headers, named in lower case, and the decoded body, which the caller closes.

    `path` is the file's final name. A revisit record has no body: give the place of the capture that it refers to.
    """
    file = open_to_read(path)
    file.seek(offset)
    try:
        record = next(records := ArchiveIterator(file), None)
    except ArchiveLoadFailed:
        record = None
    if record is None or record.rec_type != "response":
        file.close()
        raise FileDamaged(f"{path} has no response record at byte {offset}")
    return by_name(record.http_headers.headers), io.BufferedReader(_Payload(file, records, record.content_stream()))
