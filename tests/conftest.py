import os
from collections import Counter
from contextlib import ExitStack

import hypothesis
import pytest
from cheroot.server import HTTPServer

from apicrawler.config_loading import load_settings
from apicrawler.demo.mastodon import SimulatedMastodon
from apicrawler.demo.twitter import SimulatedTwitter
from apicrawler.demo.world import World
from apicrawler.home import Home
from apicrawler.interpreter import tune_interpreter
from apicrawler.server.daemon import running_daemon

pytest.register_assert_rewrite("tests.support")

from tests.support.daemons import TOKEN, Api, Commands, write_config  # noqa: E402

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=200,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")

HTTPServer.expiration_interval = 0.05  # each daemon's shutdown waits this out
#: Of a test with such a fixture, in seconds.
ROUGH_COSTS = {"home": 0.5, "commands": 4, "broker": 6, "browser": 4, "follow": 10}


def pytest_addoption(parser):
    parser.addoption(
        "--everything", action="store_true", help="run the slow tests too, and each command in a fresh interpreter"
    )


def pytest_collection_modifyitems(config, items):
    if not config.option.everything:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
    # The files that take longest go first, so that no core idles at the end.
    cost = Counter()
    for item in items:
        cost[item.path] += sum(ROUGH_COSTS.get(name, 0) for name in item.fixturenames)
    items.sort(key=lambda item: (-cost[item.path], item.path))


def pytest_collection_finish():
    tune_interpreter()  # as in a real daemon; it spares the collector all that the tests have imported


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """A developer's own credentials must not reach a test."""
    for name in [name for name in os.environ if name.startswith("APICRAWLER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("APICRAWLER_TOKEN", TOKEN)


@pytest.fixture
def home(tmp_path):
    write_config(tmp_path / "home")
    return tmp_path / "home"


@pytest.fixture
def world():
    return World()


@pytest.fixture
def twitter(world):
    with SimulatedTwitter(world) as simulator:
        yield simulator


@pytest.fixture
def mastodon(world):
    with SimulatedMastodon(world) as simulator:
        yield simulator


@pytest.fixture
def serve(home):
    """Starts a daemon in this process with the given configuration. Calling it again is a restart."""
    with ExitStack() as stack:

        def start(auth=True, **sections):
            stack.close()
            write_config(home, **sections)
            daemon = stack.enter_context(
                running_daemon(Home(home), load_settings(Home(home)), "127.0.0.1", 0, auth=auth)
            )
            api = Api(daemon.url)
            api.daemon, api.service = daemon, daemon.service
            stack.callback(api.session.close)
            return api

        yield start


@pytest.fixture
def api(twitter, mastodon, serve):
    return serve(platforms={"twitter": twitter, "mastodon": mastodon})


@pytest.fixture(scope="session")
def postgres():
    from tests.support.servers import Postgres

    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def broker():
    from tests.support.servers import Redis

    with Redis() as server:
        yield server


@pytest.fixture
def cluster(postgres, broker):
    """The section of the settings, with an empty database."""
    return {"database_url": postgres.new_database(), "broker_url": broker.url}


@pytest.fixture
def commands(home, pytestconfig):
    commands = Commands(home, forked=not pytestconfig.option.everything)
    yield commands
    commands.close()
