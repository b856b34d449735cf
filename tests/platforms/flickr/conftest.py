import pytest

from apicrawler.demo.flickr import SimulatedFlickr


@pytest.fixture
def flickr(world):
    with SimulatedFlickr(world) as simulator:
        yield simulator


@pytest.fixture
def api(serve, flickr):
    return serve(platforms={"flickr": flickr.settings() | {"requests_per_second": 0}})
