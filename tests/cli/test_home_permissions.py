"""Commands on a home that they cannot write to, and on one that belongs to another user while they run as root."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine

from apicrawler.crawls.idle import idle_service
from apicrawler.home import Home
from tests.support.daemons import write_config

OTHER_UID = 65534
EXPORT_ARGUMENTS = ("export", "--crawl", "first", "--format", "ids", "-o", "-")
# The capability to read stays, because the interpreter and pytest's directory can be private to root.
UNPRIVILEGED_PREFIX = [
    *("setpriv", f"--reuid={OTHER_UID}", f"--regid={OTHER_UID}", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search", "--securebits=+no_setuid_fixup"),
]


def read_tree(root):
    return {path: path.read_bytes() if path.is_file() else None for path in root.rglob("*")}


def run_unprivileged(home, *arguments):
    prefix = UNPRIVILEGED_PREFIX if os.geteuid() == 0 else []
    command_line = [*prefix, sys.executable, "-m", "apicrawler", *arguments, "--home", home]
    return subprocess.run(command_line, capture_output=True, text=True, timeout=120, check=False)


@pytest.fixture
def snapshot(home, serve, twitter, world, tmp_path):
    """A copy of a running daemon's home, in which the crawl's rows are only in the write-ahead log."""
    for _ in range(12):
        world.add("helium")
    api = serve(platforms={"twitter": twitter})
    api.run("twitter", "search", "helium", id="first")
    with api.service.engine.context.database.write():
        shutil.copytree(home, tmp_path / "snapshot", ignore=shutil.ignore_patterns("triple-store", "state.sqlite*"))
        # Closing the database's file in this process would drop the daemon's locks on it.
        subprocess.run(["cp", *home.glob("data/state.sqlite*"), tmp_path / "snapshot/data"], check=True)
    yield Home(tmp_path / "snapshot")
    subprocess.run(["chmod", "-R", "u+w", tmp_path / "snapshot"], check=True)


def keep_log_and_index(snapshot):
    with closing(sqlite3.connect(f"{snapshot.database.as_uri()}?immutable=1", uri=True)) as connection:
        assert connection.execute("SELECT name FROM sqlite_master").fetchall() == []


def delete_log_index(snapshot):
    (snapshot.data / "state.sqlite-shm").unlink()


def merge_log(snapshot):
    with closing(sqlite3.connect(snapshot.database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def downgrade_to_first_revision(snapshot):
    old_path = snapshot.data / "old.sqlite"
    engine = create_engine(f"sqlite:///{old_path}")
    with engine.begin() as db:
        config = Config(attributes={"connection": db})
        config.set_main_option("script_location", "apicrawler.store:migrations")
        command.upgrade(config, "0001")
    engine.dispose()
    with closing(sqlite3.connect(old_path)) as connection:
        connection.execute("ATTACH ? AS current", (str(snapshot.database),))
        for table in ("crawls", "parameters", "spiders", "files"):
            columns = ", ".join(f'"{row[1]}"' for row in connection.execute(f"PRAGMA main.table_info({table})"))
            connection.execute(f"INSERT INTO main.{table} SELECT {columns} FROM current.{table}")
        connection.commit()
    old_path.replace(snapshot.database)


@pytest.mark.parametrize("prepare", [keep_log_and_index, delete_log_index, merge_log, downgrade_to_first_revision])
def test_read_only_home_is_verified_exported_and_listed(snapshot, prepare):
    prepare(snapshot)
    subprocess.run(["chmod", "-R", "a-w", snapshot.root], check=True)

    verified = run_unprivileged(snapshot.root, "verify", "--json")
    exported = run_unprivileged(snapshot.root, *EXPORT_ARGUMENTS)
    shown = run_unprivileged(snapshot.root, "show", "first", "--json")

    assert [result.returncode for result in (verified, exported, shown)] == [0, 0, 0], (verified, exported, shown)
    assert json.loads(verified.stdout)["files"] >= 5
    assert len(exported.stdout.split()) == 12
    assert json.loads(shown.stdout)["statistics"]["total_items"] == 12


def test_write_to_read_only_home_names_the_cause(snapshot):
    subprocess.run(["chmod", "-R", "a-w", snapshot.root], check=True)
    result = run_unprivileged(snapshot.root, "delete", "first")
    assert result.returncode == 2
    assert "is read-only for this user" in result.stderr


def require_root():
    if os.geteuid() != 0:
        pytest.skip("only root can give a home to another user")


@pytest.fixture
def other_users_home(home, commands, twitter, world):
    require_root()
    world.add("helium")
    write_config(home, platforms={"twitter": twitter})
    assert commands.run("crawl", "twitter", "search", "helium", "--id", "first").returncode == 0
    assert commands.run("token", "create", "existing").returncode == 0
    shutil.rmtree(home / "logs")
    subprocess.run(["chown", "-R", f"{OTHER_UID}:{OTHER_UID}", home], check=True)
    return home


def test_root_is_refused_every_write_to_another_users_home(other_users_home, commands):
    contents = read_tree(other_users_home)
    [crawl_directory] = other_users_home.glob("data/crawls/*/*")
    for arguments in (
        ("token", "create", "new"),
        ("token", "revoke", "existing"),
        ("init",),
        ("check",),
        ("serve", "--port", "0"),
        ("crawl", "twitter", "search", "helium"),
        ("resume", "first"),
        ("delete", "first"),
        ("forget", "https://x.com/i/status/1", "--yes"),
        ("rebuild", "--crawl", "first"),
        ("import", crawl_directory),
        ("recover",),
        ("migrate",),
        ("deliver",),
        ("sparql", "ASK {}"),
        ("analyze", "first", "-k", "helium"),
        ("code", "approve", "app"),
        ("export", "--crawl", "first", "--format", "csv", "--pseudonymize", "-o", "-"),
    ):
        result = commands.run(*arguments)
        assert (result.returncode, "sudo -u" in result.stderr) == (2, True), result
    current_contents = read_tree(other_users_home)
    assert {path: content for path, content in current_contents.items() if path in contents} == contents
    assert {path.stat().st_uid for path in current_contents} == {OTHER_UID}


def test_root_reads_another_users_home_and_leaves_no_file_of_its_own(other_users_home, commands):
    for arguments in (("verify",), EXPORT_ARGUMENTS, ("list",), ("show", "first"), ("token", "list"), ("code", "list")):
        result = commands.run(*arguments)
        assert result.returncode == 0, result
    assert {path.stat().st_uid for path in other_users_home.rglob("*")} == {OTHER_UID}


def test_root_cannot_stop_or_work_in_another_users_cluster_home(home, commands, postgres):
    require_root()
    write_config(home, cluster={"database_url": postgres.new_database(), "broker_url": "redis://127.0.0.1:1/0"})
    with idle_service(Home(home)) as service:
        service.create({"id": "planned", "platform": "mastodon", "strategy": "hashtag", "parameters": ["helium"]})
    subprocess.run(["chown", "-R", f"{OTHER_UID}:{OTHER_UID}", home], check=True)
    for arguments in (("stop", "planned"), ("worker",)):
        assert "sudo -u" in commands.run(*arguments).stderr
    assert {path.stat().st_uid for path in home.rglob("*")} == {OTHER_UID}
