import json
import shutil
from pathlib import Path

import pytest

from tests.support.archive import Archive
from tests.support.daemons import eventually, write_config


def delete(api, crawl_id, query=""):
    assert api.call("DEL", f"/crawl/{crawl_id}{query}").json()["status"] == "being deleted"
    eventually(lambda: api.call("GET", f"/crawl/{crawl_id}").status_code == 404)


def test_files_stay_unless_purged_and_an_id_used_again_shares_nothing(api, world):
    world.fill(20)
    old = api.run("twitter", "timeline", "@synthetic_1", id=1)
    posts = Archive(old).post_ids
    delete(api, 1)
    new = api.run("twitter", "timeline", "@synthetic_1", id="1")
    assert new["folder"] != old["folder"] and new["graph"] != old["graph"]
    assert posts and Archive(new).check().post_ids == posts
    delete(api, 1, "?purge=true")
    assert not Path(new["folder"]).exists()
    assert Archive(old).check().post_ids == posts


def test_files_that_cannot_be_purged_hold_up_no_other_deletion(api, tmp_path):
    stuck, _ = (api.stop(api.create("twitter", "search", "a", id=name, start_date="2200-01-01")) for name in (1, 2))
    folder = Path(stuck["folder"])
    folder.symlink_to(folder.rename(tmp_path / "elsewhere"))
    api.call("DEL", "/crawl/1?purge=true")
    delete(api, 2)
    assert api.show(1)["status"] == "being deleted"
    assert api.call("DEL", "/crawl/1").status_code == api.call("POST", "/resume/1").status_code == 400
    folder.unlink()
    eventually(lambda: api.get("/crawls") == [])


@pytest.mark.parametrize("is_directory_removed", [False, True])
@pytest.mark.parametrize("has_daemon", [False, True])
def test_deleted_crawl_can_be_purged(commands, serve, home, twitter, world, is_directory_removed, has_daemon):
    world.fill(3)
    write_config(home, platforms={"twitter": twitter})
    if has_daemon:
        serve(platforms={"twitter": twitter})
    assert commands.run("crawl", "twitter", "search", "helium", "--id", "old").returncode == 0
    assert commands.run("delete", "old").returncode == 0

    def list_deleted_ids():
        return [crawl["id"] for crawl in json.loads(commands.run("list", "--status", "deleted", "--json").stdout)]

    assert eventually(list_deleted_ids) == ["old"]
    [directory] = home.glob("data/crawls/*/*")
    if is_directory_removed:
        shutil.rmtree(directory)
    assert commands.run("delete", "old", "mistyped", "--purge", "--yes").returncode != 0
    assert directory.exists() != is_directory_removed

    result = commands.run("delete", "old", "--purge", "--yes")
    assert result.returncode == 0, result.stderr
    eventually(lambda: commands.run("show", "old").returncode)
    assert (list_deleted_ids(), directory.exists(), commands.run("verify").returncode) == ([], False, 0)
