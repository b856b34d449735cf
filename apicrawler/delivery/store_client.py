"""HTTP calls to another triple store. libcurl answers Basic and Digest challenges, and keeps a total deadline."""

import base64
import threading
from dataclasses import dataclass, field
from urllib.parse import urlencode, urlsplit

import pycurl
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from apicrawler.config import TripleStoreSettings
from apicrawler.delivery.base import Unavailable
from apicrawler.redaction import REDACTED, Redactor
from apicrawler.version import __version__

_CONNECT_SECONDS = 10
_QUOTED = 300


class TooSlow(Unavailable):
    pass


class TooLarge(Unavailable):
    pass


@dataclass
class Answer:
    status: int = 0
    #: Names in lower case.
    headers: dict[str, str] = field(default_factory=dict)
    body: bytearray = field(default_factory=bytearray)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def media_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    def take_header(self, line: bytes) -> None:
        if line.startswith(b"HTTP/"):  # a challenge may have come before
            self.headers.clear()
        name, _, value = line.decode("latin-1").partition(":")
        self.headers[name.lower()] = value.strip()


def naming_graph(url: str, graph: str) -> str:
    return f"{url}{'&' if urlsplit(url).query else '?'}{urlencode({'graph': graph})}"


class StoreClient:
    """Safe to use from any thread. It follows no redirect and uses no proxy, so a login goes nowhere else."""

    def __init__(self, settings: TripleStoreSettings) -> None:
        self._settings = settings
        self._closing = threading.Event()
        basic = base64.b64encode(f"{settings.user}:{settings.password.get_secret_value()}".encode()).decode()
        self._secrets = [*([basic] if settings.user else []), *settings.secrets()]
        self.redactor = Redactor(self._secrets)

    def call(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, *, seconds: float, most_bytes: int
    ) -> Answer:
        """Raises Unavailable if no whole reply came."""
        if self._closing.is_set():
            raise Unavailable("shutting down")
        answer = Answer()

        def take_body(chunk: bytes) -> int:
            answer.body += chunk
            return len(chunk) if len(answer.body) <= most_bytes else 0

        curl = self._handle(headers)
        try:
            curl.setopt(pycurl.URL, url.encode())
            curl.setopt(pycurl.CUSTOMREQUEST, method)
            curl.setopt(pycurl.TIMEOUT_MS, max(1, int(seconds * 1000)))
            curl.setopt(pycurl.HEADERFUNCTION, answer.take_header)
            curl.setopt(pycurl.WRITEFUNCTION, take_body)
            if body is not None:
                curl.setopt(pycurl.POSTFIELDS, body)
            curl.perform()
            answer.status = curl.getinfo(pycurl.RESPONSE_CODE)
        except pycurl.error as error:
            if len(answer.body) > most_bytes:
                raise TooLarge(f"the store's reply is larger than {most_bytes / 1e6:g} MB") from None
            if error.args[0] == pycurl.E_OPERATION_TIMEDOUT and curl.getinfo(pycurl.PRETRANSFER_TIME):
                raise TooSlow(f"the store did not answer within {seconds:g} s") from None
            raise Unavailable(f"cannot reach the store: {error.args[-1]}") from None
        finally:
            curl.close()
        return answer

    def _handle(self, headers: dict[str, str]) -> pycurl.Curl:
        settings, curl = self._settings, pycurl.Curl()
        if settings.bearer_token:
            headers = headers | {"Authorization": f"Bearer {settings.bearer_token.get_secret_value()}"}
        if settings.user:
            curl.setopt(pycurl.HTTPAUTH, pycurl.HTTPAUTH_BASIC | pycurl.HTTPAUTH_DIGEST)
            curl.setopt(pycurl.USERNAME, settings.user.encode())
            curl.setopt(pycurl.PASSWORD, settings.password.get_secret_value().encode())
        # The libcurl in a wheel does not know where this system keeps its certificates.
        curl.setopt(pycurl.CAINFO, str(settings.ca_file or DEFAULT_CA_BUNDLE_PATH))
        curl.setopt(pycurl.HTTPHEADER, [f"{name}: {value}".encode() for name, value in headers.items()])
        curl.setopt(pycurl.USERAGENT, f"APICrawler/{__version__}")
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.NOSIGNAL, True)
        curl.setopt(pycurl.CONNECTTIMEOUT, _CONNECT_SECONDS)
        curl.setopt(pycurl.NOPROGRESS, False)
        curl.setopt(pycurl.XFERINFOFUNCTION, lambda *_: int(self._closing.is_set()))
        return curl

    def describe(self, answer: Answer) -> str:
        """For people. A store may echo the login, and here even a short password must not show."""
        text = self.redactor.text(answer.body.decode(errors="replace"))
        for secret in self._secrets:
            text = text.replace(secret, REDACTED)
        return f"the store answered {answer.status}: {' '.join(text.split())[:_QUOTED]}".removesuffix(": ")

    def close(self) -> None:
        self._closing.set()
