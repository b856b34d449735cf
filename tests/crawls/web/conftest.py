import pytest

from tests.support.sites import LOOPBACK, Site


@pytest.fixture
def site():
    with Site() as site:
        yield site


@pytest.fixture
def other():
    with Site() as site:
        yield site


@pytest.fixture
def web(serve, twitter):
    """A daemon that may crawl loopback. `web.crawl` runs a website crawl with no pauses."""
    api = serve(web=LOOPBACK, platforms={"twitter": twitter})
    api.crawl = lambda *seeds, strategy="site", **options: api.run(
        "web", strategy, *seeds, options={"interval": 0} | options
    )
    return api
