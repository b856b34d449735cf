"""The scripts in examples/, on simulators."""

import runpy
import sys

import pytest

from tests.support.reference import ROOT


@pytest.fixture
def run(api, home, monkeypatch, capsys):
    monkeypatch.setenv("APICRAWLER_HOME", str(home))

    def run(script, *arguments):
        monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


def test_an_event_is_followed_and_closed(run, api, world, tmp_path):
    world.fill(30)
    names = run("follow_event.py", "gas", "helium")
    assert {"gas-twitter", "gas-hashtags"} <= set(names)
    for name in names:
        api.wait_for_spiders(name, 1)
    assert "gas-hashtags: 6 files, 0 gaps" in run("close_campaign.py", "gas", tmp_path / "copy")
    assert api.get("/crawls?status=running") == []
    assert len(list((tmp_path / "copy").glob("*/*.warc.gz"))) == len(names)


def test_a_crawl_starts_only_within_the_budget(run, api):
    with pytest.raises(SystemExit, match="Not started"):
        run("within_budget.py", 0.01, "helium")
    assert api.get("/crawls") == []
    assert run("within_budget.py", 100, "helium") == [api.get("/crawls")[0]["id"]]


def test_the_top_authors_are_followed(run, api, world):
    for count, author in enumerate(world.accounts, 1):
        world.fill(count, author=author)
    [name] = run("follow_top_authors.py", "helium")
    assert api.wait_for_spiders(name, 1)["statistics"]["total_items"] == 5 + 4 + 3
