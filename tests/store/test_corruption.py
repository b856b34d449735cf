"""A damaged database, or a SQLite library that is too old, gets a diagnosis."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select
from sqlalchemy.exc import DatabaseError

from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.store import schema
from apicrawler.store.sqlite import SqliteDatabase
from tests.support.daemons import write_config
from tests.support.databases import zero_table_page


@pytest.fixture
def database_path(home):
    SqliteDatabase(Home(home).database).close()
    return Home(home).database


@pytest.mark.parametrize("table", ["alembic_version", "crawls", "gaps"])
def test_verify_prints_a_diagnosis(commands, database_path, table):
    zero_table_page(database_path, table)
    result = commands.run("verify")
    assert result.returncode == 1
    assert "damaged" in result.stdout + result.stderr
    assert "Traceback" not in result.stderr


def test_health_finds_damage_that_no_query_has_met(serve, database_path):
    zero_table_page(database_path, "gaps")
    response = serve().call("GET", "/health")
    assert (response.status_code, response.json()[1]["code"]) == (503, "database_damaged")
    assert "apicrawler recover" in response.json()[1]["message"]


def test_request_that_meets_damage_gets_a_diagnosis(serve, commands, twitter, world, home):
    world.add("helium")
    write_config(home, platforms={"twitter": twitter})
    assert commands.run("crawl", "twitter", "search", "helium").returncode == 0
    zero_table_page(Home(home).database, "parameters")
    response = serve().call("GET", "/crawls")
    assert (response.status_code, response.json()[1]["code"]) == (503, "database_damaged")


def test_large_database_reports_damage_once_a_query_meets_it(database_path, monkeypatch):
    monkeypatch.setattr("apicrawler.store.sqlite._MAX_FULL_CHECK_BYTES", 0)
    zero_table_page(database_path, "gaps")
    with closing(SqliteDatabase(database_path)) as database:
        assert database.find_damage() is None
        with pytest.raises(DatabaseError), database.read() as db:
            db.execute(select(schema.gaps)).all()
        assert database.find_damage() == "database disk image is malformed"


def test_database_removed_under_the_daemon_fails_health_and_is_not_recreated(serve, database_path):
    api = serve()
    database_path.unlink()
    assert api.call("GET", "/health").json()[1]["code"] == "database_damaged"
    assert not database_path.exists()


def test_old_sqlite_library_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Error, match=r"SQLite 3\.35 or later is required"):
        SqliteDatabase(tmp_path / "state")
