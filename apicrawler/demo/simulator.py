"""The HTTP server on loopback that every simulated platform runs on."""

import json
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit


@dataclass
class Incoming:
    method: str
    #: As it was sent, with its query.
    target: str
    #: Names in lower case.
    headers: dict[str, str]
    body: bytes = b""
    time: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        address = urlsplit(self.target)
        self.path = unquote(address.path)
        self.lists = parse_qs(address.query, keep_blank_values=True)
        self.query = {name: values[-1] for name, values in self.lists.items()}


@dataclass
class Answer:
    #: An iterable is written piece by piece, and then the connection is closed.
    body: bytes | Iterable[bytes] = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


def json_answer(document: Any, status: int = 200, headers: dict[str, str] | None = None) -> Answer:
    return Answer(json.dumps(document).encode(), status, {"Content-Type": "application/json", **(headers or {})})


class Refusal(Exception):
    """Ends the handling of a call with this answer."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class Window:
    """A rate limit: so many calls in so many seconds."""

    def __init__(self, calls: int, seconds: float) -> None:
        self.calls, self.seconds = calls, seconds
        self.remaining, self.reset = calls, 0.0

    def take(self) -> bool:
        if time.time() >= self.reset:
            self.remaining, self.reset = self.calls, time.time() + self.seconds
        if self.remaining == 0:
            return False
        self.remaining -= 1
        return True

    def headers(self, prefix: str, spell_time: Callable[[float], object] = math.ceil) -> dict[str, str]:
        figures = {"Limit": self.calls, "Remaining": self.remaining, "Reset": spell_time(self.reset)}
        return {f"{prefix}-{name}": str(figure) for name, figure in figures.items()}


class Simulator:
    """Use it in a `with` block. A subclass gives `answer`."""

    #: What follows the host in the platform's base URL.
    base_path = ""

    def __init__(self, port: int = 0) -> None:
        #: Sees each call first, and may answer in the platform's place.
        self.intercept: Callable[[Incoming], Answer | None] = lambda _: None
        #: None keeps no record.
        self.calls: list[Incoming] | None = []
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.simulator = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.base_url = self.origin + self.base_path

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.05], name="simulator", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def settings(self) -> dict[str, Any]:
        """The platform's section of a configuration that crawls this simulator."""
        return {"base_url": self.base_url}

    def answer(self, call: Incoming) -> Answer:
        return json_answer({"error": "not found"}, 404)

    def receive(self, call: Incoming) -> Answer:
        if self.calls is not None:
            self.calls.append(call)
        if intercepted := self.intercept(call):
            return intercepted
        with self._lock:
            try:
                return self.answer(call)
            except Refusal as refusal:
                return refusal.answer


class _Server(ThreadingHTTPServer):
    simulator: Simulator
    request_queue_size = 128

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # a crawler may hang up at any time
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def do_GET(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        answer = self.server.simulator.receive(Incoming(self.command, self.path, headers, body))
        self.send_response_only(answer.status)
        for name, value in {"Date": self.date_time_string(), **answer.headers}.items():
            self.send_header(name, value)
        if isinstance(answer.body, bytes):
            self.send_header("Content-Length", str(len(answer.body)))
        else:
            self.send_header("Connection", "close")
        self.end_headers()
        for piece in [answer.body] if isinstance(answer.body, bytes) else answer.body:
            self.wfile.write(piece)

    do_POST = do_PUT = do_DELETE = do_GET
