"""`apicrawler migrate`, from a single machine's home into a real PostgreSQL."""

import gzip
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from collections import Counter
from contextlib import closing

import pytest
from sqlalchemy import delete, insert, update

from apicrawler.cli.migrating import migrate
from apicrawler.config_loading import load_settings
from apicrawler.demo.mastodon import status_uri
from apicrawler.demo.twitter import post_id
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.store import groups, moving, schema
from apicrawler.store.opening import open_database
from apicrawler.store.sqlite import SqliteDatabase
from tests.support.archive import Archive, everything_in
from tests.support.clusters import Cluster
from tests.support.daemons import eventually, gaps_of, write_config
from tests.support.rows import fill, rows_of
from tests.support.sites import LOOPBACK, Site, html

_SHAPE = """
    SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' UNION ALL
    SELECT conname || pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = 'public'::regnamespace
    ORDER BY 1
"""


@pytest.fixture
def filled(home, cluster):
    """A home that is ready to move, and its rows."""
    home = Home(home)
    with closing(open_database(home)) as database, database.write() as db:
        fill(db)
        db.execute(update(schema.partitions).values(holder=None, name=groups.API))
        db.execute(update(schema.requests).values(partition=groups.API))
        rows = rows_of(db)
    write_config(home.root, cluster=cluster)
    return home, rows


def stored_in(home):
    with closing(open_database(home, load_settings(home))) as database, database.read() as db:
        return rows_of(db)


def test_crawls_of_a_killed_daemon_go_on_in_the_cluster(commands, home, cluster, tmp_path, world, twitter, mastodon):
    posts, moved, actions = world.fill(450), threading.Event(), tmp_path / "action"
    marked = world.fill(30, "neon")
    with Site() as site:

        def page(call):
            number = int(call.path[1:] or 0)
            if number > 6:
                moved.wait(30)
            return html(*(f"/{n}" for n in (number * 2 + 1, number * 2 + 2) if n < 40))

        site.otherwise = page
        mastodon.intercept = lambda call: len(mastodon.calls) > 5 and "helium" in call.path and not moved.wait(30)
        sections = {"web": LOOPBACK, "heritrix": {"action_dir": str(actions)}}
        platforms = {"mastodon": mastodon, "twitter": twitter.settings() | {"daily_budget": 1.5}}
        write_config(home, platforms=platforms, **sections)
        daemon, api = commands.serve()
        repeating = api.create("twitter", "search", "neon", period="1s")
        api.wait_for_spiders(repeating, 1)
        api.stop(repeating)
        costly = api.create("twitter", "search", "helium")
        hashtag = api.create("mastodon", "hashtag", "helium")
        website = api.create("web", "site", site.origin, options={"interval": 0, "max_depth": 10})
        api.wait(costly, lambda crawl: "daily budget" in (crawl["spiders"][0]["waiting_reason"] or ""))
        for crawl_id in (hashtag, website):
            api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_responses"] > 2)
        spent = [row["daily"]["used"] for row in api.get("/account") if row["platform"] == "twitter"]

        shared = Cluster(commands, cluster, platforms=platforms, **sections)
        assert "a daemon is running" in commands.run("migrate").stderr
        daemon.kill()
        daemon.wait()
        assert list(home.rglob("*.open"))
        done = commands.run("migrate")
        assert (done.returncode, " 4 crawls\n" in done.stdout) == (0, True), done.stderr
        assert shared.ask("SELECT count(holder) FROM partitions") == [0]

        moved.set()
        actions.mkdir()
        calls, api = len(twitter.calls), shared.serve()
        shared.add_workers(1)
        assert Archive(api.wait(hashtag)).check().post_ids == sorted(map(status_uri, posts))
        crawl = api.wait(website)
        urls = [record.fields["WARC-Target-URI"] for record in Archive(crawl).check().responses]
        fetched = Counter(url for url in urls if not url.endswith("/robots.txt"))
        assert (len(fetched), set(fetched.values()), gaps_of(crawl)) == (40, {1}, [])
    assert [row["daily"]["used"] for row in api.get("/account") if row["platform"] == "twitter"] == spent
    assert len(twitter.calls) == calls

    platforms["twitter"]["daily_budget"] = 10
    write_config(home, cluster=shared.section, platforms=platforms, **sections)
    assert Archive(api.wait(costly)).check().post_ids == sorted(str(post_id(post)) for post in posts)
    calls, new = len(twitter.calls), [world.add("neon") for _ in range(3)]
    api.wait(api.resume(repeating), lambda crawl: crawl["statistics"]["total_items"] >= 33)
    archive = Archive(api.stop(repeating)).check()
    assert archive.post_ids == sorted(str(post_id(post)) for post in marked + new)
    assert twitter.calls[calls].query["since_id"] == str(post_id(marked[-1]))

    def delivered():
        files = [(path.suffix, path.read_bytes()) for path in actions.glob("*.schedule*")]
        return b"".join(gzip.decompress(content) if suffix == ".gz" else content for suffix, content in files).split()

    eventually(lambda: {url.encode() for url, _ in archive.outlinks} <= set(delivered()))


