import pytest

from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.tokens import Token, Tokens
from tests.support.daemons import TOKEN

CRAWL = {"platform": "mastodon", "strategy": "hashtag", "parameters": ["cats"], "start_date": "2999-01-01"}


@pytest.fixture
def tokens(home):
    return Tokens(Home(home))


def call(api, secret, method="GET", path="/crawls", body=None, headers=None, **options):
    return api.call(method, path, body, headers={"Authorization": f"Bearer {secret}", **(headers or {})}, **options)


def refusal(reply):
    return reply.status_code, reply.json()[1]["code"]


def test_a_token_made_and_revoked_by_the_command_takes_effect_at_once(api, commands, home):
    secret = commands.run("token", "create", "library").stdout.strip()
    assert call(api, secret, "POST", body=CRAWL).json()["created_by"] == "library"
    assert api.show(api.create("mastodon", "hashtag", "cats"))["created_by"] == "main"
    listing = commands.run("token", "list").stdout
    assert listing.startswith("library\t") and secret not in listing
    assert not [path for path in home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]
    assert commands.run("token", "revoke", "library").returncode == 0
    assert refusal(call(api, secret)) == (401, "unauthorized")
    assert commands.run("token").stdout.strip() == TOKEN


def test_a_read_only_token_reads_queries_and_plans(api, tokens):
    secret, crawl_id = tokens.create("reader", read_only=True), api.create("mastodon", "hashtag", "cats")
    assert call(api, secret).status_code == 200
    assert call(api, secret, "POST", "/sparql", data={"query": "ASK {}"}).status_code == 200
    assert call(api, secret, "POST", "/crawls?dry_run=true", CRAWL).status_code == 200
    for method, path in [
        ("POST", "/crawls"),
        ("POST", "/crawls?dry_run=false"),
        ("POST", f"/stop/{crawl_id}?dry_run=true"),
        ("DEL", f"/crawl/{crawl_id}"),
        ("PUT", "/specifications/a"),
    ]:
        assert refusal(call(api, secret, method, path, CRAWL)) == (403, "read_only")
    assert call(api, secret, "POST", "/crawls?dry_run=false&dry_run=true", CRAWL).status_code == 400
    assert len(api.get("/crawls")) == 1


def test_addresses(api, tokens):
    near, far = tokens.create("near", networks=["127.0.0.0/8"]), tokens.create("far", networks=["127.0.0.9"])
    assert call(api, near).status_code == 200
    assert refusal(call(api, far)) == (403, "foreign_address")
    assert refusal(call(api, near, headers={"X-Forwarded-For": "127.0.0.9"})) == (403, "proxied")
    assert Token("a", "", 0, networks=("127.0.0.0/8",)).works_from("::ffff:127.0.0.1")


def test_a_rate_limits_its_own_token_alone(api, tokens):
    slow, other = tokens.create("slow", rate=0.01), tokens.create("other", rate=0.01)
    assert call(api, slow).status_code == 200
    assert refusal(reply := call(api, slow)) == (429, "rate_limited")
    assert 50 < int(reply.headers["Retry-After"]) <= 100
    assert call(api, other).status_code == 200


def test_a_named_token_cannot_pass_for_a_command(api, tokens):
    reply = call(api, tokens.create("a"), "POST", "/crawls?attendant=command-0123456789abcdef", CRAWL)
    assert refusal(reply) == (403, "not_a_command")


@pytest.mark.parametrize(
    ("name", "limits", "cause"),
    [
        ("Command", {}, "name"),
        ("a\n", {}, "name"),
        ("taken", {}, "already"),
        ("a", {"rate": float("nan")}, "rate"),
        ("a", {"networks": ["127.0.0.1/8"]}, "host bits"),
    ],
)
def test_bad_tokens_are_refused(tokens, name, limits, cause):
    tokens.create("taken")
    with pytest.raises(Error, match=cause):
        tokens.create(name, **limits)
    assert [token.name for token in tokens.all()] == ["taken"]
