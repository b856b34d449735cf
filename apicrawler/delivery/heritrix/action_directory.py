"""Places files in the action directory of a Heritrix job on this machine or on a shared disk."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from apicrawler.delivery.base import Rejection, Unavailable
from apicrawler.delivery.heritrix.links import Link
from apicrawler.delivery.heritrix.way import DRAFTS, SCHEDULE_FILES, schedule, schedule_name
from apicrawler.home import sync_folder, write_atomically

# A launched job looks every 30 seconds by default.
_PATIENCE = 300


class ActionDirectory:
    def __init__(self, path: str) -> None:
        self._path = Path(path).expanduser()
        self.address = str(self._path)

    def hand_over(self, links: Sequence[Link]) -> list[Rejection]:
        try:
            self._check()
            draft = self._path / DRAFTS / schedule_name()
            write_atomically(draft, schedule(links))
            draft.rename(self._path / draft.name)
            sync_folder(self._path)
        except OSError as error:
            raise Unavailable(f"cannot write to the action directory {self._path}: {error}") from None
        return []

    def _check(self) -> None:
        # Making it would hide a typing error or a disk that is not mounted.
        if not self._path.is_dir():
            raise Unavailable(
                f"the action directory {self._path} does not exist. "
                "Launch the Heritrix job, or correct action_dir under [heritrix]."
            )
        if oldest := min(self._path.glob(SCHEDULE_FILES), default=None):
            with suppress(FileNotFoundError):  # taken just now
                if time.time() - oldest.stat().st_mtime > _PATIENCE:
                    raise Unavailable(f"Heritrix has left {oldest} unread for over {_PATIENCE} s. Launch the job.")
