"""Clients that keep a thread waiting."""

import gc
import itertools
import socket
import threading
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from apicrawler.server import client_socket, listener


def connect(api):
    return socket.create_connection(("127.0.0.1", urlsplit(api.url).port), timeout=30)


def test_stalled_clients_make_way_for_others(serve, monkeypatch):
    monkeypatch.setattr(listener, "_THREADS", 3)
    monkeypatch.setattr(client_socket, "PATIENCE", 1000)
    api = serve()
    with ExitStack() as stack:
        for start in (b"GET /hea", b"GET / HTTP/1.1\r\nA: b", b"POST /crawls HTTP/1.1\r\nContent-Length: 9\r\n\r\n["):
            stack.enter_context(connect(api)).sendall(start)
        assert api.get("/health")["status"] == "ok"


def test_a_request_that_drips_is_cut_off(serve, monkeypatch):
    monkeypatch.setattr(client_socket, "PATIENCE", 0.5)
    with connect(serve()) as connection:
        connection.sendall(b"GET /health HTTP/1.1\r\nPadding: ")
        sent = 0
        with suppress(ConnectionError):
            while sent < 500:
                sent += connection.send(b"a")
                time.sleep(0.02)
        assert sent < 500


def test_a_client_that_hangs_up_during_a_reply_leaves_no_traceback(monkeypatch):
    ended = threading.Event()

    def endless(_, start_response):
        start_response("200 OK", [])
        try:
            yield from itertools.repeat(bytes(2**16))
        finally:
            ended.set()

    gc.collect()  # what other tests have left
    complaints = []
    monkeypatch.setattr("sys.unraisablehook", complaints.append)
    with listener.listening(endless, "127.0.0.1", 0) as port:
        with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
            connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert connection.recv(1)
        assert ended.wait(30)
    gc.collect()
    assert not [each.exc_value for each in complaints if isinstance(each.exc_value, OSError)]
