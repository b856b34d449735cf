"""The strategies on Mastodon."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import quote

from msgspec import Raw
from pydantic import AfterValidator, Field

from apicrawler.errors import Retry
from apicrawler.model import CoverageLimit, Gap, Page, Params, Post, Request, Response
from apicrawler.platforms.base import CommentStrategy, Options, PostOptions, Query, Strategy, search_target
from apicrawler.platforms.mastodon import (
    coverage_limits,
    listings,
    post_counts,
    search,
    search_terms,
    servers,
    targets,
    threads,
)
from apicrawler.platforms.mastodon.privacy import withheld_gaps
from apicrawler.platforms.mastodon.replies import Profile, account_path, read_posts, status_path, to_profile
from apicrawler.platforms.odd_json import text_at
from apicrawler.platforms.reading import counts, decode, error_body
from apicrawler.platforms.terms import check_quotes
from apicrawler.urls import clean_url, origin

_Server = Annotated[str, AfterValidator(origin)]
_LOOKUP = "/api/v1/accounts/lookup"
_INSTANCE = "/api/v2/instance"
# The halves of a hashtag feed, which a server opens or closes separately.
_FEED_SCOPES = ("local", "remote")


class ServerOption(Options):
    server: _Server | None = Field(None, description="The server to ask, in place of the configured one.")


class ServerOptions(ServerOption, PostOptions):
    authors: Literal["all", "not_opted_out", "opted_in"] = Field(
        "all",
        description="Whose posts are archived: not_opted_out skips authors who set noindex, and opted_in also those "
        "who did not set indexable.",
    )


class HashtagOptions(ServerOptions):
    more_servers: list[_Server] = Field([], description="Further servers to ask. Each knows other posts.")


def _server(query: Query) -> str:
    return str(query.options.get("server") or query.context["default_server"])


def _request(query: Query, server: str, path: str, step: str, target: str, params: Params | None = None) -> Request:
    signed = query.options.get("include_non_public", False)
    state = {
        **query.dates,
        "with_token": query.context["with_token"],
        "authors": query.options.get("authors", "all"),
        "always_signed": signed,
        "crawl_server": _server(query),
    }
    return Request(path, params or {}, step, target, server=server, signed=signed, state=state)


def _at(server: str, request: Request, path: str, params: Params) -> Request:
    """That one server asked for its token says nothing about the next."""
    moved = request.but(server=server, path=path, params=params, signed=request.state["always_signed"])
    return moved.with_state(may_leave=False, copy=None)


def _build_lookup_params(acct: str, server: str) -> Params:
    """Omit the domain when asking that host itself, whose handles may have a domain other than its web domain."""
    return {"acct": acct.removesuffix(f"@{server.partition('://')[2]}")}


def _get_account_gaps(profile: Profile, request: Request) -> list[Gap]:
    if profile.suspended:
        return [Gap("suspended", f"{request.server} has suspended the account.", request.target)]
    if new_account := text_at(profile.moved, "url") or text_at(profile.moved, "acct"):
        message = f"The account has moved to {new_account:.200}. Crawl that account for its later posts and profile."
        return [Gap("moved", message, request.target)]
    return []


class _Strategy(Strategy):
    options: ClassVar[type[Options]] = ServerOptions
    _coverage_limits: ClassVar[tuple[CoverageLimit, ...]] = ()

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        thread_limits = coverage_limits.THREAD_LIMITS if options.get("comments") else ()
        return list(dict.fromkeys([*self._coverage_limits, *thread_limits]))

    def parse(self, request: Request, response: Response) -> Page:
        if again := servers.with_token(request, response):
            return Page(follow=[again])
        if servers.is_refusal(response) and (page := self._when_refused(request)):
            return page
        servers.check(request, response)
        return self._read(request, response)

    def _when_refused(self, request: Request) -> Page | None:
        """Another way to the same end, if there is one."""
        return None

    @abstractmethod
    def _read(self, request: Request, response: Response) -> Page: ...


class Hashtag(_Strategy):
    summary = "Posts with a hashtag, as far as the server knows them. Needs no token."
    options = HashtagOptions
    _coverage_limits = coverage_limits.FEDERATED_LISTING_LIMITS

    def check(self, parameter: str) -> object:
        return targets.tag(parameter)

    def start(self, query: Query) -> Page:
        # A feed that is switched off answers as if there were no posts, so the server is asked about that first.
        page = Page()
        for server in dict.fromkeys([_server(query), *query.options.get("more_servers", ())]):
            tags = {target: targets.tag(target) for target in query.parameters}
            names = (self._mark_name(server, tag, scope) for tag in tags.values() for scope in ("", *_FEED_SCOPES))
            marks = {name: query.memory[name] for name in names if name in query.memory}
            request = _request(query, server, _INSTANCE, "instance", "").but(batch=tags)
            page.follow.append(request.with_state(marks=marks, crawl_server=server))
        return page

    def _mark_name(self, server: str, tag: str, scope: str) -> str:
        """Half a feed has its own mark, so that the other half is read in full once it opens."""
        return f"tag:{server}:{tag.lower()}" + (f":{scope}" if scope else "")

    def _when_refused(self, request: Request) -> Page | None:
        return self._begin(request, {}) if request.step == "instance" else None

    def _read(self, request: Request, response: Response) -> Page:
        if request.step != "instance":
            return listings.read(request, response)
        access: Any = error_body(response)
        for key in ("configuration", "timelines_access", "hashtag_feeds"):
            access = access.get(key) if isinstance(access.get(key), dict) else {}
        return self._begin(request, access)

    def _begin(self, request: Request, access: dict[str, Any]) -> Page:
        state = dict(request.state)
        marks, has_token = state.pop("marks"), request.server in state["with_token"]
        shut = ("disabled",) if has_token else ("disabled", "authenticated")
        open_scopes = [scope for scope in _FEED_SCOPES if access.get(scope) not in shut]
        closed = " and ".join(f"{scope} posts ({access[scope]})" for scope in _FEED_SCOPES if scope not in open_scopes)
        signed = request.signed or any(access.get(scope) == "authenticated" for scope in open_scopes)
        # An anonymous request for the whole feed is refused unless both halves are public.
        only_scope = open_scopes[0] if len(open_scopes) == 1 else ""
        params: Params = {only_scope: "true"} if only_scope else {}
        page = Page()
        for target, tag in request.batch.items():
            if open_scopes:
                path = f"/api/v1/timelines/tag/{quote(tag, safe='')}"
                first = Request(path, params, "hashtag", target, server=request.server, signed=signed, state=state)
                mark_name = self._mark_name(request.server, tag, only_scope)
                page.follow += listings.begin(first, mark_name, marks, is_federated=only_scope != "local")
            if closed:
                page.gaps.append(
                    Gap("feed_closed", f"{request.server} keeps {closed} out of its hashtag feeds.", target)
                )
        return page


class Search(_Strategy):
    summary = "Posts that match all the terms, by authors who opted in to search. Needs a user's token."
    is_search = True
    _coverage_limits = coverage_limits.FEDERATED_LISTING_LIMITS

    def check(self, parameter: str) -> None:
        check_quotes(parameter)

    def start(self, query: Query) -> Page:
        target = search_target(query.parameters)
        search_query = targets.search_query(query.parameters)
        # With match = "any", queries can send equal requests. The batch gives each its own key, so none is dropped.
        request = _request(query, _server(query), _INSTANCE, "instance", target).but(batch={target: target})
        request = request.with_state(query=search_query, marks={"search": query.memory.get("search")})
        # Only for a phrase or several terms does the query depend on the server's software.
        page = self._begin(request, "") if search_terms.is_single_word(search_query) else Page(follow=[request])
        caveat = (
            "Mastodon finds only posts whose authors opted in to search, and none on a server without a search engine."
        )
        page.gaps.append(Gap("partial_index", caveat, target))
        return page

    def _when_refused(self, request: Request) -> Page | None:
        return self._begin(request, "") if request.step == "instance" else None

    def _read(self, request: Request, response: Response) -> Page:
        if request.step == "instance":
            return self._begin(request, text_at(error_body(response), "source_url"))
        return search.read_results(request, response)

    def _begin(self, request: Request, source_url: str) -> Page:
        """Start the search, given the request for the instance and the URL of the server's source code."""
        state = dict(request.state)
        search_query, marks = state.pop("query"), state.pop("marks")
        if "gotosocial" in source_url.lower():
            search_query, state["terms"] = search_terms.split_query(search_query)
        params: Params = {"q": search_query, "type": "statuses"}
        first = request.but(path="/api/v2/search", params=params, step="search", signed=True, state=state)
        return Page(follow=search.build_first_requests(first, marks))


