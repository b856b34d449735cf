"""Paging through X's searches and timelines, newest first, down to the last spider's mark.

A mark is `{"id": the newest post, "time": up to when the listing was read}`. The id is exact, and is used
wherever X accepts it; the time serves where it does not.
"""

import re
from contextlib import suppress
from typing import Any

from apicrawler.dates import DAY, iso, parse_date
from apicrawler.errors import Retry
from apicrawler.model import Gap, Page, Request, Response
from apicrawler.platforms.headers import server_time
from apicrawler.platforms.marks import no_later_than_reply
from apicrawler.platforms.reading import decode, excerpt, non_public_gap
from apicrawler.platforms.twitter import expansion, totals
from apicrawler.platforms.twitter.costs import billed_page, get_ids, get_unfiltered_reply
from apicrawler.platforms.twitter.errors import check, explanation, is_about_results, target_gap
from apicrawler.platforms.twitter.replies import Paging, PostReader, Reply, SoundPosts, get_withheld_gap, posts_written

RECENT, ARCHIVE = "/tweets/search/recent", "/tweets/search/all"
#: The step that reads the profile of an account whose whole timeline is empty.
POST_COUNT_STEP = "post_count"

_ARCHIVE_BEGINS = parse_date("2006-03-21")
_TIMELINES_BEGIN = parse_date("2010-11-06T00:00:01")  # timelines refuse an earlier start_time
RECENT_REACH = 7 * DAY - 600  # safely inside the 7 days
_IS_NUMBER = re.compile("[0-9]{1,19}").fullmatch
_INDEX_LAG = 30
_OVERLAP = 60
_PAGE_SIZE = "100"  # the archive takes 500, but not with context_annotations
_TIMELINE_CAP = 3200
_NEAR_TIMELINE_CAP = 3000  # deleted posts count towards the cap too


def id_time(post_id: str) -> float:
    return ((int(post_id) >> 22) + 1288834974657) / 1000


def begin(first: Request, bounds: dict[str, Any], mark_name: str, mark: dict[str, Any] | None) -> Page:
    """The listing's first request, bounded by the crawl's dates and by its mark."""
    now, since, until = bounds["now"], bounds["since"], bounds["until"]
    end = until if until is not None and until < now - _INDEX_LAG else None
    reach = end or now - _INDEX_LAG
    if mark:
        if end and mark["time"] >= end:
            return Page()
        since = max(since or 0, mark["time"] - _OVERLAP)
    if since is not None and since >= reach and (end or not mark):  # a mark is in the past, whatever our clock says
        return Page()
    request = first.with_params(max_results=_PAGE_SIZE, end_time=iso(end) if end else None).with_state(
        mark=mark_name, since=since, until=end, reach=reach, dropped_from=until
    )
    if mark and _can_use_id(request, mark.get("id"), now):
        return Page(follow=[request.with_params(since_id=mark["id"]).with_state(newest=mark["id"])])
    if request.path == RECENT:
        return _within_a_week(request.with_state(stale=bool(mark)), now)
    if request.path == ARCHIVE:  # without a start it silently covers only a month
        since = max(since or 0, _ARCHIVE_BEGINS)
    elif since is not None and since < _TIMELINES_BEGIN:
        since = None
    return Page(follow=[request.with_params(start_time=None if since is None else iso(since))])


def _can_use_id(request: Request, since_id: str | None, now: float) -> bool:
    """Search refuses an id together with a time, and the archive needs a time to reach far back."""
    if not since_id or "end_time" in request.params:
        return False
    return request.path != ARCHIVE or id_time(since_id) > now - RECENT_REACH


def _within_a_week(request: Request, now: float) -> Page:
    since, until, horizon = request.state["since"], request.state["until"], now - RECENT_REACH
    if since is None and (until is None or until > horizon):
        return Page(follow=[request.with_state(horizon=horizon)])
    if since is not None and since >= horizon:
        return Page(follow=[request.with_params(start_time=iso(since))])
    reason = "stale_mark" if request.state.get("stale") else "out_of_reach"
    message = "Recent search reaches back 7 days. Older posts need options.full_archive."
    page = Page(gaps=[Gap(reason, message, request.target, since, min(until or horizon, horizon))])
    if until is None or until > horizon:
        page.follow = [request.with_params(start_time=iso(horizon)).with_state(since=horizon)]
    else:
        page.marks = _mark(request)
    return page


def _mark(request: Request) -> dict[str, Any]:
    newest, dropped_from = request.state.get("newest"), request.state.get("dropped_from")
    if newest and dropped_from is not None and id_time(newest) >= dropped_from:  # an end too recent to send to X
        newest = None
    return {request.state["mark"]: {"id": newest, "time": request.state["reach"]}}


def _after_stale_bound(request: Request, response: Response) -> Page | None:
    """A quiet query's since_id, or a bound that a long wait has aged, falls out of the 7 days."""
    if response.status != 400 or request.path != RECENT:
        return None
    said, now = explanation(response), server_time(response)
    stale_id = "since_id" in request.params and "must be a tweet id created after" in said
    ends = (request.state["since"] if "start_time" in request.params else None, request.state["until"])
    stale_time = "must be on or after" in said and any(end and end < now - RECENT_REACH for end in ends)
    if not (stale_id or stale_time):
        return None
    again = request.with_params(since_id=None, start_time=None, next_token=None).with_state(stale=True)
    if request.state.get("newest") == request.params.get("since_id"):
        again = again.with_state(newest=None)
    if oldest := request.state.get("oldest"):  # the pages above it are on disk
        until = min(id_time(oldest) + 1, now - _INDEX_LAG)
        again = again.with_params(end_time=iso(until)).with_state(until=until)
    return _within_a_week(again, now)


