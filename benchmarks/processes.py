"""What a live process and its children use together. The embedded triple store is left out."""

import os
import re
import threading
from contextlib import suppress
from pathlib import Path

_LOOK_EVERY = 0.1
_TRIPLE_STORE = b"apicrawler.delivery.oxigraph"


class PeakMemory:
    """Adds up each live process's own peak."""

    def __init__(self, pid: int) -> None:
        self._peak, self._ended = 0, threading.Event()
        self._thread = threading.Thread(target=self._watch, args=[pid], daemon=True)
        self._thread.start()

    def _watch(self, pid: int) -> None:
        while not self._ended.wait(_LOOK_EVERY):
            self._peak = max(self._peak, _kilobytes(pid))

    def megabytes(self) -> float:
        self._ended.set()
        self._thread.join()
        return self._peak / 1024


def _kilobytes(pid: int, parent_command: bytes = b"") -> int:
    folder = Path("/proc", str(pid))
    with suppress(OSError):  # it has just ended
        command = (folder / "cmdline").read_bytes()
        own = re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())
        # Until a child runs its own command, the memory that it shows is its parent's.
        if own and command != parent_command and _TRIPLE_STORE not in command:
            return int(own[1]) + sum(_kilobytes(child, command) for child in _children(folder))
    return 0


def cpu_seconds(pid: int) -> float:
    folder = Path("/proc", str(pid))
    with suppress(OSError):
        ticks = (folder / "stat").read_text().rpartition(")")[2].split()[11:15]  # with those of ended children
        if _TRIPLE_STORE not in (folder / "cmdline").read_bytes():
            return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, _children(folder)))
    return 0


def _children(folder: Path) -> list[int]:
    children: list[int] = []
    for thread in (folder / "task").iterdir():
        with suppress(OSError):
            children += map(int, (thread / "children").read_text().split())
    return children
