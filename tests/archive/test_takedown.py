"""`forget`: what is asked for is nowhere afterwards, and all else remains."""

import json
import signal
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

from apicrawler.config import Settings
from apicrawler.demo.bluesky import SimulatedBluesky
from apicrawler.demo.facebook import SimulatedFacebook
from apicrawler.demo.flickr import SimulatedFlickr
from apicrawler.demo.google_plus import SimulatedGooglePlus
from apicrawler.demo.mastodon import SimulatedMastodon
from apicrawler.demo.simulator import Answer
from apicrawler.demo.twitter import SimulatedTwitter
from apicrawler.demo.youtube import SimulatedYouTube
from apicrawler.platforms.base import Platform
from apicrawler.platforms.pruning import ACCOUNT, POST, pruned
from apicrawler.platforms.registry import Registry
from tests.support.archive import Archive, everything_in, full
from tests.support.daemons import eventually, gaps_of, write_config
from tests.support.results import posted
from tests.support.sites import LOOPBACK, Site, html

MARKER, SECOND = "xyzzyplugh", "frobnitzquux"
KEYWORDS = {"method": "keywords", "items": ["link"]}
SIMULATORS = {
    "twitter": SimulatedTwitter,
    "mastodon": SimulatedMastodon,
    "bluesky": SimulatedBluesky,
    "youtube": SimulatedYouTube,
    "flickr": SimulatedFlickr,
    "facebook": SimulatedFacebook,
    "google_plus": SimulatedGooglePlus,
}


def zipped(home):
    content = []
    for path in home.rglob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            content += map(archive.read, archive.namelist())
    return b"".join(content)


def holds(home, text):
    """Reads a copy: closing the database's file in the daemon's own process would drop SQLite's locks on it."""
    with tempfile.TemporaryDirectory() as copy:
        subprocess.run(["cp", "-R", home, copy], check=False)  # a draft may vanish meanwhile
        assert list(Path(copy).rglob("*.warc.gz"))
        return text.encode() in everything_in(copy) + zipped(Path(copy))


def forget(api, *urls, yes=True):
    reply = api.call("POST", "/forget", {"urls": urls, "yes": yes})
    assert reply.status_code == 200, reply.text
    return reply.json()


def post_with(archive, text):
    return next(q.subject.value for q in archive.quads if text in q.object.value and q.subject.value in archive.posts)


def settled(api):
    eventually(lambda: not any(api.call("POST", "/outputs/deliver").json()[0]["backlog"].values()))


@pytest.mark.parametrize("platform", SIMULATORS)
def test_a_post_and_an_account_go_and_stay_out(platform, world, serve, home):
    posts = world.fill(10)
    posts[0].text += f" {MARKER}"
    for post in (posts[1], posts[6]):
        post.text += f" {SECOND}"
    with SIMULATORS[platform](world) as simulator:
        api = serve(platforms={platform: simulator})
        strategy = "hashtag" if platform == "mastodon" else "search"
        before = Archive(api.run(platform, strategy, "helium", id="first"))
        post, author = post_with(before, MARKER), before.values(post_with(before, SECOND), "sioc:has_creator")[0]
        others = {p for p in before.posts if p != post and before.values(p, "sioc:has_creator") != [author]}
        assert len(others) == 7

        receipt = forget(api, post, author)
        assert (receipt["status"], receipt["targets"]) == ("complete", ["post", "account"])
        after = Archive(api.show("first")).check()
        assert set(after.posts) == others
        assert [r.fields["WARC-Record-ID"] for r in after.records] == [
            r.fields["WARC-Record-ID"] for r in before.records
        ]
        assert any("takedown" in record.fields.get("APICrawler-Redacted", "") for record in after.responses)

        world.add(author=posts[1].author, at=posts[-1].time + 1).text += f" {SECOND}"
        assert set(Archive(api.run(platform, strategy, "helium")).check().posts) == others
    serve(platforms={})  # so that the store's files stand still
    assert not holds(home, MARKER)
    assert not holds(home, SECOND)


