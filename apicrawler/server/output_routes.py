"""The routes for the consumers of the outputs."""

from typing import TypedDict

from pydantic import BaseModel, ConfigDict, StrictBool

from apicrawler.crawls.spec import Name, read_body
from apicrawler.errors import Invalid
from apicrawler.server.http import Asked, Reply, Routes, json_reply
from apicrawler.server.shapes import Date

routes = Routes()

_PATIENCE = 5


class Order(BaseModel):
    model_config = ConfigDict(extra="forbid")

    again: StrictBool = False
    crawl_ids: list[Name] = []
    to: list[str] = []


class Backlog(TypedDict):
    files: int
    bytes: int
    graphs: int


class SetAside(TypedDict):
    graph: str
    item: str
    reason: str
    date: Date


class Consumer(TypedDict):
    name: str
    output: str
    address: str
    backlog: Backlog
    delivered: int
    last_success: Date
    last_error: str | None
    last_error_date: Date
    total_set_aside: int
    set_aside: list[SetAside]


@routes.on("GET", "/outputs", summary="Show each consumer's backlog", replies={200: list[Consumer]})
def outputs(asked: Asked) -> Reply:
    return json_reply(asked.service.engine.context.deliveries.report())


@routes.on(
    "POST",
    "/outputs/deliver",
    summary="Send the backlogs now, or send crawls again",
    body=Order | None,
    replies={200: list[Consumer]},
    errors=(404,),
)
def deliver(asked: Asked) -> Reply:
    order = read_body(Order, asked.json() if asked.body.strip() else {})
    deliveries = asked.service.engine.context.deliveries
    if order.again:
        deliveries.again(list(map(str, order.crawl_ids)), order.to)
    elif order.crawl_ids or order.to:
        raise Invalid({"again": "must be true where crawl_ids or to is given"})
    deliveries.catch_up(_PATIENCE)
    return outputs(asked)
