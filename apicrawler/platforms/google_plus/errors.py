"""What the v1 API's error replies mean."""

from apicrawler.errors import BadCredential, GiveUp, Skip
from apicrawler.model import Response
from apicrawler.platforms.google import Problem, check_limits, read_problem
from apicrawler.platforms.headers import server_trouble
from apicrawler.platforms.reading import excerpt

CLOSED = (
    "Google+ and its API closed in 2019, so there is nothing left to crawl. "
    "To import a Google Takeout export, run `apicrawler crawl google_plus takeout FILE.zip`"
)


def check(response: Response) -> None:
    status = response.status
    if status == 200:
        return
    problem = read_problem(response) or Problem()
    said = f"the Google+ API answered {status}: {problem.message[:500] or excerpt(response.body)}"
    if problem.message.startswith("Legacy People API"):  # it invites one to enable what cannot be enabled
        raise BadCredential(f"{CLOSED}.")
    check_limits(response, problem, said, pause=10)
    if status >= 500 or status == 408:
        raise server_trouble(response)
    if status == 401 or problem.blames_the_key:
        raise BadCredential(f"{said}. Check api_key and base_url under [platforms.google_plus].")
    if status == 404:
        raise Skip("not_found", said)
    if status == 403 and "forbidden" in problem.reasons:
        raise Skip("protected", said)
    raise GiveUp(said)
