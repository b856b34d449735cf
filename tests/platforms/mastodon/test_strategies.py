"""Targets, marks, errors and tokens, without a server."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.config import MastodonSettings
from apicrawler.errors import GiveUp, Retry, Skip, Wait
from apicrawler.model import Request
from apicrawler.platforms.mastodon import Mastodon, targets
from tests.support.strategies import NOW, reply, start

PLATFORM = Mastodon(MastodonSettings(base_url="https://a.example", tokens={"a.example": "token-of-a"}))
B = "https://b.example"
KNOWN = {"account:7": {"server": B, "id": "7", "is_copy": False}}


def status(status_id, created="2027-01-15T07:00:00Z", **fields):
    account = {"id": "7", "acct": "name"}
    return {"id": str(status_id), "uri": f"{B}/{status_id}", "created_at": created, "account": account, **fields}


def parse(strategy, request, *answer, **headers):
    return PLATFORM.strategies[strategy].parse(request, reply(*answer, **headers))


def listing(marks=None, **query):
    [request] = start(PLATFORM, "timeline", "7", memory=KNOWN | (marks or {}), **query).follow
    return parse("timeline", request, {"id": "7", "acct": "name"}).follow[0]


@pytest.mark.parametrize(
    ("read", "pasted", "meant"),
    [
        (targets.tag, "#OpenData", "OpenData"),
        (targets.tag, f"{B}/tags/%C3%A9t%C3%A9?x", "été"),
        (targets.account, "@name", ("", "name", "")),
        (targets.account, "@name@B.example", ("", "name@b.example", B)),
        (targets.account, "b.example/@name/with_replies", ("", "name@b.example", B)),
        (targets.account, "https://a.example/@name@b.example", ("", "name@b.example", B)),
        (targets.account, f"{B}/users/name", ("", "name@b.example", B)),
        (targets.account, f"{B}/ap/users/12", ("12", "", B)),
        (targets.account, "12", ("12", "", "")),
        (targets.account, "01F8MH1H7YV1Z7D2C8K2730QBF", ("01F8MH1H7YV1Z7D2C8K2730QBF", "", "")),
        (targets.account, "id:AbC1", ("AbC1", "", "")),
        (targets.account, "@12", ("", "12", "")),
        (targets.post, "12", ("12", "")),
        (targets.post, f"{B}/@name@c.example/12?x=1", ("12", B)),
        (targets.post, f"{B}/users/name/statuses/12/activity", ("12", B)),
        (targets.post, f"{B}/notice/Ab1", ("Ab1", B)),
    ],
)
def test_targets_are_taken_as_pasted(read, pasted, meant):
    assert read(pasted) == meant


@pytest.mark.parametrize("read", [targets.tag, targets.account, targets.post])
@pytest.mark.parametrize("pasted", ["", "two words", "../1", f"{B}/about"])
def test_a_bad_target_is_told_what_is_expected(read, pasted):
    with pytest.raises(ValueError, match="expected"):
        read(pasted)


@given(st.text(min_size=1))
def test_a_servers_id_stays_one_segment_of_the_path(account_id):
    [request] = start(PLATFORM, "timeline", "@name").follow
    [request] = parse("timeline", request, {"id": account_id, "acct": "name"}).follow
    assert request.path.count("/") == 5
    assert not set("?# ") & set(request.path)


@pytest.mark.parametrize(
    ("code", "setback"),
    [
        (429, Wait),
        (408, Retry),
        (503, Retry),
        (200, Retry),
        (404, Skip),
        (410, Skip),
        (301, GiveUp),
        (401, GiveUp),
        (403, GiveUp),
        (422, GiveUp),
    ],
)
@pytest.mark.parametrize("body", [{"error": "Nein"}, b"<html>a proxy</html>"])
def test_what_an_error_means(code, setback, body):
    with pytest.raises(setback):
        parse("timeline", listing().but(signed=True), body, code)


def test_a_wait_is_measured_on_the_servers_clock():
    with pytest.raises(Wait) as raised:
        parse(
            "timeline",
            listing(),
            {},
            429,
            date="Thu, 17 Jul 2025 20:03:00 GMT",
            x_ratelimit_reset="2025-07-17T20:05:00.000000Z",
        )
    assert raised.value.seconds == 121


@pytest.mark.parametrize("server", [B, "http://a.example", "https://a.example:8443"])
def test_a_token_goes_to_its_own_server_only(server):
    assert PLATFORM.sign(Request("/", server="https://a.example")).secret_headers
    call = PLATFORM.sign(Request("/", server=server))
    assert (call.secret_headers, call.guarded) == ({}, True)


def test_a_proxys_own_link_header_does_not_end_a_listing():
    assert parse("timeline", listing(), [status(5)], link="</a.css>; rel=preload").next.params["max_id"] == "5"


def test_a_page_made_small_by_max_items_does_not_stay_small():
    assert parse("timeline", PLATFORM.narrow(listing(), 1)[0], [status(5)]).next.params["limit"] == "40"


@pytest.mark.parametrize(
    ("kept", "dropped"), [("A1", "A2"), (int(NOW - 7200) * 1000 << 16, int(NOW - 3600) * 1000 << 16)]
)
def test_the_mark_does_not_pass_posts_that_until_dropped(kept, dropped):
    statuses = [status(dropped), status(kept, "2027-01-15T06:00:00Z")]
    marks = parse("timeline", listing(until=NOW - 5000), statuses, link='</?min_id=1>; rel="prev"').marks
    assert listing(marks, now=NOW + 60).params["min_id"] == str(kept)


def test_an_odd_post_costs_only_itself():
    page = parse("timeline", listing(), [status(3), status(2, account=None), status(1)])
    assert ([post.iri for post in page.items], page.gaps[0].reason) == ([f"{B}/3", f"{B}/1"], "malformed_item")


def test_two_spellings_of_an_account_are_each_looked_up():
    assert len({request.key for request in start(PLATFORM, "users", "name", "@name").follow}) == 2


def test_a_context_that_shows_fewer_replies_than_are_counted():
    [request] = start(PLATFORM, "comments", "9").follow
    [request] = parse("comments", request, status(9, reblog=status(1, replies_count=2))).follow
    assert request.path == "/api/v1/statuses/1/context"
    page = parse("comments", request, {"descendants": [status(2, in_reply_to_id="1", replies_count=1)]})
    assert [gap.reason for gap in page.gaps] == ["replies_missing"]
    assert [request.path for request in page.follow] == ["/api/v1/statuses/2/context"]


def test_a_private_post_inside_a_boost_or_quote_is_withheld():
    hidden = '{"visibility":"direct","content":"hush"}'
    body = f'[{{"visibility":"unlisted","reblog":{hidden},"quote":{{"quoted_status":{hidden}}}}}]'.encode()
    assert PLATFORM.withhold(body) == b'[{"visibility":"unlisted","reblog":null,"quote":{"quoted_status":null}}]'
