"""The program of a worker process. It shares its memory with the app, so the daemon believes nothing that it says.

It runs as a script, and needs only the standard library.
"""

import errno
import fcntl
import importlib
import json
import marshal
import os
import resource
import signal
import struct
import sys
import termios
import time
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

VERSION = "80App_1.2"
#: Before each reply: its number, the size of its JSON and the size of its result.
HEAD = struct.Struct("<QII")

_REFUSALS = (errno.EPERM, errno.EACCES, errno.EROFS, errno.EFBIG)
_GRACE_SECONDS = 5


class Document(NamedTuple):
    content: bytes
    url: str
    headers: dict[str, str]
    status_line: str
    depth: int


class Unfit(Exception):
    """The app does not keep to the interface."""


class Child:
    def __init__(self) -> None:
        self._orders, self._replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._pid, self._replied = os.getpid(), 0
        self._setup = self._order()
        self._app: Any = None

    def run(self) -> None:
        limits = {
            resource.RLIMIT_AS: self._setup["memory_mb"] * 10**6,
            resource.RLIMIT_NOFILE: 64,
            resource.RLIMIT_FSIZE: 0,
            resource.RLIMIT_CORE: 0,
            resource.RLIMIT_NPROC: 0,
        }
        for kind, most in limits.items():
            resource.setrlimit(kind, (most, most))
        os.nice(5)
        self._step(self._load)
        self._order()
        self._step(self._initialize)
        while True:
            document = Document(*self._order())
            self._step(self._parse_links, document)
            self._step(self._process_document, document)

    def _order(self) -> Any:
        signal.alarm(0)
        if not (size := int.from_bytes(self._orders.read(8))):
            os._exit(0)
        seconds, order = marshal.loads(self._orders.read(size))
        signal.alarm(int(seconds) + _GRACE_SECONDS)  # ends a loop even if the daemon is gone
        return order

    def _step(self, call: Callable[..., dict[str, Any]], *arguments: Document) -> None:
        began = time.process_time()
        try:
            reply = call(*arguments)
        except BaseException as error:
            reply = {
                "error": _described(error),
                "refused": self._was_refused(error),
                "spent": isinstance(error, MemoryError),
            }
        if os.getpid() != self._pid:  # an unconfined app forked
            os._exit(0)
        reply["ms"] = (time.process_time() - began) * 1000
        reply["printed"] = any(fcntl.ioctl(2, termios.FIONREAD, bytes(4)))
        result = reply.pop("result", b"")
        about = json.dumps(reply, ensure_ascii=False).encode(errors="replace")
        self._replied += 1
        self._replies.write(HEAD.pack(self._replied, len(about), len(result)) + about + result)
        self._replies.flush()

    def _load(self) -> dict[str, Any]:
        sys.path[:] = self._setup["path"]
        kind = getattr(importlib.import_module(self._setup["module"]), "App", None)
        if not isinstance(kind, type):
            raise Unfit("expected a class named App")
        self._app = kind()
        if (version := getattr(self._app, "version", None)) != VERSION:
            raise Unfit(f'expected App.version to be "{VERSION}", and got {version!r}')
        if not callable(getattr(self._app, "process_document", None)):
            raise Unfit("expected App to have the method process_document")
        return {}

    def _initialize(self) -> dict[str, Any]:
        if hasattr(self._app, "initialize"):
            with open(self._setup["data"] or os.devnull, "rb") as data:
                self._app.initialize(self._setup["properties"], data.read())
        return {}

    def _parse_links(self, document: Document) -> dict[str, Any]:
        links = self._app.parse_links(document) if hasattr(self._app, "parse_links") else None
        if not (links is None or (isinstance(links, list) and all(isinstance(link, str) for link in links))):
            raise Unfit(f"expected parse_links to return a list of str or None, and got {links!r:.100}")
        return {"links": links}

    def _process_document(self, document: Document) -> dict[str, Any]:
        result = self._app.process_document(document)
        if result is None:
            return {}
        if not isinstance(result, bytes | bytearray):
            raise Unfit(f"expected process_document to return bytes or None, and got {type(result).__name__}")
        return {"has_result": True, "result": result[: self._setup["max_result_bytes"] + 1]}

    def _was_refused(self, error: BaseException | None) -> bool:
        """Whether the app ran into its confinement. Libraries wrap the error that says so."""
        for _ in range(10):
            if isinstance(error, FileNotFoundError):  # what the app may not read is not there at all
                return not os.path.abspath(str(error.filename)).startswith(self._setup["path"][0] + os.sep)
            if isinstance(error, OSError) and (error.errno in _REFUSALS or type(error).__name__ == "gaierror"):
                return True
            error = error and (error.__cause__ or error.__context__)
        return False


def _described(error: BaseException) -> str:
    if isinstance(error, Unfit):
        return str(error)
    if isinstance(error, MemoryError):  # a traceback would need memory
        return "MemoryError: the app reached its memory limit"
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if frame.filename != __file__ and "importlib" not in frame.filename
    ]
    return "".join(report.format()).strip()[-4000:]


if __name__ == "__main__":
    Child().run()
