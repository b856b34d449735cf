"""Kills a rig's daemon, at an instant or at a step of a phase, and keeps count of where the kills fell."""

import os
import shutil
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import requests

from apicrawler.home import Home
from apicrawler.outputs.files import open_path
from torture.phases import BOARD, Board
from torture.rig import Rig


class Killer:
    def __init__(self, rig: Rig, module: str = "torture.phases") -> None:
        self._rig, self._module, self._board = rig, module, Board(rig.folder / "board")
        #: The `kills`; the daemons' `children`; as `tails`, the kills that left uncommitted bytes after committed ones;
        #: and the kills in each phase. One may fall in several, since threads run side by side.
        self.tally: Counter[str] = Counter()

    def launch(self) -> None:
        self._rig.launch({BOARD: str(self._board.path)}, module=self._module)

    def start(self) -> None:
        """Unless it is running."""
        if self._rig.process is None or self._rig.process.poll() is not None:
            self.launch()
            self._rig.connect()

    def kill_after(self, seconds: float) -> None:
        time.sleep(seconds)
        assert self._rig.process.poll() is None, f"the daemon died: {self._rig.printed.read_text()[-2000:]}"
        self._kill()

    def kill_at(self, phase: str, step: int, work: Callable[[], object]) -> bool:
        """`work` brings the phase about, or waits for its end. False if it returned before that step was reached."""
        self._board.aim(phase, step)
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work)
            while not working.done() and not self._is_frozen():
                time.sleep(0.01)
            self._board.hold_fire()
            if not self._is_frozen():
                working.result()
                return False
            self._kill()
            with suppress(requests.RequestException):
                working.result()
        return True

    def kill_in_recovery(self, step: int) -> bool:
        def get_ready() -> None:
            with suppress(AssertionError, ValueError):  # the kill closes its output
                self._rig.connect()

        self.launch()  # which takes far longer to get to its recovery than we take to aim
        return self.kill_at("recovery", step, get_ready)

    def _is_frozen(self) -> bool:
        return os.waitid(os.P_PID, self._rig.process.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None

    def _kill(self) -> None:
        children = self._rig.kill()
        self.tally.update(self._board.take_phases(), kills=1, children=children, tails=self._left_a_tail())

    def _left_a_tail(self) -> bool:
        """A copy of the database is read, since opening the real one would do a part of the recovery."""
        home, copy = Home(self._rig.home), self._rig.folder / "copy"
        copy.mkdir()
        for path in home.data.glob("state.sqlite*"):
            shutil.copy(path, copy)
        with closing(sqlite3.connect(copy / "state.sqlite")) as db:
            lengths = db.execute("SELECT path, length FROM files WHERE writer IS NOT NULL AND length > 0").fetchall()
        shutil.rmtree(copy)
        unfinished = [(open_path(home.crawls / path), length) for path, length in lengths]
        return any(path.exists() and path.stat().st_size > length for path, length in unfinished)
