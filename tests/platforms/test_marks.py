"""No platform's mark passes a post that was not collected."""

import json

import pytest

from apicrawler.dates import DAY
from apicrawler.demo import facebook, flickr, youtube
from apicrawler.demo.simulator import json_answer
from tests.platforms.test_registry import SIMULATED, STRATEGIES, parameter
from tests.support.by_hand import CrawlByHand
from tests.support.strategies import NOW

# Bluesky's search needs a login. Its marks are those of the other searches that are sliced by time.
INCREMENTAL = [
    (name, strategy)
    for name, strategies in STRATEGIES.items()
    for strategy in sorted(strategies - {"users", "posts", "takeout"})
    if (name, strategy) != ("bluesky", "search")
]


def missed(crawl, world, name, strategy, ages, end):
    """The posts that neither a spider which ends at `end` nor the next, which has no end, collects."""
    author = world.accounts[0]
    root = world.add(at=NOW - 6.5 * DAY, author=author)
    parent = root if strategy == "comments" else None
    posts = [world.add(at=NOW - age, author=author, parent=parent) for age in ages]
    target, options = parameter(name, strategy, root), {"countries": ["FR"]}
    items = crawl.spider(strategy, target, options=options, until=NOW - end).items
    crawl.now += 60
    items += crawl.spider(strategy, target, options=options).items
    texts = " ".join(f"{item.title} {item.text}" for item in items)
    return [post.number for post in posts if post.text not in texts]


@pytest.mark.parametrize(("name", "strategy"), INCREMENTAL)
@pytest.mark.parametrize(
    ("ages", "end"),
    [([6 * DAY - n * 900 for n in range(540)], 5.9 * DAY), ([900, 20, 8, 4], 10)],
    ids=["days ago", "seconds ago"],
)
def test_a_crawl_that_is_resumed_with_a_later_end_gets_what_the_old_end_dropped(world, name, strategy, ages, end):
    with SIMULATED[name][0](world) as simulator:
        assert missed(CrawlByHand(name, simulator), world, name, strategy, ages, end) == []


def test_so_does_a_photostream_that_hides_from_searches(world):
    with flickr.SimulatedFlickr(world) as simulator:
        simulator.unsearchable.add(world.accounts[0].number)
        ages = [6 * DAY - n * 900 for n in range(540)]
        assert missed(CrawlByHand("flickr", simulator), world, "flickr", "timeline", ages, 5.9 * DAY) == []


def test_a_flickr_search_that_ends_near_its_cap_is_not_believed(world):
    with flickr.SimulatedFlickr(world) as simulator:
        crawl = CrawlByHand("flickr", simulator)
        posts = world.fill(3600)

        def with_too_low_a_total(call):
            document = json.loads(simulator.answer(call).body)
            document["photos"]["pages"] = min(document["photos"]["pages"], 7)
            return json_answer(document)

        simulator.intercept = with_too_low_a_total
        assert {item.id for item in crawl.spider("search", "helium").items} == set(map(flickr.photo_id, posts))


def test_hidden_posts_count_towards_facebooks_cap(world):
    with facebook.SimulatedFacebook(world) as simulator:
        crawl = CrawlByHand("facebook", simulator)
        for post in world.fill(700, author=world.accounts[0])[::5]:
            post.public = False
        assert {gap.reason for gap in crawl.spider("timeline", "1000").gaps} == {"non_public", "result_cap"}


def test_videos_after_a_fixed_end_are_not_looked_up_on_a_repeat(world):
    author = world.accounts[0]
    with youtube.SimulatedYouTube(world) as simulator:
        crawl = CrawlByHand("youtube", simulator)
        world.fill(200, seconds=4 * DAY, author=author)
        crawl.spider("timeline", youtube.channel_id(author), until=NOW - DAY)
        simulator.calls.clear()
        assert crawl.spider("timeline", youtube.channel_id(author), until=NOW - DAY).items == []
        assert not any(call.path.endswith("/videos") for call in simulator.calls)
