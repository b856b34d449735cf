"""The dashboard's own paths. They hold nothing of the archive, and are no part of the API."""

import tomllib
from collections.abc import Mapping, MutableMapping
from functools import cache
from importlib.resources import files
from pathlib import PurePath

from apicrawler.errors import Error, Invalid, NotFound
from apicrawler.server.access import Access
from apicrawler.server.http import Reply, json_reply
from apicrawler.server.sessions import set_cookie
from apicrawler.validation import read_json

_PREFIX = "/dashboard/"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'",
    "Referrer-Policy": "same-origin",
}


def is_dashboard(path: str) -> bool:
    return path == "/" or path.startswith(_PREFIX)


def answer(access: Access, environ: MutableMapping[str, str], method: str, path: str, body: bytes) -> Reply:
    # A browser gets the sign-in form. A script that tries the bare address is told how to send the token.
    access.check(environ, needs_token=path == "/" and "text/html" not in environ.get("HTTP_ACCEPT", ""))
    name = "index.html" if path == "/" else path.removeprefix(_PREFIX)
    if name == "session":
        return _session(access, environ, method, body)
    if name not in _files():
        raise NotFound(f"there is no route {path:.200}", code="no_route")
    _allow(method, "GET", "HEAD")
    return _files()[name]


@cache
def _files() -> dict[str, Reply]:
    folder = files(__package__)
    return {
        file.name: Reply(file.read_bytes(), content_type=f"{kind}; charset=utf-8", headers=_HEADERS)
        for file in (folder / "static").iterdir()
        if (kind := _TYPES.get(PurePath(file.name).suffix))
    } | {"queries.json": json_reply(tomllib.loads((folder / "queries.toml").read_text()))}


def _allow(method: str, *allowed: str) -> None:
    if method not in allowed:
        listing = ", ".join(allowed)
        raise Error(f"this path takes {listing}", code="method_not_allowed", status=405, headers={"Allow": listing})


def _session(access: Access, environ: Mapping[str, str], method: str, body: bytes) -> Reply:
    _allow(method, "GET", "POST", "DELETE")
    if method == "GET":
        return json_reply(access.signed_in(environ))
    if method == "DELETE":
        access.sign_out(environ)
        session = None
    else:
        match read_json(body):
            case {"token": str(token)} if token.isprintable():
                session = access.sign_in(environ, token)
            case {"ticket": str(ticket)}:
                session = access.sign_in_by_ticket(ticket)
            case _:
                raise Invalid({"token": "expected a token"})
    reply = json_reply({"csrf": session.csrf if session else None})
    reply.headers = set_cookie(environ, session)
    return reply
