"""A process whose servers are set up wrongly says so, and does not look ready."""

from contextlib import closing

import psycopg
import pytest

from apicrawler.errors import Error
from apicrawler.store.database import OUTAGES
from tests.store.rows import open_at
from tests.support.clusters import Cluster
from tests.support.daemons import eventually, write_config
from tests.support.servers import PASSWORD, Postgres, Redis


@pytest.mark.parametrize(
    ("command", "right", "wrong", "cause"),
    [
        (["serve", "--port", "0"], PASSWORD, f"{PASSWORD}x", "password"),
        (["worker"], "/0", "/crawler", "not crawler"),
        (["worker"], "/0", "x/0", "Port"),
    ],
)
def test_a_mistyped_broker_url_is_refused(commands, home, cluster, command, right, wrong, cause):
    write_config(home, cluster=cluster | {"broker_url": cluster["broker_url"].replace(right, wrong)})
    ended = commands.run(*command)
    assert ended.returncode == 1
    assert ended.stderr.startswith("error: cannot use the cluster's broker")
    assert cause in ended.stderr and PASSWORD not in ended.stderr


def test_a_worker_that_alone_has_lost_the_broker_shows_in_health(commands, cluster, twitter):
    cluster = Cluster(commands, cluster, platforms={"twitter": twitter})
    api = cluster.serve()
    with Redis() as its_own:
        cluster.add_workers(1, env={"APICRAWLER_CLUSTER__BROKER_URL": its_own.url})
    api.create("twitter", "search", "helium")
    said = eventually(lambda: not (reply := api.call("GET", "/health")).ok and reply.text)
    assert "worker_trouble" in said and "the broker does not answer" in said


def test_a_command_says_that_its_crawl_has_no_worker(commands, cluster, world, twitter):
    world.fill(5)
    cluster = Cluster(commands, cluster, platforms={"twitter": twitter})
    cluster.serve()
    crawling = commands.start("crawl", "twitter", "search", "helium")
    assert "runs this" in crawling.stderr.readline()
    assert crawling.stderr.readline().startswith("No worker takes twitter")
    cluster.add_workers(1)
    assert crawling.wait(60) == 0


def test_a_database_that_cannot_hold_every_script_is_refused(postgres):
    with psycopg.connect(postgres.url(), autocommit=True) as connection:
        connection.execute("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(Error, match="its encoding is LATIN1"):
        open_at(postgres.url("latin"))


def test_no_worker_begins_files_before_a_daemon_has_said_who_gets_them(commands, home, cluster):
    write_config(home, cluster=cluster)
    worker = commands.start("worker")
    assert worker.stdout.readline() == ""
    assert "start `apicrawler serve` first" in worker.stderr.read()


def test_no_connection_stays_with_a_server_that_has_become_a_standby():
    with Postgres() as server, closing(open_at(server.new_database())) as database:
        server.kill()
        (server.folder / "db/standby.signal").touch()
        server.start()
        with pytest.raises(OUTAGES, match="standby"):
            database.glance()
