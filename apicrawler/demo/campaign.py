"""The demo's platforms and its example campaign."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from apicrawler.config import Platforms, Settings
from apicrawler.demo.bluesky import SimulatedBluesky
from apicrawler.demo.facebook import SimulatedFacebook
from apicrawler.demo.flickr import SimulatedFlickr
from apicrawler.demo.google_plus import SimulatedGooglePlus
from apicrawler.demo.mastodon import SimulatedMastodon
from apicrawler.demo.simulator import Simulator
from apicrawler.demo.twitter import SimulatedTwitter
from apicrawler.demo.world import lively_world
from apicrawler.demo.youtube import SimulatedYouTube


def _crawl(platform: str, strategy: str, *parameters: str, period: str | None = "30s") -> dict[str, Any]:
    fields = {"platform": platform, "strategy": strategy, "parameters": list(parameters)}
    return {"id": f"demo-{platform}-{strategy}", "campaign_id": "demo", **fields, "period": period, "max_items": 0}


CAMPAIGN = [
    _crawl("twitter", "search", "helium"),
    _crawl("twitter", "timeline", "@synthetic_1", "@synthetic_2", "@nobody"),
    _crawl("mastodon", "hashtag", "helium", "neon"),
    _crawl("bluesky", "search", "helium"),
    # The periods keep a whole day within each quota. YouTube's 100 searches would not last, so that one runs once.
    _crawl("youtube", "search", "helium", period=None),
    _crawl("youtube", "timeline", "@synthetic_1", period="2m"),
    _crawl("flickr", "search", "helium"),
    _crawl("facebook", "search", "helium", period="15m"),
    _crawl("google_plus", "search", "helium", period="5m"),
]


@contextmanager
def simulated_platforms() -> Iterator[Settings]:
    """Settings that lead only to simulators."""
    world = lively_world()
    simulators: dict[str, Simulator] = {
        "twitter": SimulatedTwitter(world),
        "mastodon": SimulatedMastodon(world),
        "bluesky": SimulatedBluesky(world),
        "youtube": SimulatedYouTube(world),
        "flickr": SimulatedFlickr(world),
        "facebook": SimulatedFacebook(world),
        "google_plus": SimulatedGooglePlus(world),
    }
    with ExitStack() as stack:
        for simulator in simulators.values():
            simulator.calls = None
            stack.enter_context(simulator)
        platforms = Platforms.model_validate({name: simulator.settings() for name, simulator in simulators.items()})
        # Not Settings(...), which would take real credentials and servers from the environment.
        yield Settings.model_construct(platforms=platforms)