class _OfAccounts(_Strategy):
    """Finds each account once and then keeps to its id. Unless the crawl names a server, that is on its own."""

    def check(self, parameter: str) -> object:
        return targets.account(parameter)

    def _find(self, query: Query, target: str) -> Request:
        # The batch makes the request this target's own. Dropped as a repeat of another's, it would leave no gap.
        return self._first_request(query, target).but(batch={target: target})

    def _first_request(self, query: Query, target: str) -> Request:
        wanted, server = targets.account(target), _server(query)
        if known := query.memory.get(f"account:{target}"):
            return _request(query, known["server"], account_path(known["id"]), "account", target)
        if wanted.id:
            return _request(query, wanted.server or server, account_path(wanted.id), "account", target)
        request = _request(query, server, _LOOKUP, "account", target, _build_lookup_params(wanted.acct, server))
        return request.with_state(may_leave=not query.options.get("server"), named_server=wanted.server)

    def _when_refused(self, request: Request) -> Page | None:
        if copy := request.state.get("copy"):  # its own server does not speak this API
            return Page(follow=[_at(copy["server"], request, account_path(copy["id"]), {})])
        named = request.state.get("named_server")
        if request.state.get("may_leave") and named and named != request.server:
            return Page(follow=[_at(named, request, _LOOKUP, _build_lookup_params(str(request.params["acct"]), named))])
        return None

    def _account(self, request: Request, response: Response) -> tuple[Page, Profile | None]:
        """The profile, or else a page that asks the account's own server or reports its suspension."""
        try:
            profile = decode(response.body, Profile)
        except Retry:
            if page := self._when_refused(request):
                return page, None
            raise
        own_page = clean_url(profile.url or "")
        if "@" in profile.acct and request.state.get("may_leave") and own_page and origin(own_page) != request.server:
            there = _at(origin(own_page), request, _LOOKUP, {"acct": profile.acct})
            return Page(follow=[there.with_state(copy={"server": request.server, "id": profile.id})]), None
        known = {"server": request.server, "id": profile.id, "is_copy": "@" in profile.acct}
        page = Page(learned={f"account:{request.target}": known}, gaps=_get_account_gaps(profile, request))
        return page, None if profile.suspended else profile


