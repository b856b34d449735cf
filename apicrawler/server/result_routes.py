"""The routes for result files, and for analyses of what is archived already."""

import threading
from typing import Any, Literal, TypedDict
from urllib.parse import quote

from apicrawler.analysis.spec import AnalysisSpec
from apicrawler.crawls.results.listing import result_files
from apicrawler.errors import Error, NotFound
from apicrawler.server.descriptions import Content, Parameter
from apicrawler.server.downloads import file_reply
from apicrawler.server.http import Asked, Reply, Routes, json_reply
from apicrawler.server.shapes import Date
from apicrawler.store import reports, results

routes = Routes()

_MOST_RUNNING = 4
_running = threading.BoundedSemaphore(_MOST_RUNNING)
_NUMBER = (Parameter("number", "Counted from 1.", int),)
_ZIP = dict.fromkeys((200, 206), Content("application/zip"))


class ResultFile(TypedDict):
    spider: int
    type: str
    chunk: int
    name: str
    size: int
    created: Date
    url: str


class Findings(TypedDict):
    documents: dict[str, int]
    incidents: dict[str, int]
    cpu_ms: float
    printed: str


class SpiderAnalysis(Findings):
    spider: int


class LaterAnalysis(Findings):
    id: int
    analysis: dict[str, Any]
    created: Date
    status: Literal["running", "finished", "failed"]
    error: str | None
    results_posted: bool


@routes.on("GET", "/crawl/{id}/results", summary="List a crawl's result files", replies={200: list[ResultFile]})
@routes.on(
    "GET",
    "/crawl/{id}/analyses/{number}/results",
    summary="List a later analysis's result files",
    parameters=_NUMBER,
    replies={200: list[ResultFile]},
    errors=(409,),
)
def listed(asked: Asked, name: str, analysis: str | None = None) -> Reply:
    context = asked.service.engine.context
    entries = result_files(context.home, context.database, asked.service.row(name), analysis)[1]
    base = f"/crawl/{quote(name, safe='')}{f'/analyses/{analysis}' if analysis else ''}/results"
    return json_reply([entry | {"url": f"{base}/{entry['name']}"} for entry in entries])


@routes.on(
    "GET", "/crawl/{id}/results/{name}", summary="Download a result file, or a Range of it", replies=_ZIP, errors=(416,)
)
def download(asked: Asked, name: str, file_name: str, analysis: str | None = None) -> Reply:
    context = asked.service.engine.context
    folder, entries = result_files(context.home, context.database, asked.service.row(name), analysis)
    if not any(entry["name"] == file_name for entry in entries):
        raise NotFound(f'there is no result file "{file_name:.200}"')
    return file_reply(asked, folder / file_name, "application/zip")


@routes.on(
    "GET",
    "/crawl/{id}/analyses/{number}/results/{name}",
    summary="Download a later analysis's result file, or a Range of it",
    parameters=_NUMBER,
    replies=_ZIP,
    errors=(409, 416),
)
def download_later(asked: Asked, name: str, analysis: str, file_name: str) -> Reply:
    return download(asked, name, file_name, analysis)


@routes.on(
    "GET",
    "/crawl/{id}/spiders/{number}/analysis",
    summary="Say how a spider's analysis went",
    parameters=_NUMBER,
    replies={200: SpiderAnalysis},
)
def spider_report(asked: Asked, name: str, number: str) -> Reply:
    crawl = asked.service.row(name)
    wanted = int(number) if number.isdecimal() and len(number) < 12 else 0
    with asked.service.engine.context.database.read() as db:
        for spider in reports.numbered_spiders(db, crawl.id, range(wanted, wanted + 1)):
            return json_reply({"spider": wanted} | results.report(db, spider.id))
    raise NotFound(f'the crawl "{name}" has started no spider {number:.20}')


@routes.on(
    "POST",
    "/crawl/{id}/analyses",
    summary="Analyse a crawl's WARCs again",
    body=AnalysisSpec,
    replies={202: LaterAnalysis},
    errors=(409, 503),
)
def analyze(asked: Asked, name: str) -> Reply:
    from apicrawler.crawls.results.reanalysis import Reanalysis

    context, crawl, given = asked.service.engine.context, asked.service.row(name), asked.json()
    if not _running.acquire(blocking=False):
        message = f"{_MOST_RUNNING} analyses are running; try again when one has ended"
        raise Error(message, code="busy", status=503, headers={"Retry-After": "10"})
    try:
        reanalysis = Reanalysis(context.home, context.settings, context.database, crawl, given)
    except BaseException:
        _running.release()
        raise

    def run() -> None:
        try:
            reanalysis.run()
        finally:
            _running.release()

    threading.Thread(target=run, name="reanalysis", daemon=True).start()
    reply = later_analysis(asked, name, str(reanalysis.number))
    reply.status = 202
    return reply


@routes.on("GET", "/crawl/{id}/analyses", summary="List a crawl's later analyses", replies={200: list[LaterAnalysis]})
def later_analyses(asked: Asked, name: str) -> Reply:
    from apicrawler.crawls.results.reanalysis import analysis_numbers, analysis_report

    home, crawl = asked.service.engine.context.home, asked.service.row(name)
    return json_reply([analysis_report(home, crawl, str(number)) for number in analysis_numbers(home, crawl)])


@routes.on(
    "GET",
    "/crawl/{id}/analyses/{number}",
    summary="Show a later analysis",
    parameters=_NUMBER,
    replies={200: LaterAnalysis},
)
def later_analysis(asked: Asked, name: str, number: str) -> Reply:
    from apicrawler.crawls.results.reanalysis import analysis_report

    return json_reply(analysis_report(asked.service.engine.context.home, asked.service.row(name), number))
