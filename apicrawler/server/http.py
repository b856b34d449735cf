"""Requests and replies as the routes see them, and the table of routes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote

import msgspec

from apicrawler.crawls.service import Service
from apicrawler.errors import Error, Invalid, NotFound, suggestion
from apicrawler.logs import printable
from apicrawler.server.access import CALLER
from apicrawler.server.descriptions import LARGEST_NUMBER, Description, Parameter
from apicrawler.validation import read_json

API_VERSION = "1"
_PIECE_BYTES = 2**19


@dataclass
class Reply:
    #: An iterator is sent in chunks as it goes. Raise before it: once it has begun, an error only cuts the reply off.
    body: bytes | Iterator[bytes]
    status: int = 200
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)


def json_reply(value: Any, status: int = 200) -> Reply:
    return Reply(msgspec.json.encode(value) + b"\n", status)


def long_list_reply(items: Sequence[Any]) -> Reply:
    """The same bytes as `json_reply`, in pieces: the server copies what it is given several times over."""
    encoded = [b"[", *(part for item in items for part in (b",", msgspec.json.encode(item))), b"]\n"]
    if items:
        del encoded[1]
    length = sum(map(len, encoded))
    step = max(len(encoded) * _PIECE_BYTES // length, 1)
    pieces = (b"".join(encoded[first : first + step]) for first in range(0, len(encoded), step))
    return Reply(pieces, headers={"Content-Length": str(length)})


def text_reply(text: str) -> Reply:
    return Reply(text.encode(), content_type="text/plain; charset=utf-8")


def error_reply(error: Error) -> Reply:
    details = dict(error.details)
    headers = details.pop("headers", {})
    if fields := details.get("fields"):  # their names are the client's own text
        details["fields"] = {printable(name): printable(problem) for name, problem in fields.items()}
    reply = json_reply(["error", {"code": error.code, "message": printable(str(error)), **details}], error.status)
    reply.headers = headers
    return reply


@dataclass
class Asked:
    service: Service
    query: dict[str, str]
    body: bytes
    #: The WSGI environment, for the rare route that reads headers or the raw query.
    environ: Mapping[str, Any]

    @property
    def caller(self) -> str:
        """A named token's name, or else main, command or anonymous."""
        return str(self.environ[CALLER])

    def json(self) -> Any:
        """Whatever the Content-Type says."""
        return read_json(self.body)

    def number(self, name: str, default: int, most: int = LARGEST_NUMBER) -> int:
        text = self.query.get(name)
        if text is None:
            return default
        if not (text.isascii() and text.isdecimal() and len(text) < 12 and int(text) <= most):
            raise Invalid({name: f"expected a whole number from 0 to {most:,}"})
        return int(text)

    def flag(self, name: str) -> bool:
        text = self.query.get(name, "false").lower()
        if text not in ("true", "false", "1", "0"):
            raise Invalid({name: "expected true or false"})
        return text in ("true", "1")


Handler = Callable[..., Reply]


@dataclass(frozen=True)
class Route:
    methods: list[str]
    pattern: re.Pattern[str]
    handler: Handler
    #: None where the route reads the query itself.
    query: tuple[str, ...] | None
    path: str
    description: Description

    def read_query(self, text: str) -> dict[str, str]:
        """A misspelt or repeated filter or flag must not be passed over."""
        query: dict[str, str] = {}
        if self.query is None:
            return query
        for name, value in parse_qsl(text, keep_blank_values=True):
            if name not in self.query:
                raise Invalid({name: f"unknown parameter; {suggestion(name, self.query)}"})
            if name in query:
                raise Invalid({name: "is given twice"})
            query[name] = value
        return query


class Routes:
    def __init__(self, *others: Routes) -> None:
        self._routes: list[Route] = [route for other in others for route in other._routes]

    def __iter__(self) -> Iterator[Route]:
        return iter(self._routes)

    def on(
        self,
        methods: str,
        path: str,
        query: tuple[str | Parameter, ...] | None = (),
        *,
        summary: str = "",
        parameters: tuple[Parameter, ...] = (),
        body: Any = None,
        replies: Mapping[int, Any] | None = None,
        errors: tuple[int, ...] = (),
    ) -> Callable[[Handler], Handler]:
        """Each `{name}` in the path stands for one segment, and becomes an argument.

        The keyword arguments are those of a `Description`. `parameters` are those that `query` does not have: the
        path's, and what a route reads by itself.
        """
        pattern = re.compile(re.sub(r"\{\w+\}", "([^/]+)", re.sub(r"\.", r"\\.", path)) + "/?")
        in_query = tuple(Parameter(each) if isinstance(each, str) else each for each in query or ())
        names = None if query is None else tuple(each.name for each in in_query)
        description = Description(summary, parameters + in_query, body, replies or {}, errors)

        def add(handler: Handler) -> Handler:
            self._routes.append(Route(methods.split(), pattern, handler, names, path, description))
            return handler

        return add

    def find(self, method: str, path: str) -> tuple[Route, list[str]]:
        """`path` is still percent-encoded, so that an id may hold a slash."""
        allowed: list[str] = []
        for route in self._routes:
            if found := route.pattern.fullmatch(path):
                if method in route.methods or (method == "HEAD" and "GET" in route.methods):
                    return route, [unquote(segment) for segment in found.groups()]
                allowed += route.methods
        if allowed:
            listing = ", ".join(dict.fromkeys(allowed))
            raise Error(f"this path takes {listing}", code="method_not_allowed", status=405, headers={"Allow": listing})
        raise NotFound(f"there is no route {path:.200}", code="no_route")