class Timeline(_OfAccounts):
    summary = "Accounts' posts, replies and boosts."
    _coverage_limits = coverage_limits.TIMELINE_LIMITS

    def start(self, query: Query) -> Page:
        """Every spider reads the profile first: the timeline of a suspended or moved account merely looks idle."""
        page = Page()
        for target in query.parameters:
            request = self._find(query, target)
            if known := query.memory.get(f"account:{target}"):
                mark_name = self._get_mark_name(known)
                request = request.with_state(marks={mark_name: query.memory.get(mark_name)})
            page.follow.append(request)
        return page

    def _get_mark_name(self, known: dict[str, Any]) -> str:
        return f"timeline:{known['server']}:{known['id']}"

    def _begin(self, page: Page, found: Request, profile: Profile) -> None:
        known = page.learned[f"account:{found.target}"]
        state: dict[str, Any] = found.state | {"copy": None, "may_leave": False}
        marks, mark_name = state.pop("marks", {}), self._get_mark_name(known)
        path = account_path(known["id"]) + "/statuses"
        first = found.but(path=path, params={}, step="timeline", batch={}, state=state)
        requests = listings.begin(first, mark_name, marks, is_federated=known["is_copy"])
        if known["is_copy"]:
            message = (
                f"The account lives elsewhere, and {known['server']} holds only the posts that happened to reach it."
            )
            page.gaps.append(Gap("remote_account", message, found.target))
        elif (total := counts(posts=profile.statuses_count).get("posts")) is not None:
            requests = [post_counts.start_count(request, total, marks.get(mark_name)) for request in requests]
        page.follow += requests

    def _read(self, request: Request, response: Response) -> Page:
        if request.step == "timeline":
            return post_counts.read_timeline(request, response)
        page, profile = self._account(request, response)
        if profile:
            self._begin(page, request, profile)
        return page


class Users(_OfAccounts):
    summary = "Accounts' profiles."
    options = ServerOption
    observes = True

    def start(self, query: Query) -> Page:
        return Page(follow=[self._find(query, target) for target in query.parameters])

    def _read(self, request: Request, response: Response) -> Page:
        page, profile = self._account(request, response)
        if profile:
            page.items.append(to_profile(profile, request.server))
        return page


class Posts(_Strategy):
    summary = "Posts by id or URL."
    observes = True

    def check(self, parameter: str) -> object:
        return targets.post(parameter)

    def start(self, query: Query) -> Page:
        page = Page()
        for target in query.parameters:
            status_id, server = targets.post(target)
            page.follow.append(_request(query, server or _server(query), status_path(status_id), "post", target))
        return page

    def _read(self, request: Request, response: Response) -> Page:
        page = Page(gaps=withheld_gaps(request, response.unfiltered))
        if decode(response.body, dict[str, Raw]) or not response.unfiltered:
            page.items += read_posts([Raw(response.body)], request, page.gaps)
        return page


class Comments(Posts, CommentStrategy):
    summary = "Posts and all the replies under them."
    observes = False
    _coverage_limits = coverage_limits.THREAD_LIMITS

    def start(self, query: Query) -> Page:
        shortfalls = threads.get_reported_shortfalls(query.memory)
        requests = super().start(query).follow
        return Page(
            follow=[request.with_state(reported_shortfalls=shortfalls.get(request.target, {})) for request in requests]
        )

    def under(self, post: Post, query: Query) -> Page:
        """Asks the server on which the post was seen, since its id holds only there."""
        first = _request(query, origin(post.alias), status_path(post.local_id), "post", "")
        if post.reposts:  # the boosted post's own id is in the boost
            return Page(follow=[first])
        is_remote = post.author is not None and not post.author.handle.endswith(f"@{first.server.partition('://')[2]}")
        return Page(follow=[threads.context_of(post.local_id, post.counts.get("comments"), first, is_remote=is_remote)])

    def _read(self, request: Request, response: Response) -> Page:
        if request.step in threads.STEPS:
            return threads.read(request, response)
        page = super()._read(request, response)
        # An author who opted out takes nothing from those who reply. A non-public post's thread is not asked for.
        is_public = all(gap.reason != "non_public" for gap in page.gaps)
        page.follow += threads.begin(
            request, response.unfiltered if is_public and response.unfiltered else response.body
        )
        return page
