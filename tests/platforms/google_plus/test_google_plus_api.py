import json
import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.cli.checking import check
from apicrawler.config import GooglePlusSettings
from apicrawler.demo.google import error
from apicrawler.demo.google_plus import SimulatedGooglePlus, activity_id
from apicrawler.demo.simulator import Answer
from apicrawler.errors import BadCredential, GiveUp, Retry, Skip, Wait
from apicrawler.home import Home
from apicrawler.platforms.google_plus import GooglePlus
from apicrawler.platforms.google_plus.exported import without_private_audience
from tests.support.archive import Archive, everything_in
from tests.support.daemons import NOWHERE, gaps_of, write_config
from tests.support.reference import recorded_json, recording, specification
from tests.support.strategies import reply, start

PLUS = GooglePlus(GooglePlusSettings(base_url=NOWHERE))


@pytest.fixture
def plus(world):
    with SimulatedGooglePlus(world) as simulator:
        yield simulator


@pytest.fixture
def api(plus, serve):
    return serve(platforms={"google_plus": plus})


def parse(strategy, target, response):
    return PLUS.strategies[strategy].parse(start(PLUS, strategy, target).follow[0], response)


@pytest.mark.parametrize(
    ("strategy", "target", "name", "items", "link"),
    [
        ("search", "spring", "activities_search", 2, "2013/04/spring-social-twitter-setup.html"),
        ("timeline", "1", "activities_search", 2, "spring-logo.jpg"),
        ("users", "+GabrielAxel", "person", 1, "www.gabiaxel.com/"),
        ("comments", "z12", "comments_list", 2, None),
    ],
)
def test_recordings_reach_the_files(api, plus, strategy, target, name, items, link):
    first, last = Answer(recording("google_plus", name)), Answer(b'{"kind": "plus#activityFeed"}')
    plus.intercept = lambda call: last if "pageToken" in call.query else first
    crawl = api.run("google_plus", strategy, target)
    archive = Archive(crawl).check()
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (items, [])
    assert any(url.endswith(link) for url, _ in archive.outlinks) if link else b"I'm exploring" in archive.nquads


def test_a_share_with_words_is_a_quote():
    activity = recorded_json("google_plus", "activity") | {"verb": "share", "annotation": "Look &amp; see"}
    (post,) = parse("search", "a", reply({"kind": "", "items": [activity]})).items
    assert post.text == "Look & see"
    assert post.quotes.text.startswith("Spring Social Google")
    assert "http://gabiaxel.github.io/spring-social-google-reference/" in post.links


def test_collections_are_whole_and_keep_to_the_specification(api, plus, world, home):
    spec, author = specification("google_plus", "plus.v1"), world.accounts[0]
    posts = world.fill(130, author=author)
    for _ in range(510):
        world.add(parent=posts[0])
    for strategy, target, options, count in [
        ("search", "helium", {"comments": True}, 640),
        ("timeline", f"+{author.handle}", {}, 130),
        ("comments", activity_id(posts[0]), {}, 510),
        ("users", str(author.number), {}, 0),
    ]:
        crawl = api.run("google_plus", strategy, target, options=options)
        found = Archive(crawl).check().posts
        assert (len(found), len(set(found)), gaps_of(crawl)) == (count, count, [])
    assert plus.key.encode() not in everything_in(home / "data") + everything_in(home / "logs")

    def closed(schema):
        if "$ref" in schema:
            return closed(spec["schemas"][schema["$ref"]])
        fields = {name: closed(field) for name, field in schema.get("properties", {}).items()}
        items = {"items": closed(schema["items"])} if "items" in schema else {}
        return {"type": schema["type"], "properties": fields, "additionalProperties": False, **items}

    methods = [method for resource in spec["resources"].values() for method in resource["methods"].values()]
    for call in plus.calls:
        (method,) = [m for m in methods if re.fullmatch(re.sub("{.*?}", "[^/]+", "/plus/v1/" + m["path"]), call.path)]
        for name, value in call.query.items():
            rule = (spec["parameters"] | method["parameters"])[name]
            assert value in rule.get("enum", [value])
            assert "maximum" not in rule or int(value) <= int(rule["maximum"])
        jsonschema.validate(json.loads(plus.answer(call).body), closed(method["response"]))


def test_comments_that_the_replay_lacks_are_a_gap(api, plus, world):
    world.add(parent=world.add())
    empty_feed = Answer(b'{"kind": "plus#commentFeed"}')
    plus.intercept = lambda call: empty_feed if call.path.endswith("/comments") else None
    crawl = api.run("google_plus", "search", "helium", options={"comments": True})
    assert gaps_of(crawl) == [("replies_missing", "helium")]


def test_photo_descriptions_are_alt_texts():
    attachments = [
        {"objectType": "photo", "content": "A balloon"},
        {"objectType": "article", "content": "The first words of a page"},
        {"objectType": "album", "thumbnails": [{"description": "A kite"}, {}]},
    ]
    feed = {"kind": "", "items": [{"id": "z1", "object": {"attachments": attachments}}]}
    assert parse("search", "a", reply(feed)).items[0].alt_texts == ["A balloon", "A kite"]


