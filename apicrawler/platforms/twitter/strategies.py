"""The five strategies on X."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import Field

from apicrawler.model import CoverageLimit, Gap, Page, Post, Request, Response
from apicrawler.platforms.base import CommentStrategy, Options, PostOptions, Query, Strategy, search_target
from apicrawler.platforms.batches import in_batches
from apicrawler.platforms.reading import each, non_public_gap, same
from apicrawler.platforms.twitter import expansion, fields, listings, targets, totals
from apicrawler.platforms.twitter.costs import billed_page
from apicrawler.platforms.twitter.errors import target_gap
from apicrawler.platforms.twitter.listings import ARCHIVE, RECENT
from apicrawler.platforms.twitter.replies import (
    PostReader,
    Reply,
    SoundPosts,
    Tweet,
    User,
    get_withheld_gap,
    posts_written,
    thread_id,
    to_profile,
)

_BATCH = 100
# A younger post's reply count can be ahead of X's search index.
_MIN_AGE_FOR_REPLY_COUNT = 60

_MODERATION = CoverageLimit(
    "moderation", "X can omit posts and accounts that it restricts, and those that block a user token's owner."
)
_LATE_INDEXING = CoverageLimit("late_indexing", "A post that X indexes after a spider has read newer ones is missed.")
_NO_REPOSTS = CoverageLimit("partial_index", "X's keyword search returns no reposts.")


class SearchOptions(PostOptions):
    full_archive: bool = Field(False, description="Search back to 2006, not just 7 days. Needs a bearer token.")


def _search_request(query: str, target: str, full_archive: bool) -> Request:
    return Request(ARCHIVE if full_archive else RECENT, {"query": query, "sort_order": "recency"}, "search", target)


def _lookups(path: str, step: str, values: Mapping[str, str], state: dict[str, Any] | None = None) -> list[Request]:
    return [Request(path, step=step, batch=batch, state=state or {}) for batch in in_batches(values, _BATCH)]


def _accounts(query: Query) -> tuple[dict[str, str], dict[str, str]]:
    """The targets whose id is known, and those that have only a name so far. An id outlives a rename."""
    ids, names = {}, {}
    for target in query.parameters:
        kind, value = targets.account(target)
        if known := value if kind == "id" else query.memory.get(f"account:{value}"):
            ids[target] = known
        else:
            names[target] = value
    return ids, names


def _get_lookup_values(request: Request) -> list[tuple[str, str]]:
    """Return each id or name that the lookup `request` sends, after the target that it serves."""
    return [*request.batch.items(), *((request.target, value) for value in expansion.get_lookup_ids(request))]


def _absent(request: Request, reply: Reply | SoundPosts, present: Iterable[str]) -> list[Gap]:
    """A gap for each target that a look-up did not return, with X's reason."""
    there = set(present)
    problems = {
        str(problem.get("resource_id") or problem.get("value")).lower(): problem for problem in reply.errors or ()
    }
    return [
        target_gap(problems.get(value, {}), target)
        for target, value in _get_lookup_values(request)
        if value not in there
    ]


def _numbered(user: User) -> User:
    """Its id is remembered, and later spiders make paths of it."""
    targets.account(f"id:{user.id}")
    return user


def _thread_of(tweet: Tweet) -> tuple[str, str]:
    return tweet.id, targets.post_id(tweet.conversation_id or tweet.id)


def _read_users(request: Request, response: Response) -> tuple[Page, dict[str, User]]:
    """The page without items, and the user behind each target."""
    reply = listings.decode_reply(response)
    page = billed_page("users", reply, response)
    by_name = request.path == "/users/by"
    users = {
        (user.username or "").lower() if by_name else user.id: user
        for user in each(reply.data, User, _numbered, page.gaps)
    }
    page.gaps += _absent(request, reply, users)
    if by_name:
        page.learned = {f"account:{name}": user.id for name, user in users.items()}
    return page, users


