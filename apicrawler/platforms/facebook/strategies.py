"""The strategies on Pages, their posts and their comments."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from apicrawler.model import CoverageLimit, Gap, Page, Post, Request, Response
from apicrawler.platforms.base import CommentStrategy, Options, Query, Strategy, search_target
from apicrawler.platforms.facebook import listings, targets
from apicrawler.platforms.facebook.errors import check
from apicrawler.platforms.facebook.fields import describe_omitted_fields, reduce_fields
from apicrawler.platforms.facebook.replies import Comment, PagePost, Profile, to_comment, to_post, to_profile
from apicrawler.platforms.reading import decode, each, non_public_gap, same
from apicrawler.platforms.shortfalls import get_shortfall_state

_TIMELINE = "timeline:"
#: The prefix of a memory key that says whether the token can read a Page's `is_published`.
_HAS_PUBLISHED_FIELD = "has_is_published:"
_TIMELINE_LIMITS = [
    CoverageLimit(
        "partial_index",
        "Facebook lists about 600 posts a year for a Page. A listing with dates may reach that cap undetected.",
    ),
    CoverageLimit("late_indexing", "A repeat misses posts that are backdated by more than ten minutes."),
]
_COMMENT_LIMIT = CoverageLimit(
    "moderation",
    "Facebook omits hidden and private comments. Only a post's first listing is compared with its total.",
)


def _get_comment_limits(options: Mapping[str, Any]) -> list[CoverageLimit]:
    return [_COMMENT_LIMIT] if options.get("comments") else []


def _timeline(page_id: str, target: str, bounds: Mapping[str, Any], mark: float | None = None) -> list[Request]:
    first = Request(f"/{page_id}/posts", step="timeline", target=target, state={"page": page_id})
    return listings.begin(first, bounds["since"], bounds["until"], _TIMELINE + page_id, mark)


def _build_query_timeline(
    page_id: str, target: str, bounds: Mapping[str, Any], mark: float | None = None
) -> list[Request]:
    """Key the requests by `target`, so that each query that finds the Page has its own mark and gaps for it."""
    return [request.but(batch={target: target}) for request in _timeline(page_id, target, bounds, mark)]


def _known_id(name: str, query: Query) -> str | None:
    return query.memory.get(f"page:{name}")


def _look_up(name: str, target: str, state: dict[str, Any], asked: str | None = None) -> Request:
    # The batch keeps two targets on one Page from counting as the same request.
    return Request(
        f"/{asked or name}", step="page", target=target, batch={target: target}, state=state | {"name": name}
    )


def _read_object(request: Request, response: Response, read: Callable[[], Page]) -> Page:
    check(response)
    return Page(gaps=[non_public_gap(request.target)]) if response.unfiltered else read()


def _read_profile(request: Request, response: Response, then: Callable[[Profile], Page]) -> Page:
    def read() -> Page:
        profile = decode(response.body, Profile)
        page = then(profile)
        page.learned = {
            f"page:{request.state['name']}": profile.id,
            _HAS_PUBLISHED_FIELD + profile.id: profile.is_published is not None,
        }
        return page

    if reduced := reduce_fields(request, response):
        return Page(next=reduced)
    return _read_object(request, response, read)


class Search(Strategy):
    summary = "The posts of the Pages that match the terms. Facebook has no search of posts."
    is_search = True

    def check(self, parameter: str) -> None:
        """Any text will do."""

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        search_limit = CoverageLimit("partial_index", "Facebook's search may omit Pages, and does not search posts.")
        return [search_limit, *_TIMELINE_LIMITS, *_get_comment_limits(options)]

    def start(self, query: Query) -> Page:
        """A Page that was found once is followed, even if the search no longer returns it."""
        target, bounds = search_target(query.parameters), query.dates
        marks = {key.removeprefix(_TIMELINE): mark for key, mark in query.memory.items() if key.startswith(_TIMELINE)}
        state = bounds | {"known": list(marks)}
        page = Page(
            follow=[Request("/pages/search", {"q": target, "limit": listings.PAGE_SIZE}, "search", target, state=state)]
        )
        for page_id, mark in marks.items():
            page.follow += _build_query_timeline(page_id, target, bounds, mark)
        return page

    def parse(self, request: Request, response: Response) -> Page:
        if request.step == "timeline":
            return listings.read(request, response, PagePost, to_post)
        if again := listings.another_way(request, response):
            return again
        page, entries = listings.read_edge(request, response)
        for found in each(entries, Profile, same, page.gaps, request.target):
            if found.id not in request.state["known"]:
                page.follow += _build_query_timeline(found.id, request.target, request.state)
        return page


class Timeline(Strategy):
    summary = "Pages' own posts."

    def check(self, parameter: str) -> object:
        return targets.page(parameter)

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [*_TIMELINE_LIMITS, *_get_comment_limits(options)]

    def start(self, query: Query) -> Page:
        """Only the profile shows that a Page is unpublished, so each spider reads it if the token can see that."""
        page = Page()
        for target in query.parameters:
            name = targets.page(target)
            page_id = _known_id(name, query)
            mark = query.memory.get(f"{_TIMELINE}{page_id}")
            if page_id and query.memory.get(_HAS_PUBLISHED_FIELD + page_id) is False:
                page.follow += _timeline(page_id, target, query.dates, mark)
            else:
                page.follow.append(_look_up(name, target, query.dates | {"mark": mark}, page_id))
        return page

    def parse(self, request: Request, response: Response) -> Page:
        if request.step == "timeline":
            return listings.read(request, response, PagePost, to_post)
        target, state = request.target, request.state
        return _read_profile(
            request, response, lambda profile: Page(follow=_timeline(profile.id, target, state, state.get("mark")))
        )


class Users(Strategy):
    summary = "Pages' profiles."
    options = Options
    observes = True

    def check(self, parameter: str) -> object:
        return targets.page(parameter)

    def start(self, query: Query) -> Page:
        names = {target: targets.page(target) for target in query.parameters}
        return Page(follow=[_look_up(name, target, {}, _known_id(name, query)) for target, name in names.items()])

    def parse(self, request: Request, response: Response) -> Page:
        message = describe_omitted_fields(request)
        gaps = [Gap("unavailable", message, request.target)] if message else []
        return _read_profile(request, response, lambda profile: Page(items=[to_profile(profile)], gaps=gaps))


class _OnPosts(Strategy):
    """Reads each target's post. Its id begins with its Page's, which a URL may give only by name."""

    def check(self, parameter: str) -> object:
        return targets.post(parameter)

    def start(self, query: Query) -> Page:
        page = Page()
        for target in query.parameters:
            name, number = targets.post(target)
            state = query.dates | {"number": number, "mark": query.memory.get(f"comments:{number}")}
            state |= get_shortfall_state(number, query.memory)
            page_id = name if name.isdecimal() else _known_id(name, query)
            page.follow.append(self._ask(page_id, target, state) if page_id else _look_up(name, target, state))
        return page

    def _ask(self, page_id: str, target: str, state: dict[str, Any]) -> Request:
        return Request(f"/{page_id}_{state['number']}", step="post", target=target, state=state)

    def parse(self, request: Request, response: Response) -> Page:
        if request.step == "page":
            return _read_profile(
                request, response, lambda profile: Page(follow=[self._ask(profile.id, request.target, request.state)])
            )
        return _read_object(request, response, lambda: self._with(to_post(decode(response.body, PagePost)), request))

    @abstractmethod
    def _with(self, post: Post, request: Request) -> Page: ...


class Posts(_OnPosts):
    summary = "Posts by id or URL."
    observes = True

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return _get_comment_limits(options)

    def _with(self, post: Post, request: Request) -> Page:
        return Page(items=[post])


class Comments(_OnPosts, CommentStrategy):
    summary = "Posts, their comments and the replies to those."

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [_COMMENT_LIMIT]

    def _with(self, post: Post, request: Request) -> Page:
        return Page(items=[post], follow=self._begin(post, request.target, request.state))

    def under(self, post: Post, query: Query) -> Page:
        state = query.dates | {"number": post.id, "mark": None}
        if post.counts:  # a later check for new comments has no counts, and must not repeat a gap
            state |= get_shortfall_state(post.id, {})
        return Page(follow=self._begin(post, "", state))

    def _begin(self, post: Post, target: str, state: dict[str, Any]) -> list[Request]:
        first = Request(f"/{post.id}/comments", step="comments", target=target, state={"post": post.id})
        first = first.with_params(filter="stream", order="chronological", live_filter="no_filter", summary="true")
        starts_before_post = not state["since"] or (post.created and state["since"] <= post.created.timestamp())
        if starts_before_post and not state["mark"]:  # only a whole listing can be compared with the total
            first = first.with_state(shortfall=state.get("shortfall"), stated_total=post.counts.get("comments"))
        return listings.begin(first, state["since"], state["until"], f"comments:{state['number']}", state["mark"])

    def parse(self, request: Request, response: Response) -> Page:
        if request.step == "comments":
            return listings.read(request, response, Comment, lambda found: to_comment(found, request.state["post"]))
        return super().parse(request, response)
