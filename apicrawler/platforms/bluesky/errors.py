"""What Bluesky's errors mean. Most arrive as 400, so the name in the body decides."""

from apicrawler.dates import DAY
from apicrawler.errors import BadCredential, GiveUp, Retry, Skip, Wait
from apicrawler.model import Response
from apicrawler.platforms.headers import retry_after, seconds_to_reset, server_trouble, whole_header
from apicrawler.platforms.reading import error_body, excerpt

WINDOW = 300
_GAPS = {
    "NotFound": "not_found",
    "HandleNotFound": "not_found",
    "AccountTakedown": "suspended",
    "AccountDeactivated": "unavailable",
    "BlockedActor": "unavailable",
    "BlockedByActor": "unavailable",
}
_NOT_FOUND = ("profile not found", "unable to resolve handle")


def error_name(response: Response) -> str:
    return "" if response.status == 200 else str(error_body(response).get("error") or "")


def is_temporary(response: Response) -> bool:
    status = response.status
    return status >= 500 or status == 408 or error_name(response) in ("UpstreamFailure", "UpstreamTimeout")


def token_is_spent(response: Response) -> bool:
    return error_name(response) in ("ExpiredToken", "InvalidToken")


def seconds_in_window(response: Response, unknown: float = 60, longest: float = WINDOW) -> float:
    return seconds_to_reset(response, whole_header(response, "ratelimit-reset"), unknown=unknown, longest=longest)


def get_retry_delay(response: Response, default: float = 60, max_reset: float = 3600) -> float:
    """Return the seconds to wait after a 429: the later of `RateLimit-Reset` and `Retry-After`, at most a day."""
    return max(seconds_in_window(response, default, max_reset), min(retry_after(response), DAY))


def check(response: Response) -> None:
    """Raises the Setback that the reply to a read means, if any."""
    if response.status == 200:
        return
    name, message = error_name(response), str(error_body(response).get("message") or "")
    said = f"Bluesky answered {response.status} " + (f"{name:.100}: {message:.300}" if name else excerpt(response.body))
    if response.status == 429:
        raise Wait("Bluesky's rate limit is used up", get_retry_delay(response))
    if is_temporary(response):
        raise server_trouble(response)
    if token_is_spent(response):
        raise Retry(said)
    if response.status == 401:
        raise BadCredential(f"{said}. Check identifier and app_password under [platforms.bluesky].")
    if response.status == 404:  # a missing account or post is a 400
        raise GiveUp(f"{said}. The host does not serve this method; check base_url under [platforms.bluesky].")
    if name in _GAPS:
        raise Skip(_GAPS[name], said)
    if name == "InvalidRequest" and any(words in message.lower() for words in _NOT_FOUND):
        raise Skip("not_found", said)
    if response.status == 403:
        raise GiveUp(f"{said}. Bluesky refuses this call; search needs a login at a host that takes one.")
    raise GiveUp(said)
