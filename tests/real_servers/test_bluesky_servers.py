"""Every Bluesky strategy against the reference PDS and AppView. Each test seeds its own accounts."""

import json
import time

import pytest
import requests

from apicrawler.cli.checking import check
from apicrawler.dates import DAY, parse_date
from apicrawler.home import Home
from apicrawler.platforms.bluesky.targets import account_iri, post_iri
from apicrawler.platforms.bluesky.views import to_post
from tests.support.archive import Archive, everything_in
from tests.support.bluesky_network import BlueskyNetwork, expire_token, get_strong_reference
from tests.support.daemons import gaps_of, write_config


@pytest.fixture(scope="module")
def network():
    with BlueskyNetwork() as network:
        yield network


@pytest.fixture
def author(network):
    return network.create_account()


@pytest.fixture
def other_author(network):
    return network.create_account()


@pytest.fixture
def operator(network):
    return network.create_account()


@pytest.fixture
def start_daemon(network, serve):
    """Return a function that waits for the index and starts a daemon, logged in as `login` if that is given."""

    def start(login=None):
        settings = network.create_login_settings(login) if login else network.get_anonymous_settings()
        network.wait_until_indexed()
        return serve(platforms={"bluesky": settings})

    return start


@pytest.fixture
def session():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def get_uris(records):
    return sorted(record["uri"] for record in records)


def get_result(crawl):
    """Return the collected post URIs and the gaps."""
    return Archive(crawl).check().post_ids, gaps_of(crawl)


def run_between_spiders(api, crawl_id, action):
    """Run `action` while the repeating crawl is stopped, and return the crawl after two more spiders."""
    api.wait_for_spiders(crawl_id, 1)
    spider_count = sum(spider["status"] != "waiting" for spider in api.stop(crawl_id)["spiders"])
    action()
    api.resume(crawl_id)
    api.wait_for_spiders(crawl_id, spider_count + 2)
    return api.stop(crawl_id)


def get_final_gap_reasons(crawl):
    return [reason for reason, _ in gaps_of(crawl) if reason != "ordered"]


@pytest.mark.parametrize("logged_in", [False, True])
def test_timeline_has_posts_replies_and_reposts(start_daemon, author, other_author, operator, logged_in):
    posts = author.create_posts("Post", 230, start=time.time() - DAY, interval=60)
    original = other_author.create_post("Original")
    posts += [author.create_post("Reply", parent=original), author.create_repost(original)]
    author.delete_record(posts.pop(100))
    crawl = start_daemon(operator if logged_in else None).run("bluesky", "timeline", f"@{author.handle}")
    assert get_result(crawl) == (get_uris(posts), [])


def test_repeating_timeline_collects_backdated_post(start_daemon, network, author):
    posts = author.create_posts("Post", 230, start=time.time() - DAY, interval=300)

    def add_posts():
        posts.extend([author.create_post("Imported", created_at=time.time() - 30 * DAY), author.create_post("New")])
        network.wait_until_indexed()

    api = start_daemon()
    crawl = run_between_spiders(api, api.create("bluesky", "timeline", author.did, period="1s"), add_posts)
    assert Archive(crawl).post_ids == get_uris(posts)
    assert get_final_gap_reasons(crawl) == []


def test_repeating_timeline_reports_hidden_post_once(start_daemon, network, author):
    hidden, *posts = author.create_posts("Post", 5)
    network.wait_until_indexed()
    network.take_down_post(hidden)
    api = start_daemon()
    crawl_id = api.create("bluesky", "timeline", author.did, period="1s")
    api.wait_for_spiders(crawl_id, 2)
    crawl = api.stop(crawl_id)
    assert Archive(crawl).post_ids == get_uris(posts)
    assert get_final_gap_reasons(crawl) == ["posts_missing"]


def test_timeline_names_why_account_is_unavailable(start_daemon, network, author, other_author):
    network.wait_until_indexed()
    network.take_down_account(author)
    other_author.call_procedure("com.atproto.server.deactivateAccount", {})
    unknown_did = f"did:plc:{'a' * 24}"
    crawl = start_daemon().run("bluesky", "timeline", author.did, other_author.did, unknown_did)
    assert gaps_of(crawl) == [("suspended", author.did), ("unavailable", other_author.did), ("not_found", unknown_did)]


def test_takedown_removes_profile_and_parent_that_timeline_did_not_collect(start_daemon, network, author, other_author):
    account_without_posts = network.create_account()
    account_without_posts.create_profile(description="Profile text")
    parent = other_author.create_post("Parent text")
    reply = author.create_post("Reply", parent=parent)
    api = start_daemon()
    crawl = api.run("bluesky", "timeline", author.did, account_without_posts.did)

    def find_archived_texts():
        content = everything_in(crawl["folder"])
        return [text for text in (b"Profile text", b"Parent text") if text in content]

    assert find_archived_texts() == [b"Profile text", b"Parent text"]
    urls = [account_iri(account_without_posts.handle), post_iri(parent["uri"])]
    response = api.call("POST", "/forget", {"urls": urls, "yes": True})
    assert response.status_code == 200, response.text
    assert find_archived_texts() == []
    assert get_result(api.show(crawl["id"])) == ([reply["uri"]], [])


