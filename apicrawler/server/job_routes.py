"""The routes for a crawl's overview and for crawl packages."""

from typing import Any, NotRequired, TypedDict

from apicrawler.crawls import packages
from apicrawler.crawls.overview import overview
from apicrawler.crawls.service import named
from apicrawler.server.http import Asked, Reply, Routes, json_reply
from apicrawler.server.shapes import Overview

routes = Routes()


class ListedPackage(TypedDict):
    """One whose file is broken has only its name and its error."""

    name: str
    built_in: bool
    error: str | None
    description: NotRequired[str]
    blanks: NotRequired[dict[str, packages.Blank]]
    crawls: NotRequired[dict[str, dict[str, Any]]]


@routes.on("GET", "/crawl/{id}/overview", summary="Sum a crawl up", replies={200: Overview})
def show_overview(asked: Asked, name: str) -> Reply:
    context = asked.service.engine.context
    with context.database.read() as db:
        return json_reply(overview(db, context, named(db, name)))


@routes.on("GET", "/packages", summary="List the ready crawls and their blanks", replies={200: list[ListedPackage]})
def list_packages(asked: Asked) -> Reply:
    return json_reply(packages.listing(asked.service.engine.context.home))
