"""Makes the OpenAPI 3.1 document from the table of routes."""

import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus
from pkgutil import resolve_name
from types import NoneType
from typing import Any, get_args

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema

from apicrawler.platforms.base import Platform
from apicrawler.server.crawl_schema import strategy_rules
from apicrawler.server.descriptions import Content, Parameter
from apicrawler.server.http import API_VERSION, Route
from apicrawler.server.shapes import Failure
from apicrawler.version import __version__

Json = dict[str, Any]

_ABOUT = """\
Archives social platforms and websites as WARC files, outlinks and RDF triples.

Percent-encode ids: the crawl `a/b` is `/crawl/a%2Fb`. An unknown or repeated query parameter is a 400. \
Every error is `["error", {"code": ..., "message": ...}]`."""
#: OpenAPI has no place for DEL.
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_ERRORS_OF_ANY_ROUTE = (400, 401, 403, 413, 414, 429, 500, 503)
_HEADERS = {"API-Version": {"$ref": "#/components/headers/API-Version"}}


class _WithoutFieldTitles(GenerateJsonSchema):
    """They only repeat the name, and make code generators invent a type for each field."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _Schemas:
    """Pydantic must see all shapes at once to share their parts, so each schema is empty until `finish`."""

    def __init__(self) -> None:
        self._wanted: list[tuple[Any, Json]] = []

    def of(self, shape: Any, **more: Any) -> Json:
        self._wanted.append((shape, more))
        return more

    def finish(self) -> Json:
        """Gives the named ones."""
        schemas, shared = TypeAdapter.json_schemas(
            [(place, "validation", TypeAdapter(shape)) for place, (shape, _) in enumerate(self._wanted)],
            ref_template="#/components/schemas/{model}",
            schema_generator=_WithoutFieldTitles,
        )
        for (place, _), schema in schemas.items():
            self._wanted[place][1].update(schema)
        return dict(shared["$defs"])


def document(routes: Iterable[Route], platforms: Mapping[str, Platform]) -> Json:
    """A route without a summary is left out."""
    schemas = _Schemas()
    paths: dict[str, Json] = {}
    statuses: set[int] = set()
    for route in routes:
        for method in route.methods:
            if route.description.summary and method in _METHODS:
                paths.setdefault(route.path, {})[method.lower()] = _operation(method, route, schemas)
                statuses.update(_errors(route))
    failure, rules = _content(Failure, schemas), strategy_rules(platforms, schemas.of)
    named = schemas.finish()
    named["NewCrawl"] |= rules
    paths["/health"]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": "APICrawler", "version": __version__, "description": _ABOUT},
        "security": [{"bearer": []}, {"basic": []}],
        "paths": paths,
        "components": {
            "schemas": named,
            "responses": {f"Error{status}": _response(status, failure) for status in sorted(statuses)},
            "headers": {"API-Version": {"required": True, "schema": {"type": "string", "const": API_VERSION}}},
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer", "description": "`apicrawler token` prints the token."},
                "basic": {"type": "http", "scheme": "basic", "description": "Any name, and the token as password."},
            },
        },
    }


def _operation(method: str, route: Route, schemas: _Schemas) -> Json:
    about = route.description
    blanks = re.findall(r"\{(\w+)\}", route.path)
    parameters = {name: Parameter(name) for name in blanks} | {
        each.name: each for each in about.parameters if not each.hidden
    }
    responses = {status: {"$ref": f"#/components/responses/Error{status}"} for status in _errors(route)}
    responses |= {status: _response(status, _content(reply, schemas)) for status, reply in about.replies.items()}
    operation: Json = {
        "operationId": "_".join([method.lower(), *re.findall(r"\w+", route.path.replace("{", "by_"))]),
        "summary": about.summary,
        "parameters": [_parameter(each, name in blanks, schemas) for name, each in parameters.items()],
        "responses": {str(status): responses[status] for status in sorted(responses)},
    }
    if about.body is not None:
        body = resolve_name(about.body) if isinstance(about.body, str) else about.body
        operation["requestBody"] = {"required": NoneType not in get_args(body), "content": _content(body, schemas)}
    return operation


def _errors(route: Route) -> list[int]:
    return [*_ERRORS_OF_ANY_ROUTE, *route.description.errors, *([404] if "{" in route.path else [])]


def _parameter(parameter: Parameter, is_in_path: bool, schemas: _Schemas) -> Json:
    default = {} if parameter.default is None else {"default": parameter.default}
    return {
        "name": parameter.name,
        "in": "path" if is_in_path else "query",
        "required": is_in_path or parameter.required,
        "schema": schemas.of(parameter.shape, **default),
    } | ({"description": parameter.about} if parameter.about else {})


def _response(status: int, content: Json) -> Json:
    return {"description": HTTPStatus(status).phrase, "headers": _HEADERS, "content": content}


def _content(given: Any, schemas: _Schemas) -> Json:
    forms = given if isinstance(given, tuple) else (given,)
    return {
        media_type: {} if content.shape is None else {"schema": schemas.of(content.shape)}
        for content in (form if isinstance(form, Content) else Content("application/json", form) for form in forms)
        for media_type in content.media_types.split()
    }
