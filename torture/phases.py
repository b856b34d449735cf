"""`python -m torture.phases` is the command with a window into it, for aiming kills and for telling where they fell.

A step is the moment before something lasting: a write, a sync, a rename, a removal or a commit. A phase is a function
of the daemon, from its first step to its return. Nothing that the daemon does is changed: it can only be frozen.
"""

import functools
import mmap
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from sqlalchemy import Engine, event

from apicrawler.cli import main

PHASES = {
    "commit": "apicrawler.crawls.committer:Committer._commit",
    "rotation": "apicrawler.crawls.spider_files:rotate_files",
    "recovery": "apicrawler.crawls.recovery:recover",
    "spider end": "apicrawler.crawls.lifecycle:end_spiders",
    "packing results": "apicrawler.crawls.results.posting:post_results",
    "delivery": "apicrawler.delivery.courier:Courier._round",
    "purge": "apicrawler.crawls.deletion:delete_marked",
    "takedown": "apicrawler.archive.takedown.forgetting:forget",
}
BOARD = "TORTURE_BOARD"
_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.truncate", "os.mkdir"}
_NAMES = list(PHASES)


class Board:
    """Memory that the daemon shares with the trial, and that outlasts a kill."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("a+b") as file:
            file.truncate(8 * len(PHASES))
            cells = memoryview(mmap.mmap(file.fileno(), 0)).cast("i")
        #: For each phase, how many threads are in it; and after how many steps the daemon freezes, or 0.
        self.inside, self.countdown = cells[: len(PHASES)], cells[len(PHASES) :]

    def aim(self, phase: str, step: int) -> None:
        self.countdown[_NAMES.index(phase)] = step

    def hold_fire(self) -> None:
        for phase in PHASES:
            self.aim(phase, 0)

    def take_phases(self) -> list[str]:
        """Those that the dead daemon was in. The board is then blank for the next."""
        phases = [phase for phase, threads in zip(PHASES, self.inside, strict=True) if threads]
        for place in range(len(PHASES)):
            self.inside[place] = 0
        self.hold_fire()
        return phases


class _Watch(threading.local):
    def __init__(self, board: Board, lock: threading.Lock) -> None:
        self._board, self._lock = board, lock
        #: The phases that this thread is in, and whether each has taken a step.
        self._begun: dict[int, bool] = {}

    def step(self, *_: object) -> None:
        for place, has_begun in self._begun.items():
            with self._lock:
                self._board.inside[place] += not has_begun
                self._begun[place] = True
                if left := self._board.countdown[place]:
                    self._board.countdown[place] = left - 1
                if left == 1:
                    signal.raise_signal(signal.SIGSTOP)

    def audit(self, name: str, arguments: tuple) -> None:
        if name in _CHANGES or (name == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            self.step()

    def phase(self, place: int, function: Callable) -> Callable:
        @functools.wraps(function)
        def watched(*arguments: object, **named: object) -> object:
            self._begun[place] = False
            try:
                return function(*arguments, **named)
            finally:
                if self._begun[place]:
                    self.step()
                with self._lock:
                    self._board.inside[place] -= self._begun.pop(place)

        return watched


def replace(name: str, wrap: Callable[[Callable], Callable]) -> None:
    """`name` is `module:function` or `module:Class.method`. Modules that have imported it get the new one too."""
    old = resolve_name(name)
    new, holder = wrap(old), resolve_name(name.removesuffix(old.__name__).removesuffix("."))
    for each in [holder, *(module for key, module in sys.modules.items() if key.startswith("apicrawler."))]:
        if vars(each).get(old.__name__) is old:
            setattr(each, old.__name__, new)


def run_watched() -> None:
    watch = _Watch(Board(Path(os.environ[BOARD])), threading.Lock())
    for place, name in enumerate(PHASES.values()):
        replace(name, functools.partial(watch.phase, place))
    sync = os.fsync
    os.fsync = lambda file: watch.step() or sync(file)
    sys.addaudithook(watch.audit)
    event.listen(Engine, "commit", watch.step)
    main()


if __name__ == "__main__":
    run_watched()
