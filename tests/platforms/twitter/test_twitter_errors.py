"""What each of X's error replies leads to."""

import pytest

from apicrawler.config import TwitterSettings
from apicrawler.errors import BadCredential, GiveUp, Retry, Skip, Wait
from apicrawler.platforms.twitter import Twitter
from tests.support.reference import recording
from tests.support.strategies import NOW, reply, start

X = Twitter(TwitterSettings(bearer_token="the-bearer-token"))


def parse(response, strategy="search"):
    return X.strategies[strategy].parse(start(X, strategy, "12").follow[0], response)


def problem(kind, **more):
    return {"type": f"https://api.x.com/2/problems/{kind}", **more}


@pytest.mark.parametrize("strategy", X.strategies)
@pytest.mark.parametrize(
    ("status", "body", "setback", "words"),
    [
        (400, "error_400_invalid_request", GiveUp, "must be before"),
        (401, "error_401", BadCredential, "platforms.twitter"),
        (402, "error_402_credits", Wait, "no credit"),
        (403, problem("client-forbidden"), BadCredential, "plan"),
        (503, b"<html>down</html>", Retry, "503"),
        (200, b"<html>portal</html>", Retry, "expected JSON"),
        (200, {}, Retry, "expected"),
        (200, {"errors": [{"message": "Internal error", "code": 131}]}, Retry, "Internal error"),
    ],
)
def test_errors(strategy, status, body, setback, words):
    with pytest.raises(setback, match=words):
        parse(reply(recording("twitter", body) if isinstance(body, str) else body, status), strategy)


@pytest.mark.parametrize(
    ("body", "remaining", "reset", "seconds", "whole_credential"),
    [
        ({"errors": [{"code": 88}]}, 0, 100, 101, False),
        (b"", 0, 99_999, 901, False),
        (b"", 0, -500, 10, False),
        (b"", 7, 100, 3, False),
        (problem("usage-capped", period="Monthly"), 7, 100, 3600, True),
    ],
)
def test_waits(body, remaining, reset, seconds, whole_credential):
    with pytest.raises(Wait) as wait:
        parse(reply(body, 429, x_rate_limit_remaining=remaining, x_rate_limit_reset=int(NOW + reset)))
    assert (wait.value.seconds, wait.value.whole_credential) == (seconds, whole_credential)


@pytest.mark.parametrize("strategy", ["timeline", "users"])
def test_a_suspended_account_is_named_as_such(strategy):
    error = problem("resource-not-found", title="Forbidden", resource_type="user", resource_id="12")
    page = parse(reply({"errors": [error]}), strategy)
    assert ([(gap.reason, gap.target) for gap in page.gaps], page.marks) == ([("suspended", "12")], {})


@pytest.mark.parametrize("body", [b"", problem("usage-capped", period="Monthly")])
@pytest.mark.parametrize("remaining", [0, 7])
def test_retry_after_takes_precedence(body, remaining):
    headers = {"x_rate_limit_remaining": remaining, "x_rate_limit_reset": int(NOW + 100), "retry_after": 7200}
    with pytest.raises(Wait) as wait:
        parse(reply(body, 429, **headers))
    assert wait.value.seconds == 7200


@pytest.mark.parametrize("strategy", X.strategies)
@pytest.mark.parametrize(
    ("details", "message"),
    [
        ({"detail": "client IP not allowed: 192.0.2.1"}, "IP allowlist"),
        ({"detail": "client IP not allowed", "resource_type": "user"}, "IP allowlist"),
        ({"detail": "another refusal of the caller"}, "Check the credential"),
    ],
)
def test_refusal_of_the_caller_is_not_a_protected_target(strategy, details, message):
    with pytest.raises(BadCredential, match=message):
        parse(reply(problem("not-authorized-for-resource", **details), 403), strategy)


def test_refusal_of_a_named_resource_skips_only_that_target():
    with pytest.raises(Skip) as skip:
        parse(reply(problem("not-authorized-for-resource", resource_type="user"), 403), "timeline")
    assert skip.value.reason == "protected"
