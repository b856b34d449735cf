"""`apicrawler check` counts against rate limits and budgets, with and without a daemon."""

import pytest

from apicrawler.cli.checking import check
from apicrawler.demo.simulator import json_answer
from apicrawler.demo.youtube import SimulatedYouTube
from apicrawler.home import Home
from tests.support.daemons import write_config


@pytest.fixture
def youtube(world):
    with SimulatedYouTube(world) as simulator:
        yield simulator


@pytest.fixture(params=["daemon", "no daemon"])
def configure(request, home, serve):
    if request.param == "daemon":
        return lambda **platforms: serve(platforms=platforms)
    return lambda **platforms: write_config(home, platforms=platforms)


@pytest.mark.parametrize(("key", "reason"), [("daily_budget", "daily budget of 2"), ("units_per_day", "daily quota")])
def test_check_sends_no_request_beyond_a_limit(configure, home, youtube, capsys, key, reason):
    section = {name: value for name, value in youtube.settings().items() if name != "requests_per_second"} | {key: 2}
    configure(youtube=section)
    assert [check(Home(home)) for _ in range(3)] == [0, 0, 1]
    assert f"youtube (api_key): NOT CHECKED: the {reason}" in capsys.readouterr().out
    configure(youtube=section)  # restarts the daemon
    assert check(Home(home)) == 1
    assert len(youtube.calls) == 2


def test_check_obeys_retry_after(configure, home, mastodon, capsys):
    mastodon.intercept = lambda _: json_answer({"error": "Too many requests"}, 429, {"Retry-After": "60"})
    configure(mastodon=mastodon.settings() | {"tokens": {mastodon.origin: "a-mastodon-token"}})
    assert [check(Home(home)), check(Home(home))] == [1, 1]
    assert "NOT CHECKED: the rate limit" in capsys.readouterr().out
    assert len(mastodon.calls) == 1


def test_check_uses_the_budget_of_a_running_daemons_crawls(serve, home, youtube):
    api = serve(platforms={"youtube": youtube.settings() | {"daily_budget": 1}})
    assert check(Home(home)) == 0
    crawl_id = api.create("youtube", "users", "@youtube")
    crawl = api.wait(crawl_id, lambda crawl: crawl["spiders"][0]["waiting_reason"])
    assert "daily budget" in crawl["spiders"][0]["waiting_reason"]
    assert len(youtube.calls) == 1


def test_check_tries_the_commands_credential_and_not_the_daemons(serve, home, youtube, commands):
    api = serve(platforms={"youtube": youtube})
    result = commands.run("check", env={"APICRAWLER_PLATFORMS__YOUTUBE__API_KEY": "another-api-key"})
    assert result.returncode == 1
    assert "youtube (api_key): FAILED" in result.stdout
    assert api.call("POST", "/check").json() == [
        {"platform": "youtube", "credential": "api_key", "status": "ok", "message": None}
    ]