def test_users_collects_profiles(start_daemon, author, other_author):
    author.create_profile(displayName="Author", description="https://example.org/about", website="https://example.org/")
    crawl = start_daemon().run("bluesky", "users", author.handle, other_author.did, "nobody.test")
    archive = Archive(crawl).check()
    assert sorted(archive.subjects("sioc:UserAccount")) == sorted(account_iri(a.did) for a in (author, other_author))
    assert sorted(url for url, _ in archive.outlinks) == ["https://example.org/", "https://example.org/about"]
    assert gaps_of(crawl) == [("not_found", "nobody.test")]


def test_posts_collects_batches_and_reports_deleted_post(start_daemon, author):
    deleted, *posts = author.create_posts("Post", 31)
    author.delete_record(deleted)
    urls = [post_iri(uri).replace(author.did, author.handle) for uri in get_uris(posts)]
    crawl = start_daemon().run("bluesky", "posts", *urls, deleted["uri"])
    assert get_result(crawl) == (get_uris(posts), [("not_found", deleted["uri"])])


def test_post_has_links_images_alt_texts_and_quote(start_daemon, session, author, other_author):
    quoted = other_author.create_post("Quoted text")
    post = author.create_post(
        "See https://example.org/plain, or", links=["https://example.org/facet"], quoted=quoted, alt_texts=["Red", ""]
    )
    archive = Archive(start_daemon().run("bluesky", "posts", post["uri"])).check(thoroughly=True)
    [view] = archive.responses[0].json()["posts"]
    parsed = to_post(view)
    assert parsed.links == ["https://example.org/facet", "https://example.org/plain"]
    assert [session.get(url).headers["Content-Type"].partition("/")[0] for url in parsed.media] == ["image"] * 2
    assert parsed.alt_texts == ["Red"]
    assert (parsed.quotes.iri, parsed.quotes.text) == (post_iri(quoted["uri"]), "Quoted text")
    assert set(parsed.links) <= {url for url, _ in archive.outlinks}


@pytest.mark.parametrize(("strategy", "options"), [("comments", {}), ("posts", {"comments": True})])
def test_thread_is_collected_at_any_depth(start_daemon, author, other_author, strategy, options):
    posts = [author.create_post("Root")]
    for depth in range(25):
        posts.append((author if depth % 2 else other_author).create_post("Deep", parent=posts[-1]))
    posts += [other_author.create_post("Wide", parent=posts[index % 12]) for index in range(24)]
    crawl = start_daemon().run("bluesky", strategy, posts[0]["uri"], options=options)
    assert get_result(crawl) == (get_uris(posts), [])


def test_hidden_reply_is_gap(start_daemon, network, author, other_author):
    root = author.create_post("Root")
    visible = other_author.create_post("Visible", parent=root)
    hidden = other_author.create_post("Hidden", parent=visible)
    network.wait_until_indexed()
    network.take_down_post(hidden)
    crawl = start_daemon().run("bluesky", "comments", root["uri"])
    assert get_result(crawl) == (get_uris([root, visible]), [("unavailable", root["uri"])])


def test_branch_below_deleted_reply_is_reached_only_through_its_authors(start_daemon, author, other_author):
    """The evidence for the `deleted_parent` coverage limit."""
    root = other_author.create_post("Root")
    deleted = other_author.create_post("Deleted", parent=root)
    orphan = author.create_post("Orphan", parent=deleted)
    descendant = other_author.create_post("Descendant", parent=orphan)
    other_author.delete_record(deleted)
    api = start_daemon()
    crawl = api.run("bluesky", "comments", root["uri"], deleted["uri"])
    assert get_result(crawl) == ([root["uri"]], [("not_found", deleted["uri"])])
    crawl = api.run("bluesky", "timeline", author.did, options={"comments": True})
    assert get_result(crawl) == (get_uris([orphan, descendant]), [])


def test_reply_that_violates_threadgate_is_not_listed_or_counted(start_daemon, network, author, other_author):
    """The evidence for the `moderation` coverage limit of threads."""
    root = author.create_post("Root")
    author.create_record("app.bsky.feed.threadgate", root["uri"].rpartition("/")[2], post=root["uri"], allow=[])
    network.wait_until_indexed()
    other_author.create_post("Not allowed", parent=root)
    assert get_result(start_daemon().run("bluesky", "comments", root["uri"])) == ([root["uri"]], [])


