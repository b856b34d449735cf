"""Which processes are alive on a home. Each holds a file lock, which the kernel frees when it dies."""

import fcntl
import os
import re
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self

from apicrawler.home import Home, make_folder

DAEMON = "daemon"
REWRITING = "rewriting"
is_command_name = re.compile(r"command-[0-9a-f]{16}").fullmatch


class ProcessLock:
    def __init__(self, home: Home, name: str) -> None:
        self.name, self._home = name, home
        self._path = home.run / f"{name}.lock"
        self._file: BinaryIO | None = None

    @classmethod
    def for_command(cls, home: Home) -> Self:
        """A held lock with a new name."""
        home.require_writable()
        lock = cls(home, f"command-{secrets.token_hex(8)}")
        lock.acquire()
        lock._path.write_bytes(os.getcwdb())
        return lock

    def working_folder(self) -> Path | None:
        """That of the live command which holds this lock."""
        return Path(os.fsdecode(self._path.read_bytes())) if self.is_held_elsewhere() else None

    def acquire(self, patience: float = 0) -> bool:
        if self._home.find_other_owner():
            raise self._home.build_read_only_error()
        make_folder(self._path.parent)
        file = self._path.open("ab")
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    file.close()
                    return False
                time.sleep(0.05)
            else:
                self._file = file
                return True

    def release(self) -> None:
        if self._file:
            # Other names are used again: removing the file would let two processes lock two files.
            if is_command_name(self.name):
                self._path.unlink(missing_ok=True)
            self._file.close()
            self._file = None

    def is_held_elsewhere(self) -> bool:
        if self._home.is_read_only():
            return self._probe_without_writing()
        free = self.acquire()
        self.release()
        return not free

    def _probe_without_writing(self) -> bool:
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False
