"""Verification beside rebuilds, takedowns, purges, imports and log rotation reports only real damage."""

import fcntl
import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from apicrawler.archive.audit import Audit
from apicrawler.archive.takedown.forgetting import forget
from apicrawler.archive.verification import verify_home
from apicrawler.errors import Conflict
from apicrawler.home import write_atomically
from apicrawler.locks import ProcessLock
from tests.support.daemons import eventually


@pytest.fixture
def directory(api, world):
    world.fill(12)
    return Path(api.run("twitter", "search", "helium", id="c")["folder"])


@pytest.fixture
def context(api):
    return api.service.engine.context


def get_problems(context):
    return verify_home(context.database, context.home, context.redactor).problems


def run_after_scan(monkeypatch, suffix, action):
    scan = Audit.scan

    def scan_and_run(audit, name, *arguments):
        result = scan(audit, name, *arguments)
        if name.endswith(suffix):
            action()
        return result

    monkeypatch.setattr(Audit, "scan", scan_and_run)


def test_a_takedown_during_every_pass_causes_no_mismatch(api, context, directory, monkeypatch):
    lines = api.call("GET", "/crawl/c/items").iter_lines()
    urls = [json.loads(line)["url"] for line in lines]

    def forget_next_post():
        with suppress(Conflict):
            forget(context, [urls.pop()], confirmed=True)

    run_after_scan(monkeypatch, "crawl.json", forget_next_post)
    assert get_problems(context) == []
    assert len(urls) <= 9


def test_a_purge_during_a_pass_causes_no_error(api, context, directory, monkeypatch):
    def purge_crawl():
        api.call("DELETE", "/crawl/c?purge=true")
        eventually(lambda: not directory.exists())

    run_after_scan(monkeypatch, "crawl.json", purge_crawl)
    assert get_problems(context) == []


@pytest.mark.parametrize("operation", ["rebuild", "import"])
def test_an_intermediate_state_of_a_rewrite_is_not_reported(context, directory, monkeypatch, operation):
    """A rebuild commits counts before it has described them, and an import moves files before it commits its rows."""
    description, imported = directory / "spider-00001.json", directory.with_name("imported")
    content, lock, flock = description.read_bytes(), ProcessLock(context.home, "rewriting"), fcntl.flock
    assert lock.acquire()
    if operation == "rebuild":
        description.unlink()
    else:
        imported.mkdir()

    def finish_rewrite_and_lock(file, flags):
        if flags == fcntl.LOCK_SH:
            description.write_bytes(content)
            shutil.rmtree(imported, ignore_errors=True)
            lock.release()
        flock(file, flags)

    monkeypatch.setattr(fcntl, "flock", finish_rewrite_and_lock)
    try:
        assert get_problems(context) == []
    finally:
        lock.release()


def test_damage_is_reported_although_the_crawl_keeps_changing(context, directory, monkeypatch):
    warc, description = next(directory.glob("*.warc.gz")), directory / "crawl.json"
    warc.unlink()
    run_after_scan(monkeypatch, "crawl.json", lambda: write_atomically(description, description.read_bytes()))
    assert [Path(finding.file).name for finding in get_problems(context)] == [warc.name]


def test_a_log_that_rotation_removes_is_not_missing(context, monkeypatch):
    for name in ("a.log", "a.log.1"):
        (context.home.logs / name).touch()
    run_after_scan(monkeypatch, "/a.log", (context.home.logs / "a.log.1").unlink)
    assert get_problems(context) == []
