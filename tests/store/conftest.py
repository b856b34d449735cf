from contextlib import closing

import pytest

from apicrawler.store.sqlite import SqliteDatabase
from tests.store.rows import open_at


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def database(request, tmp_path_factory):
    if request.param == "sqlite":
        opened = SqliteDatabase(tmp_path_factory.mktemp("store") / "state")
    else:
        opened = open_at(request.getfixturevalue("postgres").new_database())
    with closing(opened):
        yield opened


@pytest.fixture(scope="module")
def db(database):
    with database.write() as connection:
        yield connection
