"""What workers do when nothing fails."""

import json
import shutil
import socket
import time

from apicrawler.dates import iso
from apicrawler.demo.mastodon import status_uri
from tests.support.archive import Archive
from tests.support.clusters import Cluster, Flow, assert_each_page_once
from tests.support.daemons import Commands, eventually, write_config
from tests.support.servers import PASSWORD, Redis


def test_a_worker_serves_only_its_platforms_and_the_broker_sees_no_credential(
    commands, home, postgres, world, twitter, mastodon
):
    posts = world.fill(150)
    with Redis() as broker, socket.create_connection(("127.0.0.1", broker.port)) as monitor:
        monitor.sendall(f"AUTH {PASSWORD}\r\nMONITOR\r\n".encode())
        section = {"database_url": postgres.new_database(), "broker_url": broker.url}
        cluster = Cluster(commands, section, platforms={"twitter": twitter, "mastodon": mastodon})
        api = cluster.serve()
        cluster.add_workers(1, "--platforms", "Mastodon, web")
        search = api.create("twitter", "search", "helium")
        assert Archive(api.run("mastodon", "hashtag", "helium")).check().post_ids == sorted(map(status_uri, posts))
        assert twitter.calls == []

        with broker.client() as client:
            [queue] = client.keys("apicrawler.*.twitter")
            assert 0 < client.llen(queue) < 5  # however long the work has waited
            message = client.lindex(queue, 0)
            client.flushall()
            eventually(lambda: client.llen(queue))
            client.lpush(queue, *[message] * 20)
        cluster.add_workers(1, "--platforms", "twitter")
        assert len(Archive(api.wait(search)).check().posts) == 150
        assert len(twitter.calls) == 2

        broker.kill()
        traffic = monitor.makefile("rb").read()
    assert b"apicrawler.run_slice" in traffic
    assert twitter.settings()["bearer_token"].encode() not in traffic
    assert json.loads(message)["headers"]["argsrepr"] == "['twitter']"
    assert all(PASSWORD not in log.read_text() for log in (home / "logs").iterdir())


def test_workers_queue_files_for_consumers_that_only_the_daemon_knows(commands, cluster, tmp_path, world, twitter):
    world.fill(5)
    (actions := tmp_path / "action").mkdir()
    cluster = Cluster(commands, cluster, platforms={"twitter": twitter})
    api = cluster.serve(env={"APICRAWLER_HERITRIX__ACTION_DIR": str(actions)})
    cluster.add_workers(1)
    api.run("twitter", "search", "helium")
    eventually(lambda: list(actions.glob("*.schedule*")))


def test_a_new_consumer_gets_the_files_that_workers_have_open(commands, cluster, tmp_path, world, twitter):
    world.fill(250)
    (actions := tmp_path / "action").mkdir()
    cluster = Cluster(commands, cluster, platforms={"twitter": twitter.settings() | {"requests_per_second": 0.01}})
    api = cluster.serve()
    cluster.add_workers(1)
    api.wait(api.create("twitter", "search", "helium"), lambda crawl: crawl["spiders"][0]["waiting_reason"])
    for _ in range(2):
        cluster.daemon.terminate()
        cluster.daemon.wait(20)
        cluster.serve(env={"APICRAWLER_HERITRIX__ACTION_DIR": str(actions)})
        assert cluster.ask("SELECT count(*) FROM deliveries WHERE consumer = 'heritrix'") == [1]
    eventually(lambda: list(actions.glob("*.schedule*")))


def test_a_worker_that_is_told_to_end_fetches_nothing_twice(commands, home, cluster, world, twitter):
    world.fill(200)
    twitter.intercept = flow = Flow(0.2)
    cluster = Cluster(commands, cluster, platforms={"twitter": twitter})
    api, [worker] = cluster.serve(), cluster.add_workers(1)
    crawl_id = api.create("twitter", "search", "helium", max_items=0)
    eventually(cluster.writer_of_an_open_file)
    worker.terminate()
    assert worker.wait(20) == 0
    assert (api.get("/workers"), list(home.rglob("*.open"))) == ([], [])
    assert cluster.ask("SELECT holder FROM partitions") == [None]

    tables = cluster.ask("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    stored = "".join(row for table in tables for row in cluster.ask(f"SELECT it::text FROM {table} it"))
    for secret in (twitter.settings()["bearer_token"], PASSWORD):
        assert secret not in stored and secret.encode().hex() not in stored
    assert b"helium".hex() in stored  # the pending request

    flow.freely.set()
    cluster.add_workers(1)
    assert_each_page_once(api.wait(crawl_id), 20)
    assert len(twitter.calls) == 20


def test_a_stop_reaches_a_worker_whose_reply_hangs_and_a_resume_goes_on(commands, cluster, world, twitter):
    world.fill(250)
    twitter.intercept = lambda call: time.sleep(60) if len(twitter.calls) == 2 else None
    cluster = Cluster(commands, cluster, platforms={"twitter": twitter})
    api = cluster.serve()
    cluster.add_workers(1)
    crawl_id = api.create("twitter", "search", "helium")
    eventually(lambda: len(twitter.calls) == 2)
    assert len(Archive(api.stop(crawl_id)).check().posts) == 100
    assert len(Archive(api.wait(api.resume(crawl_id))).check().posts) == 250


def test_a_second_daemon_on_the_database_is_refused_even_where_file_locks_do_not_reach(
    commands, home, cluster, tmp_path
):
    api = Cluster(commands, cluster).serve()
    shutil.copytree(home / "config", tmp_path / "copy/config")
    (tmp_path / "copy/data").mkdir()
    shutil.copy(home / "data/cluster-id", tmp_path / "copy/data")
    elsewhere = Commands(tmp_path / "copy")
    try:
        second = elsewhere.run("serve", "--port", 0)
    finally:
        elsewhere.close()
    assert (second.returncode, "another daemon is running" in second.stderr) == (2, True)
    assert api.get("/health")["status"] == "ok"


def test_a_worker_says_what_is_wrong_with_its_call(commands, home):
    assert "needs [cluster]" in commands.run("worker").stderr
    write_config(home, cluster={"database_url": "postgresql://127.0.0.1:1/x", "broker_url": "redis://127.0.0.1:1"})
    assert 'did you mean "twitter"' in commands.run("worker", "--platforms", "twiter").stderr
    assert "cannot open the cluster's database" in commands.run("worker").stderr


def test_worker_runs_final_pass_and_reply_checks(commands, cluster, world, mastodon):
    parent = world.add(at=time.time() - 600)
    cluster = Cluster(commands, cluster, platforms={"mastodon": mastodon})
    api = cluster.serve()
    cluster.add_workers(1)
    end_time = int(time.time()) + 8
    posts = [parent, world.add(at=end_time - 1), world.add("neon", at=end_time - 1, parent=parent)]
    crawl = api.run("mastodon", "hashtag", "helium", period="10s", end_date=iso(end_time), options={"comments": True})
    assert (crawl["stop_reason"], len(crawl["spiders"])) == ("ended", 1)
    assert Archive(crawl).check().post_ids == sorted(map(status_uri, posts))