def test_search_pages_through_pds_without_rewriting_responses(start_daemon, author, operator):
    posts = author.create_posts("krypton", 230, start=time.time() - DAY, interval=60)
    author.create_post("radon")
    author.delete_record(posts.pop(50))
    crawl = start_daemon(operator).run("bluesky", "search", "krypton")
    assert get_result(crawl) == (get_uris(posts), [])
    assert {record.fields.get("APICrawler-Redacted") for record in Archive(crawl).responses} == {None}


@pytest.mark.parametrize("state", ["follow", "like", "bookmark", "mute"])
def test_operator_state_is_not_archived(start_daemon, network, author, operator, state):
    post = author.create_post(f"xenon{state}")
    network.wait_until_indexed()
    {
        "follow": lambda: operator.follow_account(author),
        "like": lambda: operator.create_like(post),
        "bookmark": lambda: operator.call_procedure("app.bsky.bookmark.createBookmark", get_strong_reference(post)),
        "mute": lambda: operator.call_procedure("app.bsky.graph.muteActor", {"actor": author.did}),
    }[state]()
    archive = Archive(start_daemon(operator).run("bluesky", "search", f"xenon{state}"))
    [record] = archive.responses
    assert archive.post_ids == [post["uri"]]
    assert record.fields["APICrawler-Redacted"] == "viewer"
    assert b'"viewer"' not in record.body
    assert operator.did.encode() not in everything_in(archive.folder)
    assert "activitySubscription" in record.json()["posts"][0]["author"]["associated"]


def store_expired_session(home, settings):
    """Log in, expire the stored access token and return the path of the session file."""
    write_config(home, platforms={"bluesky": settings})
    assert check(Home(home)) == 0
    [session_path] = Home(home).sessions.glob("*.json")
    tokens = json.loads(session_path.read_text())
    session_path.write_text(json.dumps(tokens | {"access": expire_token(tokens["access"])}))
    return session_path


def exhaust_login_limit(network, session, account):
    url = f"{network.pds_url}/xrpc/com.atproto.server.createSession"
    body = {"identifier": account.handle, "password": "x" * 600}  # too long, so the PDS skips the slow hash
    assert any(session.post(url, json=body).status_code == 429 for _ in range(31))


def test_expired_access_token_is_refreshed(network, serve, home, author, operator, session):
    post, settings = author.create_post("oganesson"), network.create_login_settings(operator)
    network.wait_until_indexed()
    session_path = store_expired_session(home, settings)
    before = json.loads(session_path.read_text())
    exhaust_login_limit(network, session, operator)  # so only a refresh can succeed
    crawl = serve(platforms={"bluesky": settings}).run("bluesky", "search", "oganesson")
    after = json.loads(session_path.read_text())
    assert get_result(crawl) == ([post["uri"]], [])
    assert after["refresh"] != before["refresh"]
    archived = everything_in(crawl["folder"])
    assert [name for name in ("access", "refresh") if after[name].encode() in archived] == []


def test_rate_limited_login_is_reported(network, home, operator, session, capsys):
    write_config(home, platforms={"bluesky": network.create_login_settings(operator)})
    exhaust_login_limit(network, session, operator)
    assert check(Home(home)) == 1
    assert "limit on logins" in capsys.readouterr().out


def test_wrong_app_password_fails_spider(network, serve, operator):
    settings = network.create_login_settings(operator) | {"app_password": "aaaa-bbbb-cccc-dddd"}
    [spider] = serve(platforms={"bluesky": settings}).run("bluesky", "search", "helium")["spiders"]
    assert spider["status"] == "failed"
    assert "AuthenticationRequired" in spider["error"]


def test_suspended_login_is_not_recorded_as_suspended_target(network, serve, home, author, operator):
    settings = network.create_login_settings(operator)
    store_expired_session(home, settings)
    network.suspend_login(operator)
    crawl = serve(platforms={"bluesky": settings}).run("bluesky", "timeline", author.did)
    assert [reason for reason, _ in gaps_of(crawl)] == ["failed"]
    assert "refused the login" in crawl["spiders"][0]["error"]


def test_spider_waits_for_reset_after_429(serve, session):
    """Uses its own servers, because the limit of 3,000 calls applies to the whole client address."""
    with BlueskyNetwork() as network:
        operator = network.create_account()
        api = serve(platforms={"bluesky": network.create_login_settings(operator)})
        network.wait_until_indexed()
        assert gaps_of(api.run("bluesky", "search", "helium")) == []
        url = f"{network.pds_url}/xrpc/com.atproto.server.describeServer"
        refusal = next(response for _ in range(10_000) if (response := session.get(url)).status_code == 429)
        crawl_id = api.create("bluesky", "search", "helium")
        [spider] = api.wait(crawl_id, lambda crawl: crawl["spiders"][0]["waiting_reason"])["spiders"]
        crawl = api.stop(crawl_id)
    assert "rate limit" in spider["waiting_reason"]
    assert parse_date(spider["waiting_until"]) == pytest.approx(int(refusal.headers["RateLimit-Reset"]), abs=5)
    assert [record.status for record in Archive(crawl).responses] == [429]
