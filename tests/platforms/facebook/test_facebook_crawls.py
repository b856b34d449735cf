import time

import pytest

from apicrawler.cli.checking import check
from apicrawler.dates import parse_date
from apicrawler.demo.facebook import SimulatedFacebook, error, field_names, post_id
from apicrawler.demo.simulator import Answer
from apicrawler.home import Home
from tests.support.archive import Archive, everything_in
from tests.support.daemons import gaps_of, write_config
from tests.support.reference import recording, specification


@pytest.fixture
def facebook(world):
    with SimulatedFacebook(world, "99|MarkerToken0123", "MarkerSecret0123") as simulator:
        yield simulator


@pytest.fixture
def api(facebook, serve):
    return serve(platforms={"facebook": facebook})


def ids(posts):
    return sorted(map(post_id, posts))


def test_search_collects_pages_posts_and_comments_once(api, world, facebook):
    posts = world.fill(600)
    comments = [world.add(parent=posts[0]) for _ in range(120)]
    comments.append(world.add(parent=comments[0]))
    facebook.heaviest_page = 30
    crawl = api.run("facebook", "search", "helium", options={"comments": True})
    assert Archive(crawl).check().post_ids == ids(posts + comments)
    assert gaps_of(crawl) == []
    assert [call.query["limit"] for call in facebook.calls if call.path.endswith("/comments")][:4] == [
        "100",
        "50",
        "25",
        "25",
    ]


def test_no_credential_survives_and_the_records_say_so(api, world, facebook, home):
    world.fill(130)
    crawl = api.run("facebook", "ads", "helium", options={"countries": ["fr"]})
    archive = Archive(crawl).check(thoroughly=True)
    assert len(archive.posts) == 130
    assert [record.fields["APICrawler-Redacted"] for record in archive.responses] == ["credentials"] * 2
    assert facebook.calls[1].query["ad_reached_countries"] == '["FR"]'
    assert "access_token" not in facebook.calls[1].query
    (home / "config" / "apicrawler.toml").unlink()
    written = everything_in(home)
    assert [secret for secret in ("MarkerToken", "MarkerSecret", facebook.proof) if secret.encode() in written] == []


@pytest.mark.parametrize(("options", "named"), [({}, "countries"), ({"countries": ["France"]}, "countries")])
def test_ads_need_countries(api, options, named):
    reply = api.call(
        "POST", "/crawls", {"platform": "facebook", "strategy": "ads", "parameters": ["a"], "options": options}
    )
    assert reply.status_code == 400
    assert f"options.{named}" in reply.text


def test_the_yearly_cap_is_admitted(api, world):
    posts = [world.add(at=parse_date("2020-06-01") + n * 3600, author=world.accounts[0]) for n in range(700)]
    crawl = api.run("facebook", "timeline", "1000", "@synthetic.1", "@nobody")
    assert Archive(crawl).post_ids == ids(posts[100:])
    assert sorted(gaps_of(crawl)) == [("not_found", "@nobody"), ("result_cap", "1000")]


def test_a_repeat_follows_the_id_and_fetches_only_what_is_new(api, world, facebook):
    page = world.accounts[0]
    posts = world.fill(150, seconds=150_000, author=page)
    crawl_id = api.create("facebook", "timeline", "@synthetic.0", period="1s")
    api.wait_for_spiders(crawl_id, 1)
    page.handle = "renamed"
    posts.append(world.add(author=page))
    api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 151)
    api.stop(crawl_id)
    assert Archive(api.wait(crawl_id)).post_ids == ids(posts)
    assert int(facebook.calls[4].query["since"]) > time.time() - 2000


def test_what_is_not_public_is_kept_only_on_request(api, world, home):
    shown, draft = world.add(author=world.accounts[0]), world.add("hushhush", author=world.accounts[0], public=False)
    world.add("hushhush", parent=world.add("hushhush", parent=shown, public=False))
    world.add("hushhush", parent=draft)
    for strategy, *targets in (["timeline", "1000"], ["comments", post_id(shown), post_id(draft)]):
        crawl = api.run("facebook", strategy, *targets, options={"comments": True})
        assert Archive(crawl).post_ids == ids([shown])
        assert {reason for reason, _ in gaps_of(crawl)} == {"non_public"}
    assert b"hushhush" not in everything_in(home)
    crawl = api.run("facebook", "timeline", "1000", options={"comments": True, "include_non_public": True})
    assert len(Archive(crawl).posts) == 5


def test_two_posts_of_one_named_page(api, world):
    posts = world.fill(2, author=world.accounts[0])
    crawl = api.run("facebook", "posts", *(f"facebook.com/synthetic.0/posts/{post.number}" for post in posts))
    assert Archive(crawl).check().post_ids == ids(posts)


