"""The login. An account may get only ten a day, so threads, processes and restarts all share one."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from apicrawler.dates import DAY
from apicrawler.errors import BadCredential, Retry, Wait
from apicrawler.fetch.calls import Call
from apicrawler.fetch.limits import fingerprint
from apicrawler.fetch.logins import Login
from apicrawler.model import Response
from apicrawler.platforms.bluesky.errors import WINDOW, error_name, get_retry_delay, is_temporary, token_is_spent
from apicrawler.urls import clean_url

_CREATE, _REFRESH = "com.atproto.server.createSession", "com.atproto.server.refreshSession"


class _Grant(Struct, rename="camel"):
    access_jwt: str
    refresh_jwt: str
    did_doc: Any = None


class _Saved(Struct):
    #: A digest of the identifier, password and host to which the rest applies.
    owner: str = ""
    access: str = ""
    refresh: str = ""
    #: The account's own server, where calls go to it.
    server: str = ""
    refusal: str = ""
    not_before: float = 0


def xrpc_url(host: str, method: str) -> str:
    return f"{host.rstrip('/').removesuffix('/xrpc')}/xrpc/{method}"


def _own_server(document: Any) -> str:
    with suppress(TypeError, LookupError, AttributeError):
        for service in document["service"]:
            url = clean_url(service["serviceEndpoint"]) if service["id"].endswith("#atproto_pds") else None
            if url and url.startswith("https://"):
                return url
    return ""


class Session:
    def __init__(self, identifier: str, password: str, host: str, *, follows_did: bool) -> None:
        self._identifier, self._password, self._host, self._follows_did = identifier, password, host, follows_did
        self.name = fingerprint(f"{identifier} {host}")
        self._owner = hashlib.sha256(msgspec.json.encode([identifier, password, host, follows_did])).hexdigest()
        self._current = _Saved()
        self._spent = ""

    def call(self, method: str) -> Call:
        current = self._current
        return self._call(current, method, current.access)

    def expire(self, call: Call) -> None:
        """A late reply about an earlier token changes nothing."""
        token = self._current.access
        if call.secret_headers.get("Authorization") == f"Bearer {token}":
            self._spent = token

    def ensure(self, login: Login) -> None:
        if self._is_usable(self._current):
            return
        path = login.folder / f"bluesky-{self.name}.json"
        with login.alone(path.stem) as save:
            saved = self._load(path, login)
            if not self._is_usable(saved):
                try:
                    self._renew(saved, login, path)
                finally:
                    save(path, msgspec.json.encode(saved))
            self._current, self._spent = saved, ""

    def _is_usable(self, saved: _Saved) -> bool:
        return saved.access not in ("", self._spent)

    def _load(self, path: Path, login: Login) -> _Saved:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
            if saved.owner == self._owner:
                _protect(saved, login)
                return saved
        return _Saved(self._owner)

    def _call(self, saved: _Saved, method: str, token: str, body: bytes | None = None) -> Call:
        url, headers = xrpc_url(saved.server or self._host, method), {"Authorization": f"Bearer {token}"}
        return Call(url, secret_headers=headers, guarded=bool(saved.server), body=body)

    def _renew(self, saved: _Saved, login: Login, path: Path) -> None:
        if 0 < saved.not_before - time.time() <= DAY + 1:  # any longer, and the clock has stepped back
            raise _too_many_logins(saved)
        if saved.refresh:
            response = login.send(self._call(saved, _REFRESH, saved.refresh, b""))
            if not token_is_spent(response) and not (response.status == 401 and _is_refusal(response)):
                self._accept(response, saved, login)
                return
            saved.access = saved.refresh = saved.server = ""
        if not saved.refusal:
            body = msgspec.json.encode({"identifier": self._identifier, "password": self._password})
            headers = {"Content-Type": "application/json"}
            response = login.send(Call(xrpc_url(self._host, _CREATE), headers=headers, body=body))
            if not _is_refusal(response):
                self._accept(response, saved, login)
                return
            saved.refusal = f"{response.status} {error_name(response):.60}".strip()
        raise BadCredential(
            f"Bluesky refused the login ({saved.refusal}). Correct identifier or app_password under "
            f"[platforms.bluesky]. Logins are scarce, so the same ones are not tried again unless you delete {path}."
        )

    def _accept(self, response: Response, saved: _Saved, login: Login) -> None:
        """No message quotes the body, which may hold tokens."""
        if response.status == 429:
            saved.not_before = time.time() + get_retry_delay(response, WINDOW, DAY)
            raise _too_many_logins(saved)
        said = f"Bluesky answered the login with {response.status} {error_name(response):.60}".strip()
        if is_temporary(response):
            raise Retry(said)
        try:
            grant = msgspec.json.decode(response.body, type=_Grant)
        except ValueError as error:
            if not isinstance(error, msgspec.ValidationError):  # no JSON, so a proxy's page
                raise Retry(f"{said} and no JSON") from None
            raise BadCredential(f"{said} and no tokens. Check the account, and base_url if it is set.") from None
        saved.access, saved.refresh = grant.access_jwt, grant.refresh_jwt
        _protect(saved, login)
        if self._follows_did:
            saved.server = _own_server(grant.did_doc) or saved.server


def _is_refusal(response: Response) -> bool:
    """A refusal is remembered for good, so it must be Bluesky's own and not a proxy's."""
    return response.status in (400, 401) and bool(error_name(response)) and not is_temporary(response)


def _protect(saved: _Saved, login: Login) -> None:
    for token in filter(None, (saved.access, saved.refresh)):
        login.protect(token)


def _too_many_logins(saved: _Saved) -> Wait:
    return Wait("Bluesky's limit on logins is used up", saved.not_before - time.time())
