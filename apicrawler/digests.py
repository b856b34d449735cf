"""Digests as WARC files spell them."""

import base64
import hashlib


class Digest:
    def __init__(self, content: bytes = b"") -> None:
        self._hash = hashlib.sha1(content, usedforsecurity=False)
        self.update = self._hash.update

    def __str__(self) -> str:
        return "sha1:" + base64.b32encode(self._hash.digest()).decode()
