"""Drives a strategy by hand."""

import json

from apicrawler.model import Response
from apicrawler.platforms.base import Query

NOW = 1_800_000_000.0


def start(platform, strategy, *parameters, now=NOW, **query):
    """The page that a spider starts with."""
    return platform.strategies[strategy].start(Query(list(parameters), now=now, context=platform.context(), **query))


def reply(body, status=200, time=NOW, **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    return Response(status, content, {name.replace("_", "-"): str(value) for name, value in headers.items()}, time)
