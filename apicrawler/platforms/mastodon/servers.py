"""What a Mastodon server's error replies mean."""

from apicrawler.dates import DAY, platform_date
from apicrawler.errors import GiveUp, Skip, Wait
from apicrawler.model import Request, Response
from apicrawler.platforms.headers import retry_after, seconds_to_reset, server_trouble
from apicrawler.platforms.reading import error_body, excerpt

WINDOW = 900


def seconds_in_window(response: Response) -> float:
    reset = platform_date(response.headers.get("x-ratelimit-reset"))
    return seconds_to_reset(response, reset.timestamp() if reset else None, unknown=60, longest=WINDOW)


def with_token(request: Request, response: Response) -> Request | None:
    """Calls go out without the token, which would bring private posts, until a server asks for it.

    Even where there is no token now: the request that fails then is one that a resume sends with a new token.
    """
    if response.status in (401, 422) and not request.signed:
        return request.but(signed=True)
    return None


def is_refusal(response: Response) -> bool:
    """Whether asking again would not help."""
    return 300 <= response.status < 500 and response.status not in (408, 429)


def check(request: Request, response: Response) -> None:
    status = response.status
    if status == 200:
        return
    if status == 429:
        seconds = max(seconds_in_window(response), min(retry_after(response), DAY))
        raise Wait(f"the rate limit of {request.server} is used up (429)", seconds)
    if not is_refusal(response):
        raise server_trouble(response)
    said = f"{request.server} answered {status}: {error_body(response).get('error') or excerpt(response.body)!s:.300}"
    if status == 404 and request.server == request.state.get("crawl_server") and response.body.lstrip()[:1] == b"<":
        raise GiveUp(
            f"{request.server} answered 404 with a web page, where Mastodon's API answers with JSON. "
            "Check the options server and more_servers, and base_url under [platforms.mastodon]."
        )
    if status in (404, 410):
        raise Skip("not_found", f"{said}. It is unknown there, deleted, private or suspended.")
    if status < 400:
        raise GiveUp(
            f"{request.server} redirects to {response.headers.get('location', ''):.200}. Name that server instead."
        )
    if status in (401, 403, 422):
        signed = request.signed and request.server in request.state["with_token"]
        advice = (
            "Check its token, which needs the scope read,"
            if signed
            else "It may want a user's token: add one to tokens"
        )
        raise GiveUp(f"{said}. {advice} under [platforms.mastodon].")
    raise GiveUp(said)
