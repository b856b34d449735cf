import json

from hypothesis import given
from hypothesis import strategies as st

from apicrawler.crawls.packages import fill

EVENT = {"package": "event", "id": "e", "blanks": {"terms": ["helium"], "hashtags": ["helium"]}}


def test_an_event_makes_several_crawls_and_names_what_it_left_out(api):
    planned = api.call("POST", "/crawls?dry_run=true", EVENT).json()
    assert api.get("/crawls") == []
    made = api.call("POST", "/crawls", EVENT | {"max_items": 7, "start_date": "2999-01-01"}).json()
    assert [crawl["id"] for crawl in made] == [crawl["id"] for crawl in planned]
    assert {"e-twitter", "e-hashtags"} <= {crawl["id"] for crawl in made}
    assert {crawl["max_items"] for crawl in made} == {7}
    left_out = {part["platform"]: part["reason"] for part in made[0]["package"]["left_out"]}
    assert "api_key" in left_out["youtube"] and "twitter" not in left_out


def test_all_or_none(api):
    api.create("mastodon", "hashtag", "a", id="e-hashtags")
    assert api.call("POST", "/crawls", EVENT).status_code == 409
    assert len(api.get("/crawls")) == 1


def test_every_shipped_package_can_be_filled_in(api):
    blanks = {
        "event": {"terms": "a", "websites": "http://127.0.0.1:1/"},
        "accounts": {"twitter": "@a", "mastodon": "@a"},
        "website": {"urls": "http://127.0.0.1:1/", "depth": 0},
        "front-pages": {"urls": "http://127.0.0.1:1/"},
    }
    assert {package["name"]: package["error"] for package in api.get("/packages")} == dict.fromkeys(blanks)
    reply = api.call("POST", "/crawls?dry_run=1", [{"package": name, "blanks": its} for name, its in blanks.items()])
    assert reply.status_code == 200, reply.text
    assert {crawl["package"]["name"] for crawl in reply.json()} == set(blanks)
    assert reply.json()[-2]["options"] == {"scope": "subtree", "max_depth": 0}


def test_mistakes_are_named_by_what_was_written(api):
    for fields, key, cause in [
        ({"package": "evnt"}, "package", 'did you mean "event"'),
        ({"package": "../packages/event"}, "package", "unknown package"),
        ({"package": "event"}, "blanks.terms", "is required"),
        ({"package": "event", "blanks": {"term": "a"}}, "blanks.term", 'did you mean "terms"'),
        ({"package": "accounts"}, "blanks", "at least one"),
        ({"package": "accounts", "blanks": {"youtube": "@a"}}, "youtube-posts.credentials", "api_key"),
        ({"package": "website", "blanks": {"urls": "http://127.0.0.1:1/", "depth": -1}}, "blanks.depth", "0"),
        (EVENT | {"period": "soon"}, "period", "expected"),
        (EVENT | {"platform": "web"}, "platform", "set by the package"),
    ]:
        reply = api.call("POST", "/crawls", fields)
        assert reply.status_code == 400 and cause in reply.json()[1]["fields"][key], reply.text


@given(st.text() | st.fixed_dictionaries({"blank": st.sampled_from(["a", "b"])}))
def test_a_value_is_never_read_as_a_template(value):
    template = {"one": {"blank": "a"}, "list": ["x", {"blank": "a"}], "empty": {"blank": "c"}}
    assert fill(template, {"a": value, "b": "other"}) == {"one": value, "list": ["x", value]}


def test_an_operators_package_runs_from_the_command(api, home, commands, world):
    world.fill(3, "helium")
    folder = home / "config" / "packages"
    folder.mkdir()
    (folder / "broken.toml").write_text("description = ")
    (folder / "ours.toml").write_text(
        'description = "Ours"\nblanks.tag.description = "A tag"\n'
        'crawls.toots = { platform = "mastodon", strategy = "hashtag", parameters = { blank = "tag" } }\n'
        'crawls.videos = { platform = "youtube", strategy = "search", parameters = { blank = "tag" } }\n'
    )
    errors = {package["name"]: package["error"] for package in api.get("/packages")}
    assert errors["ours"] is None and "not valid TOML" in errors["broken"]
    (home / "spec.json").write_text('{"package": "ours", "blanks": {"tag": "helium"}}')
    done = commands.run("crawl", "--spec", home / "spec.json", "--json")
    (crawl,) = json.loads(done.stdout)
    assert (crawl["statistics"]["total_items"], crawl["created_by"]) == (3, "command")
    assert "Left out videos" in done.stderr