def test_a_page_goes_from_results_logs_and_the_store(serve, home, commands):
    api = serve(web=LOOPBACK)
    secret = Answer(f"<title>{MARKER}</title>{MARKER}".encode(), headers={"Content-Type": "text/html"})
    with Site() as site:
        site.pages = {"/": html("/a"), "/a": html("/gone", "/b"), "/gone": secret, "/b": html("/c"), "/c": html("/")}
        url, options = f"{site.origin}/gone", {"interval": 0}
        api.run("web", "site", site.origin, id="site", options=options, analysis=KEYWORDS)
        posted(api, "site")
        settled(api)
        assert forget(api, url, yes=False)["crawls"][0]["records"] == 1
        assert api.call("POST", "/forget", {"urls": [url, f"{url}/typo"], "yes": True}).status_code == 404
        assert holds(home, MARKER)
        assert url.encode() in zipped(home)

        assert forget(api, url)["status"] == "complete"
        settled(api)
        assert not holds(home, MARKER)
        assert url.encode() not in zipped(home) + everything_in(home / "logs")
        assert f"{site.origin}/b".encode() in zipped(home)
        assert api.call("GET", "/crawl/site/content", params={"url": url}).status_code == 404
        last = api.call("GET", "/crawl/site/content", params={"url": f"{site.origin}/c", "format": "binary"})
        assert last.content == site.pages["/c"].body
        asked = api.call("GET", "/sparql", params={"query": f"ASK {{ <{site.origin}/c> <{full('rdf:type')}> ?t }}"})
        assert asked.json()["boolean"]
        Archive(api.show("site")).check()
        verified = commands.run("verify")
        assert verified.returncode == 0, verified.stdout + verified.stderr

        again = api.run("web", "site", site.origin, options=options)
        assert site.fetched.count("/gone") == 1
        assert [reason for reason, _ in gaps_of(again)] == ["forgotten"]


KILLED = """
import os, signal, sys
from apicrawler.archive.takedown import traces
from apicrawler.cli.commands import app
traces.clean_tables = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
app(sys.argv[1:])
"""


