"""Who may call the API."""

import base64
import hmac
import math
import threading
import time
from collections.abc import Mapping, MutableMapping
from urllib.parse import parse_qsl, urlsplit

from apicrawler.addresses import is_loopback
from apicrawler.errors import Error
from apicrawler.server.sessions import CSRF_HEADER, Session, Sessions, offered_cookie
from apicrawler.tokens import ANONYMOUS, COMMAND, MAIN, Token, Tokens

#: The key of the WSGI environment under which a checked request has its caller's name.
CALLER = "apicrawler.caller"

_PROXY_HEADERS = ("HTTP_FORWARDED", "HTTP_VIA", "HTTP_X_REAL_IP")
# A Basic challenge would make a browser put its own password dialog over the dashboard.
_BASIC, _BEARER = "Basic", "Bearer"


class Access:
    def __init__(self, command_token: str, main_token: str | None, named: Tokens) -> None:
        """Without a main token, every local caller is let in."""
        self._command_token, self._main_token, self._named = command_token, main_token, named
        self.sessions = Sessions()
        self._lock = threading.Lock()
        # By token: the requests that it has in hand, and since when.
        self._buckets: dict[str, tuple[float, float]] = {}

    def check(self, environ: MutableMapping[str, str], *, needs_token: bool) -> None:
        host, origin = environ.get("HTTP_HOST", "").lower(), environ.get("HTTP_ORIGIN")
        # Any web page can make a browser send a request here, with a remembered Basic login.
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Error("requests from other sites' pages are refused", code="foreign_origin", status=403)
        if self._main_token is None:
            _check_local(environ, host)
        if needs_token:
            environ[CALLER] = self._caller(environ)

    def sign_in(self, environ: Mapping[str, str], secret: str) -> Session:
        if self._is_main(secret.encode()):
            return self.sessions.open(None)
        if (token := self._named.find(secret.encode())) is None:
            raise _unauthorized("this is not a token of this daemon", _BEARER)
        _check_address(token, environ)
        return self.sessions.open(token.sha256)

    def sign_in_by_ticket(self, ticket: str) -> Session:
        if not self.sessions.redeem(ticket):
            raise _unauthorized("that sign-in address has been used or is too old; sign in with a token", _BEARER)
        return self.sessions.open(None)

    def sign_out(self, environ: Mapping[str, str]) -> None:
        if session := self.sessions.find(environ):
            _check_csrf(session, environ)
            self.sessions.close(session)

    def signed_in(self, environ: Mapping[str, str]) -> dict[str, str | bool | None]:
        """Whom the dashboard acts for. The name is None if it has to sign in."""
        name, read_only, link_key = None, False, None
        if self._main_token is None:
            name = ANONYMOUS
        elif (session := self.sessions.find(environ)) and session.is_confirmed(environ):
            link_key = session.link_key
            if session.token_sha256 is None:
                name = MAIN
            elif token := self._named.with_digest(session.token_sha256):
                name, read_only = token.name, token.read_only
        return {"name": name, "read_only": read_only, "link_key": link_key}

    def _is_main(self, offered: bytes) -> bool:
        return self._main_token is not None and hmac.compare_digest(offered, self._main_token.encode())

    def _caller(self, environ: MutableMapping[str, str]) -> str:
        offered = _offered_token(environ.get("HTTP_AUTHORIZATION", ""))
        if hmac.compare_digest(offered, self._command_token.encode()):
            return COMMAND
        if self._main_token is None:
            return ANONYMOUS
        if self._is_main(offered):
            return MAIN
        if not offered and (offered_cookie(environ) or CSRF_HEADER in environ):
            return self._session_caller(environ)
        if (token := self._named.find(offered)) is None:
            raise _unauthorized(
                'send the API token as "Authorization: Bearer TOKEN", or as the password of Basic authentication. '
                "`apicrawler token` on the server prints it.",
                _BASIC,
            )
        return self._admit(token, environ)

    def _session_caller(self, environ: MutableMapping[str, str]) -> str:
        if session := self.sessions.find(environ):
            if not (environ["REQUEST_METHOD"] in ("GET", "HEAD") and session.take_link_key(environ)):
                _check_csrf(session, environ)
            if session.token_sha256 is None:
                return MAIN
            if token := self._named.with_digest(session.token_sha256):
                return self._admit(token, environ)
        raise _unauthorized("the session has ended; sign in again at /", _BEARER)

    def _admit(self, token: Token, environ: Mapping[str, str]) -> str:
        _check_rights(token, environ)
        if token.requests_per_second:
            self._pace(token, token.requests_per_second)
        return token.name

    def _pace(self, token: Token, rate: float) -> None:
        """A second's requests may come at once. A refused one costs nothing."""
        with self._lock:
            now, most = time.monotonic(), max(rate, 1)
            in_hand, since = self._buckets.get(token.sha256, (most, now))
            in_hand = min(in_hand + (now - since) * rate, most)
            if in_hand < 1:
                raise Error(
                    f'the token "{token.name}" is limited to {rate:g} requests a second',
                    code="rate_limited",
                    status=429,
                    headers={"Retry-After": str(math.ceil((1 - in_hand) / rate))},
                )
            self._buckets[token.sha256] = in_hand - 1, now


