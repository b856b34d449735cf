"""The routes that stream a dataset or a deposit."""

import os
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Annotated

from pydantic import Field

from apicrawler.archive.export.formats import MEDIA_TYPES
from apicrawler.home import path_segment
from apicrawler.logs import log
from apicrawler.server.archive_streams import create_stream_response
from apicrawler.server.descriptions import Content, Parameter
from apicrawler.server.http import Asked, Reply, Routes

routes = Routes()

_PIECE = 1 << 16
_QUERY = (
    Parameter("format", "", Annotated[str, Field(json_schema_extra={"enum": [*MEDIA_TYPES]})], "jsonl"),
    Parameter("platform", "Only this platform's crawls."),
    Parameter("since", "Only what was posted then or later."),
    Parameter("until", "Only what was posted before then."),
    Parameter("pseudonymize", "Hash handles, names and ids.", bool, False),
)
_REPLIES = {200: Content(" ".join(MEDIA_TYPES.values()))}
_ENDINGS = {"ids": "txt", "turtle": "ttl"}


@routes.on("GET", "/crawl/{id}/export", _QUERY, summary="Export a crawl", replies=_REPLIES, errors=(410,))
def export_crawl(asked: Asked, name: str) -> Reply:
    return _export(asked, crawl=name)


@routes.on("GET", "/campaign/{id}/export", _QUERY, summary="Export a campaign", replies=_REPLIES, errors=(410,))
def export_campaign(asked: Asked, name: str) -> Reply:
    return _export(asked, campaign=name)


def _export(asked: Asked, crawl: str | None = None, campaign: str | None = None) -> Reply:
    from apicrawler.archive.export.exporting import Export, Wanted  # which a daemon need not load at its start

    context, form = asked.service.engine.context, asked.query.get("format", "jsonl")
    platform, since, until = map(asked.query.get, ("platform", "since", "until"))
    wanted = Wanted(form, crawl, campaign, platform, since, until, asked.flag("pseudonymize"))
    export = Export(context.home, context.database, context.platforms, wanted)
    kind, name = MEDIA_TYPES[form], f"{path_segment(crawl or campaign or '')}.{_ENDINGS.get(form, form)}"
    export.verify_warcs()
    content_type = f"{kind}; charset=utf-8" if kind.startswith("text/") else kind
    response = create_stream_response(_streamed(export.write), export.damaged_files, content_type)
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


def _streamed(write: Callable[[IO[bytes]], object]) -> Generator[bytes]:
    """A client that leaves breaks the pipe, which ends the writing. A failure cuts the reply off."""
    reading, writing = os.pipe()

    def fill() -> None:
        with open(writing, "wb", buffering=_PIECE) as file:
            write(file)

    with ThreadPoolExecutor(1, "export") as thread, open(reading, "rb") as pipe:
        written = thread.submit(fill)
        while piece := pipe.read(_PIECE):
            yield piece
        if error := written.exception():
            log("server").error("an export broke off", exc_info=error)
            raise error
