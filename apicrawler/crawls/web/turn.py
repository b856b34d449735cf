"""When a slice gives its group of hosts back, so that the groups spread over the workers that there are now."""

import time
from collections.abc import Collection

_FIRST_PATIENCE = 1.0


class Turn:
    """Once it is over, the slice starts nothing and waits for its downloads.

    To cut a slow one off would be to lose it in every turn, and to wait for it would hold up the other hosts. So the
    turn goes on until the slow ones are done. The patience then doubles, or a group of slow hosts would never end one.
    """

    def __init__(self, seconds: float) -> None:
        self._ends_at = time.monotonic() + seconds
        self._patience = _FIRST_PATIENCE
        self._slow: set[int] = set()

    def is_over(self, under_way: Collection[int]) -> bool:
        late = time.monotonic() - self._ends_at
        if self._slow or late < 0:
            return False
        if under_way and late > self._patience:
            self._slow, self._patience = set(under_way), self._patience * 2
        return not self._slow

    def finished(self, download: int) -> None:
        if download in self._slow:
            self._slow.remove(download)
            self._ends_at = time.monotonic()
