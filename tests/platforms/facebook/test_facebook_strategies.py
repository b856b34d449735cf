import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.config import FacebookSettings
from apicrawler.errors import BadCredential, GiveUp, Retry, Skip, Wait
from apicrawler.platforms.facebook import Facebook, errors, targets
from tests.support.reference import recording
from tests.support.strategies import reply, start

FACEBOOK = Facebook(FacebookSettings(access_token="token"))


def read_timeline(response, **params):
    (request,) = start(FACEBOOK, "timeline", "4", memory={"page:4": "4", "has_is_published:4": False}).follow
    return FACEBOOK.strategies["timeline"].parse(request.with_params(**params), response)


@pytest.mark.parametrize("status", [200, 400, 500])
@pytest.mark.parametrize(
    ("code", "meaning"),
    [(4, Wait), (80004, Wait), (368, Wait), (2, Retry), (190, BadCredential), (10, Skip), (200, Skip), (100, GiveUp)],
)
def test_the_code_decides(status, code, meaning):
    with pytest.raises(meaning):
        read_timeline(reply({"error": {"code": code, "message": "no"}}, status))


@pytest.mark.parametrize(
    ("name", "meaning"), [("error_100_missing_permission", Skip), ("error_190_token", BadCredential)]
)
def test_recorded_errors(name, meaning):
    with pytest.raises(meaning):
        read_timeline(reply(recording("facebook", name), 500))


def test_a_page_of_one_cannot_shrink():
    with pytest.raises(Retry):
        read_timeline(reply({"error": {"code": 1, "message": "Please reduce the amount of data"}}, 500), limit="1")


def test_only_the_query_of_next_is_taken_and_the_full_size_returns():
    following = read_timeline(reply(recording("facebook", "posts_time_paging")), limit="5", since="7").next
    assert (following.server, following.path) == ("", "/4/posts")
    assert following.params == {"limit": "100", "since": "7", "until": "1624385168", "__paging_token": "__paging_token"}


def test_a_refused_page_by_time_leads_back_to_the_first():
    following = read_timeline(reply(recording("facebook", "posts_time_paging")), since="7").next
    refusal = reply(recording("facebook", "error_100_missing_permission"), 400)
    assert FACEBOOK.strategies["timeline"].parse(following, refusal).next.params == {"limit": "100", "since": "7"}


def test_a_refused_cursor_that_version_0_1_0_stored_is_dropped():
    assert read_timeline(reply({"error": {"code": 100}}, 400), after="stale").next.params == {"limit": "100"}


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"x_app_usage": '{"call_count": 79}'}, None),
        ({"x_app_usage": "odd"}, None),
        ({"x_app_usage": '{"call_count": 2, "total_time": 81}'}, 30),
        ({"x_app_usage": '{"call_count": 100}'}, 900),
        ({"x_business_use_case_usage": '{"1": [{"estimated_time_to_regain_access": 7}]}'}, 420),
    ],
)
def test_usage_headers(headers, seconds):
    allowance = errors.allowance(reply({}, **headers))
    assert (allowance and allowance.seconds) == seconds


@given(st.text("abXY019|_-", min_size=1), st.sampled_from(["access_token", "appsecret_proof"]), st.integers(0, 3))
def test_strangers_tokens_are_scrubbed(token, name, encodings):
    def body(value):
        url = f"https://example.org/?{name}={value}&after=1"
        for _ in range(encodings):
            url = quote(url)
        return json.dumps({"next": url, name: value}).replace("%", r"\u0025").encode()

    assert FACEBOOK.scrub(body(token)) == body("REDACTED")


@pytest.mark.parametrize("mark", [{"is_hidden": True}, {"privacy": {"value": "SELF"}}, {"targeting": {"age_min": 21}}])
def test_restricted_posts_are_withheld(mark):
    public = {"id": "1_1", "privacy": {"value": ""}, "targeting": {}}
    assert json.loads(FACEBOOK.withhold(reply({"data": [public, {"id": "1_2", **mark}]}).body)) == {"data": [public]}


def test_links_are_unwrapped():
    inner = {"data": [{"url": "https://l.facebook.com/l.php?u=https%3A%2F%2Fb.example%2F&h=1"}]}
    post = {"id": "4_1", "message": "(see https://a.example/x).", "attachments": {"data": [{"subattachments": inner}]}}
    assert read_timeline(reply({"data": [post]})).items[0].links == ["https://a.example/x", "https://b.example/"]


@pytest.mark.parametrize(
    ("read", "target", "expected"),
    [
        (targets.page, "@NASA", "nasa"),
        (targets.page, "https://m.facebook.com/NASA/about?ref=x", "nasa"),
        (targets.page, "facebook.com/profile.php?id=123", "123"),
        (targets.page, "https://www.facebook.com/pages/Some-Name/123456", "123456"),
        (targets.page, "https://www.facebook.com/p/Some-Name-123456/", "123456"),
        (targets.post, "1_2", ("1", "2")),
        (targets.post, "https://www.facebook.com/NASA/posts/pfbid0Ab?x=1", ("nasa", "pfbid0Ab")),
        (targets.post, "https://www.facebook.com/permalink.php?story_fbid=2&id=1", ("1", "2")),
    ],
)
def test_targets(read, target, expected):
    assert read(target) == expected


@pytest.mark.parametrize("read", [targets.page, targets.post])
@pytest.mark.parametrize(
    "target", ["me", "..", "a/accounts", "1_2?x", "facebook.com/groups/1/posts/2", "https://a.example/b"]
)
def test_bad_targets(read, target):
    with pytest.raises(ValueError, match="expected a"):
        read(target)


@pytest.mark.parametrize(
    ("strategy", "memory", "name", "bound"),
    [
        ("search", {"timeline:4": 10_000}, "since", "9399"),
        ("ads", {"ads": 1_700_000_000}, "ad_delivery_date_min", "2023-11-12"),
    ],
)
def test_a_repeat_starts_a_little_before_its_mark(strategy, memory, name, bound):
    page = start(FACEBOOK, strategy, "helium", memory=memory, options={"countries": ["FR"]})
    assert page.follow[-1].params[name] == bound


@pytest.mark.parametrize(("status", "meaning"), [(502, Retry), (429, Wait), (400, GiveUp)])
@pytest.mark.parametrize("error", [{"message": "a gateway's own words"}, {"code": -1}, "text"])
def test_without_a_known_code_the_status_decides(status, meaning, error):
    with pytest.raises(meaning):
        read_timeline(reply({"error": error}, status))
