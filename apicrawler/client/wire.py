"""HTTP to a daemon: its address and token, and every way in which a call can fail."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import requests

from apicrawler.client.errors import BadRequest, ClientError, ServerError, Unreachable, error_for
from apicrawler.tls import PrivateCaAdapter

PIECE = 1 << 18


def split_url(url: str) -> tuple[str, str | None]:
    """The address without its login, and the token from that login."""
    try:
        parts = urlsplit(url.strip())
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.query or parts.fragment:  # it is not quoted, since it may hold a token
        raise BadRequest("expected a daemon's address, such as http://127.0.0.1:8080", code="bad_url")
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return address, unquote(parts.password or parts.username or "") or None


def environment_token() -> str | None:
    return os.environ.get("APICRAWLER_TOKEN", "").strip() or None


def segment(name: str | int) -> str:
    """An id as one part of a path."""
    if name == "":
        raise BadRequest("expected an id, and got an empty string")
    return quote(str(name), safe="", errors="replace").replace(".", "%2E")


class Wire:
    def __init__(self, url: str, token: str | None, timeout: float, ca_file: str | None) -> None:
        self.url, in_url = split_url(url)
        self._timeout = timeout
        self._session = requests.Session()
        self._session.mount("https://", PrivateCaAdapter())
        self._session.trust_env = False  # the token must not go to a proxy
        self._session.verify = ca_file or os.environ.get("REQUESTS_CA_BUNDLE") or True
        if token := (token or in_url or environment_token() or "").strip():
            if not token.isprintable():
                raise BadRequest("the token holds a control character", code="bad_token")
            self._session.headers["Authorization"] = b"Bearer " + token.encode()

    def close(self) -> None:
        self._session.close()

    def json(self, method: str, path: str, body: Any = None, *, patient: bool = False, **query: Any) -> Any:
        content = None if body is None else json.dumps(body, default=str)  # for dates
        with self.reply(method, path, content, query=query, patient=patient) as reply:
            return self.parse(reply.content)

    def parse(self, content: bytes) -> Any:
        try:
            return json.loads(content)
        except ValueError:
            raise ServerError(f"expected JSON from {self.url}, and got {content[:100]!r}") from None

    def pieces(self, path: str, start: int = 0) -> Iterator[bytes]:
        with self.reply("GET", path, headers={"Range": f"bytes={start}-"} if start else None) as reply:
            if start and reply.status_code != 206:
                raise ServerError(f"{self.url} ignored the range that was asked for; remove the .part files")
            yield from reply.iter_content(PIECE)

    @contextmanager
    def reply(
        self,
        method: str,
        path: str,
        content: str | Mapping[str, str] | None = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        patient: bool = False,
    ) -> Iterator[requests.Response]:
        """A successful one, whose body is yet to be read. A patient call waits as long as the daemon works."""
        deadline = time.monotonic() + self._timeout
        try:
            request = self._session.prepare_request(
                requests.Request(method, self.url + path, headers, data=content, params=query)
            )
            if "%2E" in path:  # requests would drop the ids "." and ".." from the path
                request.url = self.url + path + "".join(str(request.url).partition("?")[1:])
            while True:
                timeout = (self._timeout, None) if patient else self._timeout
                with self._session.send(request, timeout=timeout, stream=True, allow_redirects=False) as reply:
                    if 200 <= reply.status_code < 300:
                        yield reply
                        return
                    pause = reply.headers.get("Retry-After", "") if reply.status_code == 429 else ""
                    if not pause.isdecimal() or time.monotonic() + int(pause) > deadline:
                        raise self._refusal(reply)
                time.sleep(int(pause))  # a request that is refused for its rate has had no effect
        except requests.RequestException as error:
            raise Unreachable(f"no whole answer came from the daemon at {self.url}: {_root_cause(error)}") from error

    def _refusal(self, reply: requests.Response) -> ClientError:
        try:
            term = dict(reply.json()[1])
            message = str(term.pop("message"))
        except ValueError, LookupError, TypeError:
            moved = f", and points to {reply.headers['Location']:.200}" if reply.is_redirect else ""
            return ServerError(f"{self.url} answered {reply.status_code}, not as a daemon does{moved}")
        term["status"] = reply.status_code
        return error_for(reply.status_code)(message, **term)


def _root_cause(error: BaseException) -> str:
    """Such as "Connection refused", without the layers that requests wraps around it."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return f"{error!s:.200}"
