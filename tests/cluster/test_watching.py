"""What /workers, /health and /metrics say of a cluster."""

import os
import socket
import threading

from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import update

from apicrawler import __version__
from apicrawler.store import schema, workers
from tests.support.clusters import Cluster
from tests.support.daemons import eventually
from tests.support.servers import PASSWORD, Postgres, Redis


def gauge(api, name):
    """Its values that are not 0, by their first label."""
    families = text_string_to_metric_families(api.call("GET", "/metrics").text)
    samples = [sample for family in families if family.name == f"apicrawler_{name}" for sample in family.samples]
    return {next(iter(sample.labels.values()), ""): sample.value for sample in samples if sample.value}


def complaint(api):
    reply = api.call("GET", "/health")
    assert reply.status_code in (200, 503), reply.text
    return None if reply.ok else "{code}: {message}".format(**reply.json()[1])


def test_one_machine_has_no_workers(api):
    assert api.get("/workers") == []
    assert {platform["workers"] for platform in api.get("/platforms")} == {None}
    assert "worker" not in api.call("GET", "/metrics").text


def test_work_waits_until_a_worker_takes_it(commands, cluster, twitter):
    released, host = threading.Event(), socket.gethostname()
    twitter.intercept = lambda call: released.wait(30) and None
    cluster = Cluster(commands, cluster, platforms={"twitter": twitter})
    api = cluster.serve()
    assert complaint(api) is None
    crawl_id = api.create("twitter", "search", "helium")
    assert eventually(lambda: complaint(api)) == "no_worker: work is ready on twitter, but no live worker takes it"
    assert gauge(api, "unserved") == {"twitter": 1}

    [process] = cluster.add_workers(1, "--platforms", "twitter", "--threads", 3)
    eventually(lambda: twitter.calls)
    [worker] = api.get("/workers")
    assert worker.pop("start_date") <= worker.pop("last_seen_date") != "None"
    assert worker == {
        "name": process.name,
        "host": host,
        "pid": process.pid,
        "version": __version__,
        "platforms": ["twitter"],
        "threads": 3,
        "slices": 1,
        "late": False,
        "trouble": None,
    }
    assert (complaint(api), gauge(api, "unserved"), gauge(api, "platform_workers")) == (None, {}, {"twitter": 1})
    assert (gauge(api, "worker_threads"), gauge(api, "worker_slices")) == ({host: 3}, {host: 1})
    released.set()
    api.wait(crawl_id)
    assert api.get("/workers")[0]["slices"] == 0


def test_a_late_or_troubled_worker_serves_nothing(serve, cluster, twitter):
    api = serve(cluster=cluster, platforms={"twitter": twitter})
    database = api.service.engine.context.database
    with database.write() as db:
        for name, platform in (("silent", "twitter"), ("well", "web")):
            workers.enlist(db, name, 300, host="here", pid=os.getpid(), version="1", platforms=[platform], threads=1)
    api.create("twitter", "search", "helium")
    eventually(lambda: api.get("/platforms")[0]["queue"]["ready"])
    assert complaint(api) is None

    with database.write() as db:
        row = schema.workers.c
        earlier = {"seen_at": row.seen_at - 101, "expires_at": row.expires_at - 101}
        db.execute(update(schema.workers).where(row.name == "silent").values(earlier))
    assert complaint(api).startswith("no_worker: work is ready on twitter")
    assert gauge(api, "workers") == {"ok": 1, "late": 1}

    with database.write() as db:
        workers.renew(db, "silent", 300, "cannot write: No space left on device")
    assert complaint(api) == "worker_trouble: 1 of 2 workers in trouble: cannot write: No space left on device"
    assert (gauge(api, "workers"), gauge(api, "platform_workers")) == ({"ok": 1, "troubled": 1}, {"web": 1})


def test_health_tells_of_the_broker_and_the_database(commands, twitter):
    with Postgres() as database, Redis() as broker:
        section = {"database_url": database.new_database(), "broker_url": broker.url}
        api = Cluster(commands, section, platforms={"twitter": twitter}).serve()
        api.create("twitter", "search", "helium")
        broker.kill()
        said = eventually(lambda: "the broker does not answer" in (said := complaint(api) or "") and said)
        assert said.startswith("paused: ") and PASSWORD not in said
        assert gauge(api, "paused") == {"": 1}
        broker.start()
        eventually(lambda: complaint(api).startswith("no_worker"))
        database.kill()
        assert complaint(api).startswith("paused: ")
