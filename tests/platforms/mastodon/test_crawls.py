"""Crawls of simulated servers."""

import json
import time

import pytest

from apicrawler.demo.mastodon import SimulatedMastodon, status_id, status_uri
from apicrawler.demo.simulator import json_answer
from tests.support.archive import Archive, everything_in
from tests.support.daemons import gaps_of

LOOPBACK = {"allow_networks": ["127.0.0.0/8"]}


@pytest.fixture
def other(world):
    with SimulatedMastodon(world, token="the-other-servers-token") as simulator:
        yield simulator


@pytest.fixture
def anonymous(serve, mastodon):
    return serve(platforms={"mastodon": {"base_url": mastodon.base_url}}, web=LOOPBACK)


def holds(crawl, posts):
    return Archive(crawl).check().post_ids == sorted(map(status_uri, posts))


def test_an_account_is_followed_across_a_rename(api, world):
    author = world.accounts[0]
    posts = world.fill(3, author=author)
    crawl_id = api.create("mastodon", "timeline", "@synthetic_0", period="1s")
    api.wait_for_spiders(crawl_id, 1)
    author.handle, world.accounts[1].handle = "renamed", "synthetic_0"
    world.add(author=world.accounts[1])
    posts.append(world.add(author=author))
    api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] >= 4)
    assert holds(api.stop(crawl_id), posts)


@pytest.mark.parametrize("own_server_answers", [True, False])
def test_an_account_is_read_on_its_own_server_or_else_from_the_copy(serve, world, mastodon, other, own_server_answers):
    posts, target = world.fill(3, author=world.accounts[0]), "@synthetic_0@remote.example"
    mastodon.local_domain = other.local_domain = "remote.example"

    def as_copy(call):
        if call.path in ("/api/v1/accounts/lookup", "/api/v1/accounts/1000"):
            account = json.loads(mastodon.answer(call).body)
            return json_answer(account | {"acct": target[1:], "url": f"{other.origin}/@synthetic_0"})

    mastodon.intercept = as_copy
    other.intercept = lambda _: None if own_server_answers else json_answer({}, 404)
    api = serve(platforms={"mastodon": mastodon}, web=LOOPBACK)
    crawl = api.run("mastodon", "timeline", target, options={"include_non_public": True})
    assert holds(crawl, posts)
    assert gaps_of(crawl) == ([] if own_server_answers else [("remote_account", target)])
    assert other.calls[-1].path.endswith("/statuses") == own_server_answers
    assert not any("authorization" in call.headers for call in other.calls)


def test_a_named_server_falls_under_the_address_rule(api, other):
    [spider] = api.run("mastodon", "hashtag", "helium", options={"server": other.origin})["spiders"]
    assert (spider["status"], other.calls) == ("failed", [])
    assert "allow_networks" in spider["error"]


def test_a_post_that_two_servers_know_is_held_once(anonymous, world, other):
    posts = world.fill(5)
    crawl = anonymous.run("mastodon", "hashtag", "helium", options={"more_servers": [other.origin]})
    assert holds(crawl, posts)
    assert other.calls[-1].path == "/api/v1/timelines/tag/helium"


@pytest.mark.parametrize(
    ("access", "token", "closed"),
    [("disabled", True, True), ("authenticated", False, True), ("authenticated", True, False)],
)
def test_a_closed_feed_is_a_gap(serve, world, mastodon, access, token, closed):
    posts, mastodon.hashtag_feeds = world.fill(3), access
    api = serve(platforms={"mastodon": mastodon if token else {"base_url": mastodon.base_url}})
    crawl = api.run("mastodon", "hashtag", "helium")
    assert gaps_of(crawl) == [("feed_closed", "helium")] * closed
    assert holds(crawl, [] if closed else posts)


def test_a_server_that_wants_a_token_is_read_once_there_is_one(anonymous, serve, world, mastodon):
    posts, mastodon.wants_token = world.fill(3), True
    crawl = anonymous.run("mastodon", "hashtag", "helium")
    assert "tokens" in crawl["spiders"][0]["error"]
    api = serve(platforms={"mastodon": mastodon})
    crawl = api.wait(api.resume(crawl["id"]))
    assert holds(crawl, posts)
    assert mastodon.token.encode() not in everything_in(crawl["folder"])


def test_a_deep_thread_is_followed_and_a_wide_one_admits_the_cap(anonymous, world):
    began = time.time() - 1000
    deep, wide = [world.add(at=began)], world.add(at=began)
    for n in range(1, 65):
        deep.append(world.add(at=began + n, parent=deep[-1]))
        world.add(at=began + n, parent=wide)
    crawl = anonymous.run("mastodon", "comments", str(status_id(deep[0])))
    assert holds(crawl, deep)
    assert gaps_of(crawl) == []
    crawl = anonymous.run("mastodon", "comments", str(status_id(wide)))
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (61, [("result_cap", str(status_id(wide)))])


def test_private_posts_reach_no_file_even_when_they_fill_a_page(api, home, world, mastodon):
    mastodon.wants_token, author = True, world.accounts[0]
    public = world.fill(3, author=author)
    private = [world.add("hushhush", at=time.time() - 50 + n, author=author, public=False) for n in range(45)]
    crawl = api.run("mastodon", "timeline", "@synthetic_0")
    assert holds(crawl, public)
    assert set(gaps_of(crawl)) == {("non_public", "@synthetic_0")}
    assert b"hushhush" not in everything_in(home)
    assert sum("non-public posts" in str(record.fields) for record in Archive(crawl).responses) == 2
    assert holds(
        api.run("mastodon", "timeline", "@synthetic_0", options={"include_non_public": True}), public + private
    )


def test_search_is_refused_without_a_token(anonymous, mastodon):
    reply = anonymous.call("POST", "/crawls", {"platform": "mastodon", "strategy": "search", "parameters": ["helium"]})
    assert (reply.status_code, mastodon.calls) == (400, [])
    assert "hashtag" in reply.json()[1]["message"]


def test_a_missing_account_is_noted_and_the_others_go_on(api):
    crawl = api.run("mastodon", "users", "@nobody", "nobody", "@synthetic_1")
    assert sorted(gaps_of(crawl)) == [("not_found", "@nobody"), ("not_found", "nobody")]
    assert crawl["statistics"]["total_items"] == 1


@pytest.mark.parametrize(("strategy", "more"), [("hashtag", {}), ("comments", {"include_non_public": True})])
def test_posts_that_the_option_authors_leaves_out_reach_no_file(api, world, mastodon, home, strategy, more):
    shy, other = world.accounts[:2]
    root = world.add(at=time.time() - 900, author=shy)
    kept = world.add(at=time.time() - 800, author=other, parent=root)
    left_out = [root, *(world.add(at=time.time() - 700 + n, author=shy, parent=root) for n in range(45))]

    def with_noindex(call):
        answer, name = mastodon.answer(call), f'"acct": "{shy.handle}"'.encode()
        answer.body = answer.body.replace(name, name + b', "noindex": true')
        return answer

    mastodon.intercept = with_noindex
    target = "helium" if strategy == "hashtag" else str(status_id(root))
    crawl = api.run("mastodon", strategy, target, options={"authors": "not_opted_out", **more})
    assert (holds(crawl, [kept]), set(gaps_of(crawl))) == (True, {("author_opted_out", target)})
    written = everything_in(home)
    assert [post.number for post in [kept, *left_out] if post.text.encode() in written] == [kept.number]
    assert any(
        "opted-out authors" in record.fields.get("APICrawler-Redacted", "") for record in Archive(crawl).responses
    )
