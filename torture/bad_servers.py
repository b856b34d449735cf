"""Makes a simulator or a stand-in misbehave on the wire."""

import io
import itertools
import re
import select
import socket
import struct
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

_PAGE = b"<!DOCTYPE html><html><body>Please sign in to the network</body></html>"
_GARBAGE = bytes(range(255, -1, -1))
FOREIGN_JSON = b'{"status": "maintenance"}'
#: Given the connection and a function that does the server's true work and gives its reply.
Fault = Callable[[socket.socket, Callable[[], bytes]], None]


def reply(body: bytes, status: int = 200, headers: dict | None = None) -> bytes:
    fields = {"Content-Length": len(body), "Connection": "close"} | (headers or {})
    lines = [f"HTTP/1.1 {status} -", *(f"{name}: {value}" for name, value in fields.items()), "", ""]
    return "\r\n".join(lines).encode() + body


def _hangs_up(connection: socket.socket, seconds: float) -> bool:
    return bool(select.select([connection], [], [], seconds)[0])


def reset(connection, truth):
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    socket.close(connection.detach())


def reset_after_the_work(connection, truth):
    truth()
    reset(connection, truth)


def hang_for_a_while(connection, truth):
    _hangs_up(connection, 1.5)


def hang(connection, truth):
    _hangs_up(connection, 600)


def slow(connection, truth):
    """It all arrives in the end."""
    whole = truth()
    for start in range(0, len(whole), step := len(whole) // 10 + 1):
        connection.sendall(whole[start : start + step])
        time.sleep(0.03)


def _drip(start: bytes, connection: socket.socket) -> None:
    for piece in itertools.chain([start], itertools.repeat(b" ")):
        connection.sendall(piece)
        if _hangs_up(connection, 0.1):
            return


def drip_the_head(connection, truth):
    _drip(b"HTTP/1.1 200 OK\r\nPadding: a", connection)


def drip_the_body(connection, truth):
    _drip(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<", connection)


def cut(connection, truth):
    connection.sendall(truth()[:-10])


def cut_a_chunk(connection, truth):
    head, _, body = truth().partition(b"\r\n\r\n")
    head = re.sub(rb"Content-Length: \d+", b"Transfer-Encoding: chunked", head)
    connection.sendall(b"%b\r\n\r\n%x\r\n%b" % (head, len(body) + 1, body[: len(body) // 2]))


def not_http(connection, truth):
    connection.sendall(_GARBAGE)


def gateway_error(connection, truth):
    connection.sendall(reply(_PAGE, 502, {"Content-Type": "text/html"}))


def html(connection, truth):
    connection.sendall(reply(_PAGE, headers={"Content-Type": "text/html"}))


def garbage(connection, truth):
    connection.sendall(reply(_GARBAGE, headers={"Content-Type": "application/json"}))


def false_gzip(connection, truth):
    connection.sendall(reply(_GARBAGE, headers={"Content-Encoding": "gzip"}))


def empty(connection, truth):
    connection.sendall(reply(b""))


def foreign_json(connection, truth):
    connection.sendall(reply(FOREIGN_JSON, headers={"Content-Type": "application/json"}))


class Saboteur:
    """`choose` is given each call's target, and gives a fault or None."""

    def __init__(self, server: HTTPServer) -> None:
        self.choose: Callable[[str], Fault | None] = lambda _: None
        #: By name, the faults that have begun, and those that are over.
        self.begun: Counter[str] = Counter()
        self.ended: Counter[str] = Counter()
        honest = server.RequestHandlerClass
        methods = {
            name: lambda handler: self._handle(honest.do_GET, handler) for name in dir(honest) if name[:3] == "do_"
        }
        server.RequestHandlerClass = type("Handler", (honest,), methods)

    def _handle(self, honestly: Callable, handler: BaseHTTPRequestHandler) -> None:
        if (fault := self.choose(handler.path)) is None:
            return honestly(handler)
        wire = handler.rfile, handler.wfile
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))

        def truth() -> bytes:
            handler.rfile, handler.wfile = io.BytesIO(body), (written := io.BytesIO())
            honestly(handler)
            handler.rfile, handler.wfile = wire
            return written.getvalue().replace(b"\r\n", b"\r\nConnection: close\r\n", 1)

        self.begun[fault.__name__] += 1
        with suppress(ConnectionError):
            fault(handler.connection, truth)
        self.ended[fault.__name__] += 1
        handler.close_connection = True
        return None
