"""Lets a reader wait for the takedown, rebuild or import that holds the home's `rewriting` lock."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from apicrawler.home import Home
from apicrawler.locks import REWRITING


@contextmanager
def exclude_rewrites(home: Home) -> Iterator[None]:
    """Wait for a running rewrite, and let none start inside the block. `home` may be read-only."""
    with ExitStack() as stack:
        with suppress(FileNotFoundError, PermissionError):  # the first rewrite creates the lock file
            fcntl.flock(stack.enter_context((home.run / f"{REWRITING}.lock").open("rb")), fcntl.LOCK_SH)
        yield


def wait_for_rewrite(home: Home) -> None:
    with exclude_rewrites(home):
        pass
