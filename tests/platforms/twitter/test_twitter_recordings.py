"""Real replies, read by the strategies and served through the daemon."""

import html
import itertools
from datetime import datetime

import pytest

from apicrawler.config import TwitterSettings
from apicrawler.demo.simulator import Answer, json_answer
from apicrawler.platforms.twitter import Twitter
from tests.support.archive import Archive
from tests.support.daemons import gaps_of
from tests.support.reference import recorded_json, recording
from tests.support.strategies import reply, start

X = Twitter(TwitterSettings(bearer_token="the-bearer-token"))
POSTS = [
    ("search", "kpop", "search_recent_page"),
    ("search", "anything", "search_all_last_page"),
    ("timeline", "2351222345", "user_timeline_page"),
    ("posts", "1558553189766631429", "tweets_lookup_video"),
    ("comments", "1610692575752601600", "tweets_lookup_many_urls"),
]


def read(strategy, body, *targets):
    [request] = start(X, strategy, *targets).follow
    return X.strategies[strategy].parse(request, reply(body))


def expected_posts(name):
    """By id: the author's id, the date, the text and the links."""
    body = recorded_json("twitter", name)
    included = {tweet["id"]: tweet for tweet in body["includes"].get("tweets", [])}
    expected = {}
    for tweet in body["data"]:
        text, urls = tweet["text"], tweet.get("entities", {}).get("urls", [])
        for reference in tweet.get("referenced_tweets", []):
            if reference["type"] == "retweeted" and (original := included.get(reference["id"])):
                text = (text[: text.index(": ") + 2] if text.startswith("RT @") else "") + original["text"]
                urls = urls + original.get("entities", {}).get("urls", [])
        links = comparable(url.get("unwound_url", url["expanded_url"]) for url in urls)
        created = datetime.fromisoformat(tweet["created_at"])
        expected[tweet["id"]] = (tweet["author_id"], created, html.unescape(text), links)
    return expected


def comparable(links):
    """A bare host gains a slash, and hosts lose their capitals."""
    return {link.rstrip("/").lower() for link in links}


@pytest.mark.parametrize(("strategy", "target", "name"), POSTS)
def test_every_recorded_post_is_read(strategy, target, name):
    page = read(strategy, recording("twitter", name), target)
    assert {p.id: (p.author.id, p.created, p.text, comparable(p.links)) for p in page.items} == expected_posts(name)
    assert page.billed == {"posts": len(page.items)}
    assert [gap for gap in page.gaps if gap.reason != "out_of_reach"] == []


@pytest.mark.parametrize(("strategy", "target", "name"), POSTS)
def test_recordings_become_valid_files(api, twitter, strategy, target, name):
    bodies = itertools.chain([recording("twitter", name)], itertools.repeat(recording("twitter", "empty_page")))
    twitter.intercept = lambda call: Answer(next(bodies))
    archive = Archive(api.run("twitter", strategy, target)).check(thoroughly=name.endswith("_page"))
    assert archive.responses[0].body == recording("twitter", name)
    expected = expected_posts(name)
    assert archive.post_ids == sorted(expected)
    for post_id, (author, created, text, links) in expected.items():
        post = f"https://x.com/i/status/{post_id}"
        assert archive.values(post, "sioc:has_creator") == [f"https://x.com/i/user/{author}"]
        assert [datetime.fromisoformat(date) for date in archive.values(post, "dcterms:created")] == [created]
        assert archive.values(post, "sioc:content") == [text]
        assert comparable(archive.values(post, "sioc:links_to")) == links
        assert links <= comparable(url for url, source in archive.outlinks if source.endswith(f"/status/{post_id}"))


def test_recorded_profiles_become_valid_files(api, twitter):
    body = recorded_json("twitter", "users_lookup")
    twitter.intercept = lambda call: json_answer(body)
    crawl = api.run("twitter", "users", *(user["id"] for user in body["data"]))
    archive = Archive(crawl).check(thoroughly=True)
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (len({user["id"] for user in body["data"]}), [])
    for user in body["data"]:
        assert archive.values(f"https://x.com/i/user/{user['id']}", "sioc:name") == [user["username"]]


def test_an_unknown_name_is_a_gap_beside_the_others():
    page = read("users", recording("twitter", "users_by_partial_error"), "@potus", "@adljfhjsd")
    assert [(gap.reason, gap.target) for gap in page.gaps] == [("not_found", "@adljfhjsd")]
    assert page.learned["account:potus"] == "1349149096909668363"


def test_a_video_gives_its_preview_and_every_variant():
    body = recorded_json("twitter", "tweets_lookup_video")
    [video], [post] = body["includes"]["media"], read("posts", body, "1558553189766631429").items
    assert set(post.media) == {video["preview_image_url"], *(variant["url"] for variant in video["variants"])}


def test_both_vocabularies_read_alike():
    old = new = recording("twitter", "search_recent_page")
    for before, after in [
        ("tweets", "posts"),
        ("referenced_tweets", "referenced_posts"),
        ("retweet_count", "repost_count"),
    ]:
        assert f'"{before}"'.encode() in new
        new = new.replace(f'"{before}"'.encode(), f'"{after}"'.encode())
    assert read("search", new, "kpop") == read("search", old, "kpop")


@pytest.mark.parametrize("word", ["tweet", "post"])
def test_a_long_post_and_its_retweet_are_whole(word):
    note = {"text": "long &amp;lt; ?a=1&copy=2", "entities": {"urls": [{"expanded_url": "https://example.org/end"}]}}
    long = {"id": "1", "text": "lo…", f"note_{word}": note}
    retweet = {"id": "2", "text": "RT @a: l…", f"referenced_{word}s": [{"type": "retweeted", "id": "1"}]}
    page = read("search", {"data": [retweet, long], "includes": {f"{word}s": [long]}}, "long")
    assert [post.text for post in page.items] == ["RT @a: long &lt; ?a=1&copy=2", "long &lt; ?a=1&copy=2"]
    assert [post.links for post in page.items] == [["https://example.org/end"]] * 2
