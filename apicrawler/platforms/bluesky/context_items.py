"""The posts and profiles that a timeline archives without collecting them. A takedown must still find them."""

from typing import Any

from apicrawler.errors import Retry
from apicrawler.model import Item, Request, Response
from apicrawler.platforms.bluesky.strategies import FEED, PROFILE
from apicrawler.platforms.bluesky.views import to_post, to_profile
from apicrawler.platforms.odd_json import list_at, value_at
from apicrawler.platforms.reading import decode, each


def parse_context_items(request: Request, response: Response) -> list[Item]:
    """Return the profile that was read for its post count, or the parents and roots of the replies in a feed."""
    if request.path not in (PROFILE, FEED):
        return []
    try:
        document = decode(response.body, dict[str, Any])
    except Retry:
        return []
    if request.path == PROFILE:
        return [*each([document], dict, to_profile)]
    views = [value_at(entry, "reply", role) for entry in list_at(document, "feed") for role in ("parent", "root")]
    return [*each(filter(None, views), dict, to_post)]
