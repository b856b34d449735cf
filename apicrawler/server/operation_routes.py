"""The routes for running unattended."""

from typing import TypedDict

from apicrawler.crawls import workforce
from apicrawler.server.descriptions import Content
from apicrawler.server.http import Asked, Reply, Routes, json_reply
from apicrawler.server.shapes import Date

routes = Routes()


class Reloaded(TypedDict):
    """The names of the settings that have changed."""

    applied: list[str]
    needs_restart: list[str]


class Worker(TypedDict):
    """`slices` are those that it is running. It is `late` once silent for a third of `claim_seconds`.

    `trouble` says why it takes no work, if so.
    """

    name: str
    host: str
    pid: int
    version: str
    platforms: list[str]
    threads: int
    slices: int
    start_date: Date
    last_seen_date: Date
    late: bool
    trouble: str | None


@routes.on("GET", "/workers", summary="List a cluster's workers", replies={200: list[Worker]})
def workers(asked: Asked) -> Reply:
    return json_reply(workforce.workers(asked.service.engine.context))


@routes.on("GET", "/metrics", summary="Give the metrics for Prometheus", replies={200: Content("text/plain")})
def metrics(asked: Asked) -> Reply:
    from apicrawler.crawls.metrics import exposition

    return Reply(exposition(asked.service.engine), content_type="text/plain; version=0.0.4; charset=utf-8")


@routes.on("POST", "/reload", summary="Read the configuration file again", replies={200: Reloaded})
def reload(asked: Asked) -> Reply:
    return json_reply(asked.service.engine.reloader.reload())
