import socket
import threading
from contextlib import closing, suppress
from select import select

import pytest
from alembic.migration import MigrationContext
from msgspec.structs import replace
from sqlalchemy import delete, inspect
from sqlalchemy.exc import OperationalError

from apicrawler.config_loading import load_settings
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.model import Request
from apicrawler.store import compaction, facts, frontier, groups, schema, spiders, work
from apicrawler.store.migrations import upgrade
from apicrawler.store.opening import open_database, open_postgres
from tests.store.rows import add_spider, open_at, settings_for
from tests.support.daemons import write_config
from tests.support.servers import PASSWORD


@pytest.fixture
def database(postgres):
    with closing(open_at(postgres.new_database())) as opened:
        yield opened


def test_the_migrations_arrive_at_the_same_columns(database):
    def columns(db):
        found = inspect(db).get_multi_columns().items()
        return {(table, c["name"], c["nullable"]) for (_, table), its_own in found for c in its_own}

    with database.glance() as db:
        made = columns(db)
        db.exec_driver_sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        upgrade(db)
        assert columns(db) == made
        assert MigrationContext.configure(db).get_current_revision() == schema.REVISION


def test_revision_0002_is_upgraded_on_opening(postgres):
    url = postgres.new_database()
    with closing(open_at(url)) as database, database.write() as db:
        spider_id = add_spider(db).spider_id
        db.exec_driver_sql("DROP TABLE reply_checks; ALTER TABLE spiders DROP COLUMN final_pass_at")
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '0002'")
    with closing(open_at(url)) as database, database.read() as db:
        assert spiders.get(db, spider_id).final_pass_at is None
        query = "SELECT attstattarget FROM pg_attribute WHERE attrelid = 'reply_checks'::regclass AND attname = 'post'"
        assert db.exec_driver_sql(query).scalar_one() == 0


def test_lone_surrogates_survive(database):
    with database.write() as db:
        claim = add_spider(db)
        spiders.learn(db, claim.crawl_id, {"\ud800": 1})
        assert spiders.recall(db, claim.crawl_id) == {"\ud800": 1}


@pytest.mark.parametrize("plans", ["force_generic_plan", "force_custom_plan"])
def test_plans_from_before_a_spider_grew_read_few_rows(database, plans, rows=5000):
    def grow(claim, count):
        paths = [Request(f"/{n}") if n % 2 else Request(f"http://a.example/{n}", depth=1) for n in range(count)]
        work.add_requests(db, claim.spider_id, map(work.Task.of, paths))
        work.add_seen(db, claim.crawl_id, 0, range(count))

    def ask(claim):
        web = replace(claim, partition=groups.of_host(db, "a.example"))
        [task] = work.due_requests(db, claim, 0, 1)
        assert work.known(db, claim, 0, [1, 2], [task.key]) == ({1, 2}, {task.key})
        work.update_requests(db, claim.spider_id, [task])
        assert frontier.waiting_hosts(db, web, "", 5) == ["a.example"]
        assert frontier.waiting_among(db, claim.spider_id, ["a.example"], 5) == ["a.example"]
        assert list(frontier.least_depths(db, claim.spider_id, [web.partition])) == [1]
        assert frontier.due_at_host(db, web, "a.example", 5, 0, [task.key], 1)

    def rows_read():
        return db.exec_driver_sql(
            "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE relname ~ '^(requests|seen)'"
        ).scalar()

    with database.write() as db:
        small, large = add_spider(db), add_spider(db)
        grow(small, 4)
        db.exec_driver_sql(f"ANALYZE requests, seen; SET plan_cache_mode = {plans}")
        for _ in range(7):
            ask(small)
        grow(large, rows)
        before = rows_read()
        ask(large)
        assert 0 < rows_read() - before < 50


def test_compaction_takes_deleted_rows_out_of_the_files(database, monkeypatch):
    def is_on_disk():
        with database.glance() as db:
            db.exec_driver_sql("CHECKPOINT")
            return (
                b"a secret"
                in db.exec_driver_sql("SELECT pg_read_binary_file(pg_relation_filepath('cluster'))").scalar()
            )

    with database.write() as db:
        facts.put(db, "fact", "a secret")
    with database.read() as reader, monkeypatch.context() as patch:
        facts.get(reader, "fact")
        with database.write() as db:
            db.execute(delete(schema.cluster))
        patch.setattr(compaction, "PATIENCE", 0.1)
        assert "being read" in database.compact()
    assert is_on_disk()
    assert database.compact() is None
    assert not is_on_disk()


def test_a_frozen_writer_is_disconnected(postgres):
    settings = settings_for(postgres.new_database()).model_copy(update={"claim_seconds": 1})
    with closing(open_postgres(settings)) as frozen, closing(open_postgres(settings)) as other:
        with pytest.raises(OperationalError), frozen.write() as held:
            facts.put(held, "frozen", 1)
            with other.write() as db:
                facts.put(db, "other", 1)
        with frozen.read() as db:
            assert (facts.get(db, "frozen"), facts.get(db, "other")) == (None, 1)


def relay(listener, port, cutting, arrives):
    """Once `cutting` is set, it drops the connection at the next COMMIT, before or after passing that on."""

    def carry(client):
        with client, socket.create_connection(("127.0.0.1", port)) as server, suppress(OSError):
            while data := (source := select([client, server], [], [])[0][0]).recv(65536):
                if source is client and b"COMMIT" in data and cutting.is_set():
                    cutting.clear()
                    if arrives:
                        server.sendall(data)
                        server.recv(65536)
                    return
                (server if source is client else client).sendall(data)

    with suppress(OSError):
        while True:
            threading.Thread(target=carry, args=[listener.accept()[0]], daemon=True).start()


@pytest.mark.parametrize("arrives", [True, False])
def test_a_commit_without_an_answer_fails_only_if_it_did_not_take_place(postgres, arrives):
    cutting, failed = threading.Event(), False
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay, args=[listener, postgres.port, cutting, arrives], daemon=True).start()
        url = postgres.new_database().replace(f":{postgres.port}/", f":{listener.getsockname()[1]}/")
        with closing(open_at(url)) as database:
            cutting.set()
            try:
                with database.write() as db:
                    facts.put(db, "fact", 1)
            except OperationalError:
                failed = True
            assert not cutting.is_set()
            with database.read() as db:
                assert (failed, facts.get(db, "fact")) == ((False, 1) if arrives else (True, None))


def test_a_home_and_a_database_that_do_not_belong_together(postgres, tmp_path):
    def open_home(name, url):
        write_config(
            tmp_path / name, cluster={"database_url": url, "broker_url": "redis://127.0.0.1:1/0"} if url else {}
        )
        home = Home(tmp_path / name)
        open_database(home, load_settings(home)).close()
        home.crawls.mkdir(exist_ok=True)

    url = postgres.new_database()
    open_home("shared", url)
    open_home("single", None)
    for name, its_url, message in [
        ("shared", None, "belongs to a cluster"),
        ("shared", postgres.new_database(), "database is empty"),
        ("other", url, "not the folder"),
        ("single", url, "apicrawler migrate"),
    ]:
        with pytest.raises(Error, match=message):
            open_home(name, its_url)
    open_home("shared", url)


def test_an_error_names_no_password(postgres):
    with pytest.raises(Error, match='"REDACTED" does not exist') as caught:
        open_at(postgres.url(PASSWORD))
    assert PASSWORD not in str(caught.value)
