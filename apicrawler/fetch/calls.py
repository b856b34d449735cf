"""A request as it is sent, and the means to cut it off from another thread."""

import socket
import threading
import time
from contextlib import suppress

from msgspec import Struct

from apicrawler.model import Params


class Call(Struct):
    """A signed request. It lives only while it is being sent."""

    #: Without a query.
    url: str
    params: Params = {}
    headers: dict[str, str] = {}
    #: These are sent, but archived as REDACTED.
    secret_params: dict[str, str] = {}
    secret_headers: dict[str, str] = {}
    #: Whether a stranger named the host, so that the address rule applies.
    guarded: bool = False
    #: Makes it a POST. Only logins are.
    body: bytes | None = None


class Line:
    """The connection that one slice is using. A socket's own time-out cannot stop a reply that drips."""

    def __init__(self) -> None:
        self.cancelled = threading.Event()
        self.address = ""
        self.was_cut = False
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None
        self._deadline = float("inf")

    def begin(self, seconds: float) -> None:
        with self._lock:
            self.was_cut = False
            self.address = ""
            self._deadline = time.monotonic() + (0 if self.cancelled.is_set() else seconds)

    def attach(self, connection: socket.socket | None) -> None:
        with self._lock:
            self._socket = connection

    def end(self) -> None:
        with self._lock:
            self._socket = None
            self._deadline = float("inf")

    def cancel(self, grace: float) -> None:
        """A reply that is on its way may be paid for, so it gets `grace` seconds to arrive."""
        with self._lock:
            self.cancelled.set()
            if self._deadline != float("inf"):
                self._deadline = min(self._deadline, time.monotonic() + grace)

    def cut_if_overdue(self) -> None:
        with self._lock:
            if self._socket and time.monotonic() >= self._deadline:
                self.was_cut = True
                with suppress(OSError):
                    # Not SSLSocket.shutdown, which would pull the TLS state from under the reading thread.
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
