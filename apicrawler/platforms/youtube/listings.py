"""Reads each kind of reply. Searches and playlists only name videos, which `videos` then gives whole."""

from collections.abc import Iterable
from typing import Any

from apicrawler.dates import iso
from apicrawler.model import MOST_RESTARTS, Gap, Page, Request, Response
from apicrawler.platforms.marks import no_later_than_reply, up_to_end
from apicrawler.platforms.reading import decode, each, same
from apicrawler.platforms.shortfalls import POSTS_MISSING, REPLIES_MISSING, get_shortfall_state, report_shortfall
from apicrawler.platforms.windows import Windows
from apicrawler.platforms.youtube.errors import check, problem_in
from apicrawler.platforms.youtube.replies import (
    Comment,
    Entry,
    Reply,
    SearchResult,
    Thread,
    Video,
    seconds,
    to_comment,
    to_post,
)

SEARCH, VIDEOS, CHANNELS = "/search", "/videos", "/channels"
ENTRIES, THREADS, REPLIES = "/playlistItems", "/commentThreads", "/comments"
BATCH = 50
PLAYLIST_CAP = 20_000
#: How far a repeat reaches back, for videos that were indexed late.
OVERLAP = 3600

_PAGE_SIZES = {SEARCH: "50", ENTRIES: "50", THREADS: "100", REPLIES: "100"}
_NEAR_PLAYLIST_CAP = PLAYLIST_CAP - 500  # hidden videos may count towards it
_REMEMBERED_UPLOADS = 3 * BATCH
_EMPTY_SEARCH_PAGES = 3


def at_page(request: Request, token: str | None) -> Request:
    """At the full size, whatever max_items made of the page before."""
    return request.with_params(maxResults=_PAGE_SIZES[request.path], pageToken=token)


def _window(request: Request, since: float | None, until: float) -> Request:
    after = iso(since) if since and since > 0 else None
    return at_page(request, None).with_params(publishedAfter=after, publishedBefore=iso(until)).but(restarts=0)


# A search may end well short of its cap, so any that filled a page is asked again for what lies before.
WINDOWS = Windows(_window, cap=500, trusted_below=BATCH, resolution=1, overlap=OVERLAP)


def decode_reply(response: Response) -> Reply:
    check(response)
    return decode(response.body, Reply)


def read(request: Request, response: Response) -> Page:
    if problem := problem_in(response):
        if problem.reason == "invalidPageToken" and request.restarts < MOST_RESTARTS:
            return Page(next=_restart(request))
        if response.status == 404 and request.state.get("uploaded") == 0:  # such a channel has no playlist
            return Page()
    reply, page = decode_reply(response), Page()
    if "now" in request.state:
        request = request.with_state(now=no_later_than_reply(request.state["now"], response))
    if reply.next_page_token and request.path in _PAGE_SIZES:
        page.next = at_page(request, reply.next_page_token)
    _READERS[request.path](request, reply, page)
    return page


def _restart(request: Request) -> Request:
    first = at_page(request, None).but(restarts=request.restarts + 1)
    if request.path == SEARCH:
        return WINDOWS.counted_afresh(first)
    return first.with_state(count=0, seen=[], new_count=0)


def _completion(video_ids: Iterable[str], target: str) -> list[Request]:
    ids = ",".join(dict.fromkeys(filter(None, video_ids)))
    return [Request(VIDEOS, {"id": ids}, "videos", target)] if ids else []


def _read_videos(request: Request, reply: Reply, page: Page) -> None:
    page.items += each(reply.items, Video, to_post, page.gaps, request.target)
    came = set(each(reply.items, dict[str, Any], lambda video: str(video["id"])))
    message = "YouTube did not return {}: deleted, private or unknown."
    if request.batch:
        page.gaps += [Gap("not_found", message.format(v), t) for t, v in request.batch.items() if v not in came]
    elif absent := [video for video in str(request.params["id"]).split(",") if video not in came]:
        page.gaps.append(Gap("not_found", message.format(", ".join(absent)), request.target))


def _read_search(request: Request, reply: Reply, page: Page) -> None:
    results = each(reply.items, SearchResult, same, page.gaps, request.target)
    page.follow += _completion((result.id.video_id for result in results), request.target)
    times = [time for result in results if (time := seconds(result.snippet.published_at)) is not None]
    following, page.next = page.next, None
    # Searches are too scarce to follow empty pages for long.
    if following and not reply.items and request.empty_pages + 1 >= _EMPTY_SEARCH_PAGES:
        message = "YouTube's search gave only empty pages, each pointing to another."
        WINDOWS.break_off(page, request, times, "cursor_loop", message)
    else:
        WINDOWS.advance(page, request, times, following)


