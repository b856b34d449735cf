"""The five strategies on Bluesky."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from msgspec import Raw, Struct, convert, to_builtins

from apicrawler.dates import iso_milliseconds
from apicrawler.errors import Retry, Skip
from apicrawler.model import CoverageLimit, Gap, Page, Params, Post, Request, Response
from apicrawler.platforms.base import CommentStrategy, Options, Query, Strategy, search_target
from apicrawler.platforms.batches import in_batches
from apicrawler.platforms.bluesky import coverage_limits, targets
from apicrawler.platforms.bluesky.errors import check, error_name
from apicrawler.platforms.bluesky.post_counts import Checkpoint, PostCounter
from apicrawler.platforms.bluesky.views import Listed, feed_item, search_result, to_post, to_profile
from apicrawler.platforms.marks import ends_before, newest_after
from apicrawler.platforms.reading import counts, decode, each, excerpt, same
from apicrawler.platforms.terms import check_quotes
from apicrawler.platforms.windows import Windows

SEARCH = "app.bsky.feed.searchPosts"
FEED = "app.bsky.feed.getAuthorFeed"
THREAD = "app.bsky.feed.getPostThread"
POSTS = "app.bsky.feed.getPosts"
PROFILE = "app.bsky.actor.getProfile"
PROFILES = "app.bsky.actor.getProfiles"
RESOLVE = "com.atproto.identity.resolveHandle"

_PAGE, _BATCH = "100", 25
_MILLISECOND = 0.001
# How far a repeat reaches behind its mark, for posts that were indexed late.
_OVERLAP = 600
_SHORTFALL_PREFIX = "unlisted_replies:"


class _Posts(Struct):
    posts: list[Raw]
    cursor: str | None = None


class _Feed(Struct):
    feed: list[Raw]
    cursor: str | None = None


class _Profiles(Struct):
    profiles: list[Raw]


class _ProfileCount(Struct, rename="camel"):
    posts_count: Any = None


class _Identity(Struct):
    did: str


class _Node(Struct):
    """Without a post if it is deleted or blocked."""

    post: Raw = Raw()
    replies: list[Raw] | None = None
    blocked: bool = False


class _Thread(Struct):
    thread: _Node


def _next_page(request: Request, cursor: str | None, results: list[Raw]) -> Request | None:
    """A short or empty page is not the end: hidden posts are taken out after the page is chosen."""
    if not cursor or (not results and cursor == request.params.get("cursor")):
        return None
    return request.with_params(cursor=cursor, limit=_PAGE)


def _lookups(path: str, step: str, values: Mapping[str, str]) -> list[Request]:
    return [Request(path, step=step, batch=batch, signed=False) for batch in in_batches(values, _BATCH)]


def _absent(request: Request, present: set[str], message: str) -> list[Gap]:
    return [Gap("not_found", message, target) for target, value in request.batch.items() if value not in present]


def _known(actor: str, query: Query) -> str:
    """The DID if an earlier spider learned it. A DID outlives a rename."""
    return str(query.memory.get(f"account:{actor}", actor))


class _Reader(Strategy):
    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return list(coverage_limits.THREAD_LIMITS) if options.get("comments") else []

    def parse(self, request: Request, response: Response) -> Page:
        if not request.signed and error_name(response) == "AuthMissing":
            return Page(follow=[request.but(signed=True)])
        check(response)
        page = self.read(request, response)
        if request.signed:
            page.follow = [more.but(signed=True) for more in page.follow]
        return page

    @abstractmethod
    def read(self, request: Request, response: Response) -> Page:
        """Reads a successful reply."""


class _ByDid(_Reader):
    """Resolves the handles in its targets first."""

    def check(self, parameter: str) -> tuple[str, str]:
        """The account, and the record key if the target is a post."""
        return targets.post(parameter)

    def start(self, query: Query) -> Page:
        page, state = Page(), query.dates
        by_handle: dict[str, dict[str, str]] = defaultdict(dict)
        found = {}
        for target in query.parameters:
            actor, key = self.check(target)
            if targets.is_did(actor := _known(actor, query)):
                found[target] = actor, key
            else:
                by_handle[actor][target] = key or actor
        page.follow += self.requests(found, state, query.memory)
        for handle, batch in by_handle.items():
            page.follow.append(Request(RESOLVE, {"handle": handle}, "resolve", batch=batch, signed=False, state=state))
        return page

    def read(self, request: Request, response: Response) -> Page:
        if request.step != "resolve":
            return self.collect(request, response)
        if not (dids := each([decode(response.body, _Identity).did], str, targets.account)):
            raise Retry(f"expected a DID from Bluesky, got {excerpt(response.body)}", attempts=4)
        did = dids[0]
        found = {target: (did, key) for target, key in request.batch.items()}
        follow = self.requests(found, request.state, {})
        return Page(follow=follow, learned={f"account:{request.params['handle']}": did})

    @abstractmethod
    def requests(
        self, found: Mapping[str, tuple[str, str]], dates: Mapping[str, Any], memory: Mapping[str, Any]
    ) -> list[Request]:
        """The first requests for targets, each given with its DID and record key."""

    @abstractmethod
    def collect(self, request: Request, response: Response) -> Page: ...


def _window_page(request: Request, since: float | None, until: float) -> Request:
    # Bluesky's `until` is exclusive.
    dates = {
        "since": None if since is None else iso_milliseconds(since),
        "until": iso_milliseconds(until + _MILLISECOND),
    }
    return request.with_params(cursor=None, limit=_PAGE, **dates)


# The cap of about 10,000 results is observed and not documented. `trusted_below` allows for one as low as 1,000.
_WINDOWS = Windows(
    _window_page, cap=9900, trusted_below=900, resolution=_MILLISECOND, overlap=_OVERLAP, second_look_after=6 * 3600
)


def _sort_times(results: list[Listed]) -> list[float]:
    return [result.sorted_at for result in results if result.sorted_at is not None]


def _get_search_times(results: list[Listed], until: float) -> list[float]:
    """Return the latest time by which the server can have matched each result against `until`.

    The search lexicons disagree on whether that is `indexedAt` or the earlier "sortAt". Stepping back by the later one
    skips no post in either case.
    """
    return [
        result.indexed if result.indexed is not None and result.indexed < until + _MILLISECOND else result.sorted_at
        for result in results
        if result.sorted_at is not None
    ]


class Search(_Reader):
    summary = "Posts that match all the terms. Needs a login."
    is_search = True

    def check(self, parameter: str) -> None:
        check_quotes(parameter)

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        limits = [coverage_limits.SEARCH_MODERATION, coverage_limits.SEARCH_LATE_INDEXING]
        return limits + super().get_coverage_limits(options)

    def start(self, query: Query) -> Page:
        params: Params = {"q": targets.search_query(query.parameters), "sort": "latest"}
        first = Request(SEARCH, params, "search", search_target(query.parameters))
        return Page(follow=_WINDOWS.begin(first, query.dates, "search", query.memory.get("search")))

    def read(self, request: Request, response: Response) -> Page:
        reply, page = decode(response.body, _Posts), Page()
        results = each(reply.posts, dict, search_result, page.gaps, request.target)
        page.items += [result.post for result in results]
        following = _next_page(request, reply.cursor, reply.posts)
        size = int(str(request.params["limit"])) if following else 0
        _, until = _WINDOWS.span(request)
        _WINDOWS.advance(page, request, _get_search_times(results, until), following, size)
        return page


class Timeline(_ByDid):
    summary = "Accounts' posts, replies and reposts."

    def check(self, parameter: str) -> tuple[str, str]:
        return targets.account(parameter), ""

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        bounded = [coverage_limits.TIMELINE_WITH_SINCE] if options.get("since") else []
        return [coverage_limits.TIMELINE_LATE_INDEXING, *bounded, *super().get_coverage_limits(options)]

    def requests(
        self, found: Mapping[str, tuple[str, str]], dates: Mapping[str, Any], memory: Mapping[str, Any]
    ) -> list[Request]:
        """The profile comes first: it has the post count, and only its errors say why an account is unavailable."""
        requests, since = [], dates.get("since")
        for target, (did, _) in found.items():
            mark = memory.get(f"timeline:{did}")
            state = {
                "floor": since if mark is None else max(since or 0, mark - _OVERLAP),
                "newest": mark,
                "since": since,
                "until": dates.get("until"),
                "checkpoint": memory.get(f"post_count:{did}"),
            }
            requests.append(Request(PROFILE, {"actor": did}, "count", target, signed=False, state=state))
        return requests

    def collect(self, request: Request, response: Response) -> Page:
        if request.path == FEED:
            return self._read_feed(request, response)
        stated_count = counts(posts=decode(response.body, _ProfileCount).posts_count).get("posts")
        if request.step == "recount":
            counter = convert(request.state["counter"], PostCounter)
            if stated_count is not None:
                counter.apply_recount(stated_count)
            return _finish_count(Page(), request, counter)
        first_page = request.but(path=FEED, step="timeline").with_params(limit=_PAGE)
        if stated_count is not None:
            checkpoint = convert(request.state["checkpoint"], Checkpoint) if request.state["checkpoint"] else None
            first_page = first_page.with_state(counter=to_builtins(PostCounter(stated_count, checkpoint)))
        return Page(follow=[first_page])

    def _read_feed(self, request: Request, response: Response) -> Page:
        reply, page, state = decode(response.body, _Feed), Page(), request.state
        results = each(reply.feed, dict, feed_item, page.gaps, request.target)
        page.items += [result.post for result in results]
        floor, newest = state["floor"], newest_after(_sort_times(results), request, response)
        following = _next_page(request, reply.cursor, reply.feed)
        counter = convert(state["counter"], PostCounter) if "counter" in state else None
        if counter:
            counter.add_page(results, len(reply.feed), max(state["since"] or 0, newest - _OVERLAP))
            counter.reached_feed_end = following is None
            floor = counter.get_stop_time(state["since"])
        # By the time of indexing, so that one backdated post cannot end the run.
        indexed = [result.indexed for result in results if result.indexed is not None]
        counter_state = {"counter": to_builtins(counter)} if counter else {}
        if following and not (floor is not None and ends_before(indexed, floor)):
            page.next = following.with_state(newest=newest, **counter_state)
            return page
        if newest:
            page.marks[f"timeline:{request.params['actor']}"] = newest
        if counter and counter.needs_recount():
            params: Params = {"actor": request.params["actor"]}
            page.follow.append(Request(PROFILE, params, "recount", request.target, signed=False, state=counter_state))
        elif counter:
            _finish_count(page, request, counter)
        return page


def _finish_count(page: Page, request: Request, counter: PostCounter) -> Page:
    page.gaps += counter.build_gaps(request.target)
    page.marks[f"post_count:{request.params['actor']}"] = to_builtins(counter.build_checkpoint())
    return page


class Users(_Reader):
    summary = "Accounts' profiles."
    options = Options
    observes = True

    def check(self, parameter: str) -> object:
        return targets.account(parameter)

    def start(self, query: Query) -> Page:
        actors = {target: _known(targets.account(target), query) for target in query.parameters}
        return Page(follow=_lookups(PROFILES, "users", actors))

    def read(self, request: Request, response: Response) -> Page:
        page = Page()
        accounts = each(decode(response.body, _Profiles).profiles, dict, to_profile, page.gaps)
        page.items += accounts
        dids = {name: account.id for account in accounts for name in (account.id, account.handle.lower())}
        asked = [actor for actor in request.batch.values() if actor in dids and not targets.is_did(actor)]
        page.learned = {f"account:{handle}": dids[handle] for handle in asked}
        page.gaps += _absent(request, set(dids), "The account does not exist, or is deactivated or suspended.")
        return page


class Posts(_ByDid):
    summary = "Posts by at:// URI or URL."
    observes = True

    def requests(
        self, found: Mapping[str, tuple[str, str]], dates: Mapping[str, Any], memory: Mapping[str, Any]
    ) -> list[Request]:
        return _lookups(POSTS, "posts", {target: targets.post_uri(*parts) for target, parts in found.items()})

    def collect(self, request: Request, response: Response) -> Page:
        page = Page()
        posts = each(decode(response.body, _Posts).posts, dict, to_post, page.gaps)
        page.items += posts
        page.gaps += _absent(request, {post.id for post in posts}, "The post does not exist, or is deleted or hidden.")
        return page


def _thread(uri: str, target: str) -> Request:
    return Request(THREAD, {"uri": uri, "depth": "10", "parentHeight": "0"}, "thread", target, signed=False)


def _get_reported_shortfalls(memory: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    """Return the numbers of unlisted replies that earlier spiders reported, by target URI and then by parent URI."""
    shortfalls: dict[str, dict[str, int]] = defaultdict(dict)
    for name, mark in memory.items():
        if name.startswith(_SHORTFALL_PREFIX) and mark["count"]:
            target_uri, parent_uri = name.removeprefix(_SHORTFALL_PREFIX).split(" ", 1)
            shortfalls[target_uri][parent_uri] = mark["count"]
    return shortfalls


class Comments(_ByDid, CommentStrategy):
    summary = "Posts and the replies under them, at any depth."

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return list(coverage_limits.THREAD_LIMITS)

    def requests(
        self, found: Mapping[str, tuple[str, str]], dates: Mapping[str, Any], memory: Mapping[str, Any]
    ) -> list[Request]:
        uris = {target: targets.post_uri(*parts) for target, parts in found.items()}
        shortfalls = _get_reported_shortfalls(memory)
        return [_thread(uri, target).with_state(uri=uri, reported=shortfalls[uri]) for target, uri in uris.items()]

    def under(self, post: Post, query: Query) -> Page:
        return Page(follow=[] if post.reposts else [_thread(post.id, "")])

    def collect(self, request: Request, response: Response) -> Page:
        top, page = decode(response.body, _Thread).thread, Page()
        if not top.post:
            raise Skip("unavailable" if top.blocked else "not_found", "The post is deleted, hidden or blocked.")
        nodes = [top]
        while nodes:
            node = nodes.pop()
            replies = [reply for reply in each(node.replies, _Node, same, page.gaps, request.target) if reply.post]
            nodes += replies
            for post in each([node.post], dict, to_post, page.gaps, request.target):
                page.items.append(post)
                missing = max(0, post.counts.get("comments", 0) - len(replies))
                if missing and node is not top:  # a thread has no pages, but a cut branch can be asked for by itself
                    page.follow.append(_thread(post.id, request.target).with_state(**request.state))
                    continue
                reported = request.state.get("reported", {}).get(post.id, 0)
                if missing > reported:
                    message = f"{missing} of the replies that Bluesky counts under {post.url} are not in its thread."
                    page.gaps.append(Gap("unavailable", message, request.target))
                if missing != reported and "uri" in request.state:
                    page.marks[f"{_SHORTFALL_PREFIX}{request.state['uri']} {post.id}"] = {"count": missing}
        return page
