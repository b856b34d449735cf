"""Browsers that have signed in. They are kept in memory, so a restart signs them out."""

import hmac
import secrets
import threading
import time
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass, field
from functools import partial

SESSION_SECONDS = 14 * 86400
TICKET_SECONDS = 3600
CSRF_HEADER = "HTTP_X_CSRF_TOKEN"

_MOST_FOR_A_TOKEN = 100
_secret = partial(secrets.token_urlsafe, 32)


@dataclass(frozen=True)
class Session:
    #: Of the named token that opened it; None for the main token.
    token_sha256: str | None
    ends_at: float
    cookie: str = field(default_factory=_secret, repr=False)
    #: Told only at sign-in: browsers send a cookie to every port of a host, so the cookie must not lead to it.
    csrf: str = field(default_factory=_secret, repr=False)
    #: For downloads, whose links can send no header. Links get copied, so it only reads.
    link_key: str = field(default_factory=_secret, repr=False)

    def is_confirmed(self, environ: Mapping[str, str]) -> bool:
        return hmac.compare_digest(environ.get(CSRF_HEADER, "").encode("latin-1"), self.csrf.encode())

    def take_link_key(self, environ: MutableMapping[str, str]) -> bool:
        """Whether the query is this session's key. If so it is removed, since it is not for the route."""
        is_right = hmac.compare_digest(
            environ.get("QUERY_STRING", "").encode("latin-1"), f"key={self.link_key}".encode()
        )
        if is_right:
            environ["QUERY_STRING"] = ""
        return is_right


class Sessions:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, Session] = {}
        self._tickets: dict[str, float] = {}

    def issue_ticket(self) -> str:
        """Good for one sign-in, so that an address in a browser's history is worth nothing."""
        ticket = _secret()
        self._tickets[ticket] = time.time() + TICKET_SECONDS
        return ticket

    def redeem(self, ticket: str) -> bool:
        return self._tickets.pop(ticket, 0) > time.time()

    def open(self, token_sha256: str | None) -> Session:
        session = Session(token_sha256, time.time() + SESSION_SECONDS)
        with self._lock:
            alike = [cookie for cookie, other in self._open.items() if other.token_sha256 == token_sha256]
            if len(alike) >= _MOST_FOR_A_TOKEN:
                del self._open[alike[0]]
            self._open[session.cookie] = session
        return session

    def close(self, session: Session) -> None:
        with self._lock:
            self._open.pop(session.cookie, None)

    def find(self, environ: Mapping[str, str]) -> Session | None:
        session = self._open.get(offered_cookie(environ))
        return session if session and session.ends_at > time.time() else None


def offered_cookie(environ: Mapping[str, str]) -> str:
    # Not http.cookies, which drops them all if another program on this host has set an odd one.
    pairs = (pair.strip().partition("=") for pair in environ.get("HTTP_COOKIE", "").split(";"))
    return next((value for name, _, value in pairs if name == _cookie_name(environ)), "")


def set_cookie(environ: Mapping[str, str], session: Session | None) -> dict[str, str]:
    """The header that gives a browser the session, or takes it away."""
    value, seconds = (session.cookie, SESSION_SECONDS) if session else ("", 0)
    secure = "; Secure" if environ.get("HTTP_ORIGIN", "").lower().startswith("https:") else ""
    return {
        "Set-Cookie": f"{_cookie_name(environ)}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}"
    }


def _cookie_name(environ: Mapping[str, str]) -> str:
    """With the port, so that two daemons on one host do not sign each other's browsers out."""
    port = environ.get("HTTP_HOST", "").rpartition(":")[2]
    return f"apicrawler_{port}" if port.isascii() and port.isdecimal() else "apicrawler"
