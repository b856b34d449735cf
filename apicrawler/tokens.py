"""Named API tokens. They are in one file, so that a command changes them with or without a daemon."""

import hashlib
import ipaddress
import math
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import msgspec

from apicrawler.errors import Conflict, Error, Invalid, NotFound, suggestion
from apicrawler.home import Home, locked, sync_folder, write_atomically

#: Who made a crawl, if no named token did.
MAIN, COMMAND, ANONYMOUS = "main", "command", "anonymous"

_is_name = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,63}").fullmatch


class Token(msgspec.Struct, frozen=True):
    name: str
    #: A secret is 256 random bits, so a slow or salted hash would add nothing.
    sha256: str
    created: float
    read_only: bool = False
    networks: tuple[str, ...] = ()
    requests_per_second: float | None = None

    def works_from(self, address: str) -> bool:
        caller = ipaddress.ip_address(address)
        caller = getattr(caller, "ipv4_mapped", None) or caller
        return any(caller in ipaddress.ip_network(network) for network in self.networks)


class Tokens:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._path = home.data / "tokens.json"

    def all(self) -> list[Token]:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=list[Token])
        except FileNotFoundError:
            return []
        except PermissionError:
            message = f"data/{self._path.name} cannot be read; it must belong to the user who runs the daemon"
            raise Error(message, code="unavailable", status=503) from None
        except msgspec.DecodeError as error:
            raise Error(f"data/{self._path.name} is damaged: {error}", code="internal", status=500) from None

    def find(self, secret: bytes) -> Token | None:
        return self.with_digest(hashlib.sha256(secret).hexdigest())

    def with_digest(self, digest: str) -> Token | None:
        """Reads the file each time, so that a revocation holds from the next request on."""
        return next((token for token in self.all() if token.sha256 == digest), None)

    def create(
        self, name: str, *, read_only: bool = False, networks: Sequence[str] = (), rate: float | None = None
    ) -> str:
        """Gives the secret, which is kept nowhere."""
        found, checked = {}, []
        if not _is_name(name) or name.lower() in (MAIN, COMMAND, ANONYMOUS):
            found["name"] = f"expected 1 to 64 of A-Z a-z 0-9 . _ @ -, other than {MAIN}, {COMMAND} and {ANONYMOUS}"
        if rate is not None and not (math.isfinite(rate) and rate >= 0.001):
            found["rate"] = "expected a number of requests a second, at least 0.001"
        for network in networks:
            try:
                checked.append(str(ipaddress.ip_network(network.strip())))
            except ValueError as error:
                found["address"] = f"expected an address or a network such as 192.0.2.0/24: {error}"
        if found:
            raise Invalid(found)
        secret = f"ac_{secrets.token_urlsafe(32)}"
        with self._changing() as tokens:
            if name in tokens:
                raise Conflict(f'there is a token "{name}" already; revoke it, or choose another name')
            digest = hashlib.sha256(secret.encode()).hexdigest()
            tokens[name] = Token(name, digest, time.time(), read_only, tuple(checked), rate)
        return secret

    def revoke(self, name: str) -> None:
        with self._changing() as tokens:
            if tokens.pop(name, None) is None:
                raise NotFound(f'there is no named token "{name:.64}"; {suggestion(name, tokens)}')

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Token]]:
        self._home.require_writable()
        with locked(self._path.parent):
            tokens = {token.name: token for token in self.all()}
            yield tokens
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode([*tokens.values()])), mode=0o600)
            sync_folder(self._path.parent)  # or a power cut could undo a revocation