def _read_posts(request: Request, response: Response) -> tuple[Page, Reply | SoundPosts]:
    reply = listings.decode_posts(response)
    page = billed_page("posts", reply, response)
    reader = PostReader(reply)
    posts = reader.posts(page.gaps, request.target)
    page.items += posts
    lookup_values = _get_lookup_values(request)
    page.gaps += [
        get_withheld_gap([post_id], target) for target, post_id in lookup_values if post_id in reader.withheld_ids
    ]
    present = {post.id for post in posts}
    if response.unfiltered:
        sent = listings.decode_reply(Response(200, response.unfiltered))
        hidden = {tweet.id for tweet in each(sent.data, Tweet, same)} - present
        page.gaps += map(non_public_gap, dict.fromkeys(target for target, value in lookup_values if value in hidden))
        present |= hidden
    page.gaps += _absent(request, reply, present)
    return page, reply


def _merge(page: Page, more: Page) -> None:
    page.follow += more.follow
    page.gaps += more.gaps


class _ApiStrategy(Strategy):
    """Handles the responses that any strategy on X can receive, and passes the others to `parse_step`."""

    def parse(self, request: Request, response: Response) -> Page:
        if renamed := fields.get_post_names_request(request, response):
            return Page(follow=[expansion.restore_expansions(renamed)])
        if not expansion.is_expansion_lookup(request):
            return self.parse_step(request, response)
        page = _read_posts(request, response)[0]
        # A post that was deleted after it was listed still counts towards max_items.
        page.billed["posts"] = max(page.billed["posts"], len(expansion.get_lookup_ids(request)))
        page.next = expansion.get_next_page(request)
        return page

    @abstractmethod
    def parse_step(self, request: Request, response: Response) -> Page:
        """Parse the response to one of the strategy's own requests."""


class Search(_ApiStrategy):
    summary = "Posts that match all the terms, from the last 7 days or the full archive."
    options = SearchOptions
    is_search = True

    def check(self, parameter: str) -> None:
        targets.check_term(parameter)

    def earliest(self, options: Mapping[str, Any], now: float) -> float | None:
        return None if options.get("full_archive") else now - listings.RECENT_REACH

    def start(self, query: Query) -> Page:
        text, target = targets.search_query(query.parameters), search_target(query.parameters)
        first = _search_request(text, target, query.options.get("full_archive", False))
        return listings.begin(first, query.dates, "search", query.memory.get("search"))

    def parse_step(self, request: Request, response: Response) -> Page:
        return listings.read(request, response)

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [_MODERATION, _LATE_INDEXING, _NO_REPOSTS]


class Timeline(_ApiStrategy):
    summary = "Accounts' posts, replies and reposts."

    def check(self, parameter: str) -> object:
        return targets.account(parameter)

    def start(self, query: Query) -> Page:
        ids, names = _accounts(query)
        bounds = query.dates
        state = bounds | {"include_non_public": query.options.get("include_non_public", False)}
        page, doubtful = Page(follow=_lookups("/users/by", "resolve", names, state)), {}
        for target, user_id in ids.items():
            mark = query.memory.get(f"timeline:{user_id}")
            # A profile is cheaper than a page of protected posts, and tells whether an empty period is past the cap.
            if query.memory.get(f"protected:{user_id}") or (query.until is not None and not mark):
                doubtful[target] = user_id
            else:
                _merge(page, self._begin(target, user_id, bounds, mark, None))
        for request in _lookups("/users", "resolve", doubtful, state):
            marks = {user_id: query.memory.get(f"timeline:{user_id}") for user_id in request.batch.values()}
            page.follow.append(request.with_state(marks=marks))
        return page

    def _begin(self, target: str, user_id: str, bounds: dict[str, Any], mark: Any, written: int | None) -> Page:
        state = {"account": user_id, "written": written}
        first = Request(f"/users/{targets.account(user_id)[1]}/tweets", step="timeline", target=target, state=state)
        return listings.begin(first, bounds, f"timeline:{user_id}", mark)

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [_MODERATION, _LATE_INDEXING] if options.get("comments") else [_MODERATION]

    def parse_step(self, request: Request, response: Response) -> Page:
        if request.step not in ("resolve", listings.POST_COUNT_STEP):
            return listings.read(request, response)
        page, users = _read_users(request, response)
        if request.step == listings.POST_COUNT_STEP:
            for owner in users.values():
                page.gaps += totals.get_timeline_gaps(posts_written(owner), 0, request.target)
            return page
        for target, asked in request.batch.items():
            if not (user := users.get(asked)):
                continue
            closed = bool(user.protected) and not request.state.get("include_non_public")
            page.learned[f"protected:{user.id}"] = closed
            if closed:
                page.gaps.append(listings.protected_account(target))
            else:
                mark = request.state.get("marks", {}).get(user.id)
                _merge(page, self._begin(target, user.id, request.state, mark, posts_written(user)))
        return page


