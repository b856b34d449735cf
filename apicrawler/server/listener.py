"""The HTTP server under the application."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cheroot import wsgi
from cheroot.server import HTTPConnection, HTTPRequest

from apicrawler.errors import Error
from apicrawler.logs import log
from apicrawler.server.client_socket import ClientSocket
from apicrawler.server.http import API_VERSION, error_reply

_THREADS = 64
_MAX_HEADERS = 2**16


class _Request(HTTPRequest):
    def parse_request(self) -> None:
        try:
            super().parse_request()
        except ValueError, UnboundLocalError:  # cheroot trips over "//[" and over an indented first header
            self.simple_response("400 Bad Request", "the request line or a header is malformed")

    def send_headers(self) -> None:
        # cheroot leaves the end of a chunked or broken body unread, and would take it for the next request.
        if self.chunked_read or (b"Connection", b"close") in self.outheaders:
            self.close_connection = True
        super().send_headers()

    def simple_response(self, status: Any, msg: str = "") -> None:
        """What cheroot refuses before the application sees it gets the API's form of error too."""
        code = {"413": "too_large", "414": "too_large", "500": "internal"}.get(status[:3], "bad_http")
        if code == "too_large":
            msg = f"the request line and the headers are longer than {_MAX_HEADERS >> 10} KiB"
        body = error_reply(Error(msg or status[4:], code=code)).body
        assert isinstance(body, bytes)
        head = (
            f"HTTP/1.1 {status}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n"
            f"API-Version: {API_VERSION}\r\nConnection: close\r\n\r\n"
        )
        self.close_connection = True
        with suppress(OSError):
            self.conn.wfile.write(head.encode() + body)


class _Connection(HTTPConnection):
    RequestHandlerClass = _Request

    def __init__(self, server: _Server, accepted: socket.socket, *arguments: Any) -> None:
        self._client = ClientSocket(accepted, server.needs_threads)
        super().__init__(server, self._client, *arguments)

    def communicate(self) -> bool:
        self._client.begin_request()
        return bool(super().communicate())  # type: ignore[no-untyped-call]

    def close(self) -> None:
        self.wfile.raw.close()  # or the rest of a broken reply is tried again when it is collected, with a traceback
        super().close()


class _Server(wsgi.Server):
    ConnectionClass = _Connection
    max_request_header_size = _MAX_HEADERS
    max_request_body_size = 0  # each route has its own limit
    keep_alive_conn_limit = 200

    def needs_threads(self) -> bool:
        """Whether it is shutting down, or connections wait while every thread is taken."""
        return not self.ready or bool(self.requests.qsize and not self.requests.idle)

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        log("server").log(level, "%s", msg, exc_info=traceback)


@contextmanager
def listening(application: Any, host: str, port: int) -> Iterator[int]:
    """Serves a WSGI application until the block ends. Gives the port, which matters if 0 was asked for."""
    server = _Server(
        (host, port), application, _THREADS, server_name="APICrawler", request_queue_size=256, shutdown_timeout=1
    )
    try:
        server.prepare()
    except OSError as error:
        in_use = "already in use" in str(error)
        raise Error(
            f"cannot listen on {host}:{port}: {'it is in use; choose another --port' if in_use else error}"
        ) from None
    thread = threading.Thread(target=server.serve, name="server", daemon=True)
    thread.start()
    try:
        yield int(server.bind_addr[1])
    finally:
        server.stop()
        thread.join()
