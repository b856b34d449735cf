"""The v1 API's strategies. It has no date filter, so listings are read newest first, down to a mark."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from apicrawler.errors import Retry
from apicrawler.model import Account, CoverageLimit, Page, Post, Request, Response
from apicrawler.platforms.base import CommentStrategy, Options, Query, Strategy, search_target
from apicrawler.platforms.google_plus.errors import check
from apicrawler.platforms.google_plus.replies import Activity, Comment, Feed, Person, to_comment, to_post, to_profile
from apicrawler.platforms.marks import ends_before, newest_after
from apicrawler.platforms.reading import decode, each, excerpt, non_public_gap
from apicrawler.platforms.shortfalls import REPLIES_MISSING, get_shortfall_state, report_shortfall
from apicrawler.platforms.terms import with_phrases

_PAGE_SIZES = {"search": "20", "timeline": "100", "comments": "500"}
# A post may reach the search index after a later one.
_OVERLAP = 300
_ACCOUNT = re.compile(r"(?:(?:https?://)?plus\.google\.com/(?:u/\d+/)?(?:b/\d+/)?(?=[+\d])|@?)(\+?\w+)([/?#].*)?", re.I)
_ACTIVITY = re.compile(r"(?:https?://[^?#]+/activities/)?([a-z0-9]+)(?:/comments)?(?:\?.*)?", re.I | re.ASCII)


def account_name(target: str) -> str:
    """The account's number, or its +Name."""
    found = _ACCOUNT.fullmatch(unquote(target))
    if not found or (found[2] and "plus.google.com" not in target.lower()):
        raise ValueError("expected an account's number, its +Name, or its address on plus.google.com")
    return found[1] if found[1].isdecimal() else "+" + found[1].removeprefix("+")


def activity_id(target: str) -> str:
    if not (found := _ACTIVITY.fullmatch(target)):
        raise ValueError(
            "expected a post's API id, which begins with z1. A permalink does not hold it: "
            "use `timeline` on the author, with options.comments"
        )
    return found[1]


def _listing(path: str, step: str, target: str, mark: str, query: Query, /, **params: str) -> Request:
    newest = query.memory.get(mark)
    floor = max(query.since or 0, newest - _OVERLAP if newest else 0)
    state = {"mark": mark, "newest": newest or 0, "floor": floor, "until": query.until}
    return Request(path, {**params, "maxResults": _PAGE_SIZES[step]}, step, target, state=state)


def _read_listing(request: Request, response: Response, shape: type[Any], convert: Callable[[Any], Post]) -> Page:
    check(response)
    feed, page = decode(response.body, Feed), Page()
    posts = each(feed.items, shape, convert, page.gaps, request.target)
    page.items += posts
    if response.unfiltered:
        page.gaps.append(non_public_gap(request.target))
    times = [post.created.timestamp() for post in posts if post.created]
    newest = newest_after(times, request, response)
    is_past_floor = ends_before(times, request.state["floor"])
    # Search went on handing out tokens after its last result.
    is_dry = request.step == "search" and not feed.items and not response.unfiltered
    listed_count = request.state.get("listed_count", 0) + len(feed.items)
    if feed.next_page_token and not is_past_floor and not is_dry:
        following = request.with_params(pageToken=feed.next_page_token, maxResults=_PAGE_SIZES[request.step])
        page.next = following.with_state(newest=newest, listed_count=listed_count)
    else:
        page.marks = {request.state["mark"]: newest}
        if not feed.next_page_token:
            report_shortfall(
                page, request, REPLIES_MISSING, "comments", request.state.get("stated_total"), listed_count
            )
    return page


def _known_as(target: str, query: Query) -> str:
    name = account_name(target)
    return str(query.memory.get(f"id:{name.lower()}", name))


def _look_up(name: str, target: str) -> Request:
    return Request(f"/people/{quote(name, safe='+')}", step="person", target=target)


def _read_person(request: Request, response: Response) -> tuple[Account, dict[str, str]]:
    """Also gives what is learned."""
    check(response)
    if not (account := next(iter(each([decode(response.body, Person)], Person, to_profile)), None)):
        raise Retry(f'expected a person with an "id", got {excerpt(response.body)}', attempts=4)
    return account, {f"id:{account_name(request.target).lower()}": account.id}


class _ReplayStrategy(Strategy):
    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [
            CoverageLimit("partial_index", "A replay holds only the posts and comments that its archive captured."),
            CoverageLimit("late_indexing", "A repeat misses older posts that are added to the replay later."),
        ]


class Search(_ReplayStrategy):
    summary = "Posts that match all the terms, from a server that replays the closed API."
    is_search = True

    def check(self, parameter: str) -> None:
        """Any text is a term."""

    def start(self, query: Query) -> Page:
        text = with_phrases(query.parameters)
        target = search_target(query.parameters)
        return Page(follow=[_listing("/activities", "search", target, "search", query, query=text, orderBy="recent")])

    def parse(self, request: Request, response: Response) -> Page:
        return _read_listing(request, response, Activity, to_post)


class Timeline(_ReplayStrategy):
    summary = "Accounts' public posts, from a server that replays the closed API."

    def check(self, parameter: str) -> str:
        return account_name(parameter)

    def start(self, query: Query) -> Page:
        page = Page()
        for target in query.parameters:
            name = _known_as(target, query)
            page.follow.append(
                _look_up(name, target).with_state(**query.dates)
                if name.startswith("+")
                else self._posts_of(name, target, query)
            )
        return page

    def _posts_of(self, account_id: str, target: str, query: Query) -> Request:
        path = f"/people/{quote(account_id, safe='')}/activities/public"
        return _listing(path, "timeline", target, f"timeline:{account_id}", query)

    def parse(self, request: Request, response: Response) -> Page:
        if request.step == "timeline":
            return _read_listing(request, response, Activity, to_post)
        account, learned = _read_person(request, response)
        query = Query([], since=request.state["since"], until=request.state.get("until"))
        return Page(follow=[self._posts_of(account.id, request.target, query)], learned=learned)


class Users(Strategy):
    summary = "Profiles, from a server that replays the closed API."
    options = Options
    observes = True

    def check(self, parameter: str) -> str:
        return account_name(parameter)

    def start(self, query: Query) -> Page:
        return Page(follow=[_look_up(_known_as(target, query), target) for target in query.parameters])

    def parse(self, request: Request, response: Response) -> Page:
        account, learned = _read_person(request, response)
        return Page(items=[account], learned=learned)


class Comments(_ReplayStrategy, CommentStrategy):
    summary = "The comments under posts, from a server that replays the closed API."

    def check(self, parameter: str) -> str:
        return activity_id(parameter)

    def start(self, query: Query) -> Page:
        return Page(follow=[self._comments_on(activity_id(target), target, query) for target in query.parameters])

    def under(self, post: Post, query: Query) -> Page:
        request = self._comments_on(post.id, post.url, query)
        request = request.with_state(stated_total=post.counts.get("comments"), **get_shortfall_state(post.id, {}))
        return Page(follow=[request])

    def _comments_on(self, post_id: str, target: str, query: Query) -> Request:
        path = f"/activities/{quote(post_id, safe='')}/comments"
        return _listing(path, "comments", target, f"comments:{post_id}", query, sortOrder="descending")

    def parse(self, request: Request, response: Response) -> Page:
        return _read_listing(request, response, Comment, to_comment)
