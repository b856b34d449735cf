"""`apicrawler crawl` and `resume` as real processes."""

import json
import shlex
import signal
import subprocess
import sys
import threading

import pytest

from apicrawler.demo.twitter import post_id
from tests.support.archive import Archive
from tests.support.daemons import eventually, write_config

SEARCH = ("crawl", "twitter", "search", "helium")


@pytest.fixture
def posts(world, home, twitter):
    write_config(home, platforms={"twitter": twitter})
    return sorted(str(post_id(post)) for post in world.fill(250))


@pytest.fixture
def second_page(twitter):
    """Hangs until this is set, so that a crawl is caught in the middle."""
    released = threading.Event()

    def hold(call):
        if "next_token" in call.query:
            released.wait(60)

    twitter.intercept = hold
    yield released
    released.set()


def start_halfway(commands, twitter):
    process = commands.start(*SEARCH, "--id", "halfway")
    eventually(lambda: len(twitter.calls) == 2)
    return process


def crawls_of(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("on_daemon", [False, True], ids=["alone", "on a daemon"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL, signal.SIGHUP], ids=lambda one: one.name)
def test_a_crawl_stops_with_its_command_and_resumes(commands, serve, twitter, posts, second_page, ending, on_daemon):
    api = serve(platforms={"twitter": twitter}) if on_daemon else None
    process = start_halfway(commands, twitter)
    process.send_signal(ending)
    out, err = process.communicate(timeout=60)
    assert ("The daemon at" in err) == on_daemon
    if ending == signal.SIGINT:
        assert process.returncode == 130
        assert "To go on: apicrawler resume halfway --home" in out

    api = api or serve(platforms={"twitter": twitter})
    crawl = api.wait("halfway", lambda crawl: crawl["spiders"][0]["status"] == "stopped")
    assert (crawl["status"], crawl["stop_reason"], len(twitter.calls)) == ("stopped", "interrupted", 2)

    second_page.set()
    [crawl] = crawls_of(commands.run("resume", "halfway", "--json"))
    assert Archive(crawl).check().post_ids == posts


@pytest.mark.parametrize("command", ["crawl", "resume"])
@pytest.mark.parametrize("signal_number", [signal.SIGHUP, signal.SIGKILL, signal.SIGINT], ids=lambda one: one.name)
def test_repeating_crawl_on_daemon_stops_only_at_interrupt(commands, api, command, signal_number):
    if command == "resume":
        api.stop(api.create("twitter", "search", "helium", id="daily", period="1s"))
        process = commands.start("resume", "daily")
    else:
        process = commands.start(*SEARCH, "--id", "daily", "--period", "1s")
    eventually(lambda: "Ctrl-C stops it" in process.stderr.readline())
    process.send_signal(signal_number)
    output = process.communicate(timeout=60)[0]
    if signal_number == signal.SIGINT:
        assert api.show("daily")["stop_reason"] == "interrupted"
        assert "does not repeat until it is resumed" in output
    else:
        assert api.wait_for_spiders("daily", api.service.row("daily").spiders_started + 3)["status"] == "running"


def test_a_killed_crawl_resumes_without_a_daemon(commands, twitter, posts, second_page):
    process = start_halfway(commands, twitter)
    process.kill()
    process.wait()
    second_page.set()
    [crawl] = crawls_of(commands.run("resume", "halfway", "--json"))
    assert Archive(crawl).check().post_ids == posts


def test_a_daemon_that_goes_away_leaves_the_way_to_resume(commands, serve, twitter, posts, second_page):
    serve(platforms={"twitter": twitter})
    process = start_halfway(commands, twitter)
    eventually(lambda: "halfway:" in process.stderr.readline())
    serve(platforms={"twitter": twitter})  # a restart, on another port
    assert process.wait(60) == 1
    assert "apicrawler resume halfway --home" in process.stderr.read()


def test_two_commands_share_a_new_home(commands, posts, tmp_path):
    (tmp_path / "a.json").write_text('{"id": 1, "platform": "twitter", "strategy": "search", "parameters": ["helium"]}')
    (tmp_path / "b.toml").write_text(
        '[[crawls]]\nid = 2\nplatform = "twitter"\nstrategy = "search"\nparameters = "helium"\nstart_date = 2020-01-01'
    )
    processes = [commands.start("crawl", "--spec", tmp_path / name, "--json") for name in ("a.json", "b.toml")]
    for number, process in enumerate(processes, 1):
        out, err = process.communicate(timeout=60)
        assert process.returncode == 0, err
        [crawl] = json.loads(out)
        assert (crawl["id"], Archive(crawl).check().post_ids) == (number, posts)


def test_a_capped_crawl_is_status_0_and_says_how_to_go_on(commands, posts):
    capped = commands.run(*SEARCH, "--max-items", 200, "--id=-x")
    assert (capped.returncode, "stopped at max_items" in capped.stdout) == (0, True)
    advised = shlex.split(capped.stdout.partition("To go on: apicrawler")[2])
    resumed = subprocess.run([sys.executable, "-m", "apicrawler", *advised], capture_output=True, text=True)
    assert "Crawl -x finished: 250 items" in resumed.stdout, resumed.stderr


def test_a_refused_token_is_status_1_and_is_not_repeated(commands, posts):
    result = commands.run(*SEARCH, env={"APICRAWLER_PLATFORMS__TWITTER__BEARER_TOKEN": "918273645546372819"})
    assert (result.returncode, "Spider 1 failed" in result.stdout) == (1, True)
    assert "918273645546372819" not in result.stdout + result.stderr
