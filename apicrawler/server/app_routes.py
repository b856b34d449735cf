"""The route that lists the built-in apps."""

from typing import TypedDict

from apicrawler.server.http import Asked, Reply, Routes, json_reply

routes = Routes()


class App(TypedDict):
    name: str
    description: str
    properties: str
    available: bool


@routes.on("GET", "/apps", summary="List the built-in apps", replies={200: list[App]})
def list_apps(asked: Asked) -> Reply:
    from apicrawler.analysis.apps import builtin

    return json_reply(builtin.listed())
