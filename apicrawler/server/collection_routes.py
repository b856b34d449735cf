"""The routes for what a crawl has collected: a summary, the items and the files."""

from collections.abc import Generator
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import msgspec

from apicrawler.crawls.collected import collected_items
from apicrawler.crawls.damaged_files import DamagedFiles
from apicrawler.crawls.folders import is_description
from apicrawler.crawls.insights import insights
from apicrawler.crawls.replay import Replay, file_gone, spiders_of
from apicrawler.errors import NotFound
from apicrawler.outputs.files import sha256_of
from apicrawler.outputs.item_rows import item_row
from apicrawler.server import shapes
from apicrawler.server.archive_streams import create_stream_response
from apicrawler.server.descriptions import Content, Parameter, paging
from apicrawler.server.downloads import file_reply
from apicrawler.server.http import Asked, Reply, Routes, json_reply
from apicrawler.store import reports
from apicrawler.store.database import Record

routes = Routes()

_ROWS_AT_ONCE = 200
_LINES = "application/x-ndjson"


@routes.on("GET", "/crawl/{id}/insights", summary="Sum up what a crawl has collected", replies={200: shapes.Insights})
def show_insights(asked: Asked, name: str) -> Reply:
    return json_reply(insights(asked.service.engine.context, asked.service.row(name)))


@routes.on(
    "GET",
    "/crawl/{id}/items",
    summary="Stream the collected items, one on each line",
    replies={200: Content(_LINES, shapes.Item)},
    errors=(410,),
)
def stream_items(asked: Asked, name: str) -> Reply:
    context, crawl = asked.service.engine.context, asked.service.row(name)
    spiders = spiders_of(context.home, context.database, crawl)
    damaged_files = DamagedFiles()
    damaged_files.verify_warcs(spiders)

    def lines() -> Generator[bytes]:
        replay = Replay(context.platforms[crawl.platform], crawl.spec["strategy"], on_error=damaged_files.add_error)
        items = collected_items(replay, crawl, spiders)
        while rows := [item_row(crawl.platform, item) for item, _ in islice(items, _ROWS_AT_ONCE)]:
            yield msgspec.json.Encoder().encode_lines(rows)

    return create_stream_response(lines(), damaged_files, _LINES)


def _list_finished_files(request: Asked, name: str) -> list[tuple[Path, Record | None]]:
    """Return the path and row of each file. Descriptions have no row, and go first, since they may change."""
    context, crawl = request.service.engine.context, request.service.row(name)
    descriptions = sorted(path for path in (context.home.crawls / crawl.folder).glob("*") if is_description(path.name))
    with context.database.read() as db:
        files = reports.finished_files(db, crawl.id)
    return [*((path, None) for path in descriptions), *((context.home.crawls / file.path, file) for file in files)]


def _file_entry(path: Path, file: Record | None) -> dict[str, object]:
    if file is None:
        return {"name": path.name, "output": "description", "size": path.stat().st_size, "sha256": sha256_of(path)}
    return {"name": path.name, "output": file.output, "size": file.length, "sha256": file.sha256}


@routes.on(
    "GET",
    "/crawl/{id}/files",
    (*paging(None), Parameter("reverse", "List the newest files first.", bool, False)),
    summary="List a crawl's finished files",
    replies={200: list[shapes.File]},
)
def list_files(asked: Asked, name: str) -> Reply:
    base_url, files = f"/crawl/{quote(name, safe='')}/files", _list_finished_files(asked, name)
    if asked.flag("reverse"):
        files.reverse()
    page = files[asked.number("offset", 0) :][: asked.number("limit", len(files))]
    return json_reply([_file_entry(path, file) | {"url": f"{base_url}/{quote(path.name)}"} for path, file in page])


@routes.on(
    "GET",
    "/crawl/{id}/files/{name}",
    summary="Download a finished file, or a Range of it",
    replies=dict.fromkeys((200, 206), Content("application/gzip application/octet-stream")),
    errors=(410, 416),
)
def download_file(asked: Asked, name: str, file_name: str) -> Reply:
    context, crawl = asked.service.engine.context, asked.service.row(name)
    path = context.home.crawls / crawl.folder / file_name
    with context.database.read() as db:
        is_output = reports.has_finished_file(db, crawl.id, f"{crawl.folder}/{file_name}")
    if not (is_output or (is_description(file_name) and path.exists())):
        raise NotFound(f'the crawl has no finished file "{file_name:.200}"')
    try:
        return file_reply(asked, path, "application/gzip" if path.suffix == ".gz" else "application/octet-stream")
    except FileNotFoundError:
        raise file_gone(path) from None
