"""What holds for every social platform."""

import time

import msgspec
import pytest

from apicrawler.config import Settings
from apicrawler.demo import bluesky, facebook, flickr, google_plus, mastodon, twitter, youtube
from apicrawler.model import Page, Post, Request
from apicrawler.platforms.base import CommentStrategy, PostOptions, Query
from apicrawler.platforms.registry import Registry
from apicrawler.platforms.replies import follow_replies
from tests.support.archive import Archive
from tests.support.daemons import configuration, gaps_of

FIVE = {"search", "timeline", "users", "posts", "comments"}
STRATEGIES = {
    "twitter": FIVE,
    "youtube": FIVE | {"playlist"},
    "flickr": FIVE | {"group"},
    "facebook": FIVE | {"ads"},
    "google_plus": FIVE - {"posts"} | {"takeout"},
    "bluesky": FIVE,
    "mastodon": FIVE | {"hashtag"},
}
#: Each platform's simulator, and how it names a post and an account.
SIMULATED = {
    "twitter": (twitter.SimulatedTwitter, twitter.post_id, lambda account: account.handle),
    "youtube": (youtube.SimulatedYouTube, youtube.video_id, youtube.channel_id),
    "flickr": (flickr.SimulatedFlickr, flickr.photo_id, flickr.nsid),
    "facebook": (facebook.SimulatedFacebook, facebook.post_id, lambda account: account.number),
    "google_plus": (google_plus.SimulatedGooglePlus, google_plus.activity_id, lambda account: account.number),
    "bluesky": (bluesky.SimulatedBluesky, bluesky.uri, bluesky.handle),
    "mastodon": (mastodon.SimulatedMastodon, mastodon.status_id, lambda account: account.handle),
}
# Ads have no comments, and an export brings its own.
WITH_COMMENTS = [
    (name, strategy)
    for name, strategies in STRATEGIES.items()
    for strategy in sorted(strategies - {"users", "comments", "ads", "takeout"})
]


@pytest.fixture
def platforms():
    return Registry(Settings(**configuration()))


@pytest.fixture
def root(world):
    root = world.add(at=time.time() - 600, author=world.accounts[0])
    world.add("neon", at=time.time() - 500, author=world.accounts[1], parent=root)
    return root


def parameter(name, strategy, root):
    _, post_name, account_name = SIMULATED[name]
    post, account = str(post_name(root)), str(account_name(root.author))
    by_strategy = {"posts": post, "comments": post, "timeline": account, "users": account}
    return (by_strategy | {"playlist": "UU" + account[2:], "group": "helium"}).get(strategy, "helium")


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_platform_has_its_strategies(platforms, name):
    platform = platforms[name]
    assert (platform.name, set(platform.strategies)) == (name, STRATEGIES[name])
    assert isinstance(platform.strategies["comments"], CommentStrategy)


@pytest.mark.parametrize("name", STRATEGIES)
def test_first_requests_survive_a_round_trip_through_json(platforms, root, name):
    platform = platforms[name]
    for label in STRATEGIES[name] - {"takeout"}:
        strategy = platform.strategies[label]
        options = strategy.options(**({"countries": ["FR"]} if label == "ads" else {})).model_dump()
        query = Query([parameter(name, label, root)], options, time.time(), context=platform.context())
        requests = strategy.start(query).follow
        assert requests, label
        assert msgspec.json.decode(msgspec.json.encode(requests), type=list[Request]) == requests


@pytest.mark.parametrize(("name", "strategy"), WITH_COMMENTS)
def test_whatever_collects_posts_can_bring_their_replies(platforms, serve, world, root, name, strategy):
    assert issubclass(platforms[name].strategies[strategy].options, PostOptions)
    with SIMULATED[name][0](world) as simulator:
        api = serve(platforms={name: simulator.settings() | {"requests_per_second": 0}})
        crawl = api.run(name, strategy, parameter(name, strategy, root), options={"comments": True})
    admitted = [("partial_index", "helium")] if (name, strategy) == ("mastodon", "search") else []
    assert (len(Archive(crawl).check().posts), gaps_of(crawl)) == (2, admitted)


@pytest.mark.parametrize("name", ["twitter", "youtube", "bluesky"])
def test_replies_to_a_batch_of_posts_are_filed_under_each_post_s_target(platforms, world, name):
    ids = [str(SIMULATED[name][1](post)) for post in world.fill(2)]
    query, page = Query(ids, now=time.time()), Page()
    [request] = platforms[name].strategies["posts"].start(query).follow
    posts = [Post(one, f"urn:post:{one}", f"https://example.org/{one}") for one in reversed(ids)]
    follow_replies(platforms[name], page, posts, request, Query([], now=query.now))
    assert [(request.under, request.target) for request in page.follow] == [(post.url, post.id) for post in posts]
