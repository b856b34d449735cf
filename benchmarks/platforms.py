"""The other platforms, at two sizes. Their simulators are slow, so our CPU time counts here, not the wall time."""

import json
import math
import random
import shutil
import string
import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from apicrawler.dates import DAY, utc
from apicrawler.demo import bluesky, facebook, flickr, mastodon, youtube
from apicrawler.demo.simulator import Simulator
from apicrawler.demo.world import World
from benchmarks.growth import is_chosen, print_head, print_row, sizes
from benchmarks.ours import by_command, count_lines
from benchmarks.timing import Cost, expect

POSTS = 1500
_POSTS_AN_ACCOUNT = 500  # Facebook lists only 600 a year

#: Offers a world's posts. Gives the crawl that collects them all, and its settings.
Source = Callable[[World, Path], AbstractContextManager[tuple[dict[str, Any], dict[str, str]]]]


def _world(count: int) -> World:
    """Posts of about 250 characters, each with a tag and a link."""
    world, chance = World(accounts=math.ceil(count / _POSTS_AN_ACCOUNT)), random.Random(11)
    words = ["".join(chance.choices(string.ascii_lowercase + "éñ", k=chance.randint(2, 9))) for _ in range(3000)]
    for post in world.fill(count, seconds=5 * DAY):
        post.text += " " + " ".join(chance.choices(words, k=chance.randint(5, 50)))
    return world


def _accounts(world: World) -> list[str]:
    return [account.handle for account in world.accounts]


@contextmanager
def _simulated(
    platform: str,
    simulate: Callable[[World], Simulator],
    strategy: str,
    targets: Callable[[World], list[str]],
    world: World,
    _: Path,
) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    with simulate(world) as simulator:
        simulator.calls = None
        section = simulator.settings() | {"requests_per_second": 0}
        spec = {"platform": platform, "strategy": strategy, "parameters": targets(world)}
        yield spec, {"APICRAWLER_PLATFORMS": json.dumps({platform: section})}


def _mastodon(world: World) -> Simulator:
    simulator = mastodon.SimulatedMastodon(world)
    simulator.window.calls = 10**6
    return simulator


@contextmanager
def _takeout(world: World, folder: Path) -> Iterator[tuple[dict[str, Any], dict[str, str]]]:
    with zipfile.ZipFile(path := folder / "takeout.zip", "w", zipfile.ZIP_DEFLATED) as export:
        for post in world.posts:
            document = {
                "url": f"https://plus.google.com/{post.author.number}/posts/P{post.number}",
                "author": {"resourceName": f"users/{post.author.number}", "displayName": post.author.handle},
                "creationTime": f"{utc(post.time):%Y-%m-%d %H:%M:%S%z}",
                "content": f'{post.text}<br><a href="{post.links[0]}">a link</a>',
                "postAcl": {"visibleToStandardAcl": {"circles": [{"type": "CIRCLE_TYPE_PUBLIC"}]}},
            }
            export.writestr(f"Takeout/Google+ Stream/Posts/{post.number}.json", json.dumps(document, indent=2))
    yield {"platform": "google_plus", "strategy": "takeout", "parameters": [str(path)]}, {}


SOURCES: dict[str, Source] = {
    "Bluesky, `search`": partial(_simulated, "bluesky", bluesky.SimulatedBluesky, "search", lambda _: ["helium"]),
    "Mastodon, `hashtag`": partial(_simulated, "mastodon", _mastodon, "hashtag", lambda _: ["helium"]),
    "YouTube, `timeline`": partial(
        _simulated, "youtube", youtube.SimulatedYouTube, "timeline", lambda w: [f"@{name}" for name in _accounts(w)]
    ),
    "Flickr, `search`": partial(_simulated, "flickr", flickr.SimulatedFlickr, "search", lambda _: ["helium"]),
    "Facebook, `timeline`": partial(
        _simulated, "facebook", facebook.SimulatedFacebook, "timeline", lambda w: [str(a.number) for a in w.accounts]
    ),
    "Google+, `takeout`": _takeout,
}


def _crawl(source: Source, world: World, folder: Path) -> Cost:
    folder.mkdir()
    with source(world, folder) as (spec, settings):
        cost, crawl = by_command(spec, settings, folder)
    files, posts = Path(crawl["folder"]), len(world.posts)
    replies = sum(count_lines(files, "*.warc.gz", b"WARC-Type: %s\r\n" % kind) for kind in (b"response", b"resource"))
    expect("replies in the WARC", replies, max(crawl["statistics"]["total_responses"], 1))
    expect("posts", count_lines(files, "*.nq.gz", b"<http://rdfs.org/sioc/ns#Post>"), posts)
    expect("outlinks", count_lines(files, "*.outlinks.tsv.gz", b"https://example.org/helium/"), posts)
    shutil.rmtree(folder)
    return cost


def run(scratch: Path, runs: int, scale: float) -> None:
    counts = sizes(POSTS, scale)
    worlds = list(map(_world, counts))
    print_head(f"Posts of the other platforms, medians of {runs}", counts)
    for name in filter(is_chosen, SOURCES):
        costs = [[_crawl(SOURCES[name], world, scratch / "run") for _ in range(runs)] for world in worlds]
        print_row(name, counts, [Cost(*map(median, zip(*its_costs, strict=True))) for its_costs in costs])
