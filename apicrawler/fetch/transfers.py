"""One download, from what libcurl hands over to an exchange and a response."""

import socket
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pycurl
from msgspec import Struct

from apicrawler.addresses import AddressRule
from apicrawler.config import Settings
from apicrawler.errors import Retry, Setback, may_pass
from apicrawler.fetch.bodies import Body, inflate
from apicrawler.fetch.connections import AddressRefused
from apicrawler.fetch.exchanges import GZIP_CODINGS, by_name, new_record_id, true_framing, without_cookies
from apicrawler.fetch.heads import ReplyHead, reply_head, request_head
from apicrawler.model import Exchange, Response

# To take fewer bytes than were offered ends a transfer.
_ABORT = 0
# Real pages and data shrink some 5 to 30 times.
_BOMB_RATIO = 100
_PARSED_ENDINGS = ("xml", "json", "gzip")
_UNLIKELY_TO_PASS = (pycurl.E_COULDNT_RESOLVE_HOST, pycurl.E_PEER_FAILED_VERIFICATION, pycurl.E_URL_MALFORMAT)


class Download(Struct):
    url: str
    #: In seconds, for all of it.
    timeout: float
    headers: dict[str, str] = {}
    #: Whether the address rule applies.
    guarded: bool = True
    allow_self_signed: bool = False
    #: Prefixes. If any are given, the body of a 2xx of another type is not downloaded.
    mime_types: Sequence[str] = ()
    tag: Any = None
    #: Asked at the last moment, once the connection is made.
    may_send: Callable[[], bool] | None = None


class Downloaded(Struct):
    download: Download
    exchange: Exchange | None = None
    #: Its body is decompressed and cut at `max_body_mb`. It is empty for a large file that holds no text.
    response: Response | None = None
    #: In place of those two, if there is nothing to archive.
    error: Setback | None = None
    #: When the request left, or when it was started if it never did.
    sent_at: float = 0.0
    #: Its type is not among `mime_types`.
    unwanted: bool = False
    #: `may_send` said no, so there is neither a reply nor an error.
    withheld: bool = False


class Transfer:
    def __init__(self, download: Download, settings: Settings, rule: AddressRule, spool: Path) -> None:
        self.download = download
        self.request = request_head(download.url, settings.fetch.user_agent, download.headers)
        self.head_lines: list[bytes] = []
        self._rule, self._spool = rule, spool
        self._file_cap = int(settings.web.max_file_mb * 1e6)
        self._body_cap = int(settings.fetch.max_body_mb * 1e6)
        self._sent_at = time.time()
        self._address = self._refused = self._truncated = ""
        self._sockets: list[socket.socket] = []
        self._head: ReplyHead | None = None
        self._body = Body(spool)
        self._failure: OSError | None = None
        self._is_withheld = False

    def open_socket(self, _purpose: int, peer: Any) -> socket.socket | int:
        """Called for each address that is tried, once the name is resolved."""
        if self.download.guarded and not self._rule.allows(peer.addr[0]):
            self._refused = peer.addr[0]
            return pycurl.SOCKET_BAD
        try:
            self._sockets.append(socket.socket(peer.family, peer.socktype, peer.protocol))
        except OSError:  # no IPv6 here, say: the next address is tried
            return pycurl.SOCKET_BAD
        return self._sockets[-1]

    def on_sending(self, address: str, _local_address: str, _port: int, _local_port: int) -> int:
        if self.download.may_send and not self.download.may_send():
            self._is_withheld = True
            return pycurl.PREREQFUNC_ABORT
        self._address, self._sent_at = address, time.time()
        self._close_sockets()
        return pycurl.PREREQFUNC_OK

    def on_body(self, piece: bytes) -> int | None:
        if self._head is None:
            self._head = reply_head(self.head_lines)
            if self._head is None or self._is_unwanted(self._head):
                self._truncated = "unspecified"
                return _ABORT
        room = self._file_cap - self._body.size
        try:
            self._body.add(piece[:room])
        except OSError as error:
            self._failure = error
            return _ABORT
        if len(piece) > room:
            self._truncated = "length"
            return _ABORT
        return None

    def finish(self, code: int, message: str) -> Downloaded:
        """Takes libcurl's verdict."""
        self._close_sockets()
        head = self._head or reply_head(self.head_lines)
        if head and not self._failure:
            if code and not self._truncated:
                self._truncated = "time" if code == pycurl.E_OPERATION_TIMEDOUT else "disconnect"
            try:
                return self._downloaded(head)
            except OSError as error:
                self._failure = error
        self.abandon()
        if self._failure and may_pass(self._failure):  # no fault of the page, which must keep its attempts
            raise self._failure
        if self._is_withheld:
            return Downloaded(self.download, withheld=True)
        return Downloaded(self.download, error=self._setback(code, message), sent_at=self._sent_at)

    def abandon(self) -> None:
        self._close_sockets()
        self._body.discard()

    def _close_sockets(self) -> None:
        """libcurl works on duplicates of them."""
        for opened in self._sockets:
            opened.close()

    def _is_unwanted(self, head: ReplyHead) -> bool:
        wanted = tuple(map(str.lower, self.download.mime_types))
        return bool(wanted) and head.status < 300 and not head.mime_type.startswith(wanted)

    def _setback(self, code: int, message: str) -> Setback:
        host = dict(self.request.headers)["Host"]
        if self._failure:
            return Retry(f"cannot keep a large reply in {self._spool}: {self._failure.strerror}")
        if self._refused and not self._sockets:
            return AddressRefused.at(host, self._refused)
        if code == pycurl.E_OPERATION_TIMEDOUT:
            message = f"no reply within {self.download.timeout:g} s"
        return Retry(
            f"{host}: {message or 'the reply was cut short'}", attempts=2 if code in _UNLIKELY_TO_PASS else None
        )

    def _downloaded(self, head: ReplyHead) -> Downloaded:
        content, is_bomb = self._content(head)
        if is_bomb:  # stored as it came, it would go off in whatever reads the archive
            self._body.discard()
            self._body, self._truncated = Body(self._spool), "length"
            self._body.add(content)
        body, headers = self._body, without_cookies(head.headers)
        redacted = headers != head.headers
        exchange = Exchange(
            record_id=new_record_id(),
            url=self.download.url,
            time=self._sent_at,
            request_line=f"GET {self.request.target} HTTP/1.1",
            request_headers=self.request.headers,
            status_line=head.status_line,
            response_headers=true_framing(headers, body.size, decoded=is_bomb, cut=bool(self._truncated)),
            body=body.in_memory(),
            address=self._address,
            truncated=self._truncated,
            response_redactions=["credentials"] if redacted else [],
            body_file=body.reader() if body.file else None,
            digest=str(body.digest),
        )
        response = Response(head.status, content, by_name(headers) if redacted else head.named, self._sent_at)
        return Downloaded(self.download, exchange, response, None, self._sent_at, self._is_unwanted(head))

    def _content(self, head: ReplyHead) -> tuple[bytes, bool]:
        """The body as a parser reads it, and whether it inflates beyond reason."""
        body = self._body
        if body.file and not (head.mime_type.startswith("text/") or head.mime_type.endswith(_PARSED_ENDINGS)):
            return b"", False
        if not body.size or head.named.get("content-encoding", "").lower() not in GZIP_CODINGS:
            return body.reader().read(min(body.size, self._body_cap)), False
        inflated = inflate(body.reader(), self._body_cap)
        if not (inflated.whole or inflated.excess_ratio or self._truncated):
            self._truncated = "unspecified"
        return inflated.content, inflated.excess_ratio > _BOMB_RATIO
