"""A machine's clock, its mount or the database's settings go wrong, while every process lives."""

import errno
import gzip
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from apicrawler.config_loading import load_settings
from apicrawler.crawls.cluster.worker import _Worker
from apicrawler.crawls.wiring import wired
from apicrawler.dates import DAY
from apicrawler.demo.simulator import Answer
from apicrawler.errors import Error
from apicrawler.fetch.limits import Delay
from apicrawler.home import Home
from apicrawler.locks import DAEMON
from apicrawler.outputs import files as disk
from apicrawler.store import facts, files
from tests.store.rows import open_at
from tests.support.clusters import SHORT_CLAIM, Cluster, Flow, assert_each_page_once
from tests.support.daemons import Commands, eventually


@contextmanager
def clock_off_by(seconds):
    """In this process alone."""
    right = time.time
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: right() + seconds)
        yield


def test_a_worker_whose_clock_jumps_ahead_holds_up_no_crawl(commands, home, cluster, world, twitter):
    world.fill(250)
    cluster = Cluster(commands, cluster, platforms={"twitter": twitter})
    api = cluster.serve()
    with wired(Home(home), load_settings(Home(home)), DAEMON, "hasty") as context, ExitStack() as stack:
        worker = _Worker(context, ["twitter"], 1)
        worker.start()
        stack.callback(worker.close)

        def jump(call):
            twitter.intercept = lambda call: None
            stack.enter_context(clock_off_by(DAY))
            return Answer(status=503)

        twitter.intercept = jump
        crawl_id = api.create("twitter", "search", "helium")
        eventually(lambda: worker.run_next("twitter") or twitter.calls)
        eventually(lambda: "its clock is 86400 s off" in api.call("GET", "/health").text)
    cluster.add_workers(1)
    assert api.wait(crawl_id, seconds=20)["statistics"]["total_items"] == 250


def test_a_daemon_whose_clock_is_wrong_says_so_and_shortens_no_pause(serve, cluster):
    with clock_off_by(600), pytest.raises(Error, match="clock is 600 s off"):
        serve(cluster=cluster)
    api = serve(cluster=cluster)
    hosts, watch = api.service.engine.context.hosts, api.service.engine._clock_watch
    hosts.pause("host", pause := Delay(time.time() + 1000, "it asked for that"))
    lead = watch._lead
    with clock_off_by(600):
        eventually(lambda: watch._lead > lead + 500 and "clock is 600 s off" in api.call("GET", "/health").text)
    eventually(lambda: watch._lead < lead + 100 and api.call("GET", "/health").ok)
    assert hosts.paused(time.time()) == {"host": pause}


@pytest.mark.parametrize("mount", ["gone", "hung"])
def test_a_worker_that_loses_the_shared_folder_hands_its_work_over(
    commands, home, cluster, tmp_path, world, twitter, mount
):
    world.fill(300)
    twitter.intercept = flow = Flow(0.2)
    cluster = Cluster(commands, cluster, SHORT_CLAIM, platforms={"twitter": twitter})
    api = cluster.serve()
    shutil.copytree(home / "config", tmp_path / "machine/config")
    (data := tmp_path / "machine/data").symlink_to(home / "data")
    (beneath := tmp_path / "beneath").mkdir()
    with closing(Commands(tmp_path / "machine")) as machine:
        name = machine.start("worker").stdout.readline().split()[0]
        crawl_id = api.create("twitter", "search", "helium", max_items=0)
        eventually(lambda: cluster.ask("SELECT 1 FROM files WHERE length > 0"))
        if mount == "hung":
            os.mkfifo(beneath / "cluster-id")  # to open it takes for ever
        (link := tmp_path / "link").symlink_to(beneath)
        link.replace(data)
        eventually(lambda: not cluster.ask("SELECT 1 FROM files WHERE writer = %s", name))
        if mount == "gone":
            eventually(lambda: "shared data/ folder" in api.call("GET", "/health").text)
        cluster.add_workers(1)
        flow.freely.set()
        assert_each_page_once(api.wait(crawl_id), 30)
    assert not any(path.is_file() for path in beneath.rglob("*"))


