import pytest

from apicrawler.demo.bluesky import SimulatedBluesky


@pytest.fixture
def bluesky(world):
    with SimulatedBluesky(world) as simulator:
        yield simulator


@pytest.fixture
def start(bluesky, serve):
    """Starts, or restarts, a daemon with these changes to the simulator's settings."""
    return lambda **changes: serve(platforms={"bluesky": bluesky.settings() | changes})