def test_a_killed_takedown_is_finished_by_the_next(world, twitter, home, commands):
    world.fill(3)[1].text += f" {MARKER}"
    write_config(home, platforms={"twitter": twitter})
    assert commands.run("crawl", "twitter", "search", "helium").returncode == 0
    [folder] = {path.parent for path in home.rglob("*.warc.gz")}
    url = post_with(Archive({"folder": folder}), MARKER).replace("x.com/i/", "twitter.com/name/") + "?s=20"
    killed = subprocess.run([sys.executable, "-c", KILLED, "forget", url, "--yes", "--home", home], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert holds(home, MARKER)

    done = commands.run("forget", url, "--yes")
    assert done.returncode == 0, done.stderr
    assert not holds(home, MARKER)
    assert len(Archive({"folder": folder}).posts) == 2
    [receipt] = (home / "data" / "takedowns").iterdir()
    assert json.loads(receipt.read_text())["status"] == "complete"


def test_a_missing_warc_is_no_success(world, api):
    world.fill(3)[1].text += f" {MARKER}"
    first, second = (Archive(api.run("twitter", "search", "helium")) for _ in range(2))
    second.warcs[0].unlink()
    receipt = forget(api, post_with(first, MARKER))
    assert receipt["status"] == "unfinished"
    assert second.warcs[0].name in receipt["problems"][0]


def test_a_running_spider_is_no_success_until_it_is_stopped(serve, home):
    api = serve(web=LOOPBACK)
    with Site() as site:
        site.pages = {"/": html("/0", head=f"<title>{MARKER}</title>")}
        site.otherwise = lambda call: html(f"/{int(call.path[1:]) + 1}")
        api.create("web", "site", site.origin, id="site", options={"interval": 200})
        api.wait("site", lambda crawl: crawl["statistics"]["total_items"])
        assert "running" in forget(api, f"{site.origin}/")["problems"][0]
        api.stop("site")
    assert forget(api, f"{site.origin}/")["status"] == "complete"
    settled(api)
    assert not holds(home, MARKER)


def test_platform_without_takedown_rules_cannot_be_instantiated():
    methods = dict.fromkeys(Platform.__abstractmethods__ - {"takedown_rules"})
    with pytest.raises(TypeError, match="takedown_rules"):
        type("IncompletePlatform", (Platform,), methods)(None)


def test_unknown_platform_is_an_error_in_pruning():
    with pytest.raises(KeyError, match="unregistered"):
        pruned("unregistered", b"{}", lambda *_: True)


def test_takedown_tests_cover_every_platform():
    assert {*SIMULATORS, "web"} == set(Registry(Settings()))


def without(platform, reply, *forgotten):
    return json.loads(pruned(platform, json.dumps(reply).encode(), lambda *name: name in forgotten))


def test_x_loses_included_copies_reposts_and_their_media():
    quote = {"id": "3", "text": "look", "referenced_tweets": [{"type": "quoted", "id": "1"}]}
    repost = {"id": "2", "text": f"RT {MARKER}", "referenced_tweets": [{"type": "retweeted", "id": "1"}]}
    original = {"id": "1", "text": MARKER, "author_id": "3", "attachments": {"media_keys": ["m"]}}
    includes = {"tweets": [original], "media": [{"media_key": "m"}], "users": [{"id": "3", "username": "a"}]}
    assert without("twitter", {"data": [quote, repost], "includes": includes}, (ACCOUNT, "3")) == {
        "data": [quote],
        "includes": {"tweets": [], "media": [], "users": []},
    }


def test_mastodon_loses_boosts_and_quoted_copies():
    original = {"uri": "a", "content": MARKER}
    reply = [{"uri": "b", "reblog": original}, {"uri": "c", "quote": {"quoted_status": original}}]
    assert without("mastodon", reply, (POST, "a")) == [{"uri": "c", "quote": {}}]


def test_replies_outlive_their_youtube_comment_and_its_channel():
    replies = {"comments": [{"id": "b", "snippet": {"channelId": "C", "authorChannelId": {"value": "D"}}}]}
    first = {"id": "a", "snippet": {"textDisplay": MARKER, "authorChannelId": {"value": "C"}}}
    reply = {"items": [{"id": "a", "snippet": {"topLevelComment": first}, "replies": replies}]}
    assert without("youtube", reply, (ACCOUNT, "C")) == {
        "items": [{"id": "a", "snippet": {"topLevelComment": {"id": "a", "snippet": {}}}, "replies": replies}]
    }


def test_a_reply_that_was_cut_short_is_pruned_too():
    body = b'[{"uri": "a", "content": "x"}, {"uri": "b", "content": "cut sho'
    assert pruned("mastodon", body, lambda *name: name == (POST, "a")) == b'[{"uri":"b","content":"cut sho"}]'


@pytest.mark.parametrize("platform", ["bluesky", "youtube", "facebook"])
def test_replies_outlive_the_comment_that_they_answer(platform, world, serve, home):
    [post] = world.fill(1)
    comment = world.add("neon", at=post.time + 1, parent=post)
    comment.text += f" {MARKER}"
    world.add("neon", at=post.time + 2, parent=comment).text += f" {SECOND}"
    with SIMULATORS[platform](world) as simulator:
        api = serve(platforms={platform: simulator})
        strategy, target = ("timeline", str(post.author.number)) if platform == "facebook" else ("search", "helium")
        before = Archive(api.run(platform, strategy, target, id="first", options={"comments": True}))
    gone = post_with(before, MARKER)
    assert forget(api, gone)["problems"] == []
    assert set(Archive(api.show("first")).check().posts) | {gone} == set(before.posts)
    serve(platforms={})
    assert not holds(home, MARKER)
    assert holds(home, SECOND)
