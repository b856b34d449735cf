"""`list`, `show`, `watch`, `stop`, `resume`, `delete`, `download`, `init` and completion."""

import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from apicrawler import Client
from apicrawler.cli import connection, foreground, managing
from apicrawler.cli.process import StopEvent
from apicrawler.crawls import views
from apicrawler.demo.simulator import Answer
from apicrawler.demo.twitter import post_id
from apicrawler.home import Home
from apicrawler.server import campaign_routes
from tests.support.archive import BIN, Archive
from tests.support.daemons import TOKEN, eventually, write_config
from tests.support.reference import ROOT
from tests.support.sites import Site

LATER = {"start_date": "2999-01-01"}


@pytest.fixture(autouse=True)
def own_signals(monkeypatch):
    """A command in this process must leave pytest's signals alone."""
    for module in (foreground, managing):
        monkeypatch.setattr(module, "stop_signal", StopEvent)


@pytest.mark.parametrize("at_url", [False, True], ids=["local", "at a URL"])
def test_a_crawl_is_driven_on_a_daemon(call, api, world, tmp_path, at_url):
    def run(*arguments):
        status, out, err = call(*arguments, *(["--url", api.url.replace("//", f"//api:{TOKEN}@")] if at_url else []))
        assert (status, TOKEN in out + err) == (0, False), err
        return out

    world.fill(250)
    api.create("twitter", "search", "helium", id="gas", max_items=100)
    api.create("twitter", "search", "neon", id=7, campaign_id="later", **LATER)
    assert "stopped at max_items" in run("watch", "gas")
    assert [" ".join(line.split()) for line in run("list").splitlines()[1:]] == [
        "gas default twitter search 100 stopped at max_items",
        "7 later twitter search 0 spider 1 starts at 2999-01-01_00:00:00 UTC",
    ]
    assert [crawl["id"] for crawl in json.loads(run("list", "--status", "running", "--json"))] == [7]
    assert "To go on: apicrawler resume gas --max-items 200" in run("show", "gas")
    assert "Crawl gas finished: 250 items" in run("resume", "gas", "--max-items", "0")
    assert json.loads(run("show", "gas", "--json"))["coverage"][0]["complete"]
    download = ["download", "gas", "--to", str(copy := tmp_path / "copy")]
    assert len(run(*download).split()) == len(list(copy.glob("[!.]*"))) > 0
    api.call("POST", "/crawl/gas/rebuild")
    assert run(*download).count("was removed") == 2

    assert json.loads(run("stop", "--campaign", "later", "--json")) == [{"id": 7, "stopped": True}]
    run("resume", "7", "--detach")
    assert api.show(7)["status"] == "running"
    assert run("stop", "7", "gas") == "Stopped 7.\ngas was not running.\n"
    folder = Path(api.show("gas")["folder"])
    run("delete", "7", "gas", "--purge", "--yes")
    eventually(lambda: api.get("/crawls") == [])
    assert not folder.exists()


def test_a_bad_call_changes_nothing(call, api):
    api.create("twitter", "search", "a", id="runs", **LATER)
    api.stop(api.create("twitter", "search", "a", id="rests", **LATER))
    for arguments, said in [
        ("stop runs lost", 'no crawl "lost"'),
        ("stop", "either"),
        ("stop --campaign lost", 'no campaign "lost"'),
        ("delete rests runs", "stopped first: runs"),
        ("delete rests --purge", "--yes"),
        ("list --status runing", 'did you mean "running"'),
        ("list --url nowhere", "expected a daemon's address"),
    ]:
        status, out, err = call(*arguments.split())
        assert (status, out, said in err) == (2, "", True), err
    assert [crawl["status"] for crawl in api.get("/crawls")] == ["running", "stopped"]


def test_the_home_of_a_killed_daemon_is_managed_without_crawling(call, commands, home, world, twitter):
    posts, released = sorted(str(post_id(post)) for post in world.fill(250)), threading.Event()

    def hold(call):
        if "next_token" in call.query:
            released.wait(60)

    twitter.intercept = hold
    write_config(home, platforms={"twitter": twitter})
    daemon, api = commands.serve()
    for name in ("stopped", "left"):
        api.wait(api.create("twitter", "search", "helium", id=name), lambda crawl: crawl["counted_items"])
    eventually(lambda: len(twitter.calls) == 4)
    daemon.kill()
    daemon.wait()
    released.set()

    status, out, err = call("list", "--json")
    assert (status, len(json.loads(out)), "No daemon is running" in err) == (0, 2, True)
    assert call("stop", "stopped")[:2] == (0, "Stopped stopped.\n")
    crawl = json.loads(call("show", "stopped", "--json")[1])
    assert (crawl["spiders"][0]["status"], len(Archive(crawl).check().posts)) == ("stopped", 100)
    assert call("resume", "stopped", "--detach")[0] == 1
    assert call("delete", "stopped")[0] == 0
    assert Path(crawl["folder"]).is_dir()
    assert [(each["id"], each["status"]) for each in json.loads(call("list", "--json")[1])] == [("left", "running")]
    assert len(twitter.calls) == 4

    _, api = commands.serve()
    assert Archive(api.wait("left")).check().post_ids == posts


