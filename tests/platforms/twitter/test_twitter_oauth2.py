"""OAuth 2.0 user tokens: refresh, rotation, storage and the exchange of an OAuth 1.0a token."""

import errno
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from apicrawler.cli.checking import check
from apicrawler.config import TwitterSettings
from apicrawler.demo.simulator import Answer, Incoming, json_answer
from apicrawler.errors import BadCredential, Retry, Wait
from apicrawler.fetch.calls import Line
from apicrawler.fetch.logins import Login
from apicrawler.home import Home
from apicrawler.model import Request, Response
from apicrawler.platforms.twitter import Twitter, oauth2
from apicrawler.redaction import Redactor
from tests.support.archive import Archive, everything_in
from tests.support.daemons import Commands, gaps_of, write_config

REQUEST = Request("/users/me", step="probe")


@pytest.fixture
def settings(twitter):
    keys = ("base_url", "client_id", "client_secret", "refresh_token")
    return {key: getattr(twitter, key) for key in keys}


@pytest.fixture
def oauth1_settings(twitter):
    token, secret = twitter.oauth1_token
    consumer = {"consumer_key": "the-consumer-key", "consumer_secret": "the-consumer-secret"}
    return {"base_url": twitter.base_url, **consumer, "access_token": token, "access_token_secret": secret}


@pytest.fixture
def login(twitter, tmp_path):
    def send_call(call, line):
        headers = {name.lower(): value for name, value in (call.headers | call.secret_headers).items()}
        answer = twitter.receive(Incoming("POST", urlsplit(call.url).path, headers, call.body))
        return Response(answer.status, answer.body, {name.lower(): value for name, value in answer.headers.items()})

    return Login(tmp_path, SimpleNamespace(fetch_in_private=send_call, timeout=30), Redactor([]), Line())


def get_access_token(platform, login):
    platform.log_in(REQUEST, login)
    return platform.sign(REQUEST).secret_headers["Authorization"].removeprefix("Bearer ")


def create_platform(settings, **changes):
    return Twitter(TwitterSettings(**settings | changes))


@pytest.mark.parametrize("client_secret", ["synthetic-client-secret", ""], ids=["confidential", "public"])
def test_access_token_is_reused_across_processes(twitter, settings, login, client_secret):
    twitter.client_secret = client_secret
    tokens = {get_access_token(create_platform(settings, client_secret=client_secret), login) for _ in range(2)}
    assert tokens == {"synthetic-access-token-1"}
    [path] = login.folder.glob("*.json")
    assert path.stat().st_mode & 0o777 == 0o600


def test_expired_token_is_refreshed_with_the_rotated_refresh_token(twitter, settings, login):
    twitter.token_lifetime = 0
    platforms = [create_platform(settings), create_platform(settings)]
    tokens = [get_access_token(platform, login) for platform in platforms * 2]
    assert tokens == [f"synthetic-access-token-{number}" for number in (1, 2, 3, 4)]


def test_concurrent_callers_refresh_once(twitter, settings, login):
    barrier = threading.Barrier(6)

    def run_caller(_):
        platform = create_platform(settings)
        barrier.wait()
        return get_access_token(platform, login)

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(run_caller, range(6))) == {"synthetic-access-token-1"}


def test_rotated_token_outlives_a_changed_client_secret(twitter, settings, login):
    twitter.token_lifetime = 0
    get_access_token(create_platform(settings), login)
    twitter.client_secret = "a-regenerated-secret"
    assert get_access_token(create_platform(settings, client_secret=twitter.client_secret), login).endswith("-2")


@pytest.mark.parametrize(("failing_write", "grant_count"), [(1, 0), (2, 1)], ids=["before refresh", "after refresh"])
def test_full_disk_does_not_lose_the_refresh_token(twitter, settings, login, monkeypatch, failing_write, grant_count):
    write_file, writes = oauth2.write_atomically, []

    def write_or_fail(*arguments, **options):
        writes.append(arguments)
        if len(writes) == failing_write:
            raise OSError(errno.ENOSPC, "No space left on device")
        write_file(*arguments, **options)

    monkeypatch.setattr(oauth2, "write_atomically", write_or_fail)
    platform = create_platform(settings)
    with pytest.raises(OSError, match="No space"):
        platform.log_in(REQUEST, login)
    assert twitter.grant_count == grant_count
    assert get_access_token(platform, login) == "synthetic-access-token-1"
    assert get_access_token(create_platform(settings), login) == "synthetic-access-token-1"


