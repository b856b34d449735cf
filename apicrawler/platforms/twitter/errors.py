"""What X's error replies mean."""

from typing import Any

from apicrawler.dates import DAY
from apicrawler.errors import BadCredential, GiveUp, Skip, Wait
from apicrawler.model import Gap, Response
from apicrawler.platforms.headers import retry_after, seconds_to_reset, server_time, server_trouble, whole_header
from apicrawler.platforms.reading import error_body, excerpt

WINDOW = 900


def seconds_in_window(response: Response) -> float:
    return seconds_to_reset(response, whole_header(response, "x-rate-limit-reset"), unknown=60, longest=WINDOW)


def explanation(response: Response) -> str:
    body = error_body(response)
    details = body.get("errors")
    messages = (
        [str(e["message"]) for e in details if isinstance(e, dict) and "message" in e]
        if isinstance(details, list)
        else []
    )
    return ("; ".join(messages) or str(body.get("detail") or body.get("title") or excerpt(response.body)))[:500]


def _get_retry_after(response: Response) -> float:
    """Return the `Retry-After` delay, or 0. X's longest window is a day."""
    return min(retry_after(response), DAY)


def get_rate_limit_wait(response: Response) -> Wait:
    """Return the wait for a 429. `Retry-After` covers any window, and `x-rate-limit-*` only that of 15 minutes."""
    if seconds := _get_retry_after(response):
        return Wait("X's rate limit is used up (429)", seconds)
    if whole_header(response, "x-rate-limit-remaining"):
        return Wait("X asks for slower calls (429)", 3)
    return Wait("X's rate limit is used up (429)", seconds_in_window(response))


def check(response: Response) -> None:
    status = response.status
    if status == 200:
        return
    body = error_body(response)
    kind = str(body.get("type", "")).rpartition("/")[2]  # the host before it varies
    said = f"X answered {status}: {explanation(response)}"
    # Failed calls are free, so a parked credential is tried now and then: the operator may have paid meanwhile.
    if kind == "usage-capped":
        seconds = min(DAY - server_time(response) % DAY + 1, 3600) if body.get("period") == "Daily" else 3600
        seconds = _get_retry_after(response) or seconds
        raise Wait(f"the project's usage cap is reached ({said})", seconds, whole_credential=True)
    if status == 402:
        raise Wait(f"no credit is left; add some in X's developer console ({said})", WINDOW, whole_credential=True)
    if status == 429:
        raise get_rate_limit_wait(response)
    if status >= 500 or status == 408:
        raise server_trouble(response)
    if status == 403 and str(body.get("detail")).lower().startswith("client ip not allowed"):
        raise BadCredential(f"{said}. Add this machine's public address to the IP allowlist in X's developer console.")
    # A refusal that names no resource is about the caller, whatever its type.
    if kind in _TARGET_PROBLEMS and (status not in (401, 403) or "resource_type" in body):
        raise Skip(_reason(body), said)
    if status in (401, 403):
        raise BadCredential(
            f"{said}. Check the credential under [platforms.twitter], and that its plan allows this call."
        )
    raise GiveUp(said)


_TARGET_PROBLEMS = {
    "resource-not-found": "not_found",
    "not-authorized-for-resource": "protected",
    "resource-unavailable": "unavailable",
}


def _reason(problem: dict[str, Any]) -> str:
    kind = str(problem.get("type", "")).rpartition("/")[2]
    if kind == "resource-not-found" and problem.get("title") == "Forbidden":
        return "suspended"
    return _TARGET_PROBLEMS.get(kind, "unavailable")


def is_about_results(problem: dict[str, Any]) -> bool:
    """Return whether an entry of a listing's `errors` concerns its posts or its account, and not an expansion."""
    return "field" not in problem and (problem.get("section") == "data" or problem.get("parameter") == "id")


def target_gap(problem: dict[str, Any], target: str) -> Gap:
    """For an entry of `errors` in a reply with status 200."""
    return Gap(_reason(problem), str(problem.get("detail") or "X did not return it, and gave no reason.")[:500], target)
