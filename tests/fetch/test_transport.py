import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from ipaddress import ip_network

import pytest

from apicrawler.addresses import AddressRule
from apicrawler.config import FetchSettings
from apicrawler.demo.simulator import Simulator
from apicrawler.errors import GiveUp, Retry
from apicrawler.fetch.calls import Call, Line
from apicrawler.fetch.fetcher import Fetcher
from apicrawler.fetch.transport import Transport
from apicrawler.redaction import Redactor


def fetch(call, allowed=(), line=None, **settings):
    settings = FetchSettings(**settings)
    transport = Transport(settings, AddressRule(map(ip_network, allowed)))
    try:
        return Fetcher(settings, transport, Redactor([])).fetch(call, line or Line(), None)
    finally:
        transport.close()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_guarded_call_is_refused_on_the_address_that_it_would_use(host):
    with Simulator() as server:
        call = Call(server.origin.replace("127.0.0.1", host) + "/", guarded=True)
        with pytest.raises(GiveUp, match="allow_networks"):
            fetch(call)
        assert server.calls == []
        assert fetch(call, ["127.0.0.0/8"])[1].status == 404


def test_a_key_in_the_query_is_sent_but_not_archived():
    with Simulator() as server:
        exchange, _ = fetch(Call(server.origin + "/a", {"q": "a&b c"}, secret_params={"key": "k"}))
        assert server.calls[0].query == {"q": "a&b c", "key": "k"}
    assert exchange.request_line == "GET /a?q=a%26b%20c&key=REDACTED HTTP/1.1"
    assert exchange.url.endswith("key=REDACTED")


def test_headers_that_drip_are_cut_at_the_deadline():
    line, done = Line(), threading.Event()

    def drip(server):
        with server.accept()[0] as connection, suppress(OSError):
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not done.wait(0.02):
                connection.sendall(b"a")
                line.cut_if_overdue()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, args=[server], daemon=True).start()
        exchange, _ = fetch(Call(f"http://127.0.0.1:{server.getsockname()[1]}/"), line=line, timeout_seconds=0.3)
    done.set()
    assert exchange.truncated == "time"


def test_a_certificate_must_be_trusted(tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Simulator()
    server._server.socket = context.wrap_socket(server._server.socket, server_side=True)
    with server:
        call = Call(server.origin.replace("http:", "https:") + "/")
        with pytest.raises(Retry, match="certificate"):
            fetch(call)
        assert fetch(call, ca_file=certificate)[1].status == 404


def test_informational_responses_are_skipped():
    def respond(server):
        with server.accept()[0] as connection:
            connection.recv(65536)
            connection.sendall(
                b"HTTP/1.1 102 Processing\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n"
                b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n[]"
            )

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=respond, args=[server], daemon=True).start()
        exchange, response = fetch(Call(f"http://127.0.0.1:{server.getsockname()[1]}/"))
    assert (exchange.status_line, exchange.response_headers) == ("HTTP/1.1 200 OK", [("Content-Length", "2")])
    assert response.body == b"[]"
