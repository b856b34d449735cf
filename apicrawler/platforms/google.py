"""What Google's APIs have in common: the body of an error, and the daily quota."""

from msgspec import Struct

from apicrawler.dates import DAY, next_midnight
from apicrawler.errors import Retry, Wait
from apicrawler.model import Response
from apicrawler.platforms.headers import seconds_to_reset, server_time
from apicrawler.platforms.reading import decode

QUOTA_ZONE = "America/Los_Angeles"
# A refusal this soon after midnight may still be about yesterday, and must not cost a whole day.
_LATE_RESET = 600
_KEY_REASONS = {
    "keyInvalid",
    "keyExpired",
    "accessNotConfigured",
    "dailyLimitExceededUnreg",
    "ipRefererBlocked",
    "CONSUMER_SUSPENDED",
}


class _Cause(Struct):
    reason: str = ""


class Problem(Struct):
    message: str = ""
    errors: list[_Cause] = []
    details: list[_Cause] = []

    @property
    def reason(self) -> str:
        return self.errors[0].reason if self.errors else ""

    @property
    def reasons(self) -> set[str]:
        return {cause.reason for cause in self.errors + self.details}

    @property
    def blames_the_key(self) -> bool:
        # The message for a key that is restricted to other referrers or APIs. Its reason can be just "forbidden".
        is_restricted = self.message.startswith("Requests ") and "are blocked" in self.message
        has_key_reason = any(reason in _KEY_REASONS or reason.startswith("API_KEY_") for reason in self.reasons)
        return "API key" in self.message or is_restricted or has_key_reason


class _Body(Struct):
    error: Problem


def read_problem(response: Response) -> Problem | None:
    """None for an error that is not Google's own, such as a proxy's."""
    try:
        return decode(response.body, _Body).error
    except Retry:
        return None


def check_limits(response: Response, problem: Problem, said: str, *, pause: float) -> None:
    """Raises the Wait that the error means, if any. `pause` is for a rate limit that names no time."""
    daily = response.status in (403, 429) and "per day" in problem.message
    if daily or problem.reasons & {"quotaExceeded", "dailyLimitExceeded"}:
        reset = next_midnight(server_time(response) - _LATE_RESET, QUOTA_ZONE)
        seconds = seconds_to_reset(response, reset, unknown=DAY, longest=2 * DAY)
        raise Wait(f"the daily quota is used up until midnight Pacific time ({said})", seconds)
    if response.status == 429 or problem.reasons & {"rateLimitExceeded", "userRateLimitExceeded"}:
        raise Wait(said, seconds_to_reset(response, None, unknown=pause, longest=DAY))
