"""Finds credentials in text and bytes, in any encoding in which a server may echo them."""

import re
import threading
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

REDACTED = "REDACTED"
# A shorter secret can be part of ordinary text, so it matches only as a whole word or as a parameter's value.
_MIN_SUBSTRING_LENGTH = 8
_MIN_WORD_LENGTH = 5
_CREDENTIAL_PREFIX = (
    r"(?i:bearer(?: |%20|\+)|(?<![a-z_])(?:(?:api_|oauth_consumer_)?key|(?:access|oauth)_token|password)"
    r"(?:=|%3d|\\u003d)(?:\\?\")?)"
)
_MAX_LOGIN_TOKENS = 16
_URL_USERINFO = re.compile(r"(?<=://)[^/?#\s]+@")
# A colon that starts neither an authority, a port, the rest of an IPv6 address nor a Mastodon handle.
_PASSWORD_SEPARATOR = re.compile(r"(?<!acct):(?!//|\d+[/?#]|[0-9A-Fa-f:.]{0,45}\])")


class Service(NamedTuple):
    """The recipient of a secret. `server` is an origin, or empty for all of the platform's servers."""

    platform: str
    server: str = ""


class Redactor:
    """Replaces every secret that it knows. For a platform's responses, narrow it with `get_scoped`."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._lock = threading.Lock()
        self._configured: set[tuple[str, Service | None]] = set()
        #: For each service, the least recently used token comes first.
        self._login_tokens: dict[Service, list[str]] = {}
        self.keep(secrets)

    def keep(self, secrets: Iterable[str], service: Service | None = None) -> None:
        """Add configured `secrets`. Those that they replace may still be valid, so none is ever removed."""
        with self._lock:
            self._configured.update((secret, service) for secret in secrets if secret)
            self._update_secrets()

    def add(self, tokens: Iterable[str], service: Service) -> None:
        """Add login `tokens`, or mark them as used. They expire, so only the most recently used are retained."""
        with self._lock:
            used = [token for token in dict.fromkeys(tokens) if token]
            older = [token for token in self._login_tokens.get(service, ()) if token not in used]
            self._login_tokens[service] = older[-_MAX_LOGIN_TOKENS:] + used
            self._update_secrets()

    def _update_secrets(self) -> None:
        tokens = [(token, service) for service, tokens in self._login_tokens.items() for token in tokens]
        self._entries = [*self._configured, *tokens]
        self.secrets = frozenset(secret for secret, _ in self._entries)

    def get_scoped(self, platform: str, server: str = "") -> Redactor:
        """Return a redactor for the secrets that `platform` receives, at the origin `server` if that is given.

        Any other secret in its responses is a coincidence, and replacing it would damage the archived content.
        """
        return Redactor(
            secret
            for secret, service in self._entries
            if service and service.platform == platform and (not server or service.server in ("", server))
        )

    def find_secrets(self, content: bytes) -> set[str]:
        return {
            secret for secret in self.secrets if _get_anchor(secret) in content and _compile(secret).search(content)
        }

    def bytes(self, content: bytes) -> bytes:
        # The longest comes first, since one secret can contain another.
        for secret in sorted(self.find_secrets(content), key=len, reverse=True):
            content = _compile(secret).sub(rb"\1" + REDACTED.encode(), content)
        return content

    def text(self, content: str) -> str:
        """For messages and headers. The user name and password of a URL are replaced too."""
        return redact_userinfo(self.bytes(content.encode(errors="surrogatepass")).decode(errors="surrogatepass"))


def redact_userinfo(message: str) -> str:
    """Replace the user name and password of each URL in `message`."""
    return _URL_USERINFO.sub(f"{REDACTED}@", message)


def quote_input(value: str, max_length: int = 80) -> str:
    """Return `value` for an error message, without a password even if it is a malformed URL or has no scheme."""
    head, at, tail = value.rpartition("@")
    if separator := _PASSWORD_SEPARATOR.search(head):
        head = head[: separator.end()] + REDACTED
    return repr(redact_userinfo(head + at + tail))[:max_length]


@lru_cache(maxsize=1024)
def _get_anchor(secret: str) -> bytes:
    """No encoding changes letters and digits, so a substring search for their longest run rules out most bodies."""
    return max(re.split(r"%[0-9A-Fa-f]{2}|[^A-Za-z0-9]", secret), key=len).encode()


@lru_cache(maxsize=1024)
def _compile(secret: str) -> re.Pattern[bytes]:
    """Group 1 of the pattern is the context before the secret, which is not replaced."""
    encodings = _any_spelling(secret)
    if len(secret) >= _MIN_SUBSTRING_LENGTH:
        return re.compile(f"(){encodings}".encode())
    can_be_text = len(secret) < _MIN_WORD_LENGTH or secret.isalpha() or secret.isdigit()
    prefix = _CREDENTIAL_PREFIX if can_be_text else rf"{_CREDENTIAL_PREFIX}|(?<![\w-])"
    return re.compile(rf"({prefix}){encodings}(?![\w-])".encode())


def _any_spelling(secret: str) -> str:
    """Matches the secret plain, percent-encoded any number of times, and escaped for JSON or HTML."""
    parts = []
    for token in re.findall(r"%[0-9A-Fa-f]{2}|.", secret):
        if token.isalnum():
            parts.append(token)
            continue
        code = int(token[1:], 16) if len(token) == 3 else ord(token)
        spellings = rf"\\?\x{code:02x}|(?:%|\\u0025)(?:25)*{code:02x}|\\u{code:04x}|&#x{code:x};|&#{code};"
        parts.append(f"(?i:{spellings}{'|&amp;' if token == '&' else ''})")
    return "".join(parts)
