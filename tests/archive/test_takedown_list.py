"""The takedown list outlives the database, and applies to restored and other homes."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.client import Client
from apicrawler.crawls.takedown_list import format_list, parse_list
from tests.archive.test_takedown import MARKER, holds, post_with
from tests.support.archive import Archive
from tests.support.daemons import TOKEN, Commands, eventually, write_config

KEYS = st.sets(st.integers(-(2**63), 2**63 - 1))


@given(KEYS)
def test_list_round_trips_with_either_line_ending(keys):
    assert parse_list(format_list(keys)) == keys
    assert parse_list(format_list(keys).replace("\n", "\r\n")) == keys
    assert parse_list(format_list(keys).replace("\n", "  \n\n")) == keys


@given(KEYS, st.data())
def test_truncated_list_is_rejected(keys, data):
    text = format_list(keys)
    with pytest.raises(ValueError, match="takedown list"):
        parse_list(text[: data.draw(st.integers(0, len(text) - 2))])


def run_crawl(commands, crawl_id):
    result = commands.run("crawl", "twitter", "search", "helium", "--id", crawl_id)
    assert result.returncode == 0, result.stderr
    [directory] = commands.home.glob(f"data/crawls/*/{crawl_id}-*")
    return Archive({"folder": directory})


@pytest.fixture
def post_url(world, twitter, home, commands):
    """The URL of the post with MARKER, one of three in the crawl `first`."""
    world.fill(3)[1].text += f" {MARKER}"
    write_config(home, platforms={"twitter": twitter})
    return post_with(run_crawl(commands, "first"), MARKER)


@pytest.fixture
def list_path(home):
    return home / "data/takedown-list.txt"


def test_new_database_reads_the_list_file(post_url, list_path, home, commands):
    assert commands.run("forget", post_url, "--yes").returncode == 0
    assert post_url.rpartition("/")[2] not in list_path.read_text()
    shutil.rmtree(home / "data/crawls")
    for path in home.glob("data/state.sqlite*"):
        path.unlink()
    assert len(run_crawl(commands, "second").posts) == 2
    assert not holds(home, MARKER)


def test_list_file_is_written_from_a_database_without_one(post_url, list_path, commands):
    assert commands.run("forget", post_url, "--yes").returncode == 0
    expected_text = list_path.read_text()
    list_path.unlink()
    assert commands.run("list").returncode == 0
    assert list_path.read_text() == expected_text


def test_damaged_list_file_prevents_crawling(post_url, list_path, commands):
    list_path.write_text(format_list({1, 2})[:-17])
    result = commands.run("crawl", "twitter", "search", "helium")
    assert result.returncode != 0
    assert f"{list_path} is damaged" in result.stderr


@pytest.fixture
def backup(post_url, home, commands, tmp_path):
    """Runs commands on a copy of the home from before the takedown of the author of `post_url`."""
    backup_commands = Commands(shutil.copytree(home, tmp_path / "backup"), forked=True)
    [directory] = home.glob("data/crawls/*/*")
    [author] = Archive({"folder": directory}).values(post_url, "sioc:has_creator")
    assert commands.run("forget", author, "--yes").returncode == 0
    yield backup_commands
    backup_commands.close()


def test_command_applies_list_to_a_backup(backup, list_path):
    preview = backup.run("forget", "--list", list_path)
    assert "crawl first: 1 record(s) would be rewritten" in preview.stdout
    assert holds(backup.home, MARKER)
    assert not (backup.home / "data/takedown-list.txt").exists()

    result = backup.run("forget", "--list", list_path, "--yes")
    assert result.returncode == 0, result.stdout + result.stderr
    assert len(run_crawl(backup, "second").posts) == 2
    assert not holds(backup.home, MARKER)
    assert backup.run("verify").returncode == 0


def test_client_applies_list_over_rest(backup, list_path):
    _, api = backup.serve()
    with Client(api.url, TOKEN) as client:
        assert client.apply_takedown_list(list_path, yes=True)["status"] == "complete"
    assert not holds(backup.home, MARKER)
    assert api.call("GET", "/forget/list").text == list_path.read_text()
    assert api.get("/uploads/data") == []


def test_rest_rejects_an_upload_that_is_not_a_list(api):
    assert api.call("PUT", "/uploads/data/list", data=b"\xff").status_code == 201
    response = api.call("POST", "/forget/list", {"upload": "list", "yes": True})
    assert response.status_code == 400
    assert "expected a takedown list" in response.text


@pytest.mark.parametrize("is_merged", [False, True])
def test_newer_list_fails_verify_export_and_sparql_until_it_is_applied(backup, list_path, tmp_path, is_merged):
    restored_list_path = shutil.copy(list_path, backup.home / "data")
    if is_merged:
        assert backup.run("list").returncode == 0
    export = ("export", "--crawl", "first", "--format", "jsonl", "--output", tmp_path / "posts.jsonl")
    for arguments in (["verify"], export, ["sparql", "ASK {}"]):
        result = backup.run(*arguments)
        assert result.returncode != 0
        assert "forget --list" in result.stdout + result.stderr
    assert backup.run("forget", "--list", restored_list_path, "--yes").returncode == 0
    assert backup.run("verify").returncode == 0
    assert backup.run(*export).returncode == 0


@pytest.mark.parametrize("is_running", [False, True])
def test_daemon_applies_a_newer_list(backup, list_path, is_running):
    if is_running:
        backup.serve()
    shutil.copy(list_path, backup.home / "list").rename(backup.home / "data/takedown-list.txt")
    if not is_running:
        backup.serve()
    receipt_paths = backup.home / "data/takedowns"
    eventually(
        lambda: any(json.loads(path.read_text())["status"] == "complete" for path in receipt_paths.glob("*.json"))
    )
    assert not holds(backup.home, MARKER)


@pytest.mark.slow
def test_new_cluster_database_reads_the_list_file(world, twitter, home, commands, cluster, postgres):
    world.fill(3)[1].text += f" {MARKER}"
    write_config(home, platforms={"twitter": twitter}, cluster=cluster)
    result = commands.run("forget", post_with(run_crawl(commands, "first"), MARKER), "--yes")
    assert result.returncode == 0, result.stdout + result.stderr
    shutil.rmtree(home / "data/crawls")
    write_config(home, platforms={"twitter": twitter}, cluster=cluster | {"database_url": postgres.new_database()})
    assert len(run_crawl(commands, "second").posts) == 2
    assert not holds(home, MARKER)
