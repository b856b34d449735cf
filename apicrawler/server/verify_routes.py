"""The routes that verify a crawl or a campaign."""

from dataclasses import asdict
from typing import TypedDict

from apicrawler.archive.selection import select_crawls
from apicrawler.archive.verification import verify_crawls
from apicrawler.server.http import Asked, Reply, Routes, json_reply

routes = Routes()


class FileProblem(TypedDict):
    file: str
    problem: str


class Verification(TypedDict):
    ok: bool
    files: int
    bytes: int
    problems: list[FileProblem]
    notes: list[str]


def _verified(asked: Asked, crawl: str | None = None, campaign: str | None = None) -> Reply:
    context = asked.service.engine.context
    with context.database.read() as db:
        chosen = select_crawls(db, crawl, campaign)
    report = verify_crawls(context.database, context.home, chosen, context.redactor)
    return json_reply({"ok": not report.problems, **asdict(report)})


@routes.on("GET", "/crawl/{id}/verify", summary="Verify a crawl's files", replies={200: Verification})
def verify_crawl(asked: Asked, name: str) -> Reply:
    return _verified(asked, crawl=name)


@routes.on("GET", "/campaign/{id}/verify", summary="Verify a campaign's files", replies={200: Verification})
def verify_campaign(asked: Asked, name: str) -> Reply:
    return _verified(asked, campaign=name)
