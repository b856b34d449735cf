"""What YouTube's errors mean. The status says little, so the body decides."""

from apicrawler.dates import DAY
from apicrawler.errors import BadCredential, GiveUp, Retry, Skip
from apicrawler.model import Response
from apicrawler.platforms.google import Problem, check_limits, read_problem
from apicrawler.platforms.headers import retry_after, server_trouble


def problem_in(response: Response) -> Problem | None:
    """None for a success. An error that is not YouTube's own, such as a proxy's, is retried."""
    if response.status == 200:
        return None
    if problem := read_problem(response):
        return problem
    raise server_trouble(response)


def check(response: Response) -> None:
    if not (problem := problem_in(response)):
        return
    status, reason = response.status, problem.reason
    said = f"YouTube answered {status} {reason:.100}: {problem.message:.400}"
    check_limits(response, problem, said, pause=60)
    if status >= 500:
        raise server_trouble(response)
    if status == 401 or problem.blames_the_key:
        raise BadCredential(f"{said} Check api_key, its restrictions, and that its project has the API enabled.")
    if reason == "commentsDisabled":
        raise Skip("unavailable", "The video's comments are turned off.")
    if status == 403 and reason in ("forbidden", "playlistItemsNotAccessible"):
        raise Skip("protected", said)
    if status == 404:
        raise Skip("not_found", said)
    if reason == "processingFailure" or "transient" in problem.message:
        raise Retry(said, attempts=3, seconds=min(retry_after(response), DAY))
    raise GiveUp(said)
