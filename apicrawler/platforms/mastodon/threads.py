"""The replies under a post. A server cuts a context silently, so what it shows is held against the posts' counts."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import Raw, Struct

from apicrawler.errors import Wait
from apicrawler.model import Gap, Page, Request, Response
from apicrawler.platforms.mastodon.privacy import withheld_gaps
from apicrawler.platforms.mastodon.replies import read_posts, status_path
from apicrawler.platforms.odd_json import text_at
from apicrawler.platforms.reading import decode, each, same

#: `context_refresh` asks for a context again, after the server began to fetch its replies from other servers.
STEPS = ("context", "context_refresh")
# The most descendants that a context holds.
_CAP, _CAP_WITH_TOKEN = 60, 4096
_REFRESH_HEADER = "mastodon-async-refresh"
_REFRESH_TIMEOUT = 60
_DEFAULT_POLL_INTERVAL = 3
_SHORTFALL_PREFIX = "replies_missing:"


class _Context(Struct):
    descendants: list[Raw]


class _InThread(Struct):
    id: str
    in_reply_to_id: str | None = None
    replies_count: int | None = None
    reblog: _InThread | None = None
    account: Any = None


def context_of(post_id: str, replies: int | None, request: Request, *, is_remote: bool = False) -> Request:
    """Signed, because a context holds far more with a token. `is_remote` says that the server has only a copy."""
    context = request.but(path=status_path(post_id) + "/context", step="context", signed=True)
    return context.with_state(root=post_id, replies=replies or 0, is_remote=is_remote)


def begin(request: Request, body: bytes) -> list[Request]:
    """Given the reply with the post itself. A boost has no replies of its own."""
    posts = each([Raw(body)], _InThread, lambda post: post.reblog or post)
    return [
        context_of(post.id, post.replies_count, request, is_remote="@" in text_at(post.account, "acct"))
        for post in posts
    ]


def get_reported_shortfalls(memory: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    """Return how many replies earlier spiders reported as missing, by target and then by the parent's id."""
    shortfalls = defaultdict[str, dict[str, int]](dict)
    for name, mark in memory.items():
        if name.startswith(_SHORTFALL_PREFIX):
            shortfalls[mark["target"]][mark["id"]] = mark["count"]
    return shortfalls


def read(request: Request, response: Response) -> Page:
    page, refresh_header = Page(), response.headers.get(_REFRESH_HEADER)
    page.items += read_posts(decode(response.body, _Context).descendants, request, page.gaps)
    if refresh_header and request.step == "context":
        page.follow.append(request.but(step="context_refresh").with_state(refresh_started=response.time))
        return page
    if refresh_header:
        _wait_for_refresh(request, response, refresh_header)
        message = f"{request.server} was still fetching replies from other servers after {_REFRESH_TIMEOUT} seconds."
        page.gaps.append(Gap("remote_thread", message, request.target))
    elif request.step == "context" and request.state.get("is_remote"):
        message = (
            f"The post is from another server, and {request.server} holds only the replies that have reached it. "
            'To collect the others, give the post\'s own URL to the strategy "comments".'
        )
        page.gaps.append(Gap("remote_thread", message, request.target))

    page.gaps += withheld_gaps(request, response.unfiltered)
    replies = each(decode(response.unfiltered or response.body, _Context).descendants, _InThread, same)
    shown = Counter(reply.in_reply_to_id for reply in replies)
    # Hidden replies count towards the cap, so a context that looks short may have been cut too.
    page.follow += [
        context_of(reply.id, reply.replies_count, request)
        for reply in replies
        if (reply.replies_count or 0) > shown[reply.id]
    ]
    _report_missing_replies(page, request, len(replies), request.state["replies"] - shown[request.state["root"]])
    return page


def _wait_for_refresh(request: Request, response: Response, refresh_header: str) -> None:
    """Raise `Wait` for the header's `retry` seconds, unless the refresh has timed out."""
    if 0 <= response.time - request.state["refresh_started"] < _REFRESH_TIMEOUT:
        retry = re.search(r"\bretry=([0-9]{1,4})", refresh_header)
        seconds = min(max(int(retry[1]), 1), _REFRESH_TIMEOUT) if retry else _DEFAULT_POLL_INTERVAL
        raise Wait(f"{request.server} is fetching replies from other servers", seconds)


def _report_missing_replies(page: Page, request: Request, descendant_count: int, shortfall: int) -> None:
    has_token = request.server in request.state["with_token"]
    cap = _CAP_WITH_TOKEN if has_token else _CAP
    advice = "" if has_token else f" A token for that server raises its cap from {_CAP} to {_CAP_WITH_TOKEN:,}."
    if descendant_count == cap:  # a server that returns more has no such cap
        message = f"{request.server} gives at most {cap:,} replies under a post, so some may be missing."
        page.gaps.append(Gap("result_cap", message + advice, request.target))
        return
    root_id = request.state["root"]
    reported_count = request.state.get("reported_shortfalls", {}).get(root_id, 0)
    if shortfall > reported_count:
        message = f"{request.server} counts more replies than it shows: they are hidden, deleted or past its cap."
        page.gaps.append(Gap("replies_missing", message + advice, request.target))
    if max(shortfall, 0) != reported_count:
        mark = {"target": request.target, "id": root_id, "count": max(shortfall, 0)}
        page.marks[f"{_SHORTFALL_PREFIX}{request.target}:{root_id}"] = mark