def test_ctrl_c_ends_the_watching_and_not_the_crawl(commands, api):
    api.create("twitter", "search", "a", id="later", **LATER)
    process = commands.start("watch")
    assert "later: 0 items" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert (process.wait(30), api.show("later")["status"]) == (130, "running")


def test_a_failed_spider_counts_though_it_is_no_longer_listed(call, api, world, twitter, monkeypatch):
    monkeypatch.setattr(views, "LISTED_SPIDERS", 2)
    world.fill(3)
    twitter.intercept = lambda call: Answer(b"{}", status=400) if len(twitter.calls) == 1 else None
    api.create("twitter", "search", "helium", id="long", period="1s")
    eventually(lambda: len(twitter.calls) >= 3)
    api.stop("long")
    world.add()
    status, out, _ = call("resume", "long", "--max-items", str(api.show("long")["counted_items"] + 1))
    assert "failed" not in [spider["status"] for spider in api.show("long")["spiders"]]
    assert (status, "stopped at max_items" in out, "Spider 1 failed" in out) == (1, True, True)


def test_strangers_text_cannot_steer_the_terminal(call, api):
    hostile = "\x1b]0;title\x07\x9b2J\r"
    crawl = api.stop(api.create("twitter", "search", "a", **LATER))
    crawl |= {"id": hostile, "campaign_id": hostile, "parameters": [hostile], "folder": hostile}
    crawl["spiders"][0] |= {"error": hostile, "gaps": [{"target": hostile, "message": hostile}], "total_gaps": 1}
    replies = {"/crawls": [crawl], "/crawl/x": crawl}
    with Site() as site:
        site.otherwise = lambda call: Answer(json.dumps(replies.get(call.path, [])).encode())
        site.pages["/crawl/lost"] = Answer(json.dumps(["error", {"message": hostile}]).encode(), status=404)
        for arguments in ("list", "show x", "watch x", "stop x", "delete x", "show x --json", "show lost"):
            _, out, err = call(*arguments.split(), "--url", site.origin)
            assert "]0;title" in out + err
            assert (out + err).replace("\n", "").isprintable(), arguments


def test_init_writes_the_example_once_and_for_its_owner_alone(call, home):
    path = Home(home).config_file
    before = path.read_bytes()
    assert (call("init")[0], path.read_bytes()) == (2, before)
    path.unlink()
    assert call("init")[0] == 0
    assert path.read_bytes() == (ROOT / "config" / "apicrawler.example.toml").read_bytes()
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_shell_completes_harmless_ids(api, home):
    for name in ("gas-1", "gas-$(id)", "other"):
        api.create("twitter", "search", "a", id=name, **LATER)
    asked = {
        "_APICRAWLER_COMPLETE": "complete_bash",
        "COMP_WORDS": f"apicrawler stop --home {home} g",
        "COMP_CWORD": "4",
    }
    assert subprocess.check_output([BIN / "apicrawler"], env=os.environ | asked, text=True).split() == ["gas-1"]


def test_a_spent_trial_is_not_told_to_resume(call, api, world):
    world.fill(150)
    api.run("twitter", "search", "helium", id="trial", environment="sandbox")
    status, out, _ = call("show", "trial")
    assert (status, "create the crawl again" in out, "apicrawler resume" in out) == (0, True, False)


def test_apply_waits_as_long_as_the_daemon_works(call, api, tmp_path, monkeypatch):
    apply = campaign_routes.apply_campaign
    monkeypatch.setattr(
        campaign_routes, "apply_campaign", lambda *given, **flags: time.sleep(1) or apply(*given, **flags)
    )
    monkeypatch.setattr(connection, "connect", lambda *_: Client(api.url, TOKEN, timeout=0.5))
    crawls = {"gas": {"platform": "twitter", "strategy": "search", "parameters": ["helium"]}}
    (file := tmp_path / "campaign.json").write_text(json.dumps({"id": "slow", "crawls": crawls}))
    status, out, _ = call("apply", str(file), "--dry-run")
    assert (status, "1 created" in out) == (0, True)
