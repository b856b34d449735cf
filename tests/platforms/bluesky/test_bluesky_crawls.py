import json

import pytest

from apicrawler.demo.bluesky import did, handle, uri
from apicrawler.demo.simulator import Answer
from tests.support.archive import Archive
from tests.support.daemons import gaps_of
from tests.support.reference import recorded_json, recording, specification


def ids(crawl):
    return Archive(crawl).check().post_ids


@pytest.mark.parametrize("count", [10_500, pytest.param(25_000, marks=pytest.mark.slow)])
def test_a_search_past_the_cap_is_whole(start, world, count):
    world.fill(count)
    crawl = start().run("bluesky", "search", "helium")
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (count, [])


def test_hidden_posts_do_not_end_a_listing(start, world):
    posts = world.fill(350)
    for post in posts[100:300]:
        post.public = False
    assert ids(start().run("bluesky", "search", "helium")) == sorted(uri(post) for post in posts if post.public)


@pytest.mark.parametrize("strategy", ["search", "timeline"])
def test_a_repeat_fetches_only_what_is_new(start, world, bluesky, strategy):
    author, api = world.accounts[0], start()
    posts = world.fill(350, seconds=86400, author=author)
    crawl = api.create("bluesky", strategy, "helium" if strategy == "search" else handle(author), period="2s")
    api.wait_for_spiders(crawl, 1)
    author.handle = "renamed"
    posts.append(world.add(author=author))
    api.wait(crawl, lambda crawl: crawl["statistics"]["total_items"] == 351)
    api.wait_for_spiders(crawl, 2)
    stopped = api.stop(crawl)
    assert stopped["spiders"][1]["statistics"]["total_responses"] in (1, 2)  # a new hour brings a second look
    assert gaps_of({"spiders": stopped["spiders"][:2]}) == []


def test_comments_reach_any_depth_and_admit_what_is_hidden(start, world):
    chain = [world.add("neon")]
    for _ in range(25):
        chain.append(world.add(parent=chain[-1]))
    api, expected = start(), sorted(map(uri, chain))
    crawl = api.run("bluesky", "search", "neon", options={"comments": True})
    assert (ids(crawl), gaps_of(crawl)) == (expected, [])
    world.add(parent=chain[3], public=False)
    crawl = api.run("bluesky", "comments", uri(chain[0]))
    assert (ids(crawl), gaps_of(crawl)) == (expected, [("unavailable", uri(chain[0]))])


def test_look_ups_need_no_login_and_name_what_is_missing(start, world):
    posts, api = world.fill(30, author=world.accounts[0]), start(identifier="", app_password="")
    world.accounts[0].protected = True
    urls = [f"https://bsky.app/profile/{handle(post.author)}/post/{uri(post).rpartition('/')[2]}" for post in posts]
    crawl = api.run("bluesky", "posts", *urls, urls[0] + "x")
    assert (ids(crawl), gaps_of(crawl)) == (sorted(map(uri, posts)), [("not_found", urls[0] + "x")])
    crawl = api.run("bluesky", "users", f"@{handle(world.accounts[0])}", did(world.accounts[1]), "gone.example")
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (2, [("not_found", "gone.example")])
    assert Archive(crawl).check().nquads.count(b'"!no-unauthenticated"') == 1
    reply = api.call("POST", "/crawls", {"platform": "bluesky", "strategy": "search", "parameters": ["helium"]})
    assert reply.status_code == 400
    assert "needs a login" in reply.text


@pytest.mark.parametrize("name", ["unusual_posts", "search_posts", "author_feed", "post_thread"])
def test_recordings_come_out_whole(start, bluesky, name):
    document = recorded_json("bluesky", name)

    def replay(call):
        if call.method == "GET":
            return Answer(b'{"posts":[],"feed":[]}' if "cursor" in call.query else recording("bluesky", name))

    bluesky.intercept = replay
    if "thread" in document:
        strategy, target, count = "comments", document["thread"]["post"]["uri"], 2
    elif "feed" in document:
        strategy, target, count = "timeline", "did:plc:abc", 50
    else:
        strategy, target, count = "search", "any", len(document["posts"])
    crawl = start().run("bluesky", strategy, target)
    archive = Archive(crawl).check(thoroughly=name == "unusual_posts")
    assert (len(archive.posts), gaps_of(crawl)) == (count, [])
    found = {archive.values(iri, "sioc:id")[0]: iri for iri in archive.posts}
    for view in document.get("posts", []):
        assert "".join(archive.values(found[view["uri"]], "sioc:content")) == view["record"]["text"]


def conforms(value, schema, lexicon):
    kind = schema["type"]
    if kind in ("ref", "union"):
        name, _, part = (schema["ref"] if kind == "ref" else value["$type"]).partition("#")
        conforms(value, specification("bluesky", name or lexicon)["defs"][part or "main"], name or lexicon)
    elif kind in ("object", "params"):
        assert set(schema.get("required", [])) <= set(value) - {"$type"} <= set(schema["properties"])
        for name in set(value) - {"$type"}:
            conforms(value[name], schema["properties"][name], lexicon)
    elif kind == "array":
        assert len(value) <= schema.get("maxLength", len(value))
        for item in value:
            conforms(item, schema["items"], lexicon)
    elif kind == "integer":
        assert schema.get("minimum", 0) <= int(value) <= schema.get("maximum", int(value))
    elif kind == "string":
        assert isinstance(value, str)


def test_calls_and_simulated_replies_follow_the_lexicons(start, world, bluesky):
    root, api = world.add(), start()
    world.add(parent=root)
    account = handle(root.author)
    for strategy, target in [("search", "helium"), ("timeline", account), ("users", account), ("posts", uri(root))]:
        api.run("bluesky", strategy, target, options={} if strategy == "users" else {"comments": True})
    reads = [call for call in bluesky.calls if call.method == "GET"]
    assert len({call.path for call in reads}) == 7
    for call in reads:
        name = call.path.removeprefix("/xrpc/")
        main = specification("bluesky", name)["defs"]["main"]
        lists = {key: call.lists[key] for key in ("uris", "actors") if key in call.lists}
        conforms(call.query | lists, main["parameters"], name)
        conforms(json.loads(bluesky.answer(call).body), main["output"]["schema"], name)