def test_takeout_post_has_alt_texts_and_poll_options():
    exported = {
        "activityId": "z1",
        "album": {"media": [{"description": "A balloon"}, {}]},
        "poll": {"choices": [{"description": "Helium"}, {"description": "Neon"}]},
    }
    request = start(PLUS, "takeout", "/export.zip").follow[0].but(step="post")
    (post,) = PLUS.strategies["takeout"].parse(request, reply(exported)).items
    assert (post.alt_texts, post.poll_options) == (["A balloon"], ["Helium", "Neon"])


def test_takeout_poll_keeps_counts_without_voters():
    choice = {"voteCount": "1", "votes": [{"voter": {"displayName": "Synthetic voter"}}]}
    body = json.dumps({"postAcl": {"isPublic": True}, "poll": {"choices": [choice, choice]}}).encode()
    assert json.loads(without_private_audience(body))["poll"] == {"choices": [{"voteCount": "1"}] * 2}


def test_a_repeat_stops_at_the_mark_and_follows_a_rename(api, plus, world):
    author = world.accounts[0]
    world.fill(250, seconds=86400, author=author)
    crawl_id = api.create("google_plus", "timeline", f"+{author.handle}", period="2s")
    api.wait_for_spiders(crawl_id, 1)
    author.handle = "renamed"
    world.add(author=author)
    crawl = api.wait(crawl_id, lambda crawl: crawl["statistics"]["total_items"] == 251)
    assert [spider["statistics"]["total_responses"] for spider in crawl["spiders"][:2]] == [4, 1]


@pytest.mark.parametrize(
    ("status", "reason", "message", "setback"),
    [
        (400, "keyInvalid", "", BadCredential),
        (403, "accessNotConfigured", "Legacy People API has not been used in project", BadCredential),
        (403, "dailyLimitExceeded", "", Wait),
        (403, "userRateLimitExceeded", "", Wait),
        (403, "forbidden", "", Skip),
        (404, "notFound", "", Skip),
        (400, "invalid", "", GiveUp),
        (503, "backendError", "", Retry),
        (200, "notAFeed", "", Retry),
    ],
)
def test_errors(status, reason, message, setback):
    with pytest.raises(setback):
        parse("search", "a", reply(error(status, reason, message).body, status))


def test_without_a_server_the_service_is_closed(serve):
    crawl = {"platform": "google_plus", "strategy": "search", "parameters": ["a"]}
    answer = serve(platforms={"google_plus": {}}).call("POST", "/crawls", crawl)
    assert answer.status_code == 400
    assert re.search("closed in 2019.*takeout", answer.text)


def test_a_replay_needs_no_key_and_leaks_nothing(serve, plus, home):
    limited = {"id": "z1", "object": {"content": "MARKER"}, "access": {"items": [{"type": "myCircles"}]}}
    feed = {"kind": "", "nextLink": "https://a.example/?key=MARKER&a=1", "items": [limited, {"id": "z2", "object": {}}]}
    plus.intercept = lambda call: Answer(json.dumps(feed).encode())
    crawl = serve(platforms={"google_plus": {"base_url": plus.base_url}}).run("google_plus", "search", "a")
    assert (Archive(crawl).check().post_ids, gaps_of(crawl)) == (["z2"], [("non_public", "a")])
    assert "key" not in plus.calls[0].query
    assert b"MARKER" not in everything_in(home)


@given(st.text("abcXYZ019-_", min_size=1), st.text(), st.booleans())
def test_only_the_echoed_key_is_scrubbed(key, text, escaped):
    body = json.dumps({"selfLink": f"https://a.example/?a=1&key={key}&b=2", "title": f"{text}?key=1"})
    body = body.replace("&", "\\u0026").replace("=", "\\u003d") if escaped else body
    scrubbed = json.loads(PLUS.scrub(body.encode()))
    assert scrubbed == {"selfLink": "https://a.example/?a=1&key=REDACTED&b=2", "title": f"{text}?key=1"}


def test_targets_as_people_paste_them():
    account, post = PLUS.strategies["users"].check, PLUS.strategies["comments"].check
    for target in ("+Name", "@Name", "Name", "plus.google.com/%2BName", "https://plus.google.com/u/0/+Name/posts?a=b"):
        assert account(target) == "+Name"
    assert account("https://plus.google.com/123/about") == "123"
    assert post("https://www.googleapis.com/plus/v1/activities/z12a/comments") == "z12a"
    for target in ("a/b", "..", "https://plus.google.com/communities/1", "https://example.org/+Name"):
        with pytest.raises(ValueError, match="expected"):
            account(target)
    with pytest.raises(ValueError, match="permalink"):
        post("https://plus.google.com/1/posts/Abc")


def test_check_tries_the_key(plus, home, capsys):
    write_config(home, platforms={"google_plus": plus})
    assert check(Home(home)) == 0
    plus.key = "another"
    assert check(Home(home)) == 1
    assert "Check api_key" in capsys.readouterr().out
