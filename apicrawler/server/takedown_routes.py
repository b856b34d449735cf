"""The routes for takedowns."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from apicrawler.archive.takedown.forgetting import TakedownReceipt, apply_list, forget
from apicrawler.crawls import takedown_list
from apicrawler.crawls.spec import read_body
from apicrawler.errors import Invalid
from apicrawler.server.descriptions import Content
from apicrawler.server.http import Asked, Reply, Routes, json_reply, text_reply
from apicrawler.uploads import Uploads

routes = Routes()


class Takedown(BaseModel):
    model_config = ConfigDict(extra="forbid")

    urls: Annotated[list[Annotated[str, Field(max_length=8000)]], Field(min_length=1, max_length=10_000)]
    yes: StrictBool = False


class ListTakedown(BaseModel):
    """`upload` names an uploaded data file that holds a takedown list."""

    model_config = ConfigDict(extra="forbid")

    upload: Annotated[str, Field(min_length=1, max_length=200)]
    yes: StrictBool = False


@routes.on(
    "POST",
    "/forget",
    summary="Remove posts, accounts or pages, or show what would be removed",
    body=Takedown,
    replies={200: TakedownReceipt},
    errors=(404, 409),
)
def take_down(asked: Asked) -> Reply:
    order = read_body(Takedown, asked.json())
    return json_reply(forget(asked.service.engine.context, order.urls, confirmed=order.yes))


@routes.on("GET", "/forget/list", summary="Give the takedown list", replies={200: Content("text/plain")})
def get_takedown_list(request: Asked) -> Reply:
    context = request.service.engine.context
    with context.database.read() as db:
        return text_reply(takedown_list.format_list(takedown_list.read_keys(context.home, db)))


@routes.on(
    "POST",
    "/forget/list",
    summary="Apply an uploaded takedown list, or show what it would remove",
    body=ListTakedown,
    replies={200: TakedownReceipt},
    errors=(404, 409),
)
def apply_takedown_list(request: Asked) -> Reply:
    body, context = read_body(ListTakedown, request.json()), request.service.engine.context
    uploads = Uploads(context.home)
    try:
        keys = takedown_list.read_list(uploads.path(uploads.get("data", body.upload)))
    except ValueError as error:
        raise Invalid({"upload": str(error)}) from None
    return json_reply(apply_list(context, keys, confirmed=body.yes))