def decode_reply(response: Response) -> Reply:
    check(response)
    reply = decode(response.body, Reply)
    if reply.data is None and reply.meta is None and not reply.errors:
        raise Retry(f'expected "data", "meta" or "errors" from X, got {excerpt(response.body)}', attempts=4)
    if reply.data is None and reply.errors and not any("resource_type" in problem for problem in reply.errors):
        raise Retry(f"X answered only with an error: {excerpt(response.body)}")
    return reply


def protected_account(target: str) -> Gap:
    return Gap("protected", "The account is protected, so its posts were left out.", target)


def decode_posts(response: Response) -> Reply | SoundPosts:
    if response.status == 200:
        with suppress(Retry):
            if (sound := decode(response.body, SoundPosts)).data:
                return sound
    return decode_reply(response)


def read(request: Request, response: Response) -> Page:
    is_unexpanded, request = expansion.is_unexpanded(request), expansion.restore_expansions(request)
    if fallback := _after_stale_bound(request, response):
        return fallback
    reply = decode_posts(response)
    problems = list(filter(is_about_results, reply.errors or ()))
    is_account_refused = any(problem.get("resource_type") == "user" for problem in problems)
    if reply.data is None and reply.errors and (reply.meta is None or is_account_refused):
        return Page(gaps=[target_gap((problems or reply.errors)[0], request.target)])

    page = billed_page("posts", reply, response)
    page.gaps += [target_gap(problem, request.target) for problem in problems]
    reader, meta = PostReader(reply), reply.meta or Paging()
    sent = get_unfiltered_reply(reply, response)
    if is_unexpanded:
        post_ids = get_ids(sent.data)
    else:
        posts = reader.posts(page.gaps, request.target)
        page.items += posts
        if reader.withheld_ids:
            page.gaps.append(get_withheld_gap(reader.withheld_ids, request.target))
        post_ids = [post.id for post in posts]
        if page.billed["posts"] > len(reply.data or ()):
            page.gaps.append(non_public_gap(request.target))

    state = dict(request.state, count=request.state.get("count", 0) + page.billed["posts"])
    state["reach"] = no_later_than_reply(state["reach"], response)
    latest = max(response.time, server_time(response)) + DAY
    ids = [meta.newest_id, meta.oldest_id, *post_ids]
    # An id from the future would make the next spiders skip all that is posted until then.
    if numbers := [int(i) for i in ids if i and _IS_NUMBER(i) and id_time(i) < latest]:
        state |= {"newest": str(max(*numbers, int(state.get("newest") or 0))), "oldest": str(min(numbers))}
    if "stated_reply_count" in state:  # a search for a thread can return its root
        reply_count = page.billed["posts"] - post_ids.count(state["thread_id"])
        state["listed_reply_count"] = state.get("listed_reply_count", 0) + reply_count
    if owner := (reader if sent is reply else PostReader(sent)).users.get(state.get("account", "")):
        # The lowest count excludes the posts that were written or deleted during the listing.
        counts = (state.get("written"), posts_written(owner))
        state["written"] = min((count for count in counts if count is not None), default=None)
        if owner.protected and response.unfiltered:  # further pages would be paid for and thrown away
            page.gaps, page.learned = [protected_account(request.target)], {f"protected:{owner.id}": True}
            return page
    request = request.but(state=state)

    is_timeline = request.path not in (RECENT, ARCHIVE)
    if meta.next_token:  # even after an empty page
        cursor = {"pagination_token" if is_timeline else "next_token": meta.next_token}
        page.next = request.with_params(max_results=_PAGE_SIZE, **cursor)  # max_items may have narrowed this page
    else:
        page.marks = _mark(request)
        page.gaps += _aged_out(request, response)
        if is_timeline:
            _check_timeline_total(request, page)
        else:
            page.gaps += totals.get_thread_gaps(state, request.target)
    if is_unexpanded:
        expansion.schedule_lookup(page, request, post_ids)
    return page


def _check_timeline_total(request: Request, page: Page) -> None:
    """Add to `page`, the last of a timeline, a gap for missing posts or a request for the account's post count."""
    state = request.state
    if _hit_timeline_cap(state):
        message = (
            f"X gives only an account's latest {_TIMELINE_CAP:,} posts, so older ones may be missing. "
            "A search for from:NAME with options.full_archive reaches them."
        )
        oldest = id_time(state["oldest"]) if "oldest" in state else state["until"]
        page.gaps.append(Gap("result_cap", message, request.target, state["since"], oldest))
    elif totals.is_unbounded(state):
        page.gaps += totals.get_timeline_gaps(state.get("written"), state["count"], request.target)
        if state.get("written") is None and not state["count"]:
            page.follow.append(Request("/users", {"ids": state["account"]}, POST_COUNT_STEP, request.target))


def _aged_out(request: Request, response: Response) -> list[Gap]:
    """A recent search with no start loses its oldest posts while it waits, and X does not say so."""
    promised, reachable = request.state.get("horizon"), no_later_than_reply(response.time, response) - 7 * DAY
    if promised is None or reachable <= promised:
        return []
    message = "The spider took so long that its oldest posts passed out of the 7 days of recent search."
    return [Gap("out_of_reach", message, request.target, promised, reachable)]


def _hit_timeline_cap(state: dict[str, Any]) -> bool:
    """X ends a capped timeline like any other, so this is judged from the counts."""
    written = state.get("written")
    if written is None:
        return bool(state["count"] >= _NEAR_TIMELINE_CAP)
    # With an end date, the posts after it have used an unknown share of the cap.
    could_reach_it = state["count"] >= _NEAR_TIMELINE_CAP or state["since"] is None or state["until"] is not None
    return bool(written > max(_TIMELINE_CAP, state["count"]) and could_reach_it)
