"""Shares uncommitted costs between the processes of one home, so that they cannot overspend a budget together."""

import fcntl
import os
import secrets
import struct
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from apicrawler.fetch.limits import Owner, fingerprint
from apicrawler.home import locked

_AMOUNT = struct.Struct("d")


class PendingCosts:
    """Each process has a file for each credential. It holds a lock on that file, which shows that it is alive."""

    def __init__(self, directory: Path, load_usage: Callable[[], Mapping[tuple[str, str, str], float]]) -> None:
        """`load_usage` returns the committed costs by platform, credential and day."""
        self._directory, self.load_usage = directory, load_usage
        self._suffix = secrets.token_hex(8)
        self._files: dict[Owner, BinaryIO] = {}

    def lock_directory(self) -> AbstractContextManager[None]:
        """Exclude other processes. `read_peer_total` and `register_owner` need this lock."""
        return locked(self._directory)

    def read_peer_total(self, owner: Owner) -> float:
        """Return the pending costs of other live processes for `owner`, and delete the files of dead ones."""
        total = 0.0
        for path in self._directory.glob(f"{_get_prefix(owner)}.*"):
            if path.suffix != f".{self._suffix}":
                with path.open("rb") as file:
                    try:
                        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    except BlockingIOError:
                        total += _AMOUNT.unpack(file.read().ljust(_AMOUNT.size, b"\0"))[0]
                    else:
                        path.unlink()
        return total

    def register_owner(self, owner: Owner) -> None:
        """Create this process's file for `owner`, if it has none yet."""
        if owner not in self._files:
            file = self._files[owner] = (self._directory / f"{_get_prefix(owner)}.{self._suffix}").open("wb", 0)
            fcntl.flock(file, fcntl.LOCK_EX)

    def write_amount(self, owner: Owner, amount: float) -> None:
        """Publish this process's pending cost for `owner`. It does nothing before `register_owner`."""
        if file := self._files.get(owner):
            os.pwrite(file.fileno(), _AMOUNT.pack(amount), 0)

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1].close()


def _get_prefix(owner: Owner) -> str:
    return fingerprint(repr(owner))
