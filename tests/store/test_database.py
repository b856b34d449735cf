import sqlite3
import threading
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, create_engine

from apicrawler.errors import Error
from apicrawler.store import schema
from apicrawler.store.migrations import upgrade
from apicrawler.store.sqlite import SqliteDatabase
from tests.support.rows import fill, rows_of


def test_the_migrations_arrive_at_the_schema(tmp_path):
    with create_engine(f"sqlite:///{tmp_path}/migrated").begin() as connection:
        upgrade(connection)
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []


@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_home_of_a_released_revision_keeps_its_rows(tmp_path, revision):
    with create_engine(f"sqlite:///{tmp_path}/state").begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "apicrawler.store:migrations")
        command.upgrade(config, revision)
        first = MetaData()
        first.reflect(connection, only=lambda name, _: name != "alembic_version")
        fill(connection, first.sorted_tables)
        stored = rows_of(connection, first.sorted_tables)
    assert len(stored) > 15 and all(stored.values())
    with closing(SqliteDatabase(tmp_path / "state")) as database, database.read() as db:
        assert MigrationContext.configure(db).get_current_revision() == schema.REVISION
        now = rows_of(db, schema.metadata.sorted_tables)
    for name, [row] in stored.items():
        assert [{column: kept[column] for column in row} for kept in now[name]] == [row]


def test_a_home_from_a_newer_version_is_refused_untouched(tmp_path):
    SqliteDatabase(tmp_path / "state").close()
    with sqlite3.connect(tmp_path / "state") as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Error, match="newer APICrawler"):
        SqliteDatabase(tmp_path / "state")


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "state").write_bytes(b"not a database" * 100)
    with pytest.raises(Error, match=r"state: file is not a database"):
        SqliteDatabase(tmp_path / "state")


def test_a_new_file_that_another_process_is_setting_up_is_waited_for(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        (done := threading.Timer(0.5, other.rollback)).start()
        try:
            with closing(SqliteDatabase(tmp_path / "state")) as database, database.read() as db:
                assert db.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        finally:
            done.join()
