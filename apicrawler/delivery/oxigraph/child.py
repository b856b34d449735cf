"""A child process as its parent sees it. A message either way is a JSON header and a body."""

import json
import os
import subprocess
import sys
from multiprocessing.connection import Connection, Pipe
from typing import Any

from apicrawler.errors import Error

Message = tuple[dict[str, Any], bytes]
#: The code of an Error after which the store must be rebuilt.
DAMAGED = "store_damaged"


class Died(Exception):
    def __init__(self, status: int) -> None:
        super().__init__(f"its process ended with status {status}")
        self.status = status


def put(channel: Connection, header: dict[str, Any], body: bytes = b"") -> None:
    channel.send_bytes(json.dumps(header).encode())
    channel.send_bytes(body)


def take(channel: Connection) -> Message:
    return json.loads(channel.recv_bytes()), channel.recv_bytes()


class Child:
    def __init__(self) -> None:
        self._channel, theirs = Pipe()
        # Only what Python needs to start: the daemon's environment holds credentials.
        environment = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "PYTHONHOME") if name in os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "apicrawler.delivery.oxigraph", str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=environment,
                process_group=0,  # Ctrl-C is for the parent
            )

    def ask(self, action: str, body: bytes = b"", *, seconds: float | None = None, **arguments: Any) -> Message:
        """Raises the child's Error, or Died, or TimeoutError."""
        try:
            put(self._channel, {"action": action, **arguments}, body)
            reply = take(self._channel) if self._channel.poll(seconds) else None
        except EOFError, OSError:
            self.kill()
            raise Died(self._process.returncode) from None
        if reply is None:
            raise TimeoutError
        if problem := reply[0].get("error"):
            raise Error(**problem)
        return reply

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def kill(self) -> None:
        """Safe while another thread is in `ask`."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        self._channel.close()
        if self._process.stdin:
            self._process.stdin.close()