class Users(_ApiStrategy):
    summary = "Accounts' profiles."
    options = Options
    observes = True

    def check(self, parameter: str) -> object:
        return targets.account(parameter)

    def start(self, query: Query) -> Page:
        ids, names = _accounts(query)
        return Page(follow=_lookups("/users", "users", ids) + _lookups("/users/by", "users", names))

    def parse_step(self, request: Request, response: Response) -> Page:
        page, users = _read_users(request, response)
        page.items += each(users.values(), User, to_profile, page.gaps)
        return page


class Posts(_ApiStrategy):
    summary = "Posts by id or URL."
    observes = True

    def check(self, parameter: str) -> object:
        return targets.post_id(parameter)

    def start(self, query: Query) -> Page:
        return Page(
            follow=_lookups("/tweets", "posts", {target: targets.post_id(target) for target in query.parameters})
        )

    def parse_step(self, request: Request, response: Response) -> Page:
        return _read_posts(request, response)[0]

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [_MODERATION, _LATE_INDEXING] if options.get("comments") else []


class Comments(_ApiStrategy, CommentStrategy):
    summary = "Posts and the threads that they belong to."
    options = SearchOptions

    def check(self, parameter: str) -> object:
        return targets.post_id(parameter)

    def start(self, query: Query) -> Page:
        bounds = query.dates | {"full_archive": query.options.get("full_archive", False)}
        page, unknown = Page(), {}
        for target in query.parameters:
            post_id = targets.post_id(target)
            if thread := query.memory.get(f"thread of:{post_id}"):
                _merge(page, self._begin(target, thread, bounds, query.memory.get(f"thread:{thread}")))
            else:
                unknown[target] = post_id
        page.follow += _lookups("/tweets", "root", unknown, bounds)
        return page

    def under(self, post: Post, query: Query) -> Page:
        if post.reposts:
            return Page()
        bounds = query.dates | {"full_archive": query.options.get("full_archive", False)}
        return self._begin("", thread_id(post), bounds, None, post)

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [_MODERATION, _LATE_INDEXING]

    def _begin(self, target: str, thread: str, bounds: dict[str, Any], mark: Any, parent: Post | None = None) -> Page:
        """Return the first request for `thread`. The reply count of `parent` is checked at the end of the listing."""
        first = _search_request(f"conversation_id:{targets.post_id(thread)}", target, bounds["full_archive"])
        if parent and (reply_count := parent.counts.get("comments")):
            parent_time = listings.id_time(parent.id)
            if parent_time < bounds["now"] - _MIN_AGE_FOR_REPLY_COUNT:
                first = first.with_state(stated_reply_count=reply_count, parent_time=parent_time, thread_id=thread)
        if not bounds["full_archive"]:
            # No reply is older than its root, so recent search misses nothing unless the root is too old for it.
            bounds = bounds | {"since": max(bounds["since"] or 0, min(listings.id_time(thread), bounds["now"] - 60))}
        return listings.begin(first, bounds, f"thread:{thread}", mark)

    def parse_step(self, request: Request, response: Response) -> Page:
        if request.step == "search":
            return listings.read(request, response)
        page, reply = _read_posts(request, response)
        if request.step == "root":
            threads = dict(each(reply.data, Tweet, _thread_of, page.gaps))
            posts, roots = {item.id: item for item in page.items if isinstance(item, Post)}, {}
            for target, post_id in request.batch.items():
                if thread := threads.get(post_id):
                    page.learned[f"thread of:{post_id}"] = thread
                    _merge(page, self._begin(target, thread, request.state, None, posts.get(post_id)))
                    if thread not in threads:
                        roots[target] = thread
            page.follow += _lookups("/tweets", "posts", roots)
        return page
