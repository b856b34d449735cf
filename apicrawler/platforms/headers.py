"""What a reply's headers say about time: the server's clock, and how long to wait."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from apicrawler.dates import END_OF_TIME
from apicrawler.errors import Retry
from apicrawler.model import Response
from apicrawler.platforms.reading import excerpt


def http_date(header: str | None) -> datetime | None:
    try:
        moment = parsedate_to_datetime(header or "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        return None


def server_time(response: Response) -> float:
    """Reset times are on the server's clock, which need not agree with ours."""
    stated = http_date(response.headers.get("date"))
    return stated.timestamp() if stated and 0 <= stated.timestamp() < END_OF_TIME else response.time


def whole_header(response: Response, name: str) -> int | None:
    value = response.headers.get(name, "").strip()
    return int(value) if value.isascii() and value.isdecimal() and len(value) < 19 else None


def retry_after(response: Response) -> float:
    """In seconds, be the header a number or a date. 0 if there is none."""
    if (seconds := whole_header(response, "retry-after")) is not None:
        return seconds
    moment = http_date(response.headers.get("retry-after"))
    return max(moment.timestamp() - server_time(response) + 1, 0) if moment else 0


def seconds_to_reset(response: Response, reset: float | None, *, unknown: float, longest: float) -> float:
    """How long to wait, with a margin. A reset in the past comes from a cache or a wrong clock."""
    if reset is None:
        return min(retry_after(response) or unknown, longest)
    left = reset - server_time(response)
    return min(left, longest) + 1 if left > -1 else 10


def server_trouble(response: Response) -> Retry:
    pause = min(retry_after(response), 3600)
    return Retry(f"the server answered {response.status} with {excerpt(response.body)}", seconds=pause)
