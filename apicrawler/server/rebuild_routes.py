"""The routes that rebuild and import crawls."""

from typing import TypedDict

from pydantic import BaseModel, ConfigDict

from apicrawler.crawls.spec import Name, read_body
from apicrawler.errors import Invalid
from apicrawler.server.http import Asked, Reply, Routes, json_reply
from apicrawler.server.shapes import Crawl, Id, Statistics
from apicrawler.uploads import Uploads

routes = Routes()


class Rebuilt(TypedDict):
    """`spiders_left` are running, or come after an `error`."""

    id: Id
    spiders_rebuilt: int
    spiders_left: int
    before: Statistics
    after: Statistics
    error: str | None


class NewImport(BaseModel):
    """`upload` names a data file: JSONL of twarc2, or a zip of a crawl's folder, which has its own ids."""

    model_config = ConfigDict(extra="forbid")

    upload: Name
    id: Name | None = None
    campaign_id: Name | None = None


def _rebuilt(asked: Asked, **which: str) -> Reply:
    from apicrawler.archive.rebuilding import rebuild  # the web's parsers are slow to import

    return json_reply(rebuild(asked.service.engine.context, **which))


@routes.on(
    "POST",
    "/crawl/{id}/rebuild",
    summary="Derive a crawl's triples and outlinks again from its WARCs",
    replies={200: list[Rebuilt]},
    errors=(409,),
)
def rebuild_crawl(asked: Asked, name: str) -> Reply:
    return _rebuilt(asked, crawl=name)


@routes.on(
    "POST",
    "/campaign/{id}/rebuild",
    summary="Derive a campaign's triples and outlinks again from its WARCs",
    replies={200: list[Rebuilt]},
    errors=(409,),
)
def rebuild_campaign(asked: Asked, name: str) -> Reply:
    return _rebuilt(asked, campaign=name)


@routes.on(
    "POST", "/imports", summary="Import an uploaded data file", body=NewImport, replies={201: Crawl}, errors=(404, 409)
)
def import_upload(asked: Asked) -> Reply:
    from apicrawler.archive.importing import import_folder, is_crawl_folder, twarc_crawl

    wanted = read_body(NewImport, asked.json())
    context, name = asked.service.engine.context, str(wanted.upload)
    uploads = Uploads(context.home)
    path = uploads.path(uploads.get("data", name))
    if not is_crawl_folder(path):
        crawl = twarc_crawl([name], wanted.id, wanted.campaign_id)
        return json_reply(asked.service.create(crawl, by=asked.caller)[0], 201)
    if wanted.id is not None or wanted.campaign_id is not None:
        raise Invalid({"id": "a crawl's folder keeps its own id and campaign"})
    return json_reply(import_folder(context, path), 201)
