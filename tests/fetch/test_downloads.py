"""Downloads from a server that says exactly what each test tells it to."""

import gzip
import io
import random
import socketserver
import threading
import time
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_network

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apicrawler.addresses import AddressRule
from apicrawler.config import Settings
from apicrawler.digests import Digest
from apicrawler.errors import GiveUp, Retry
from apicrawler.fetch.bodies import inflate
from apicrawler.fetch.connections import AddressRefused
from apicrawler.fetch.downloads import Download, Downloads
from tests.support.sites import self_signed

NOISE = random.Random(1).randbytes(3_000_000)
GZIP = "Content-Encoding: gzip"


def reply(body, *headers, status="200 OK", length=None):
    lines = [f"HTTP/1.1 {status}", *headers, f"Content-Length: {length or len(body)}", "", ""]
    return "\r\n".join(lines).encode() + body


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections += 1
        with suppress(OSError):
            while head := self.read_head():
                self.server.heads.append(head)
                self.wfile.write(self.server.replies[head.split()[1].decode()])
                if b"/hang-up" in head:
                    return

    def read_head(self):
        head = b""
        while not head.endswith(b"\r\n\r\n") and (line := self.rfile.readline()):
            head += line
        return head


@contextmanager
def serving(tls=None):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.connections, server.heads, server.replies = True, 0, [], {"/": reply(b"hi")}
        server.origin = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def server():
    with serving() as server:
        yield server


def client(spool, allowed=("127.0.0.1",), **sections):
    return closing(Downloads(Settings(**sections), AddressRule(map(ip_network, allowed)), spool))


def one(downloads, url, timeout=10, **options):
    downloads.start(Download(url, timeout, **options))
    (done,) = downloads.finished(20)
    assert len(downloads) == 0
    return done


@pytest.fixture
def get(server, tmp_path):
    with client(tmp_path, web={"max_file_mb": 2.5}, fetch={"max_body_mb": 1.5}) as downloads:

        def get(answer, path="/", **options):
            server.replies[path] = answer
            return one(downloads, server.origin + path, **options)

        yield get


def test_the_exchange_is_what_went_over_the_wire(get, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.origin)
    packed, began = gzip.compress(b"page"), time.time()
    done = get(
        b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 200 Fine\r\nSet-Cookie: a=secret\r\n"
        b"X-Folded: a\r\n b\r\nContent-Encoding: gzip\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"%x\r\n%s\r\n0\r\nTrailer: x\r\n\r\n" % (len(packed), packed),
        "/a/../%7e%c3?q={|}",
        headers={"If-None-Match": '"\xe9"', "If-Modified-Since": "x\r\nInjected: 1"},
    )
    exchange = done.exchange
    lines = [exchange.request_line, *map(": ".join, exchange.request_headers), "", ""]
    assert server.heads == ["\r\n".join(lines).encode("latin-1")]
    assert b'If-None-Match: "\xe9"' in server.heads[0] and b"Injected" not in server.heads[0]
    assert exchange.status_line == "HTTP/1.1 200 Fine"
    assert exchange.response_headers == [
        ("Set-Cookie", "REDACTED"),
        ("X-Folded", "a b"),
        ("Content-Encoding", "gzip"),
        ("X-Crawler-Transfer-Encoding", "chunked"),
        ("Content-Length", str(len(packed))),
    ]
    assert (exchange.body, exchange.digest, exchange.truncated) == (packed, str(Digest(packed)), "")
    assert (done.response.body, exchange.address) == (b"page", "127.0.0.1")
    assert "secret" not in repr(done) and began <= done.sent_at <= time.time()


def test_connections_are_kept_but_no_cookie_and_no_redirect_is_followed(get, server):
    assert get(reply(b"", "Location: /b", "Set-Cookie: a=b", status="302 Found")).response.status == 302
    assert get(b"HTTP/1.1 304 Not Modified\r\n\r\n").response.status == 304
    assert server.connections == 1 and server.heads[0] == server.heads[1]


@pytest.mark.parametrize(("path", "reason"), [("/", "time"), ("/hang-up", "disconnect")])
def test_a_body_that_stops_keeps_what_came(get, path, reason):
    done = get(reply(b"start", length=99), path, timeout=0.4)
    assert (done.exchange.truncated, done.exchange.body, done.response.body) == (reason, b"start", b"start")
    assert done.exchange.response_headers == [("X-Crawler-Content-Length", "99"), ("Content-Length", "5")]


