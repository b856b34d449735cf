"""A database that is lost, damaged or older than the crawl directories is refused, and `recover` replaces it."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import pytest

from apicrawler.archive import database_recovery, importing
from apicrawler.crawls.idle import idle_service
from apicrawler.home import Home
from apicrawler.store.import_staging import get_staging_directory, record_import_target
from tests.support.archive import Archive, everything_in
from tests.support.daemons import eventually, write_config
from tests.support.databases import zero_table_page
from tests.support.sites import LOOPBACK, Site, html


@pytest.fixture(autouse=True)
def configured_home(home, twitter, world):
    for number in range(30):
        world.add(f"helium number-{number}-text")
    write_config(home, platforms={"twitter": twitter}, web=LOOPBACK)


def run_json(commands, *arguments):
    result = commands.run(*arguments, "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def run_crawl(commands, crawl_id, *options):
    return run_json(commands, "crawl", "twitter", "search", "helium", "--id", crawl_id, *options)[0]


def export_ids(commands, crawl_id):
    result = commands.run("export", "--crawl", crawl_id, "--format", "ids", "-o", "-")
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def delete_database(home):
    for path in home.glob("data/state.sqlite*"):
        path.unlink()


def truncate_database(home):
    delete_database(home)
    Home(home).database.write_bytes(b"")


def replace_with_new_database(home):
    delete_database(home)
    with closing(sqlite3.connect(Home(home).database)) as connection:
        connection.execute("PRAGMA journal_mode=WAL")


def back_up_database(home, destination):
    with closing(sqlite3.connect(Home(home).database)) as source, closing(sqlite3.connect(destination)) as target:
        source.backup(target)
    return destination


def restore_database(home, backup):
    delete_database(home)
    shutil.copyfile(backup, Home(home).database)


def assert_refused(commands, cause, *arguments):
    result = commands.run(*arguments)
    assert result.returncode == 1, result.stdout + result.stderr
    assert cause in result.stderr
    assert "apicrawler recover" in result.stderr


def test_every_command_refuses_a_missing_database_and_creates_none(home, commands):
    crawl = run_crawl(commands, "first")
    delete_database(home)
    for arguments in (
        ("serve", "--port", "0"),
        ("crawl", "twitter", "search", "helium"),
        ("list",),
        ("verify",),
        ("export", "--crawl", "first", "--format", "ids", "-o", "-"),
        ("forget", "https://x.com/i/status/1", "--yes"),
        ("import", crawl["folder"]),
        ("deliver",),
    ):
        assert_refused(commands, "state.sqlite is missing", *arguments)
    assert not Home(home).database.exists()


@pytest.mark.parametrize(
    ("lose_database", "cause"),
    [
        (delete_database, "is missing"),
        (truncate_database, "is empty"),
        (replace_with_new_database, "records no crawl"),
        (lambda home: zero_table_page(Home(home).database, "crawls"), "is damaged"),
    ],
)
def test_recovered_crawl_is_unchanged_and_takedowns_reach_it(home, commands, lose_database, cause):
    crawl = run_crawl(commands, "first", "--max-items", "20")
    contents = {path: path.read_bytes() for path in Path(crawl["folder"]).iterdir()}
    post_ids = export_ids(commands, "first")
    lose_database(home)
    assert_refused(commands, cause, "list")

    report = run_json(commands, "recover")

    assert [recovered["id"] for recovered in report["crawls"]] == ["first"]
    assert (report["damaged_database"] is not None) == (cause == "is damaged")
    assert {path: path.read_bytes() for path in Path(crawl["folder"]).iterdir()} == contents
    shown = run_json(commands, "show", "first")
    for key in ("graph", "statistics", "stop_reason", "folder"):
        assert shown[key] == crawl[key]
    assert shown["spiders"][0]["gaps"] == crawl["spiders"][0]["gaps"] != []
    assert export_ids(commands, "first") == post_ids
    assert run_json(commands, "recover")["crawls"] == []
    if report["damaged_database"]:
        shutil.rmtree(report["damaged_database"])
    assert commands.run("forget", f"https://x.com/i/status/{post_ids[0]}", "--yes").returncode == 0
    assert export_ids(commands, "first") == post_ids[1:]
    assert run_json(commands, "verify")["ok"]


def test_damaged_database_is_kept_and_reported_by_takedowns(home, commands):
    post_url = Archive(run_crawl(commands, "first")).posts[0]
    zero_table_page(Home(home).database, "seen")
    damaged_bytes = Home(home).database.read_bytes()
    report = run_json(commands, "recover")
    assert Path(report["damaged_database"], "state.sqlite").read_bytes() == damaged_bytes
    takedown = commands.run("forget", post_url, "--yes")
    assert takedown.returncode == 1
    assert "holds a damaged database" in takedown.stdout


def test_takedown_list_is_applied_to_restored_directories(home, commands, tmp_path):
    crawl = run_crawl(commands, "first")
    post_ids = export_ids(commands, "first")
    shutil.copytree(crawl["folder"], tmp_path / "backup")
    assert commands.run("forget", f"https://x.com/i/status/{post_ids[0]}", "--yes").returncode == 0
    shutil.rmtree(crawl["folder"])
    shutil.copytree(tmp_path / "backup", crawl["folder"])
    delete_database(home)

    instructions = commands.run("recover").stdout
    assert instructions.index("apicrawler forget --list") < instructions.index("apicrawler verify")
    assert commands.run("forget", "--list", home / "data/takedown-list.txt", "--yes").returncode == 0
    assert export_ids(commands, "first") == post_ids[1:]


def test_older_database_gains_later_crawls_and_keeps_its_own(home, commands, tmp_path):
    run_crawl(commands, "earlier", "--max-items", "10")
    backup = back_up_database(home, tmp_path / "backup")
    run_crawl(commands, "later")
    restore_database(home, backup)
    assert_refused(commands, "older than the archive", "list")

    assert [crawl["id"] for crawl in run_json(commands, "recover")["crawls"]] == ["later"]
    assert len(export_ids(commands, "later")) == 30
    assert commands.run("resume", "earlier", "--max-items", "0").returncode == 0
    assert run_json(commands, "verify")["ok"]


def test_older_database_gains_later_spiders(home, commands, twitter, world, tmp_path):
    process, api = commands.serve()
    api.create("twitter", "search", "helium", id="repeating", period="1s")
    api.wait_for_spiders("repeating", 1)
    backup = back_up_database(home, tmp_path / "backup")
    world.add("helium")
    started_count = sum(spider["dates"]["actual_start_date"] != "None" for spider in api.show("repeating")["spiders"])
    api.wait_for_spiders("repeating", started_count + 1)
    statistics = api.stop("repeating")["statistics"]
    process.terminate()
    process.wait()
    restore_database(home, backup)
    assert_refused(commands, "older than the archive", "serve", "--port", "0")

    run_json(commands, "recover")

    assert run_json(commands, "show", "repeating")["statistics"] == statistics
    assert len(export_ids(commands, "repeating")) == 31
    assert run_json(commands, "verify")["ok"]


def test_older_database_gains_files_of_a_later_resume(home, commands, tmp_path):
    run_crawl(commands, "first", "--max-items", "10")
    backup = back_up_database(home, tmp_path / "backup")
    assert commands.run("resume", "first", "--max-items", "0").returncode == 0
    restore_database(home, backup)
    run_json(commands, "recover")
    assert len(export_ids(commands, "first")) == 30
    assert run_json(commands, "verify")["ok"]


def test_killed_spider_keeps_its_pages_and_reports_a_gap(home, commands):
    with Site() as site:
        site.pages = {f"/{number}": html(f"/{number + 1}") for number in range(1000)}
        options = ("-o", "interval=50", "-o", "max_depth=1000")
        process = commands.start("crawl", "web", "site", f"{site.origin}/0", "--id", "killed", *options)
        eventually(lambda: any(path.stat().st_size for path in home.glob("data/crawls/*/*/*.nq.gz.open")))
        process.kill()
        process.wait()
    [warc_path] = home.glob("data/crawls/*/*/*.warc.gz.open")
    with warc_path.open("ab") as warc:
        warc.write(warc_path.read_bytes()[:100])
    delete_database(home)

    [recovered] = run_json(commands, "recover")["crawls"]

    crawl = run_json(commands, "show", "killed")
    assert recovered["unfinished_spiders"] == [1]
    assert [gap["reason"] for gap in crawl["spiders"][0]["gaps"]] == ["interrupted"]
    assert [target["complete"] for target in crawl["coverage"]] == [False]
    assert len(export_ids(commands, "killed")) == crawl["statistics"]["total_items"] > 0
    Archive(crawl).check()
    assert run_json(commands, "verify")["ok"]
    assert run_json(commands, "verify", shutil.copytree(crawl["folder"], home.parent / "copy"))["ok"]


def test_interrupted_recovery_is_completed_by_the_next(home, commands, monkeypatch):
    crawl = run_crawl(commands, "first")
    Path(crawl["folder"], "spider-00001.json").unlink()
    delete_database(home)
    monkeypatch.setattr(database_recovery, "rebuild_spiders", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        database_recovery.recover_home(Home(home))

    run_json(commands, "recover")

    assert run_json(commands, "show", "first")["statistics"]["total_items"] == 30
    assert run_json(commands, "verify")["ok"]


def test_takedown_reaches_result_files_of_a_recovered_crawl(home, commands, serve, twitter):
    analysis = {"method": "regex", "items": ["number-\\d+-text"]}
    api = serve(platforms={"twitter": twitter})
    api.create("twitter", "search", "helium", id="analysed", analysis=analysis)
    crawl = api.wait("analysed", lambda crawl: crawl["spiders"][0]["results_posted"])
    post_id = Archive(crawl).post_ids[0]
    copy = shutil.copytree(home, home.parent / "copy", ignore=shutil.ignore_patterns("state.sqlite*", "triple-store"))
    commands.home = copy
    run_json(commands, "recover")
    [archive_path] = copy.glob("data/crawls/*/*/results/*-analyzed-*.zip")
    shutil.unpack_archive(archive_path, copy.parent / "before")
    assert post_id.encode() in everything_in(copy.parent / "before")

    assert commands.run("forget", f"https://x.com/i/status/{post_id}", "--yes").returncode == 0

    shutil.unpack_archive(archive_path, copy.parent / "after")
    assert post_id.encode() not in everything_in(copy.parent / "after")


def test_reused_id_goes_to_the_newest_crawl(home, commands):
    deleted = run_crawl(commands, "reused")
    assert commands.run("delete", "reused").returncode == 0
    current = run_crawl(commands, "reused")
    delete_database(home)
    run_json(commands, "recover")
    assert [crawl["folder"] for crawl in run_json(commands, "list")] == [current["folder"]]
    assert len(export_ids(commands, Path(deleted["folder"]).name)) == 30
    assert run_json(commands, "verify")["ok"]


def test_damaged_directory_does_not_block_the_others(home, commands, tmp_path):
    undescribed, incomplete = (Path(run_crawl(commands, name)["folder"]) for name in ("undescribed", "incomplete"))
    (undescribed / "crawl.json").write_text("{}")
    [triples_path] = incomplete.glob("*.nq.gz")
    triples_path.unlink()
    delete_database(home)

    result = commands.run("recover")

    assert result.returncode == 1
    assert f"{undescribed.name} was not recovered: crawl.json does not match" in result.stdout
    assert_refused(commands, undescribed.name, "list")
    undescribed.rename(tmp_path / "moved")
    assert len(export_ids(commands, "incomplete")) == 30
    assert triples_path.name in commands.run("verify").stdout


def test_recover_refuses_to_run_beside_a_daemon(commands):
    run_crawl(commands, "first")
    commands.serve()
    assert "a daemon is running" in commands.run("recover").stderr


def test_emptied_postgres_is_recovered(home, commands, postgres, tmp_path):
    crawl = run_crawl(commands, "first")
    broker_url = "redis://127.0.0.1:1/0"
    write_config(home, cluster={"database_url": postgres.new_database(), "broker_url": broker_url})
    assert commands.run("migrate").returncode == 0
    write_config(home, cluster={"database_url": postgres.new_database(), "broker_url": broker_url})
    assert "apicrawler recover" in commands.run("list").stderr

    run_json(commands, "recover")

    assert run_json(commands, "show", "first")["statistics"] == crawl["statistics"]
    assert run_json(commands, "verify")["ok"]


@pytest.mark.parametrize("was_committed", [False, True])
def test_leftovers_of_a_killed_import_are_removed_at_the_next_start(home, commands, was_committed):
    directory = Path(run_crawl(commands, "first")["folder"])
    staging_directory = shutil.copytree(directory, get_staging_directory(Home(home)))
    target = directory if was_committed else shutil.copytree(directory, directory.with_name("imported-0123456789"))
    record_import_target(Home(home), target)

    assert [crawl["id"] for crawl in run_json(commands, "list")] == ["first"]

    assert not staging_directory.exists()
    assert list(directory.parent.iterdir()) == [directory]


def test_import_that_fails_after_moving_its_files_leaves_none(commands, tmp_path, monkeypatch):
    source, other_home = Path(run_crawl(commands, "first")["folder"]), Home(tmp_path / "other")
    write_config(other_home.root)
    monkeypatch.setattr(importing, "describe_crawl", Mock(side_effect=OSError("the disk is full")))
    with idle_service(other_home) as service, pytest.raises(OSError, match="the disk is full"):
        importing.import_folder(service.engine.context, source)
    assert list(other_home.data.rglob("*.gz")) == []
