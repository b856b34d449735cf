"""The route for the OpenAPI document."""

from typing import Any

from apicrawler.server.http import Asked, Reply, Routes, json_reply

routes = Routes()

_made: list[Reply] = []


@routes.on("GET", "/openapi.json", summary="Get this document", replies={200: dict[str, Any]})
def openapi(asked: Asked) -> Reply:
    """It is made at the first request, since that loads every platform and builds every schema."""
    from apicrawler.server.app import ROUTES
    from apicrawler.server.openapi import document

    if not _made:
        _made.append(json_reply(document(ROUTES, asked.service.engine.context.platforms)))
    return Reply(_made[0].body)
