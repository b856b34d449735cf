"""Makes a daemon's writes fail from the outside."""

import ctypes
import errno
import mmap
import os
import shutil
import subprocess
from pathlib import Path

WRITES, SYNCS = 1, 2
_PIECE = 1 << 20


class _Plan(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int) for name in ("calls", "error", "percent", "seed", "asked", "failed")),
        ("folder", ctypes.c_char * 512),
        ("part", ctypes.c_char * 64),
    )


class FailingWrites:
    """For the files under `home`, in each process that has `environment`. It needs a C compiler."""

    def __init__(self, scratch: Path, home: Path, seed: int) -> None:
        library, plan = scratch / "failing_writes.so", scratch / "failing_writes.plan"
        source = Path(__file__).with_name("failing_writes.c")
        subprocess.run(["cc", "-std=c23", "-shared", "-fPIC", "-O1", "-o", library, source], check=True)
        plan.write_bytes(bytes(_Plan(seed=seed, folder=bytes(home.resolve()))))
        with plan.open("r+b") as file:
            self._plan = _Plan.from_buffer(mmap.mmap(file.fileno(), 0))
        self.environment = {"LD_PRELOAD": str(library), "FAILING_WRITES": str(plan)}

    def begin(self, calls: int, error: int = errno.EIO, percent: int = 100, part: str = "") -> None:
        """Only files with `part` in their path are hit."""
        self._plan.error, self._plan.percent, self._plan.part = error, percent, part.encode()
        self._plan.calls = calls

    def end(self) -> None:
        self._plan.calls = 0

    @property
    def count(self) -> int:
        return self._plan.failed


def fill(folder: Path, spare: int = 0) -> None:
    """Takes all the room on that folder's file system but `spare` bytes. For a small one of the trial's own."""
    with (folder / "ballast").open("ab", buffering=0) as ballast:
        while (size := shutil.disk_usage(folder).free - spare) > 0:
            # In pieces, since a call takes nothing at all if the daemon writes a page meanwhile.
            try:
                os.posix_fallocate(ballast.fileno(), ballast.seek(0, os.SEEK_END), min(size, _PIECE))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise


def make_room(folder: Path) -> None:
    (folder / "ballast").unlink()
