import pytest

from apicrawler.demo.youtube import SimulatedYouTube


@pytest.fixture
def youtube(world):
    with SimulatedYouTube(world, key="MARKER-youtube-key") as simulator:
        yield simulator


@pytest.fixture
def api(youtube, serve):
    return serve(platforms={"youtube": youtube})
