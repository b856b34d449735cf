"""Whichever write fails, the crawl waits and then is whole."""

import errno
import json
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy.exc import OperationalError

from apicrawler.crawls import folders, slices
from apicrawler.demo.simulator import Answer
from apicrawler.store import files
from tests.support.archive import Archive
from tests.support.daemons import eventually, gaps_of
from tests.support.sites import LOOPBACK, Site

NO_SPACE = OSError(errno.ENOSPC, "No space left on device")
DATABASE_FULL = OperationalError("COMMIT", None, sqlite3.OperationalError("database or disk is full"))


def failing(monkeypatch, owner, name, error, when):
    """Gives the list of failures so far. `when` is given the call's number and its arguments."""
    real, calls, failures = getattr(owner, name), [], []

    def call(*arguments, **options):
        calls.append(arguments)
        if when(len(calls), *arguments):
            failures.append(arguments)
            raise error
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, call)
    return failures


def test_a_file_that_was_finished_without_the_database_hearing_of_it(serve, world, twitter, monkeypatch):
    world.fill(400)
    failures = failing(monkeypatch, files, "set_finished", DATABASE_FULL, lambda *_: len(twitter.calls) < 4)
    api = serve(platforms={"twitter": twitter.settings() | {"requests_per_second": 2}}, output={"rotate_seconds": 0.01})
    crawl = api.run("twitter", "search", "helium")
    assert failures and gaps_of(crawl) == []
    assert len(Archive(crawl).check().posts) == 400


@pytest.mark.parametrize("name", ["crawl.json", "spider-00001.json"])
def test_a_description_is_written_once_there_is_room(api, world, monkeypatch, name):
    world.fill(5)
    full = [name]
    failing(monkeypatch, folders, "write_atomically", NO_SPACE, lambda _, path, content: path.name in full)
    crawl_id = api.create("twitter", "search", "helium")
    eventually(lambda: "No space left" in api.call("GET", "/health").text)
    full.clear()
    folder = Path(api.wait(crawl_id)["folder"])
    assert json.loads((folder / "crawl.json").read_text())["status"] == "stopped"
    assert json.loads((folder / "spider-00001.json").read_text())["status"] == "finished"
    eventually(lambda: api.call("GET", "/health").ok)


@pytest.mark.parametrize(("total", "free", "status"), [(10**9, 2**20 - 1, 503), (10**9, 2**20, 200), (0, 0, 200)])
def test_health_knows_of_a_full_disk_before_any_crawl_does(api, monkeypatch, total, free, status):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=total, free=free))
    reply = api.call("GET", "/health")
    assert (reply.status_code, "disk_full" in reply.text) == (status, status == 503)


@pytest.mark.parametrize("failing_calls", [{1, 2, 3}, {2, 3}], ids=["downloading", "encoding"])
def test_a_large_reply_that_cannot_be_spooled(serve, monkeypatch, failing_calls):
    monkeypatch.setattr(slices, "_AFTER_AN_OUTAGE", 0.05)
    failures = failing(monkeypatch, tempfile, "TemporaryFile", NO_SPACE, lambda number: number in failing_calls)
    with Site() as site:
        site.pages["/film"] = Answer(body := os.urandom(1_500_000), headers={"Content-Type": "video/mp4"})
        crawl = serve(web=LOOPBACK, fetch={"attempts": 2}).run(
            "web", "site", f"{site.origin}/film", options={"interval": 0}
        )
    assert failures and gaps_of(crawl) == []
    assert [record.body == body for record in Archive(crawl).responses if record.status == 200] == [True]


@pytest.mark.parametrize("error", [NO_SPACE, DATABASE_FULL])
def test_an_outage_is_a_503_with_its_cause(serve, monkeypatch, error):
    api = serve()
    failing(monkeypatch, api.service, "find", error, lambda *_: True)
    reply = api.call("GET", "/crawls")
    assert (reply.status_code, reply.json()[1]["code"]) == (503, "unavailable")
    assert reply.json()[1]["message"].endswith(("No space left on device", "database or disk is full"))


def test_an_outage_is_one_line_in_a_command(monkeypatch, capsys):
    from apicrawler import cli
    from apicrawler.cli import commands

    monkeypatch.setattr(cli, "tune_interpreter", lambda: None)
    failing(monkeypatch, commands, "app", DATABASE_FULL, lambda *_: True)
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    assert capsys.readouterr().err == "error: the database is not available: database or disk is full\n"
