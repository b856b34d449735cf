"""What a platform needs in order to log in. Nothing that passes through here is archived."""

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from apicrawler.errors import Retry
from apicrawler.fetch.calls import Call, Line
from apicrawler.fetch.fetcher import Fetcher
from apicrawler.home import make_folder, write_atomically
from apicrawler.model import Response
from apicrawler.redaction import Redactor, Service

_LOOK_AGAIN = 0.02
# A refresh and a login, and time to store the result.
_SENDS, _SPARE_SECONDS = 2, 2.0


@dataclass(frozen=True)
class Login:
    #: Where to keep tokens between runs, with mode 0600.
    folder: Path
    _fetcher: Fetcher
    _redactor: Redactor
    _line: Line
    _platform: str = ""

    def send(self, call: Call) -> Response:
        """The reply as it came, tokens and all. Raises Retry if none came whole."""
        return self._fetcher.fetch_in_private(call, self._line)

    def raise_if_cancelled(self) -> None:
        """Raise a `Retry` that counts as no attempt if the spider is being stopped."""
        if self._line.cancelled.is_set():
            self._line.was_cut = True
            raise Retry("stopped while waiting for a login")

    def protect(self, secret: str) -> None:
        """From now on this is redacted like a configured credential."""
        self._redactor.add([secret], Service(self._platform))

    @contextmanager
    def alone(self, name: str) -> Iterator[Callable[[Path, bytes], None]]:
        """Lets in one thread of all processes. Gives a way to save a file that works only during the caller's turn.

        A frozen process keeps its lock for ever, so after the longest that a login takes, the rest move to a new file.
        """
        make_folder(self.folder)
        holder, gives_up_at = None, 0.0
        while True:
            *passed_over, path, following = self._lock_files(name)
            # Each caller opens the lock anew, so it holds between threads as well as processes.
            with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    stamp = path, os.fstat(lock.fileno()).st_mtime_ns
                else:
                    if following.exists():
                        continue
                    os.utime(lock.fileno())  # tells those who wait that the lock has changed hands
                    for earlier in passed_over:
                        _draft(earlier).unlink(missing_ok=True)
                    yield partial(_save, _draft(path), following)
                    return
            if stamp != holder:
                holder, gives_up_at = stamp, time.monotonic() + _SENDS * self._fetcher.timeout + _SPARE_SECONDS
            elif time.monotonic() > gives_up_at:
                following.touch(0o600)
            self._line.cancelled.wait(_LOOK_AGAIN)
            self.raise_if_cancelled()

    def _lock_files(self, name: str) -> list[Path]:
        """Oldest first. The last two are the one that counts now, and the one that would replace it."""
        paths = [self.folder / f"{name}.lock"]
        while len(paths) == 1 or paths[-1].exists():
            paths.append(self.folder / f"{name}.lock{len(paths)}")
        return paths


def _draft(lock: Path) -> Path:
    return lock.with_name(f"{lock.name}.draft")


def _save(draft: Path, following: Path, path: Path, content: bytes) -> None:
    """A process may freeze between the check and the move. Its successor then removes the draft, so the move fails."""
    write_atomically(draft, content, mode=0o600)
    if following.exists():
        draft.unlink(missing_ok=True)
    try:
        draft.replace(path)
    except FileNotFoundError:
        raise Retry("another process took over the login") from None