@pytest.mark.parametrize("path", ["/", "/hang-up"])
@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 200 OK\r\nA: b\r\n", b"nonsense\r\n\r\n"])
def test_without_a_head_there_is_no_exchange(get, path, answer):
    done = get(answer, path, timeout=0.1)
    assert isinstance(done.error, Retry) and done.exchange is None


def test_large_bodies_go_to_disk_up_to_the_cap(get, tmp_path):
    video = get(reply(NOISE, "Content-Type: video/mp4"))
    assert (video.exchange.body, video.response.body, video.exchange.truncated) == (b"", b"", "length")
    assert video.exchange.body_file.read() == NOISE[:2_500_000]
    assert video.exchange.digest == str(Digest(NOISE[:2_500_000]))
    text = get(reply(NOISE[:2_500_000], "Content-Type: application/rss+xml"))
    assert (text.response.body, text.exchange.truncated) == (NOISE[:1_500_000], "")
    assert not list(tmp_path.iterdir())


def test_a_bomb_is_cut_but_a_large_compressed_file_is_kept(get):
    bomb = get(reply(gzip.compress(bytes(20_000_000)), GZIP))
    assert bomb.exchange.truncated == "length" and "Content-Encoding" not in dict(bomb.exchange.response_headers)
    assert bomb.response.body == bomb.exchange.body_file.read() == bytes(1_500_000)
    packed = gzip.compress(NOISE[:1_000_000].hex().encode(), 1)
    table = get(reply(packed, GZIP, "Content-Type: text/csv"))
    assert (table.exchange.truncated, table.exchange.body_file.read()) == ("", packed)


def test_broken_gzip_is_kept_and_marked(get):
    done = get(reply(b"this is not gzip at all", GZIP))
    assert (done.exchange.body, done.exchange.truncated) == (b"this is not gzip at all", "unspecified")


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 40_000), min_size=1, max_size=3), st.integers(1, 100_000))
def test_inflating_gives_all_members_up_to_the_cap(sizes, cap):
    content = b"".join(NOISE[:size] for size in sizes)
    inflated = inflate(io.BytesIO(b"".join(gzip.compress(NOISE[:size]) for size in sizes)), cap)
    assert (inflated.content, inflated.whole) == (content[:cap], len(content) <= cap)


def test_only_a_success_of_another_type_is_unwanted(get):
    video = get(reply(NOISE, "Content-Type: video/mp4"), mime_types=["text/"])
    assert video.unwanted and video.exchange.body == b"" and video.exchange.truncated
    assert not get(reply(b"x", "Content-Type: TEXT/html"), mime_types=["text/"]).unwanted
    assert not get(reply(b"x", "Content-Type: image/png", status="404 No"), mime_types=["text/"]).unwanted


def test_a_guarded_download_does_not_ride_on_an_unguarded_connection(server, tmp_path):
    with client(tmp_path, allowed=()) as downloads:
        assert one(downloads, server.origin, guarded=False).response.body == b"hi"
        for origin in (server.origin, server.origin.replace("127.0.0.1", "localhost")):
            assert isinstance(one(downloads, origin).error, AddressRefused)
    assert (server.connections, len(server.heads)) == (1, 1)


def test_only_plain_http_urls_are_fetched(server, tmp_path):
    with client(tmp_path) as downloads:
        for url in (tmp_path.as_uri(), server.origin.replace("//", "//a:b@"), server.origin + "/a\r\nb"):
            assert isinstance(one(downloads, url).error, GiveUp)
    assert not server.connections


def test_certificates_are_checked_unless_waived(tmp_path):
    tls, certificate = self_signed(tmp_path)
    with serving(tls) as server:
        with client(tmp_path) as downloads:
            assert one(downloads, server.origin, allow_self_signed=True).response.body == b"hi"
            error = one(downloads, server.origin).error
            assert error.attempts == 2 and "certificate" in str(error)
        with client(tmp_path, fetch={"ca_file": certificate}) as downloads:
            assert one(downloads, server.origin).response.body == b"hi"


def test_a_silent_server_holds_up_no_other_download(server, tmp_path):
    server.replies["/silent"] = b""
    with client(tmp_path) as downloads:
        downloads.start(Download(server.origin + "/silent", 60))
        downloads.start(Download(server.origin, 60, tag="quick"))
        assert [done.download.tag for done in downloads.finished(20)] == ["quick"]
        assert (downloads.finished(0.01), len(downloads)) == ([], 1)


def test_a_spool_that_cannot_be_written_is_a_setback(server, tmp_path):
    server.replies["/"] = reply(NOISE)
    (tmp_path / "file").touch()
    with client(tmp_path / "file") as downloads:
        assert "cannot keep a large reply" in str(one(downloads, server.origin).error)
