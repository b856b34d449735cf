"""Bad calls, `token`, `serve` and `demo`."""

import pytest

from apicrawler.home import Home
from apicrawler.uploads import Uploads
from tests.support.daemons import Api, write_config
from tests.support.reference import ROOT


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("crawl mastodon hashtag", "expected PLATFORM STRATEGY PARAMETER"),
        ("crawl --spec nowhere.toml", "nowhere.toml: No such file"),
        ("crawl --spec a.json --max-items 5", "--spec describes the whole crawl"),
        ("crawl twitter search x -o full_archive", "NAME=VALUE"),
        ("crawl twitter search x --max-items many", "--max-items"),
        ("resume lost", "holds no crawls"),
        ("demo", "is a real home"),
    ],
)
def test_a_bad_call_is_status_2_and_leaves_nothing(call, home, arguments, said):
    status, out, err = call(*arguments.split())
    assert (status, out, (home / "data").exists()) == (2, "", False)
    assert said in err


def test_each_bad_field_of_a_crawl_gets_a_line(commands):
    result = commands.run("crawl", "twitter", "search", "helium", "--period", "often")
    assert result.returncode == 2
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == ["period", "credentials"]


def test_the_printed_token_opens_the_daemon(call, commands, monkeypatch):
    monkeypatch.delenv("APICRAWLER_TOKEN")
    _, token, note = call("token")
    assert "a new token" in note
    assert call("token") == (0, token, "")
    process, api = commands.serve()
    assert Api(api.url, token.strip()).get("/crawls") == []
    process.terminate()
    assert process.wait(30) == 0


@pytest.mark.parametrize("arguments", ["crawl mastodon hashtag helium", "resume old", "serve --port 0"])
def test_the_home_of_a_demo_that_has_ended_is_refused(commands, home, arguments):
    (home / "data").mkdir()
    (home / "data" / "state.sqlite").touch()
    (home / "DEMO.txt").touch()
    result = commands.run(*arguments.split())
    assert (result.returncode, "is a demo's home" in result.stderr) == (2, True)


def test_the_demo_collects_from_its_simulators_whatever_the_environment_says(commands, tmp_path):
    commands.home = tmp_path / "demo"
    process, api = commands.serve(command="demo", env={"APICRAWLER_PLATFORMS__TWITTER__BASE_URL": "http://127.0.0.1:1"})
    crawls = [
        api.wait(crawl["id"], lambda crawl: crawl["spiders"][0]["status"] not in ("waiting", "running"))
        for crawl in api.get("/crawls")
    ]
    assert len({crawl["platform"] for crawl in crawls}) == 7
    spiders = [crawl["spiders"][0] for crawl in crawls]
    assert {(spider["status"], spider["statistics"]["total_items"] > 0) for spider in spiders} == {("finished", True)}
    process.terminate()
    assert process.wait(30) == 0


def test_commands_that_crawl_nothing_work_on_the_home_of_a_demo(commands, home, world, mastodon, monkeypatch):
    world.fill(3, "helium")
    write_config(home, platforms={"mastodon": mastodon})
    assert commands.run("crawl", "mastodon", "hashtag", "helium", "--id", "gas").returncode == 0
    (home / "DEMO.txt").touch()
    (home / "page.html").write_text("<title>Helium</title>")
    with (ROOT / "examples" / "mentions_app.py").open("rb") as app:
        Uploads(Home.find(home)).put("code", "mentions", app, memory_mb=256, unconfined=False)
    # Synthetic triples must not reach a real store.
    monkeypatch.setenv("APICRAWLER_TRIPLE_STORE__GRAPH_STORE_URL", "http://127.0.0.1:1/store")
    said = {
        ("analyze", "gas", "-k", "helium"): "3 GOOD",
        ("sparql", "--format", "table", "ASK { ?s a <http://rdfs.org/sioc/ns#Post> }"): "true",
        ("deliver",): "embedded",
        ("code", "test", "metadata", str(home / "page.html")): "Helium",
        ("code", "approve", "mentions", "--unconfined"): "is approved",
    }
    results = {arguments: commands.run(*arguments) for arguments in said}
    assert [
        run.stderr for arguments, run in results.items() if run.returncode or said[arguments] not in run.stdout
    ] == []


def test_check_asks_for_no_credential_for_websites(call):
    assert call("check")[1].endswith("facebook, google_plus.\n")


def test_apply_says_that_a_website_costs_nothing(api, call, tmp_path):
    file = tmp_path / "sites.toml"
    file.write_text('id = "sites"\n[crawls.a]\nplatform = "web"\nstrategy = "site"\nparameters = ["example.org"]')
    assert call("apply", str(file), "--dry-run")[1].startswith("created      sites-a  costs nothing\n")
