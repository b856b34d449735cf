"""The six strategies on Flickr."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from msgspec import Raw, Struct

from apicrawler.model import CoverageLimit, Page, Post, Request, Response
from apicrawler.platforms.base import CommentStrategy, Options, Query, Strategy, search_target
from apicrawler.platforms.flickr import listings, targets
from apicrawler.platforms.flickr.errors import check
from apicrawler.platforms.flickr.replies import Entry, to_comment, to_post, to_profile
from apicrawler.platforms.marks import newest_after
from apicrawler.platforms.reading import decode, each, non_public_gap
from apicrawler.platforms.shortfalls import REPLIES_MISSING, get_shortfall_state, report_shortfall

_LOOKUP = "lookup"
# A comment may show a little after its date.
_COMMENT_OVERLAP = 600
_SAFETY_LIMIT = CoverageLimit(
    "moderation", "Flickr omits photos rated moderate or restricted, unless a user's token may see them."
)


class _Named(Struct):
    id: str


class _Found(Struct):
    user: _Named


class _FoundGroup(Struct):
    group: _Named


class _Person(Struct):
    person: Raw


class _Photo(Struct):
    photo: Raw


class _CommentList(Struct):
    comment: list[Raw] = []


class _Comments(Struct):
    comments: _CommentList


def _call(method: str, target: str, **params: str) -> Request:
    return Request("/", {"method": f"flickr.{method}", **params}, target=target)


class Search(Strategy):
    summary = "Photos and videos whose title, description or tags match all the terms."
    is_search = True

    def check(self, parameter: str) -> None:
        targets.check_term(parameter)

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [
            _SAFETY_LIMIT,
            CoverageLimit("partial_index", "Flickr's search omits photos that their owners hide from it."),
            CoverageLimit(
                "late_indexing",
                "A repeat can miss photos that are indexed, tagged or made public over an hour after their upload.",
            ),
        ]

    def start(self, query: Query) -> Page:
        params, target = targets.search_params(query.parameters), search_target(query.parameters)
        return Page(follow=listings.search(params, target, query.dates, "search", query.memory.get("search")))

    def parse(self, request: Request, response: Response) -> Page:
        return listings.read(request, response)


class _ById(Strategy):
    """Looks a name up once. From then on it follows the id, which outlives a rename."""

    url_lookup: ClassVar[str] = "urls.lookupUser"

    def check(self, parameter: str) -> tuple[str, str]:
        return targets.account(parameter)

    @abstractmethod
    def begin(self, nsid: str, target: str, dates: Mapping[str, Any], memory: Mapping[str, Any]) -> list[Request]: ...

    def read(self, request: Request, response: Response) -> Page:
        return listings.read(request, response)

    def found(self, body: bytes) -> str:
        return decode(body, _Found).user.id

    def start(self, query: Query) -> Page:
        page, dates = Page(), query.dates | {"include_non_public": bool(query.options.get("include_non_public"))}
        for target in query.parameters:
            kind, value = self.check(target)
            if nsid := value if kind == "id" else query.memory.get(f"{kind}:{value}"):
                page.follow += self.begin(nsid, target, dates, query.memory)
            else:
                lookup = _call(self.url_lookup if kind == "url" else "people.findByUsername", target, **{kind: value})
                page.follow.append(lookup.but(step=_LOOKUP, state={"dates": dates, "name": f"{kind}:{value}"}))
        return page

    def parse(self, request: Request, response: Response) -> Page:
        if request.step != _LOOKUP:
            return self.read(request, response)
        check(request, response)
        nsid, state = self.found(response.body), request.state
        return Page(follow=self.begin(nsid, request.target, state["dates"], {}), learned={state["name"]: nsid})


class Timeline(_ById):
    summary = "Accounts' photos and videos."

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [_SAFETY_LIMIT]

    def begin(self, nsid: str, target: str, dates: Mapping[str, Any], memory: Mapping[str, Any]) -> list[Request]:
        return listings.timeline(nsid, target, dates, memory)


class Group(_ById):
    summary = "The photos and videos in groups' pools."
    url_lookup = "urls.lookupGroup"

    def check(self, parameter: str) -> tuple[str, str]:
        return targets.group(parameter)

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        message = "A repeat can miss a photo that is made public after it has joined the pool."
        return [_SAFETY_LIMIT, CoverageLimit("late_indexing", message)]

    def found(self, body: bytes) -> str:
        return decode(body, _FoundGroup).group.id

    def begin(self, nsid: str, target: str, dates: Mapping[str, Any], memory: Mapping[str, Any]) -> list[Request]:
        return listings.pool(nsid, target, dates, memory)


class Users(_ById):
    summary = "Accounts' profiles."
    options = Options
    observes = True

    def begin(self, nsid: str, target: str, dates: Mapping[str, Any], memory: Mapping[str, Any]) -> list[Request]:
        # A user's token would add what a profile shows only to contacts.
        return [_call("people.getInfo", target, user_id=nsid).but(signed=False)]

    def read(self, request: Request, response: Response) -> Page:
        check(request, response)
        page = Page()
        page.items += each([decode(response.body, _Person).person], Entry, to_profile, page.gaps, request.target)
        return page


def _photo_request(target: str) -> Request:
    return _call("photos.getInfo", target, photo_id=targets.photo_id(target))


def _read_photo(request: Request, response: Response) -> Page:
    check(request, response)
    if response.unfiltered and "photo" not in decode(response.body, dict[str, Raw]):
        return Page(gaps=[non_public_gap(request.target)])
    page = Page()
    page.items += each([decode(response.body, _Photo).photo], Entry, to_post, page.gaps, request.target)
    return page


class Posts(Strategy):
    summary = "Photos and videos by id or URL."
    observes = True

    def check(self, parameter: str) -> object:
        return targets.photo_id(parameter)

    def start(self, query: Query) -> Page:
        return Page(follow=list(map(_photo_request, query.parameters)))

    def parse(self, request: Request, response: Response) -> Page:
        return _read_photo(request, response)


def _comments_request(photo_id: str, target: str, mark: float | None = None) -> Request:
    request = _call("photos.comments.getList", target, photo_id=photo_id).but(step="comments")
    return request.with_params(min_comment_date=str(int(mark - _COMMENT_OVERLAP)) if mark else None)


class Comments(CommentStrategy):
    summary = "Photos and the comments under them."

    def check(self, parameter: str) -> object:
        return targets.photo_id(parameter)

    def start(self, query: Query) -> Page:
        # The photo comes first every time: its comments do not say whether it is still public.
        page = Page()
        for target in query.parameters:
            name = f"comments:{targets.photo_id(target)}"
            state = {"mark": query.memory.get(name), "until": query.until} | get_shortfall_state(name, query.memory)
            page.follow.append(_photo_request(target).but(state=state))
        return page

    def under(self, post: Post, query: Query) -> Page:
        total = post.counts.get("comments")  # None in a later check for new comments
        request = _comments_request(post.id, post.url, query.since if total is None else None)
        return Page(follow=[request.with_state(stated_total=total, **get_shortfall_state(post.id, {}))])

    def parse(self, request: Request, response: Response) -> Page:
        photo_id = str(request.params["photo_id"])
        if request.step != "comments":
            page = _read_photo(request, response)
            if page.items and isinstance(photo := page.items[0], Post):
                listing = _comments_request(photo_id, request.target, request.state["mark"])
                total = None if request.state["mark"] else photo.counts.get("comments")
                page.follow.append(listing.with_state(**request.state, stated_total=total))
            return page
        check(request, response)
        page, raws = Page(), decode(response.body, _Comments).comments.comment
        comments = each(raws, Entry, lambda entry: to_comment(entry, photo_id), page.gaps, request.target)
        page.items += comments
        report_shortfall(page, request, REPLIES_MISSING, "comments", request.state.get("stated_total"), len(raws))
        if times := [comment.created.timestamp() for comment in comments if comment.created]:
            page.marks = {f"comments:{photo_id}": newest_after(times, request, response)}
        return page