@pytest.mark.parametrize(
    ("strategy", "target", "replies", "items"),
    [
        ("users", "facebookapp", ["page"], 1),
        ("posts", "1_2", ["post"], 1),
        ("timeline", "4", ["page", "page_feed_page1", "empty_page_with_next", "posts_time_paging"], 10),
        ("comments", "1_2", ["post", "comments_page1", "comments_last_page"], 16),
        ("search", "facebook", ["pages_search", "page_feed_page1"], 5),
        ("ads", "zuckerberg", ["ads_archive"], 1),
    ],
)
def test_recordings_become_checked_files(api, facebook, strategy, target, replies, items):
    bodies = iter([recording("facebook", name) for name in replies])
    facebook.intercept = lambda _: Answer(next(bodies, b'{"data": []}'))
    crawl = api.run("facebook", strategy, target, options={"countries": ["US"]} if strategy == "ads" else {})
    assert bool(Archive(crawl).check().outlinks) == (strategy != "posts")  # that recording has no link
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (items, [])


def test_calls_and_replies_fit_the_specification(api, world, facebook):
    specs = {name: specification("facebook", name) for name in ("Page", "PagePost", "Comment")}
    world.add(parent=world.add(author=world.accounts[0]))
    api.run("facebook", "timeline", "1000", options={"comments": True})
    for call, node, owner in zip(facebook.calls, specs, [None, "Page", "PagePost"], strict=True):
        known = {f["name"] for f in specs[node]["fields"]} | {edge.get("endpoint") for edge in specs[node]["apis"]}
        assert set(field_names(call.query["fields"])) <= known
        if owner:
            edge = next(
                e for e in specs[owner]["apis"] if e["method"] == "GET" and call.path.endswith(f"/{e.get('endpoint')}")
            )
            assert call.query.keys() - {"fields", "limit", "summary", "appsecret_proof"} <= {
                p["name"] for p in edge["params"]
            }


@pytest.mark.parametrize(
    ("change", "said"), [({}, "OK"), ({"access_token": "no"}, "190"), ({"app_secret": "no"}, "proof")]
)
def test_check(facebook, home, capsys, change, said):
    write_config(home, platforms={"facebook": facebook.settings() | change})
    assert check(Home(home)) == bool(change)
    assert said in capsys.readouterr().out


@pytest.mark.parametrize("strategy", ["timeline", "comments", "ads"])
def test_a_resume_collects_the_rest_after_its_cursor_has_gone_stale(api, world, strategy):
    root = world.add(at=time.time() - 86400, author=world.accounts[0])
    parent = root if strategy == "comments" else None
    posts = [root, *(world.add(at=root.time + 60 * n, author=root.author, parent=parent) for n in range(1, 301))]
    target = {"timeline": "1000", "comments": post_id(root), "ads": "helium"}[strategy]
    options = {"countries": ["FR"]} if strategy == "ads" else {}
    crawl = api.run("facebook", strategy, target, max_items=150, options=options)
    collected = set(Archive(crawl).post_ids)
    is_collected = {post.number: bool({post_id(post), str(post.number)} & collected) for post in posts[1:]}
    world.posts[:] = [post for post in world.posts if not is_collected.get(post.number)]  # the cursor names one
    assert api.call("POST", f"/resume/{crawl['id']}", {"max_items": 0}).ok
    crawl = api.wait(crawl["id"])
    assert (crawl["stop_reason"], gaps_of(crawl)) == ("ended", [])
    assert len(Archive(crawl).check().post_ids) == len(posts)


def test_posts_that_are_read_again_do_not_count_towards_the_yearly_cap(api, world, facebook):
    posts = world.fill(400, author=world.accounts[0])
    facebook.intercept = lambda call: error(2642, "Invalid cursors values") if len(facebook.calls) == 5 else None
    crawl = api.run("facebook", "timeline", "1000")
    assert (Archive(crawl).post_ids, gaps_of(crawl)) == (ids(posts), [])
    assert len(facebook.calls) == 1 + 4 + 4


def test_cursors_that_are_always_refused_are_admitted(api, world, facebook):
    world.fill(150, author=world.accounts[0])
    facebook.intercept = lambda call: error(100, "The cursor is not valid") if "after" in call.query else None
    crawl = api.run("facebook", "timeline", "1000")
    assert (crawl["stop_reason"], gaps_of(crawl)) == ("failed", [("failed", "1000")])
    assert len(facebook.calls) == 1 + 4 * 2
