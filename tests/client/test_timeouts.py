"""Calls that the daemon bounds with a deadline of its own have no read timeout."""

import pytest
import requests

from apicrawler.client import Client
from apicrawler.demo.simulator import Simulator, json_answer


@pytest.mark.parametrize(
    ("method", "read_timeout"),
    [("stop", None), ("stop_campaign", None), ("resume", None), ("delete", None), ("show", 7)],
)
def test_read_timeout(monkeypatch, method, read_timeout):
    timeouts, send = [], requests.Session.send

    def record_timeout(session, request, **options):
        timeouts.append(options["timeout"] if isinstance(options["timeout"], tuple) else (options["timeout"],) * 2)
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", record_timeout)
    with Simulator() as daemon, Client(daemon.origin, timeout=7) as client:
        daemon.intercept = lambda _: json_answer({"stopped": []})
        getattr(client, method)("name")
    assert timeouts == [(7, read_timeout)]
