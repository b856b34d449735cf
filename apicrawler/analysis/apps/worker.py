"""One worker process, as the daemon sees it: every wait has a deadline, and every reply a size limit and a schema."""

import marshal
import os
import select
import signal
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec

from apicrawler.analysis.apps import child
from apicrawler.analysis.apps.confinement import APP_FOLDER, DATA_FILE, import_path, start_confined, start_unconfined
from apicrawler.home import Home

#: In one call: how much of what is printed is kept, and how much ends the call.
KEPT_BYTES, FLOOD_BYTES = 16_000, 1_000_000
MAX_LINK_BYTES = 8_000_000
_READ_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Program:
    """An app, with all that it runs under."""

    home: Home
    folder: Path
    memory_mb: int
    max_result_bytes: int
    may_run_unconfined: bool
    module: str = "app"
    data: Path | None = None
    properties: dict[str, str] = field(default_factory=dict)


class Reply(msgspec.Struct):
    ms: Annotated[float, msgspec.Meta(ge=0, le=1e8)]
    #: Whether something printed is still to be read.
    printed: bool
    error: Annotated[str, msgspec.Meta(max_length=KEPT_BYTES)] | None = None
    refused: bool = False
    #: The process is not fit for another document.
    spent: bool = False
    links: list[str] | None = None
    has_result: bool = False


class Lost(Exception):
    """The process must be replaced."""


class Late(Lost):
    pass


_decode = msgspec.json.Decoder(Reply).decode


class Worker:
    def __init__(self, program: Program, *, confined: bool) -> None:
        script = [str(Path(child.__file__).resolve())]
        if confined:
            files = {APP_FOLDER: program.folder} | ({DATA_FILE: program.data} if program.data else {})
            self._process = start_confined(program.home, script, files)
        else:
            self._process = start_unconfined(script, program.folder)
        #: The first order.
        self.setup = {
            "path": [APP_FOLDER if confined else str(program.folder), *import_path()],
            "data": program.data and (DATA_FILE if confined else str(program.data)),
            "module": program.module,
            "properties": dict(program.properties),
            "memory_mb": program.memory_mb,
            "max_result_bytes": program.max_result_bytes,
        }
        self._max_result_bytes = program.max_result_bytes
        self._pipes = [pipe for pipe in (self._process.stdin, self._process.stdout, self._process.stderr) if pipe]
        self._orders, self._replies, self._prints = (pipe.fileno() for pipe in self._pipes)
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self._poll.register(self._prints, select.POLLIN)
        self._unsent = memoryview(b"")
        self._received, self._printed = bytearray(), bytearray()
        self._replied = self._printed_bytes = 0
        self._deadline = 0.0

    def order(self, order: Any, seconds: float) -> None:
        """All replies to it are due within `seconds`."""
        self._deadline = time.monotonic() + seconds
        message = marshal.dumps((seconds, order))
        self._unsent = memoryview(len(message).to_bytes(8) + message)
        self._poll.register(self._orders, select.POLLOUT)
        self._send()

    def reply(self) -> tuple[Reply, bytes]:
        number, about_size, result_size = child.HEAD.unpack(self._take(child.HEAD.size))
        self._replied += 1
        if number != self._replied or result_size > self._max_result_bytes + 1:
            raise Lost("the app wrote into its worker's replies")
        if about_size > MAX_LINK_BYTES:
            raise Lost(f"the app returned more than {MAX_LINK_BYTES:,} bytes of links")
        try:
            reply = _decode(self._take(about_size))
        except msgspec.DecodeError, ValueError, RecursionError:
            raise Lost("the app wrote into its worker's replies") from None
        if reply.printed:
            self._read_prints()
        return reply, self._take(result_size)

    def printed(self) -> str:
        """Since this was last asked."""
        text = self._printed.decode(errors="replace")
        if self._printed_bytes > KEPT_BYTES:
            text += f"\n[{self._printed_bytes - KEPT_BYTES:,} more bytes are left out]\n"
        self._printed.clear()
        self._printed_bytes = 0
        return text

    def kill(self) -> None:
        """Safe while another thread waits for a reply."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._process.wait()
        for pipe in self._pipes:
            pipe.close()

    def _take(self, size: int) -> bytes:
        while len(self._received) < size:
            self._advance()
        taken = bytes(self._received[:size])
        del self._received[:size]
        return taken

    def _advance(self) -> None:
        left = self._deadline - time.monotonic()
        ready = dict(self._poll.poll(max(left, 0) * 1000))
        if self._prints in ready:
            self._read_prints()
        if self._orders in ready:
            self._send()
        if self._replies in ready:
            if not (piece := os.read(self._replies, _READ_AT_ONCE)):
                raise Lost("the app's process exited or crashed")
            self._received += piece
        elif left <= 0:
            raise Late("the app ran out of time")

    def _send(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._orders, self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:  # the end of its replies will say so
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._poll.unregister(self._orders)

    def _read_prints(self) -> None:
        try:
            piece = os.read(self._prints, _READ_AT_ONCE)
        except BlockingIOError:
            return
        if not piece:
            with suppress(KeyError):
                self._poll.unregister(self._prints)
        self._printed += piece[: KEPT_BYTES - len(self._printed)]
        self._printed_bytes += len(piece)
        if self._printed_bytes > FLOOD_BYTES:
            raise Lost(f"the app printed more than {FLOOD_BYTES:,} bytes in one call")
