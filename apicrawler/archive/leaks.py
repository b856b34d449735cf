"""Looks for credentials in a stream of bytes, and in what it unpacks to."""

import zlib

from apicrawler.redaction import Redactor

PIECE = 1 << 20
# Longer than any credential's spelling.
_OVERLAP = 1 << 14
_GZIP_OR_ZLIB = 47
# A .gz file may be sent with a content encoding on top.
_DEEPEST = 2


class Search:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor, self._tail = redactor, b""
        self.found: set[str] = set()

    def feed(self, piece: bytes) -> None:
        window = self._tail + piece
        self.found |= self._redactor.find_secrets(window)
        self._tail = window[-_OVERLAP:]


class PackedSearch:
    """For a body that may be compressed. One that is not, or no further, has nothing more to show."""

    def __init__(self, redactor: Redactor, depth: int = _DEEPEST) -> None:
        self._plain = Search(redactor)
        self._inner = PackedSearch(redactor, depth - 1) if depth > 1 else None
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB)
        self._is_packed = True

    @property
    def found(self) -> set[str]:
        return self._plain.found | (self._inner.found if self._inner else set())

    def feed(self, piece: bytes) -> None:
        while piece and self._is_packed:
            try:
                content = self._member.decompress(piece, PIECE)
            except zlib.error:
                self._is_packed = False
                return
            self._plain.feed(content)
            if self._inner:
                self._inner.feed(content)
            piece = self._member.unconsumed_tail
            if self._member.eof:
                piece, self._member = self._member.unused_data, zlib.decompressobj(_GZIP_OR_ZLIB)