def test_every_value_arrives_and_no_id_is_used_again(filled, postgres, cluster, tmp_path):
    home, rows = filled
    crawl = rows["crawls"][0] | {"name": None}
    with closing(SqliteDatabase(home.database)) as database, database.write() as db:
        db.execute(insert(schema.crawls), crawl | {"id": 99})
        db.execute(delete(schema.crawls).where(schema.crawls.c.id == 99))
    migrate(home)
    assert stored_in(home) == rows

    write_config(tmp_path / "new", cluster=cluster | {"database_url": postgres.new_database()})
    new = Home(tmp_path / "new")
    with closing(open_database(new, load_settings(new))) as database, database.read() as db:
        shape = db.exec_driver_sql(_SHAPE).all()
    with closing(open_database(home)) as database, database.write() as db:
        assert db.exec_driver_sql(_SHAPE).all() == shape
        for table, row, next_id in ((schema.crawls, crawl, 100), (schema.gaps, rows["gaps"][0], 8)):
            values = {name: value for name, value in row.items() if name != "id"}
            assert db.scalar(insert(table).values(values).returning(table.c.id)) == next_id


def test_nothing_is_left_of_the_old_database(filled, cluster, capsys):
    home, _ = filled
    assert "🎈".encode() in everything_in(home.root)
    migrate(home)
    assert "🎈".encode() not in everything_in(home.root)
    with pytest.raises(Error, match="not a database"):
        SqliteDatabase(home.database)
    migrate(home)
    assert "already" in capsys.readouterr().out
    write_config(home.root)
    with pytest.raises(Error, match="belongs to a cluster"):
        open_database(home)


@pytest.mark.parametrize("after", ["copy_tables", "write_atomically", "the commit"])
def test_a_move_that_is_killed_can_be_run_again(filled, after):
    home, rows = filled
    program = f"""
import os, sys
from apicrawler.cli import main
from apicrawler.store import moving

def die(*_):
    os.kill(os.getpid(), {int(signal.SIGKILL)})

if step := getattr(moving, "{after}", None):
    setattr(moving, "{after}", lambda *arguments: die(step(*arguments)))
else:
    moving.retired.retire = die
main()
"""
    killed = subprocess.run([sys.executable, "-c", program, "migrate", "--home", home.root], check=False)
    assert killed.returncode == -signal.SIGKILL
    with pytest.raises(Error, match="`apicrawler migrate`"):
        stored_in(home)
    migrate(home)
    assert stored_in(home) == rows


def test_an_overwriting_that_was_cut_off_is_finished(filled):
    home, rows = filled
    migrate(home)
    size = home.database.stat().st_size
    os.truncate(home.database, 4096)
    migrate(home)
    assert (stored_in(home), home.database.stat().st_size) == (rows, size)


def test_it_needs_the_home_to_itself_and_keeps_others_out(filled, monkeypatch):
    home, _ = filled
    monkeypatch.setattr(moving, "_PATIENCE", 0.1)
    with closing(SqliteDatabase(home.database)), pytest.raises(Error, match="another command is running"):
        migrate(home)

    def copy_tables(source, target):
        with closing(sqlite3.connect(home.database, timeout=0)) as other:
            other.execute("SELECT * FROM crawls")

    monkeypatch.setattr(moving, "copy_tables", copy_tables)
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        migrate(home)


def test_a_short_copy_is_undone(filled, monkeypatch):
    home, rows = filled
    copy_tables = moving.copy_tables
    with monkeypatch.context() as patch:
        patch.setattr(moving, "copy_tables", lambda *both: copy_tables(*both) or both[1].execute(delete(schema.seen)))
        with pytest.raises(Error, match="seen has 0 rows, not 1"):
            migrate(home)
    migrate(home)
    assert stored_in(home) == rows


def test_it_needs_a_cluster_and_an_empty_database(filled, cluster, tmp_path):
    home, rows = filled
    other = Home(tmp_path / "other")
    with pytest.raises(Error, match="holds no crawls"):
        migrate(other)
    write_config(other.root, cluster=cluster)
    assert not any(stored_in(other).values())
    with pytest.raises(Error, match="belongs to another home"):
        migrate(home)
    write_config(home.root)
    with pytest.raises(Error, match=r"set \[cluster\]"):
        migrate(home)
    assert stored_in(home) == rows
