"""The routes for crawl specifications. Each imports its module late, since rdflib is slow to load."""

from typing import TypedDict

from pydantic import BaseModel

from apicrawler.crawls.packages import names_package
from apicrawler.crawls.spec import Name, read_body
from apicrawler.errors import Error, NotFound
from apicrawler.server.descriptions import Content
from apicrawler.server.http import Asked, Reply, Routes, json_reply
from apicrawler.server.shapes import Crawl

routes = Routes()

_JSON_LD = "application/ld+json"
_RDF = Content(f"text/turtle {_JSON_LD}")
_STARTED = {200: Crawl | list[Crawl]}


class Wanted(BaseModel):
    crawl_id: Name


class KeptSpecification(TypedDict):
    id: str
    graph: str
    in_store: bool


def _crawl_id(given: object) -> str:
    return str(read_body(Wanted, given).crawl_id)


@routes.on(
    "POST",
    "/add_from_triple_store",
    summary="Start the crawl that the triple store specifies; any failure but a missing one is a 500",
    body=Wanted,
    replies=_STARTED,
    errors=(404,),
)
@routes.on(
    "POST",
    "/crawl/add_from_triple_store",
    summary="The same as POST /add_from_triple_store",
    body=Wanted,
    replies=_STARTED,
    errors=(404,),
)
def add_from_triple_store(asked: Asked) -> Reply:
    """Its callers know only 200, 404 and 500."""
    from apicrawler.crawls import specifications

    try:
        fields = specifications.find(asked.service.engine.context, _crawl_id(asked.json()))
        crawls = asked.service.create(fields, by=asked.caller)
        return json_reply(crawls if names_package(fields) else crawls[0])
    except NotFound:
        raise
    except Error as error:
        raise Error(str(error), code=error.code, status=500, **error.details) from None


@routes.on(
    "PUT",
    "/specifications/{id}",
    summary="Keep a crawl specification: 201 if it is new, 202 if it has yet to reach the triple store",
    body=_RDF,
    replies=dict.fromkeys((200, 201, 202), KeptSpecification),
)
def put(asked: Asked, name: str) -> Reply:
    from apicrawler.crawls import specifications

    context, crawl_id = asked.service.engine.context, _crawl_id({"crawl_id": name})
    is_json = "json" in asked.environ.get("CONTENT_TYPE", "").lower()
    status = 201 if specifications.keep(context, crawl_id, asked.body, is_json=is_json) else 200
    arrived = specifications.has_arrived(context, crawl_id)
    about = {"id": crawl_id, "graph": specifications.graph_name(crawl_id), "in_store": arrived}
    return json_reply(about, status if arrived else 202)


@routes.on("GET", "/specifications/{id}", summary="Get a kept crawl specification", replies={200: _RDF})
def show(asked: Asked, name: str) -> Reply:
    from apicrawler.crawls import specifications

    context = asked.service.engine.context
    if _JSON_LD in asked.environ.get("HTTP_ACCEPT", ""):
        return Reply(specifications.kept(context, name, "json-ld"), content_type=_JSON_LD)
    return Reply(specifications.kept(context, name, "turtle"), content_type="text/turtle; charset=utf-8")
