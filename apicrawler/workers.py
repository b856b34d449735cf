"""Runs pure functions in a second process, since threads cannot share Python's own work between cores.

`python -m apicrawler.workers` is that process. It ends when its parent does.
"""

import socket
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import cached_property
from multiprocessing.connection import Connection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_type_hints

import msgspec

from apicrawler import cpu
from apicrawler.interpreter import tune_interpreter

_READY = b"ready"
# An answer begins with the CPU time that it took.
_SECONDS = struct.Struct("d")
# Seconds of work, about what starting a process costs. A small crawl never pays that.
_WORTH_A_PROCESS = 0.1


class Worker[Argument, Result]:
    """Calls a module-level function of one annotated argument, for one thread at a time.

    Until the process is ready, and whenever it fails, the function runs in the caller's thread, with the same result.
    """

    def __init__(self, name: str) -> None:
        """`name` is `module:function`. It is imported at the first call."""
        self._name = name
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: Connection | None = None
        self._ready = False
        self._spent_here = 0.0

    @cached_property
    def _function(self) -> Callable[[Argument], Result]:
        function: Callable[[Argument], Result] = resolve_name(self._name)
        return function

    @cached_property
    def _decoder(self) -> msgspec.msgpack.Decoder[Result]:
        return msgspec.msgpack.Decoder(get_type_hints(self._function)["return"])

    def __call__(self, argument: Argument) -> Result:
        with self._lock:
            try:
                if self._spent_here > _WORTH_A_PROCESS and self._pipe is None:
                    self._start()
                if self._pipe and not self._ready and self._pipe.poll():
                    self._ready = self._pipe.recv_bytes() == _READY
                if self._pipe and self._ready:
                    self._pipe.send_bytes(msgspec.msgpack.encode(argument))
                    if answer := self._pipe.recv_bytes():
                        cpu.borrow(_SECONDS.unpack_from(answer)[0])
                        return self._decoder.decode(memoryview(answer)[_SECONDS.size :])
            except OSError, EOFError:
                self._end()
            except UnicodeError, OverflowError:
                pass  # MessagePack cannot hold a lone surrogate or a huge number
        function, began = self._function, time.thread_time()
        result = function(argument)
        self._spent_here += time.thread_time() - began
        return result

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        self._pipe = Connection(ours.detach())
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, self._name],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                cwd=Path(__file__).parents[1],  # -m imports from there, and a home may hold anything
                start_new_session=True,  # Ctrl-C is for the parent, which still has pages to write
            )

    def _end(self) -> None:
        if self._pipe:
            self._pipe.close()
        if self._process:
            self._process.kill()
            self._process.wait()
        self._pipe, self._process, self._ready, self._spent_here = None, None, False, 0

    def close(self) -> None:
        with self._lock:
            self._end()


def _serve(name: str) -> None:
    function: Callable[[Any], Any] = resolve_name(name)
    decode = msgspec.msgpack.Decoder(next(iter(get_type_hints(function).values()))).decode
    pipe = Connection(0)
    tune_interpreter()
    cpu.lap()
    try:
        pipe.send_bytes(_READY)
        while True:
            asked = pipe.recv_bytes()
            try:
                answer = msgspec.msgpack.encode(function(decode(asked)))
                answer = _SECONDS.pack(cpu.lap() / 1e6) + answer
            except Exception:
                answer = b""  # the parent repeats the call, and so gets the exception itself
            pipe.send_bytes(answer)
    except EOFError, OSError:
        return


if __name__ == "__main__":
    _serve(sys.argv[1])
