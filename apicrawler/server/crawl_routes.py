"""The routes for crawls, platforms and health."""

from apicrawler.crawls import costs, status
from apicrawler.crawls.lifecycle import INTERRUPTED, ORDERED
from apicrawler.crawls.packages import names_package
from apicrawler.crawls.service import wanted_columns
from apicrawler.errors import Invalid
from apicrawler.locks import is_command_name
from apicrawler.server import shapes
from apicrawler.server.descriptions import Content, Parameter, paging
from apicrawler.server.http import Asked, Reply, Routes, json_reply, long_list_reply, text_reply

routes = Routes()

_LONGEST_PAGE = 10_000
_FARTHEST_SPIDER = 10**6
_ATTENDANT = Parameter("attendant", hidden=True)
_STOPPED = {200: Content("text/plain", str)}


@routes.on("GET", "/health", summary="Say whether crawls can run", replies={200: shapes.Health}, errors=(503,))
def health(asked: Asked) -> Reply:
    return json_reply(status.health(asked.service.engine))


@routes.on(
    "GET",
    "/platforms",
    summary="List the platforms, with their strategies, queues and quotas",
    replies={200: list[shapes.Platform]},
)
def platforms(asked: Asked) -> Reply:
    return json_reply(status.platforms(asked.service.engine))


@routes.on(
    "GET", "/account", summary="Say what each credential has used and has left", replies={200: list[shapes.Account]}
)
def account(asked: Asked) -> Reply:
    return json_reply(costs.account(asked.service.engine.context))


def _attendant(asked: Asked) -> str | None:
    """Set by `apicrawler crawl` and `resume`, whose crawls stop when the command ends."""
    name = asked.query.get("attendant")
    if name is not None and not is_command_name(name):
        raise Invalid({"attendant": "is for the apicrawler command alone"})
    return name


@routes.on(
    "POST",
    "/crawls",
    (_ATTENDANT, Parameter("dry_run", "Only plan and price them.", bool, False)),
    summary="Create one crawl, a package's crawls, or a list of them (all or none)",
    body="apicrawler.server.crawl_schema:NewCrawls",
    replies={200: shapes.PlannedCrawl | list[shapes.PlannedCrawl], 201: shapes.Crawl | list[shapes.Crawl]},
    errors=(409,),
)
def create(asked: Asked) -> Reply:
    given, dry_run = asked.json(), asked.flag("dry_run")
    service, attendant = asked.service, _attendant(asked)
    crawls = service.dry_run(given, attendant) if dry_run else service.create(given, attendant, asked.caller)
    return json_reply(crawls if isinstance(given, list) or names_package(given) else crawls[0], 200 if dry_run else 201)


@routes.on(
    "GET",
    "/crawls",
    ("campaign_id", "platform", Parameter("status", shape=shapes.CrawlStatus), *paging(None)),
    summary="List crawls, oldest first",
    replies={200: list[shapes.Crawl]},
)
def find(asked: Asked) -> Reply:
    query, wanted = asked.query, wanted_columns(asked.query)
    limit = asked.number("limit", 0) if "limit" in query else None
    return long_list_reply(asked.service.find(wanted, limit, asked.number("offset", 0)))


@routes.on("GET", "/crawl/{id}", summary="Show a crawl", replies={200: shapes.Crawl})
def show(asked: Asked, name: str) -> Reply:
    return json_reply(asked.service.show(name))


@routes.on(
    "GET",
    "/crawl/{id}/spiders",
    paging(100, _LONGEST_PAGE, _FARTHEST_SPIDER),
    summary="List a crawl's spiders, started and planned",
    replies={200: list[shapes.Spider]},
)
def spiders(asked: Asked, name: str) -> Reply:
    return json_reply(
        asked.service.spiders(
            name, asked.number("limit", 100, _LONGEST_PAGE), asked.number("offset", 0, _FARTHEST_SPIDER)
        )
    )


@routes.on(
    "GET",
    "/crawl/{id}/gaps",
    paging(1000, _LONGEST_PAGE),
    summary="List what a crawl did not collect, and why",
    replies={200: list[shapes.CrawlGap]},
)
def gaps(asked: Asked, name: str) -> Reply:
    return json_reply(asked.service.gaps(name, asked.number("limit", 1000, _LONGEST_PAGE), asked.number("offset", 0)))


@routes.on(
    "GET",
    "/crawl/{id}/coverage",
    paging(1000, _LONGEST_PAGE),
    summary="Say for each target and window of time whether it is complete",
    replies={200: list[shapes.Coverage]},
)
def coverage(asked: Asked, name: str) -> Reply:
    return json_reply(
        asked.service.coverage(name, asked.number("limit", 1000, _LONGEST_PAGE), asked.number("offset", 0))
    )


@routes.on(
    "POST", "/stop/{id}", (_ATTENDANT,), summary="Stop a crawl, and wait until its files are finished", replies=_STOPPED
)
@routes.on("POST", "/crawl/{id}/stop", summary="The same as POST /stop/{id}", replies=_STOPPED)
def stop(asked: Asked, name: str) -> Reply:
    stopped = asked.service.stop(name, INTERRUPTED if _attendant(asked) else ORDERED)
    return text_reply("OK" if stopped else "Crawl was already stopped or finished")


@routes.on(
    "POST",
    "/resume/{id}",
    (_ATTENDANT,),
    summary="Carry a stopped crawl on",
    body="apicrawler.server.crawl_schema:Resumption",
    replies={200: shapes.Crawl},
)
def resume(asked: Asked, name: str) -> Reply:
    return json_reply(asked.service.resume(name, asked.json() if asked.body.strip() else None, _attendant(asked)))


@routes.on(
    "DEL DELETE",
    "/crawl/{id}",
    (Parameter("purge", "Also remove its files and triples.", bool, False),),
    summary="Remove a stopped crawl; the method DEL does the same",
    replies={200: shapes.Crawl},
)
def delete(asked: Asked, name: str) -> Reply:
    return json_reply(asked.service.delete(name, purge=asked.flag("purge")))


_POSITIONS = ("platform", "strategy", "parameters", "campaign_id", "start_date", "end_date", "period", "id")


@routes.on(
    "POST",
    "/crawl/add_direct",
    summary=f"Create crawls from fields by position: {', '.join(_POSITIONS)}",
    body="apicrawler.server.crawl_schema:ByPosition",
    replies={200: shapes.Id | list[shapes.Id]},
    errors=(409,),
)
def add_direct(asked: Asked) -> Reply:
    """The 2012 APICrawler's way to add crawls: fields by position."""
    given = asked.json()
    several = isinstance(given, list) and bool(given) and isinstance(given[0], list)
    crawls = []
    for row in given if several else [given]:
        if not isinstance(row, list) or not 3 <= len(row) <= len(_POSITIONS):
            raise Invalid(
                {"body": f"expected [{', '.join(_POSITIONS)}], the last four optional, or a list of such lists"}
            )
        crawl = dict(zip(_POSITIONS, row, strict=False))
        if crawl.get("period") in (0, "None"):
            del crawl["period"]
        crawls.append(crawl)
    ids = [crawl["id"] for crawl in asked.service.create(crawls if several else crawls[0], by=asked.caller)]
    return json_reply(ids if several else ids[0])