@pytest.mark.parametrize(("step", "is_begun"), [("append", False), ("append", True), ("finish", True)])
def test_a_shared_folder_that_goes_in_the_middle_of_a_write_costs_nothing(
    commands, home, cluster, tmp_path, world, twitter, monkeypatch, step, is_begun
):
    def unmount_first(path, committed, *rest):
        # Finishing looks for the folder before each file, so only the last one shows a fault.
        is_due = step == "append" or len(list(path.parent.glob("*.open"))) == 1
        if is_due and bool(committed) == is_begun and not beneath.exists():
            beneath.mkdir()
            (link := tmp_path / "link").symlink_to(beneath)
            link.replace(machine.data)
        real(path, committed, *rest)

    world.fill(100)
    twitter.intercept = Flow(0.2)
    cluster = Cluster(commands, cluster, SHORT_CLAIM, platforms={"twitter": twitter})
    api, machine = cluster.serve(), Home(tmp_path / "machine")
    shutil.copytree(home / "config", machine.root / "config")
    machine.data.symlink_to(home / "data")
    real, beneath = getattr(disk, step), tmp_path / "beneath"
    monkeypatch.setattr(disk, step, unmount_first)
    with wired(machine, load_settings(machine), DAEMON, "unmounted") as context, ExitStack() as stack:
        worker = _Worker(context, ["twitter"], 1)
        worker.start()
        stack.callback(worker.close)
        crawl_id = api.create("twitter", "search", "helium", max_items=0)
        eventually(lambda: beneath.exists() or (worker.run_next("twitter") and False))
        cluster.add_workers(1)
        assert_each_page_once(api.wait(crawl_id), 10)


def test_a_database_that_is_read_only_for_a_while_is_waited_for(commands, postgres, cluster, world, twitter):
    def tell(change):
        with psycopg.connect(postgres.url(), autocommit=True) as connection:
            connection.execute(f"ALTER SYSTEM {change}")
            connection.execute("SELECT pg_reload_conf()")

    world.fill(200)
    twitter.intercept = flow = Flow(0.2)
    cluster = Cluster(commands, cluster, platforms={"twitter": twitter})
    api = cluster.serve()
    cluster.add_workers(1)
    crawl_id = api.create("twitter", "search", "helium", max_items=0)
    eventually(cluster.writer_of_an_open_file)
    tell("SET default_transaction_read_only = on")  # as a hosted one does when its disk is nearly full
    try:
        time.sleep(2)
    finally:
        tell("RESET default_transaction_read_only")
    flow.freely.set()
    assert_each_page_once(api.wait(crawl_id, seconds=30), 20)
    assert len(twitter.calls) == 20


@pytest.mark.parametrize("is_foreseen", [True, False])
def test_a_daemon_starts_without_room_to_copy_a_dead_workers_files(
    commands, serve, cluster, world, twitter, monkeypatch, is_foreseen
):
    def copy(*_):
        copies.append(_)
        raise OSError(errno.ENOSPC, "No space left on device")

    world.fill(500)
    twitter.intercept, copies = Flow(0.2), []
    cluster = Cluster(commands, cluster, SHORT_CLAIM, platforms={"twitter": twitter})
    api, [worker] = cluster.serve(), cluster.add_workers(1)
    crawl_id = api.create("twitter", "search", "helium", max_items=0)
    eventually(cluster.writer_of_an_open_file)
    cluster.kill(worker)
    cluster.daemon.kill()
    time.sleep(SHORT_CLAIM)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy)
        if is_foreseen:
            patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10))
        api = serve(cluster=cluster.section, platforms={"twitter": twitter})
        eventually(lambda: "cannot write: No space left" in api.call("GET", "/health").text)
    assert bool(copies) != is_foreseen  # each attempt would take the last room from the workers
    crawl = api.stop(crawl_id)
    assert crawl["statistics"]["total_items"] and not list(Path(crawl["folder"]).glob("*.open"))


def test_a_leaving_worker_cuts_no_file_while_a_commit_is_in_doubt(commands, home, cluster, world, twitter):
    world.fill(250)
    section = twitter.settings() | {"requests_per_second": 0.01}
    cluster = Cluster(commands, cluster, platforms={"twitter": section})
    api, [worker] = cluster.serve(), cluster.add_workers(1)
    api.wait(api.create("twitter", "search", "helium"), lambda crawl: crawl["spiders"][0]["waiting_reason"])
    with closing(open_at(cluster.section["database_url"])) as database, database.write() as db:
        # As if it were the worker's own, and waited for a replica.
        file = files.open_by(db, worker.name)[0]
        path = home / "data/crawls" / file.path
        with open(f"{path}.open", "ab") as opened:
            length = file.length + opened.write(gzip.compress(b""))
        files.set_lengths(db, {file.id: length})
        worker.terminate()
        time.sleep(1.5)
    assert worker.wait(20) == 0
    assert path.stat().st_size == length


def test_a_writer_sees_what_the_last_one_wrote_whatever_the_default_isolation(postgres):
    url = postgres.new_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET default_transaction_isolation = serializable")

    def look():
        with second.write() as db:
            return facts.get(db, "fact")

    with closing(open_at(url)) as first, closing(open_at(url)) as second, ThreadPoolExecutor() as pool:
        with first.write() as db:
            facts.put(db, "fact", 1)
            seen = pool.submit(look)
            time.sleep(0.3)
        assert seen.result() == 1