def test_stopped_spider_does_not_use_up_the_refresh_token(twitter, settings, login):
    login._line.cancel(0)
    with pytest.raises(Retry, match="stopped"):
        create_platform(settings).log_in(REQUEST, login)
    assert twitter.calls == []


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (json_answer({"error": "invalid_request", "echo": "a-token"}, 400), BadCredential, "new refresh_token"),
        (json_answer({"error": "a-token"}, 401), BadCredential, "client_secret"),
        (json_answer({"error": "rate_limited"}, 429, {"Retry-After": "5"}), Wait, "rate limit"),
        (Answer(b"a-token", 503), Retry, "503"),
        (Answer(b"<html>a-token</html>"), Retry, "expected OAuth 2.0 tokens"),
    ],
)
def test_token_error_is_classified_without_quoting_the_body(twitter, settings, login, answer, error, message):
    twitter.intercept = lambda call: answer
    with pytest.raises(error, match=message) as raised:
        create_platform(settings).log_in(REQUEST, login)
    assert "a-token" not in str(raised.value)


def test_oauth1_token_is_exchanged_again_after_a_lost_refresh_token(twitter, settings, oauth1_settings, login):
    twitter.token_lifetime = 0
    platform = create_platform(settings | oauth1_settings, refresh_token="")
    assert get_access_token(platform, login) == "synthetic-access-token-1"
    assert get_access_token(platform, login) == "synthetic-access-token-2"
    twitter.refresh_token = "a-token-that-was-never-received"
    assert get_access_token(platform, login) == "synthetic-access-token-3"
    assert [b"token-exchange" in call.body for call in twitter.calls] == [True, False, False, True]


@pytest.mark.parametrize("key", ["client_id", "refresh_token"])
def test_incomplete_settings_name_the_missing_key(settings, key):
    assert f"OAuth 2.0 for X lacks {key}" in create_platform(settings, **{key: ""}).missing_credential("search", {})


def test_crawl_survives_revocation_and_writes_no_token_or_protected_post(serve, settings, twitter, world, home):
    posts = world.fill(150)
    world.accounts[0].protected = True

    def revoke_first_token(call):
        if "next_token" in call.query and twitter.grant_count == 1:
            body = {"title": "Unauthorized", "detail": twitter.access_token + twitter.refresh_token}
            twitter.access_token = ""
            return json_answer(body, 401)

    twitter.intercept = revoke_first_token
    api = serve(platforms={"twitter": settings}, fetch={"backoff_seconds": 0.01})
    crawl = api.run("twitter", "search", "helium")
    assert len(Archive(crawl).check().post_ids) == sum(not post.author.protected for post in posts)
    assert set(gaps_of(crawl)) == {("non_public", "helium")}
    assert twitter.grant_count == 2
    assert len([row for row in api.get("/account") if row["platform"] == "twitter"]) == 1
    outputs = everything_in(home / "data" / "crawls") + everything_in(home / "logs")
    for secret in (b"synthetic-access-token", b"synthetic-refresh-token", b"synthetic-client-secret", b"synthetic_0"):
        assert secret not in outputs


def test_rejection_of_a_new_token_fails_the_spider(serve, settings, twitter):
    twitter.intercept = lambda call: None if call.body else json_answer({"title": "Unauthorized"}, 401)
    api = serve(platforms={"twitter": settings}, fetch={"backoff_seconds": 0.01})
    [spider] = api.run("twitter", "search", "helium")["spiders"]
    assert "Check the credential" in spider["error"]
    assert twitter.grant_count == 2


def test_rotated_token_survives_a_kill_before_its_first_use(settings, twitter, world, home):
    world.fill(3)
    twitter.token_lifetime = 0
    write_config(home, platforms={"twitter": settings})
    commands = Commands(home)
    try:
        process = commands.start("crawl", "twitter", "search", "helium")
        twitter.intercept = lambda call: None if call.body else process.kill()
        assert process.wait(60) < 0
        twitter.intercept = lambda call: None
        assert commands.run("crawl", "twitter", "search", "helium").returncode == 0
    finally:
        commands.close()
    assert twitter.grant_count == 2


@pytest.mark.parametrize("has_client_id", [False, True])
def test_check_states_the_end_of_oauth1_while_it_is_in_use(home, settings, oauth1_settings, capsys, has_client_id):
    client = settings | {"refresh_token": ""} if has_client_id else {}
    write_config(home, platforms={"twitter": oauth1_settings | client})
    assert check(Home(home)) == 0
    output = capsys.readouterr().out
    assert f"twitter (OAuth {'2.0' if has_client_id else '1.0a'}): OK" in output
    assert ("2027-03-31" in output) is not has_client_id