def _read_entries(request: Request, reply: Reply, page: Page) -> None:
    entries = each(reply.items, Entry, same, page.gaps, request.target)
    state = dict(request.state, count=request.state.get("count", 0) + len(reply.items or ()))
    state.setdefault("stated_total", state.get("uploaded", reply.page_info.total_results))
    is_timeline, known = "known" in state, set(state.get("known", ()))
    since, until = state["since"] or float("-inf"), state["until"] or float("inf")
    wanted, listed, all_behind = [], [], bool(entries)
    for entry in entries:
        video, published = entry.snippet.resource_id.video_id, seconds(entry.content_details.video_published_at)
        # A private video that is made public keeps its place in the list, and gets a new date.
        changed = max(seconds(entry.snippet.published_at) or state["now"], published or 0)
        behind = video in known or changed < state.get("read_until", 0) or (published is not None and published < since)
        all_behind &= behind
        state["new_count"] = state.get("new_count", 0) + (video not in known)
        if published is None or published < until:  # a later one must not become known, for the end may move
            listed.append(video)
            if not behind:
                wanted.append(video)
        if published:
            state["oldest"] = published
    page.follow += _completion(wanted, request.target)

    mark: float | list[str] = up_to_end(state["now"], request)
    if is_timeline:
        state["seen"] = [*state.get("seen", ()), *listed][:_REMEMBERED_UPLOADS]
        mark = list(dict.fromkeys([*state["seen"], *state["known"]]))[:_REMEMBERED_UPLOADS]
    # Uploads are only roughly newest first, so it takes a whole page to show that the rest is old.
    caught_up = is_timeline and all_behind and not state.get("rescans")
    if caught_up and page.next and _count_unseen_uploads(state) > 0:
        caught_up, state["rescans"] = False, True
    page.next = page.next.but(state=state) if page.next and not caught_up else None
    if page.next:
        return
    page.marks = {state["mark"]: mark}
    if is_timeline and state.get("uploaded") is not None:
        page.marks[f"total:{state['mark']}"] = _get_upload_totals(state)
    if not caught_up and _NEAR_PLAYLIST_CAP <= state["count"] < (state.get("uploaded") or float("inf")):
        message = f"YouTube lists at most {PLAYLIST_CAP:,} videos of a channel or playlist, so others may be missing."
        oldest = state.get("oldest") if is_timeline else state["until"]
        page.gaps.append(Gap("result_cap", message, request.target, state["since"], oldest))
    elif not reply.next_page_token:
        report_shortfall(page, request, POSTS_MISSING, "videos", state["stated_total"], state["count"])


def _count_unseen_uploads(state: dict[str, Any]) -> int:
    """Return by how much a channel's video count grew beyond the new entries at the start of its uploads.

    A positive result means that a video further down has become public.
    """
    if not (previous := state.get("previous_totals")) or state["uploaded"] is None:
        return 0
    return int(state["uploaded"] - previous["stated"] - previous["uncounted"] - state.get("new_count", 0))


def _get_upload_totals(state: dict[str, Any]) -> dict[str, int]:
    """Return the next spider's `previous_totals`. The video count lags, so `uncounted` entries are not in it yet."""
    uncounted = 0
    if previous := state.get("previous_totals"):
        uncounted = min(-_count_unseen_uploads(state), previous["uncounted"] + state.get("new_count", 0))
    return {"stated": state["uploaded"], "uncounted": 0 if state.get("rescans") else max(uncounted, 0)}


def threads_of(video_id: str, target: str) -> Request:
    params = {"videoId": video_id, "order": "time", "textFormat": "html"}
    return at_page(Request(THREADS, {**params}, "threads", target, state={"video": video_id}), None)


def _read_threads(request: Request, reply: Reply, page: Page) -> None:
    """Count each thread with its stated replies, so that a shortfall inside a thread is reported only there."""
    video, comment_count = request.state["video"], len(reply.items or ())
    for thread in each(reply.items, Thread, same, page.gaps, request.target):
        top, total = thread.snippet.top_level_comment, thread.snippet.total_reply_count
        embedded = each(thread.replies.get("comments"), Comment, lambda comment: to_comment(comment, video))
        page.items += [to_comment(top, video, total), *embedded]
        comment_count += total
        if total > len(embedded):
            page.follow.append(_build_replies_request(request, top, total))
    _advance_comments(request, page, comment_count, "comments")
    if not page.next and "now" in request.state:
        page.marks = {f"checked:{video}": request.state["now"]}


def _build_replies_request(request: Request, top: Comment, total: int) -> Request:
    """A thread that is older than `checked_at` was compared with its total before, and must not repeat its gap."""
    state = {"video": request.state["video"]}
    if (seconds(top.snippet.published_at) or 0) >= request.state.get("checked_at", 0):
        state |= {"stated_total": total, **get_shortfall_state(top.id, {})}
    params = {"parentId": top.id, "textFormat": "html"}
    return at_page(request.but(path=REPLIES, params=params, step="replies", state=state, restarts=0), None)


def _read_replies(request: Request, reply: Reply, page: Page) -> None:
    video = request.state["video"]
    page.items += each(reply.items, Comment, lambda comment: to_comment(comment, video), page.gaps, request.target)
    _advance_comments(request, page, len(reply.items or ()), f"replies to comment {request.params['parentId']}")


def _advance_comments(request: Request, page: Page, comment_count: int, subject: str) -> None:
    """Carry the running count to the next page, or compare it with the stated total after the last page."""
    count = request.state.get("count", 0) + comment_count
    if page.next:
        page.next = page.next.with_state(count=count)
    else:
        report_shortfall(page, request, REPLIES_MISSING, subject, request.state.get("stated_total"), count)


_READERS = {
    SEARCH: _read_search,
    VIDEOS: _read_videos,
    ENTRIES: _read_entries,
    THREADS: _read_threads,
    REPLIES: _read_replies,
}
