"""Schemathesis sends what the OpenAPI document allows, and what it forbids."""

import os
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from sqlalchemy import func, select

from apicrawler.store.schema import crawls, spiders
from tests.support.daemons import NOWHERE, TOKEN

#: Besides those that only read. They are named one by one, so that no new route changes settings or credentials here.
WRITERS = (
    r"POST /(crawls|campaigns|(crawl/)?add_from_triple_store|crawl/add_direct|outputs/deliver|sparql)",
    r"POST /((stop|resume)/\{id\}|(crawl|campaign)/\{id\}/stop|crawl/\{id\}/analyses)",
    r"(PUT|DELETE) /(uploads/\{kind\}/\{name\}|(specifications|crawl)/\{id\})",
)
CONFIGURATION = """
max-redirects = 0

[checks]
enabled = false
not_a_server_error.enabled = true
status_code_conformance.enabled = true
content_type_conformance.enabled = true
response_headers_conformance.enabled = true
response_schema_conformance.enabled = true

[phases.coverage]
unexpected-methods = []

# Its callers know only 200, 404 and 500. The test tells a crash from these by the log.
[[operations]]
include-path-regex = "add_from_triple_store"
checks.not_a_server_error.enabled = false
"""


@pytest.fixture
def idle(serve, monkeypatch):
    """A daemon that can fetch nothing, since a generated crawl may name any host."""
    api = serve(platforms={"twitter": {"base_url": NOWHERE, "bearer_token": "made-up-for-the-test"}})
    engine = api.service.engine
    engine.schedule.close()
    engine.dispatcher.close()
    monkeypatch.setattr(engine.schedule, "close", lambda: None)
    own, look_up, api.refused = urlsplit(api.url), socket.getaddrinfo, []

    def only_the_daemon(host, port, *arguments, **options):
        if (host, port) != (own.hostname, own.port):
            api.refused.append((host, port))
            raise socket.gaierror("this test reaches only its own daemon")
        return look_up(host, port, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_the_daemon)
    return api


def count(api, table):
    with api.service.engine.context.database.read() as db:
        return db.scalar(select(func.count()).select_from(table))


def configuration_of(home):
    return {path: path.read_bytes() for path in (home / "config").rglob("*") if path.is_file()}


@pytest.mark.slow
def test_no_request_gets_a_crash_or_an_undescribed_reply(idle, home, tmp_path):
    for name in range(3):
        idle.create("twitter", "search", "helium", id=name)
    configured = configuration_of(home)
    (tmp_path / "schemathesis.toml").write_text(CONFIGURATION)
    run = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{idle.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {TOKEN}"),
            *("--include-name-regex", f"^(GET .*|{'|'.join(WRITERS)})$"),
            *("--phases", os.environ.get("SCHEMATHESIS_PHASES", "examples,fuzzing")),
            *("--max-examples", os.environ.get("SCHEMATHESIS_EXAMPLES", "15")),
            *("--seed", "1", "--generation-database", "none", "--suppress-health-check", "all", "--no-shrink"),
        ],
        cwd=tmp_path,
        env=os.environ | {"no_proxy": "*"},
        capture_output=True,
        text=True,
    )
    print(run.stdout, run.stderr)

    assert (count(idle, spiders), idle.refused) == (0, [])
    assert configuration_of(home) == configured
    assert run.returncode == 0
    assert count(idle, crawls) > 3
    assert "Traceback" not in (home / "logs" / "server.log").read_text()
