"""Sends one request and reads its reply as it came, within a deadline and a size cap."""

import io
import ssl
from http.client import HTTPException
from typing import cast

import requests
import urllib3
from isal import igzip, igzip_lib
from msgspec import Struct
from requests.structures import CaseInsensitiveDict

from apicrawler.addresses import AddressRule
from apicrawler.config import FetchSettings
from apicrawler.errors import Retry
from apicrawler.fetch.calls import Line
from apicrawler.fetch.connections import Adapter, current_line
from apicrawler.fetch.exchanges import GZIP_CODINGS
from apicrawler.model import Headers

_BROKEN = (OSError, HTTPException, urllib3.exceptions.HTTPError, EOFError, cast(type[Exception], igzip_lib.IsalError))
_CHUNK = 1 << 20


class Reply(Struct):
    status: int
    status_line: str
    headers: Headers
    raw: bytes = b""
    decoded: bytes = b""
    #: A value of WARC-Truncated, if the body did not arrive whole. It is then left empty.
    truncated: str = ""


class Transport:
    def __init__(self, settings: FetchSettings, rule: AddressRule) -> None:
        self._seconds = settings.timeout_seconds
        self._cap = int(settings.max_body_mb * 1e6)
        self._verify: str | bool = str(settings.ca_file) if settings.ca_file else True
        # Apart, so that a guarded call can never reuse a connection that was not checked.
        self._adapters = {False: Adapter(None), True: Adapter(rule)}

    def send(self, url: str, headers: dict[str, str], line: Line, *, guarded: bool, body: bytes | None = None) -> Reply:
        """Raises Retry if not even the reply's head came."""
        request = requests.PreparedRequest()
        request.method, request.url, request.headers = "GET", url, CaseInsensitiveDict(headers)
        if body is not None:
            request.method, request.body, request.headers["Content-Length"] = "POST", body, str(len(body))
        current_line.set(line)
        line.begin(self._seconds)
        try:
            # Straight to the adapter: a session would add cookies, .netrc logins and unrecorded redirects.
            with self._adapters[guarded].send(request, stream=True, timeout=self._seconds, verify=self._verify) as sent:
                return self._read(sent.raw, line)
        except _BROKEN as error:
            cause = _root_cause(error)
            late = line.was_cut or isinstance(cause, TimeoutError)
            problem = f"no reply within {self._seconds:g} s" if late else str(cause) or type(cause).__name__
            attempts = 2 if isinstance(cause, ssl.SSLCertVerificationError) else None
            raise Retry(f"{headers['Host']}: {problem}", attempts=attempts) from None
        finally:
            line.end()

    def _read(self, raw: urllib3.BaseHTTPResponse, line: Line) -> Reply:
        version = "HTTP/1.0" if raw.version == 10 else "HTTP/1.1"
        reply = Reply(raw.status, f"{version} {raw.status} {raw.reason}", list(raw.headers.items()))
        chunks, size = [], 0
        try:
            while size <= self._cap and (chunk := raw.read(_CHUNK, decode_content=False)):
                chunks.append(chunk)
                size += len(chunk)
            body = decoded = b"".join(chunks)
            if size <= self._cap and raw.headers.get("Content-Encoding", "").lower() in GZIP_CODINGS:
                decoded = igzip.GzipFile(fileobj=io.BytesIO(body)).read(self._cap + 1)  # type: ignore[no-untyped-call]
        except _BROKEN as error:
            reply.truncated = "time" if line.was_cut or isinstance(_root_cause(error), TimeoutError) else "disconnect"
            return reply
        if line.was_cut and raw.length_remaining != 0:  # without a stated length, a cut looks like the end
            reply.truncated = "time"
        elif len(decoded) > self._cap:
            reply.truncated = "length"
        else:
            reply.raw, reply.decoded = body, decoded
        return reply

    def close(self) -> None:
        for adapter in self._adapters.values():
            adapter.close()


def _root_cause(error: BaseException) -> BaseException:
    """The wrappers' messages repeat the URL, which may hold a key."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error
