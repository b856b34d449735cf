"""What Flickr's failures mean. They arrive with HTTP 200, and small codes differ from method to method."""

from urllib.parse import parse_qs

from msgspec import Struct

from apicrawler.dates import DAY
from apicrawler.errors import BadCredential, GiveUp, Retry, Setback, Skip, Wait
from apicrawler.model import Request, Response
from apicrawler.platforms.headers import seconds_to_reset, server_trouble
from apicrawler.platforms.reading import decode, excerpt

SEARCH, POOL, STREAM = "flickr.photos.search", "flickr.groups.pools.getPhotos", "flickr.people.getPublicPhotos"

_SKIPPED = {
    (SEARCH, 2): "not_found",
    (SEARCH, 4): "protected",
    (STREAM, 2): "not_found",
    (POOL, 2): "protected",
    ("flickr.people.getInfo", 5): "not_found",
}


class TooDeep(GiveUp):
    """A search was asked for a page beyond those that it gives."""


class _Status(Struct):
    stat: str
    code: int | None = None
    message: str = ""


def check(request: Request, response: Response) -> None:
    if response.status == 429:
        raise Wait("Flickr says that calls come too fast", seconds_to_reset(response, None, unknown=300, longest=DAY))
    if problem := response.status in (400, 401) and parse_qs(response.body.decode(errors="replace")).get(
        "oauth_problem"
    ):
        raise BadCredential(
            f"Flickr refused the OAuth signature ({problem[0]:.60}). Check the four keys under [platforms.flickr], "
            "and this machine's clock."
        )
    if response.status >= 500 or response.status == 408:
        raise server_trouble(response)
    if response.status != 200:
        raise GiveUp(f"Flickr answered {response.status} with {excerpt(response.body)}")
    if (status := decode(response.body, _Status)).stat != "ok":
        raise _setback(str(request.params["method"]), status)


def _setback(method: str, status: _Status) -> Setback:
    code, said = status.code or 0, f"{method} gave error {status.code} ({status.message:.300})"
    if code == 100:
        return BadCredential(f"{said}. Check api_key under [platforms.flickr]; Flickr also disables overused keys.")
    if 96 <= code <= 99:
        return BadCredential(f"{said}. Check api_secret and the access token under [platforms.flickr].")
    if code in (0, 105, 106, 201) or (method, code) == (SEARCH, 10):
        return Retry(said)
    if (method, code) == (SEARCH, 20):
        return TooDeep(said)
    if reason := _SKIPPED.get((method, code), "not_found" if code == 1 and method != SEARCH else None):
        return Skip(reason, said)
    return GiveUp(said)
