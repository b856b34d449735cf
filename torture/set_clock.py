"""Clocks that a trial sets, while the machine's stays as it is.

`python -m torture.set_clock ARGUMENTS` is the command, with the wall clock moved by the offset in a file that the trial
keeps writing to. The monotonic clock is left alone, as it is by a real step.
"""

import mmap
import os
import runpy
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from unittest import mock

_FILE = "TORTURE_CLOCK"
#: The daemon's offset, and how much of it is time that has passed and not an error.
_OFFSETS = struct.Struct("dd")
_machine_time = time.time


class Clocks:
    """The true time, which is that of the simulators and of this process, and the daemon's error."""

    def __init__(self, rig, shared: mmap.mmap, path: str) -> None:
        self._rig, self._shared, self._path = rig, shared, path
        self._passed = self.error = 0.0

    def now(self) -> float:
        return _machine_time() + self._passed

    def go_to(self, moment: float) -> None:
        """Time passes at once, for everybody."""
        self._passed = moment - _machine_time()
        self.step(0)

    def step(self, seconds: float) -> None:
        """The daemon's clock is set, and nobody tells it."""
        self.error += seconds
        self._shared[:] = _OFFSETS.pack(self._passed + self.error, self._passed)

    def start_daemon(self):
        return self._rig.start({_FILE: self._path}, module=__name__)


@contextmanager
def clocks_of(rig) -> Iterator[Clocks]:
    path = rig.folder / "clock"
    path.write_bytes(_OFFSETS.pack(0, 0))
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as shared:
        clocks = Clocks(rig, shared, str(path))
        rig.simulators["youtube"].clock = clocks.now
        for simulator in rig.simulators.values():
            simulator.world.clock = clocks.now
        with mock.patch("time.time", clocks.now):
            yield clocks


def _run_command() -> None:
    with open(os.environ[_FILE], "rb") as file:
        shared = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    time.time = lambda: _machine_time() + _OFFSETS.unpack(shared[:])[0]

    from apscheduler.schedulers import background, base

    class Datetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.fromtimestamp(time.time(), tz)

    def end_its_sleeps(scheduler) -> None:
        """Time that has passed would have ended them. A step would not."""
        known = None
        while True:
            if known != (known := _OFFSETS.unpack(shared[:])[1]):
                scheduler.wakeup()
            time.sleep(0.01)

    def start(scheduler, really_start=background.BackgroundScheduler.start) -> None:
        really_start(scheduler)
        threading.Thread(target=end_its_sleeps, args=[scheduler], daemon=True).start()

    base.datetime, background.BackgroundScheduler.start = Datetime, start
    runpy.run_module("apicrawler", run_name="__main__")


if __name__ == "__main__":
    _run_command()
