"""`forget` finds an account in the responses that archive its profile without collecting it as an item."""

import json

import pytest

from apicrawler.demo.mastodon import SimulatedMastodon
from apicrawler.demo.simulator import json_answer
from apicrawler.platforms.pruning import ACCOUNT, pruned
from tests.archive.test_takedown import SIMULATORS, forget
from tests.support.archive import Archive

PROFILE_URLS = {
    "twitter": "https://x.com/synthetic_1",
    "mastodon": "https://mastodon.example/@synthetic_1",
    "bluesky": "https://bsky.app/profile/synthetic-1.bsky.example",
    "youtube": "https://www.youtube.com/@Synthetic_1",  # the API gives handles in lower case
    "flickr": "https://www.flickr.com/photos/synthetic_1",
    "facebook": "https://www.facebook.com/synthetic.1",
    "google_plus": "https://plus.google.com/+synthetic_1",
}
PROFILE_TEXTS = (b"synthetic_1", b"synthetic-1", b"synthetic.1", b"Synthetic account 1001", b"A simulated account")


def read_response_bodies(api, crawl_id):
    return b"".join(record.body for record in Archive(api.show(crawl_id)).responses)


def assert_account_is_removed(api, crawl_id, profile_url):
    assert any(text in read_response_bodies(api, crawl_id) for text in PROFILE_TEXTS)
    receipt = forget(api, profile_url)
    assert (receipt["status"], receipt["targets"]) == ("complete", ["account"])
    bodies = read_response_bodies(api, crawl_id)
    assert [text for text in (*PROFILE_TEXTS, b"Synthetic post") if text in bodies] == []


@pytest.mark.parametrize("post_count", [0, 2])
@pytest.mark.parametrize("platform", SIMULATORS)
def test_account_is_found_by_the_url_that_its_timeline_looked_up(platform, post_count, world, serve):
    world.fill(post_count, author=world.accounts[1])
    with SIMULATORS[platform](world) as simulator:
        api = serve(platforms={platform: simulator})
        # Mastodon would request a profile URL from the server that it names.
        target = "@synthetic_1" if platform == "mastodon" else PROFILE_URLS[platform]
        api.run(platform, "timeline", target, id="timeline")
        assert_account_is_removed(api, "timeline", PROFILE_URLS[platform])


def test_suspended_mastodon_account_is_found(world, serve):
    url = PROFILE_URLS["mastodon"]
    with SimulatedMastodon(world) as simulator:
        simulator.intercept = lambda _: json_answer({"id": "1", "acct": "synthetic_1", "url": url, "suspended": True})
        api = serve(platforms={"mastodon": simulator})
        api.run("mastodon", "timeline", "@synthetic_1", id="timeline")
        assert_account_is_removed(api, "timeline", url)


def test_facebook_page_without_posts_is_found_in_search_results(world, serve):
    results = json_answer({"data": [{"id": "1001", "name": "Synthetic account 1001"}]})
    with SIMULATORS["facebook"](world) as simulator:
        simulator.intercept = lambda call: results if call.path.endswith("/pages/search") else None
        api = serve(platforms={"facebook": simulator})
        api.run("facebook", "search", "helium", id="search")
        assert_account_is_removed(api, "search", "https://www.facebook.com/1001")


def test_flickr_lookup_without_nsid_is_pruned():
    body = json.dumps({"user": {"id": "1001@N01", "username": {"_content": "synthetic_1"}}, "stat": "ok"}).encode()
    assert pruned("flickr", body, lambda kind, name: (kind, name) == (ACCOUNT, "1001@N01")) == b'{"stat":"ok"}'
