from contextlib import ExitStack

import pytest

from tests.platforms.test_registry import SIMULATED


@pytest.fixture
def serve_platform(world, serve):
    """Return a function that starts a platform's simulator and an unpaced daemon on it, and returns the API client."""
    with ExitStack() as stack:

        def start_daemon(platform_name):
            simulator = stack.enter_context(SIMULATED[platform_name][0](world))
            api = serve(platforms={platform_name: simulator.settings() | {"requests_per_second": 0}})
            api.simulator = simulator
            return api

        yield start_daemon
