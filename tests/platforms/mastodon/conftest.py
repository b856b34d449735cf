import pytest

from apicrawler.demo.simulator import Window
from tests.support.by_hand import CrawlByHand


@pytest.fixture
def crawl(mastodon):
    """Runs spiders against the simulator, without a daemon or a rate limit."""
    mastodon.window = Window(10**6, 300)
    return CrawlByHand("mastodon", mastodon)
