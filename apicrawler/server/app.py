"""The web.py application. It replaces web.py's dispatch, which would take any attribute of a class for a method."""

import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

import web

from apicrawler.crawls.service import Service
from apicrawler.errors import Error
from apicrawler.logs import log
from apicrawler.server import (
    app_routes,
    campaign_routes,
    check_routes,
    collection_routes,
    crawl_routes,
    export_routes,
    job_routes,
    openapi_routes,
    operation_routes,
    output_routes,
    page_routes,
    rebuild_routes,
    result_routes,
    sparql_routes,
    specification_routes,
    takedown_routes,
    upload_routes,
    verify_routes,
)
from apicrawler.server.access import Access
from apicrawler.server.bodies import read_body, refusing
from apicrawler.server.dashboard import routes as dashboard
from apicrawler.server.http import API_VERSION, Asked, Reply, Routes, error_reply
from apicrawler.store.database import as_outage

ROUTES = Routes(
    crawl_routes.routes,
    campaign_routes.routes,
    check_routes.routes,
    collection_routes.routes,
    export_routes.routes,
    app_routes.routes,
    job_routes.routes,
    takedown_routes.routes,
    upload_routes.routes,
    openapi_routes.routes,
    operation_routes.routes,
    output_routes.routes,
    page_routes.routes,
    rebuild_routes.routes,
    result_routes.routes,
    sparql_routes.routes,
    specification_routes.routes,
    verify_routes.routes,
)


class Application(web.application):  # type: ignore[misc]
    def __init__(self, service: Service, access: Access) -> None:
        web.config.debug = False
        super().__init__(autoreload=False)
        self._service, self._access = service, access

    def handle(self) -> bytes | Iterator[bytes]:
        environ, began = web.ctx.env, time.monotonic()
        method = environ["REQUEST_METHOD"]
        path = environ["REQUEST_URI"].partition("?")[0].encode("latin-1").decode(errors="replace")
        try:
            reply = self._answer(environ, method, path)
        except Error as error:
            reply = error_reply(error)
        except Exception as error:
            log("server").exception("%s %s failed", method, path)
            reply = error_reply(
                as_outage(error)
                or Error("an internal error; logs/server.log has the details", code="internal", status=500)
            )
        log("server").info(
            "%s %s %.200s %d %.0f ms", web.ctx.ip, method, path, reply.status, (time.monotonic() - began) * 1000
        )
        web.ctx.status = f"{reply.status} {HTTPStatus(reply.status).phrase}"
        web.ctx.headers = [
            ("Content-Type", reply.content_type),
            *([("Content-Length", str(len(reply.body)))] if isinstance(reply.body, bytes) else []),
            ("API-Version", API_VERSION),
            ("Cache-Control", "no-store"),
            ("X-Content-Type-Options", "nosniff"),
            *reply.headers.items(),
        ]
        return b"" if method == "HEAD" else reply.body

    def _answer(self, environ: dict[str, Any], method: str, path: str) -> Reply:
        if not upload_routes.is_upload(method, path):
            return self._route(environ, method, path, read_body(environ))
        try:
            return self._route(environ, method, path, b"")
        except Error as error:
            raise refusing(environ, error) from None

    def _route(self, environ: dict[str, Any], method: str, path: str, body: bytes) -> Reply:
        if dashboard.is_dashboard(path):
            return dashboard.answer(self._access, environ, method, path, body)
        self._access.check(environ, needs_token=not (method in ("GET", "HEAD") and path.rstrip("/") == "/health"))
        route, arguments = ROUTES.find(method, path)
        query = route.read_query(environ.get("QUERY_STRING", ""))
        return route.handler(Asked(self._service, query, body, environ), *arguments)
