"""What Facebook's errors and usage headers mean. Only the code tells: a permanent error may come as a 500."""

import json
import re
from contextlib import suppress
from typing import Any

from apicrawler.dates import DAY
from apicrawler.errors import BadCredential, GiveUp, Retry, Skip, Wait
from apicrawler.fetch.limits import Allowance
from apicrawler.model import Response
from apicrawler.platforms.headers import retry_after, seconds_to_reset, server_trouble
from apicrawler.platforms.reading import error_body, excerpt

HOUR = 3600
# Facebook gives no reset time, and a call during a block prolongs it.
_BLOCK_SECONDS = 900
_SLOW_FROM_PERCENT = 80
_SECONDS_PER_PERCENT = 15
_SHARES = ("call_count", "total_cputime", "total_time", "object_count_pct")
_TOKEN_THROTTLED = (4, 17, 341)
_CALL_THROTTLED = (32, 613, *range(80000, 80015))
_NOT_PERMITTED = (3, 10, *range(200, 300))
_UNAUTHORIZED_ADDRESS = 5
_OTHER_NODE_TYPE = re.compile(r"on node type \((?!Page\)|ArchivedAd\))")
_ACCESS = "Other people's Pages need Page Public Content Access, and the Ad Library a verified identity."


def _usage(response: Response, *names: str) -> float:
    """The highest of these figures in either header."""
    figures: list[float] = [0]

    def note(entry: dict[str, Any]) -> None:
        figures.extend(entry[name] for name in names if isinstance(entry.get(name), int | float))

    for header in ("x-app-usage", "x-business-use-case-usage"):
        with suppress(ValueError, RecursionError):
            json.loads(response.headers.get(header, "{}"), object_hook=note)
    return max(figures)


def _seconds_blocked(response: Response) -> float:
    return min(max(_usage(response, "estimated_time_to_regain_access") * 60, retry_after(response)), DAY)


def allowance(response: Response) -> Allowance | None:
    """The headers give percentages of an unknown whole, so near the limit they become a pause after each call."""
    percent, blocked = _usage(response, *_SHARES), _seconds_blocked(response)
    if blocked or percent >= 100:
        return Allowance(0, blocked or _BLOCK_SECONDS)
    if percent >= _SLOW_FROM_PERCENT:
        return Allowance(0, (percent - _SLOW_FROM_PERCENT + 1) * _SECONDS_PER_PERCENT)
    return None


def _error(response: Response) -> dict[str, Any]:
    error = error_body(response).get("error") if b'"error"' in response.body else None
    return error if isinstance(error, dict) else {}


def is_too_heavy(response: Response) -> bool:
    error = _error(response)
    return error.get("code") == 1 and "reduce the amount of data" in str(error.get("message")).lower()


def may_refuse_field(response: Response) -> bool:
    """Return whether the error can be caused by a requested field, and not only by the object or the token."""
    error = _error(response)
    code, message = error.get("code"), str(error.get("message"))
    if code in _NOT_PERMITTED:
        return not _is_app_blocked(message)
    is_about_object = error.get("error_subcode") == 33 or _OTHER_NODE_TYPE.search(message)
    return code == 100 and not is_about_object and "appsecret_proof" not in message


def _is_app_blocked(message: str) -> bool:
    return "API access blocked" in message


def check(response: Response) -> None:
    error, status = _error(response), response.status
    if not error and status == 200:
        return
    code, message = error.get("code"), str(error.get("message"))
    said = f"Facebook answered with error {code!s:.100}: {message:.700}"
    if code in _TOKEN_THROTTLED or code in _CALL_THROTTLED:
        raise Wait(said, _seconds_blocked(response) or _BLOCK_SECONDS, whole_credential=code in _TOKEN_THROTTLED)
    if code == 368:
        seconds = max(_seconds_blocked(response), 6 * HOUR)
        raise Wait(f"the token is blocked under one of Meta's policies ({said})", seconds, whole_credential=True)
    if code in (102, 104, 190) or (code == 100 and "appsecret_proof" in message):
        raise BadCredential(f"{said} Check access_token and app_secret under [platforms.facebook].")
    if code == _UNAUTHORIZED_ADDRESS or _is_app_blocked(message):
        raise BadCredential(f"{said} Check the app's status and its server IP allowlist at developers.facebook.com.")
    if code in _NOT_PERMITTED:
        raise Skip("unavailable", f"{said} {_ACCESS}")
    if code == 803 or (code == 100 and (error.get("error_subcode") == 33 or "does not exist" in message)):
        raise Skip("not_found", said)
    if code in (1, 2) or (code != 100 and error.get("is_transient")):
        raise Retry(said, seconds=_seconds_blocked(response))
    if code != 100:  # no code that we know, as from a proxy, so the status must do
        if status == 429:
            raise Wait("Facebook answered 429", seconds_to_reset(response, None, unknown=_BLOCK_SECONDS, longest=DAY))
        if status >= 500 or status == 408:
            raise server_trouble(response)
    raise GiveUp(said if error else f"Facebook answered {status} with {excerpt(response.body)}")
