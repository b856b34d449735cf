"""A client's connection, on which a thread waits only so long. A time-out for each call would not stop a drip."""

import socket
import time
from collections.abc import Callable
from typing import Any

#: How far a request or a reply may fall behind the least pace, in seconds.
PATIENCE = 10.0
#: The same, while the thread is needed for something else.
_PATIENCE_IN_A_CROWD = 0.4
_LEAST_BYTES_A_SECOND = 1000
_LOOK_EVERY = 0.1


class ClientSocket(socket.socket):
    def __init__(self, accepted: socket.socket, thread_is_needed: Callable[[], bool]) -> None:
        super().__init__(fileno=accepted.detach())
        self.settimeout(_LOOK_EVERY)
        self._thread_is_needed = thread_is_needed
        self._seconds_behind = 0.0

    def begin_request(self) -> None:
        self._seconds_behind = 0.0

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        return self._paced(super().recv_into, *arguments, **options)

    def send(self, *arguments: Any) -> int:
        return self._paced(super().send, *arguments)

    def _paced(self, move: Callable[..., int], *arguments: Any, **options: Any) -> int:
        while True:
            began = time.monotonic()
            try:
                count = move(*arguments, **options)
            except TimeoutError:
                count = None
            # A busy interpreter makes a call last longer, which is not the client's doing.
            waited = min(time.monotonic() - began, _LOOK_EVERY)
            self._seconds_behind = max(self._seconds_behind + waited - (count or 0) / _LEAST_BYTES_A_SECOND, 0)
            if self._seconds_behind > _PATIENCE_IN_A_CROWD and (
                self._seconds_behind > PATIENCE or self._thread_is_needed()
            ):
                self._seconds_behind = 0  # time for a refusal to go out
                raise TimeoutError("timed out")  # cheroot goes by these words
            if count is not None:
                return count
