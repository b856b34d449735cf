"""Streamed responses that are read from WARC files, some of which may be missing or damaged."""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from urllib.parse import quote

from apicrawler.crawls.damaged_files import DamagedFiles
from apicrawler.server.http import Reply

#: Proxies reject large response headers.
_MAX_NAMES_IN_HEADER = 20


def create_stream_response(chunks: Generator[bytes], damaged_files: DamagedFiles, content_type: str) -> Reply:
    """Return a response with `chunks` as its body, which no client can mistake for complete if files are damaged.

    Headers name the files that are known to be damaged by the first chunk. The body has every chunk, and then the
    connection is closed without the terminating chunk. If there is no chunk to send, the status is 410 instead.
    """
    first_chunk = next(chunks, b"")
    if not first_chunk:
        damaged_files.raise_if_any()

    def generate_body() -> Iterator[bytes]:
        with closing(chunks):
            yield first_chunk
            yield from chunks
        damaged_files.raise_if_any()

    response = Reply(generate_body(), content_type=content_type)
    if damaged_files:
        names = (quote(path.name) for path in islice(damaged_files, _MAX_NAMES_IN_HEADER))
        response.headers |= {"Damaged-Files": ", ".join(names), "Damaged-File-Count": str(len(damaged_files))}
    return response
