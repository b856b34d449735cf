"""Nothing lost and nothing doubled on a real PostgreSQL, a real Redis and real workers, whichever of them fails."""

import random
import time
from contextlib import ExitStack
from pathlib import Path

from apicrawler.demo.twitter import post_id
from tests.support.archive import Archive
from tests.support.clusters import SHORT_CLAIM, Cluster, Flow, assert_each_page_once
from tests.support.daemons import eventually, gaps_of
from tests.support.servers import Postgres, Redis
from tests.support.sites import LOOPBACK, Site, html

TOPICS = ("helium", "neon", "argon")


def test_workers_the_broker_the_database_and_the_daemon_fail_in_turn(commands, home, world, twitter):
    posts, chance = {topic: world.fill(1000, topic) for topic in TOPICS}, random.Random(10)
    twitter.intercept = flow = Flow(0.6)
    with ExitStack() as stack:
        database, broker = stack.enter_context(Postgres()), stack.enter_context(Redis())
        sites = [stack.enter_context(Site()) for _ in range(6)]
        for site, following in zip(sites, sites[1:] + sites[:1], strict=True):

            def page(call, following=following):
                flow(call)
                number = int(call.path[1:] or 0)
                return html(*(f"{following.origin}/{n}" for n in (number * 2 + 1, number * 2 + 2) if n < 60))

            site.otherwise = page
        section = {"database_url": database.new_database(), "broker_url": broker.url}
        cluster = Cluster(
            commands, section, SHORT_CLAIM, platforms={"twitter": twitter}, web=LOOPBACK, output={"rotate_mb": 0.02}
        )
        api = cluster.serve()
        cluster.add_workers(3)
        searches = {topic: api.create("twitter", "search", topic, max_items=0) for topic in TOPICS}
        options = {"interval": 0, "max_depth": 10, "scope": "all", "connections_per_host": 1}
        website = api.create("web", "site", *(site.origin for site in sites), options=options)

        def await_progress():
            [before] = cluster.ask("SELECT sum(responses) FROM crawls")
            eventually(lambda: cluster.ask("SELECT sum(responses) FROM crawls")[0] > before)
            time.sleep(chance.uniform(0, 0.4))

        def kill_a_worker():
            cluster.kill(eventually(cluster.writer_of_an_open_file))
            cluster.add_workers(1)

        def freeze_a_worker():
            with cluster.frozen(worker := eventually(cluster.writer_of_an_open_file)):
                eventually(lambda: worker.name not in cluster.ask("SELECT name FROM workers"))
            eventually(lambda: worker.name in cluster.ask("SELECT name FROM workers"))

        def restart(server):
            server.kill()
            time.sleep(1)
            server.start()

        def restart_the_daemon():
            cluster.daemon.kill()
            cluster.daemon.wait()
            [claimed] = cluster.ask("SELECT max(claim) FROM partitions WHERE platform = 'twitter'")
            eventually(lambda: cluster.ask("SELECT max(claim) FROM partitions WHERE platform = 'twitter'")[0] > claimed)
            await_progress()
            cluster.serve()

        faults = [
            kill_a_worker,
            freeze_a_worker,
            lambda: restart(broker),
            lambda: restart(database),
            restart_the_daemon,
        ]
        for fault in faults:
            await_progress()
            fault()
        assert all(cluster.api.show(crawl_id)["status"] == "running" for crawl_id in searches.values())
        flow.freely.set()

        for topic, crawl_id in searches.items():
            archive = assert_each_page_once(cluster.api.wait(crawl_id), 100)
            assert archive.post_ids == sorted(str(post_id(post)) for post in posts[topic])
        assert_each_page_once(cluster.api.wait(website), 6 * 60)
        assert all(worker.poll() is None for worker in cluster.workers)
        verified = commands.run("verify", home)
        assert verified.returncode == 0, verified.stdout + verified.stderr


def test_a_worker_woken_after_its_claim_adds_no_byte_and_works_again(commands, home, cluster, world, twitter):
    posts = world.fill(200)
    twitter.intercept = flow = Flow(0.3)
    cluster = Cluster(commands, cluster, SHORT_CLAIM, platforms={"twitter": twitter})
    api, [sleeper] = cluster.serve(), cluster.add_workers(1)
    crawl_id = api.create("twitter", "search", "helium", max_items=0)
    eventually(cluster.writer_of_an_open_file)
    with ExitStack() as stack:
        with cluster.frozen(sleeper):
            # As if it had frozen in the middle of an append.
            its_files = [stack.enter_context(path.open("ab", buffering=0)) for path in home.rglob("*.open")]
            flow.freely.set()
            [other] = cluster.add_workers(1)
            crawl = api.wait(crawl_id)
            finished = {path: path.read_bytes() for path in Path(crawl["folder"]).iterdir()}
        assert its_files
        for file in its_files:
            file.write(b"late bytes")
    other.terminate()
    assert other.wait(20) == 0
    assert api.run("twitter", "search", "helium", max_items=100)["statistics"]["total_items"] == 100

    assert {path: path.read_bytes() for path in Path(crawl["folder"]).iterdir()} == finished
    assert api.show(crawl_id)["statistics"] == crawl["statistics"]
    assert assert_each_page_once(crawl, 20).post_ids == sorted(str(post_id(post)) for post in posts)


def test_a_database_that_is_away_past_the_claim_costs_no_worker_its_work(commands, broker, world, twitter):
    world.fill(150)
    twitter.intercept = flow = Flow(0.3)
    with Postgres() as database:
        section = {"database_url": database.new_database(), "broker_url": broker.url}
        cluster = Cluster(commands, section, SHORT_CLAIM, platforms={"twitter": twitter})
        api = cluster.serve()
        cluster.add_workers(2)
        crawl_id = api.create("twitter", "search", "helium", max_items=0)
        eventually(cluster.writer_of_an_open_file)
        database.kill()
        time.sleep(SHORT_CLAIM + 0.5)
        database.start()
        flow.freely.set()
        assert_each_page_once(api.wait(crawl_id), 15)
        assert len(twitter.calls) == 15  # none was paid for twice


def test_a_lone_worker_outlives_a_broker_that_dies_in_the_middle_of_its_slices(commands, postgres, world, twitter):
    world.fill(400)
    twitter.intercept = flow = Flow(0.5)
    with Redis() as broker:
        section = {"database_url": postgres.new_database(), "broker_url": broker.url}
        cluster = Cluster(commands, section, SHORT_CLAIM, platforms={"twitter": twitter})
        api = cluster.serve()
        cluster.add_workers(1)
        crawl_id = api.create("twitter", "search", "helium", max_items=0)
        eventually(lambda: twitter.calls)
        broker.kill()
        eventually(lambda: "broker does not answer" in api.call("GET", "/health").text)
        broker.start()
        flow.freely.set()
        assert_each_page_once(api.wait(crawl_id), 40)


def test_a_stop_finishes_the_files_of_a_worker_that_was_killed(commands, cluster, world, twitter):
    world.fill(500)
    twitter.intercept = Flow(0.2)
    cluster = Cluster(commands, cluster, SHORT_CLAIM, platforms={"twitter": twitter})
    api, [worker] = cluster.serve(), cluster.add_workers(1)
    crawl_id = api.create("twitter", "search", "helium", max_items=0)
    eventually(cluster.writer_of_an_open_file)
    cluster.kill(worker)
    crawl = api.stop(crawl_id)
    assert 0 < len(Archive(crawl).check().posts) < 500
    assert gaps_of(crawl) == [("ordered", None)]
