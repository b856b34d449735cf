"""How many pages a slice may give, so that a spider's slices together stay within max_items."""

import time

from apicrawler.store import rooms
from apicrawler.store.claims import Claim
from apicrawler.store.database import Database

_LEAST_STEP, _LARGEST_STEP = 4, 1000
#: Another slice may leave some of what it has reserved.
ASK_AGAIN = 0.5


class Room:
    def __init__(self, database: Database, claim: Claim, left: int, *, is_shared: bool) -> None:
        self._database, self._claim, self.is_shared = database, claim, is_shared
        #: Since the slice began.
        self.size = 0 if is_shared else left
        self._ask_at = 0.0

    def has_more_than(self, taken: int, committed: int) -> bool:
        """It reserves in growing steps, so that a slow host keeps little from the others."""
        if taken >= self.size and self.is_shared and time.monotonic() >= self._ask_at:
            wanted = taken + min(max(taken, _LEAST_STEP), _LARGEST_STEP)
            with self._database.write() as db:
                granted = rooms.reserve(db, self._claim, wanted - committed, self.size - committed)
            if committed + granted == self.size:
                self._ask_at = time.monotonic() + ASK_AGAIN
            self.size = committed + granted
        return taken < self.size
