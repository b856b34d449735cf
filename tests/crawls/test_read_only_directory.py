"""A crawl whose directory is not writable waits, and finishes its files once the permission is back."""

import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.archive import Archive
from tests.support.daemons import Api, eventually, gaps_of, write_config

# Without this capability, file modes apply to root too.
PREFIX = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture
def start_command(home, twitter, mastodon, world):
    world.fill(250)
    write_config(home, platforms={"twitter": twitter, "mastodon": mastodon})
    processes = []

    def start(*arguments):
        command_line = [*PREFIX, sys.executable, "-m", "apicrawler", *arguments, "--home", home]
        processes.append(subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def start_daemon(start_command):
    process = start_command("serve", "--port", "0")
    return process, Api(re.search(r"http://\S+", process.stdout.readline())[0])


def block_request(simulator, request_number):
    """Return an event that releases the simulator's response to its request with that number."""
    release = threading.Event()

    def wait_for_release(_):
        if len(simulator.calls) == request_number:
            release.wait(60)

    simulator.intercept = wait_for_release
    return release


def wait_for_write_error(api, crawl_id):
    return api.wait(crawl_id, lambda crawl: "not writable" in (crawl["spiders"][0]["waiting_reason"] or ""))


@pytest.mark.parametrize(("request_number", "restart"), [(1, False), (3, True)], ids=["no file yet", "files open"])
def test_crawl_waits_for_write_permission(start_command, twitter, request_number, restart):
    release = block_request(twitter, request_number)
    daemon, api = start_daemon(start_command)
    crawl_id = api.create("twitter", "search", "helium")
    eventually(lambda: len(twitter.calls) == request_number)
    committed_count = (request_number - 1) * 100
    directory = Path(api.wait(crawl_id, lambda crawl: crawl["counted_items"] == committed_count)["folder"])
    directory.chmod(0o555)
    release.set()
    wait_for_write_error(api, crawl_id)
    assert api.run("mastodon", "hashtag", "helium", max_items=1)["spiders"][0]["status"] == "stopped"
    assert api.show(crawl_id)["status"] == "running"

    if restart:
        daemon.terminate()
        assert daemon.wait(60) == 0
    directory.chmod(0o755)
    if restart:
        _, api = start_daemon(start_command)
    crawl = api.wait(crawl_id)
    assert (crawl["stop_reason"], gaps_of(crawl), len(Archive(crawl).check().posts)) == ("ended", [], 250)


def test_next_command_finishes_files_of_a_killed_command(start_command, twitter, home):
    release = block_request(twitter, 3)
    process = start_command("crawl", "twitter", "search", "helium", "--id", "first")
    eventually(lambda: len(twitter.calls) == 3 and len(list(home.glob("data/crawls/*/*/*.open"))) == 3)
    [directory] = home.glob("data/crawls/*/*")
    directory.chmod(0o555)
    release.set()
    eventually(lambda: "is not writable" in process.stdout.readline())
    process.kill()
    process.wait()

    assert start_command("list").wait(60) == 0
    assert list(directory.glob("*.open"))
    directory.chmod(0o755)
    assert start_command("list").wait(60) == 0
    assert not list(directory.glob("*.open"))