def _unauthorized(message: str, scheme: str) -> Error:
    return Error(message, code="unauthorized", status=401, headers={"WWW-Authenticate": f'{scheme} realm="APICrawler"'})


def _check_csrf(session: Session, environ: Mapping[str, str]) -> None:
    """The cookie alone proves nothing: any server on another port of this host, such as a replay tool, is sent it."""
    if not session.is_confirmed(environ):
        raise Error("with a cookie, this request needs the session's X-CSRF-Token", code="csrf", status=403)


def _refusal(token: Token, why: str, code: str) -> Error:
    return Error(f'the token "{token.name}" {why}', code=code, status=403)


def _check_address(token: Token, environ: Mapping[str, str]) -> None:
    if token.networks and _is_proxied(environ):
        raise _refusal(token, "is tied to addresses, and a proxy hides the caller's", "proxied")
    if token.networks and not token.works_from(environ["REMOTE_ADDR"]):
        raise _refusal(token, f"does not work from {environ['REMOTE_ADDR']}", "foreign_address")


def _check_rights(token: Token, environ: Mapping[str, str]) -> None:
    _check_address(token, environ)
    query = dict(parse_qsl(environ.get("QUERY_STRING", ""), keep_blank_values=True))
    if "attendant" in query:
        raise _refusal(token, "cannot act for a command on the server", "not_a_command")
    if token.read_only and not _only_reads(environ, query):
        raise _refusal(token, "is read-only", "read_only")


def _only_reads(environ: Mapping[str, str], query: Mapping[str, str]) -> bool:
    method, path = environ["REQUEST_METHOD"], environ["REQUEST_URI"].partition("?")[0].removesuffix("/")
    is_dry_run = path == "/crawls" and query.get("dry_run", "").lower() in ("true", "1")
    return method in ("GET", "HEAD") or (method == "POST" and (path == "/sparql" or is_dry_run))


def _is_proxied(environ: Mapping[str, str]) -> bool:
    return any(key in _PROXY_HEADERS or key.startswith("HTTP_X_FORWARDED_") for key in environ)


def _check_local(environ: Mapping[str, str], host: str) -> None:
    """A page on a name that resolves to 127.0.0.1 is its own origin, and a proxy makes any caller look local."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        name = ""
    if not is_loopback(name) or "@" in host:
        raise Error("with --no-auth, the Host must be localhost or a loopback address", code="foreign_host", status=403)
    if _is_proxied(environ):
        raise Error("with --no-auth, requests through a proxy are refused", code="proxied", status=403)


def _offered_token(authorization: str) -> bytes:
    scheme, _, value = authorization.strip().partition(" ")
    if scheme.lower() == "bearer":
        return value.strip().encode("latin-1")
    if scheme.lower() == "basic":
        try:
            return base64.b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return b""
