"""Pages of photos: searches, which are sliced by time, and pools and photostreams, which take no dates."""

from collections.abc import Mapping
from typing import Any

from msgspec import Raw, Struct

from apicrawler.model import Gap, Page, Params, Request, Response
from apicrawler.platforms.flickr.errors import POOL, SEARCH, STREAM, TooDeep, check
from apicrawler.platforms.flickr.replies import SIZES, Entry, number, to_post
from apicrawler.platforms.marks import ends_before, newest_after
from apicrawler.platforms.reading import decode, each, non_public_gap, same
from apicrawler.platforms.shortfalls import POSTS_MISSING, get_shortfall_state, report_shortfall
from apicrawler.platforms.windows import Windows

_CAP, _PER_PAGE = 4000, 500
#: The size of the first page when a photostream is read again, so that a repeat does not archive 500 known photos.
_REPEAT_PAGE_SIZE = 20
# Flickr indexes an upload some time after its date.
_OVERLAP = 3600
_EXTRAS = (
    "description,license,date_upload,date_taken,owner_name,icon_server,original_format,last_update,geo,tags,"
    "machine_tags,o_dims,views,media,path_alias,count_comments,count_faves," + ",".join(SIZES)
)
#: The step of a listing that has been asked for in a small page once, and now keeps its full size.
_FULL_SIZE = "full size"
#: The step of a search that is sent only for its total.
_SEARCH_TOTAL = "search total"
_SEARCH_FILTERS: Params = {"sort": "date-posted-desc", "safe_search": "3", "media": "all"}


class _Photos(Struct):
    page: int = 1
    pages: int = 0
    total: Any = None
    photo: list[Raw] = []


class _Reply(Struct):
    photos: _Photos


def _listing(method: str, params: Params, target: str, **state: Any) -> Request:
    paging: Params = {"extras": _EXTRAS, "per_page": str(_PER_PAGE), "page": "1"}
    return Request("/", {"method": method, **params, **paging}, target=target, state=state)


def _first_page(request: Request, since: float | None, until: float) -> Request:
    earliest = None if since is None or since < 1 else str(int(since))
    return request.with_params(min_upload_date=earliest, max_upload_date=str(int(until)), page="1").with_state(heads=[])


# `pages` comes from a total that is unreliable, so a search that ends near its cap may not have ended.
_WINDOWS = Windows(
    _first_page, cap=_CAP, trusted_below=3000, resolution=1, overlap=_OVERLAP, second_look_after=6 * 3600
)


def search(params: Params, target: str, dates: Mapping[str, Any], mark_name: str, mark: float | None) -> list[Request]:
    return _WINDOWS.begin(_listing(SEARCH, params | _SEARCH_FILTERS, target), dates, mark_name, mark)


def timeline(nsid: str, target: str, dates: Mapping[str, Any], memory: Mapping[str, Any]) -> list[Request]:
    """Read the photostream, because a search omits photos that their owner hides from it.

    Only a search lists non-public photos, so one is added if `dates` has `include_non_public`.
    """
    since, until = dates["since"], dates["until"]
    if since is not None and since >= (until or float("inf")):
        return []
    mark = memory.get(f"stream:{nsid}")
    stream = _stream(nsid, target, since, until, mark).with_state(
        dates=dates,
        previous_mark=mark,
        previous_total=memory.get(f"total:stream:{nsid}"),
        **get_shortfall_state(nsid, memory),
    )
    if mark:
        stream = stream.with_params(per_page=str(_REPEAT_PAGE_SIZE))
    if not dates.get("include_non_public"):
        return [stream]
    return [stream, *search({"user_id": nsid}, target, dates, f"timeline:{nsid}", memory.get(f"timeline:{nsid}"))]


def _stream(nsid: str, target: str, since: float | None, until: float | None, mark: float | None) -> Request:
    params: Params = {"user_id": nsid, "safe_search": "3"}
    return _listing(STREAM, params, target, mark=f"stream:{nsid}", newest=mark, floor=_floor(since, mark), until=until)


def pool(nsid: str, target: str, dates: Mapping[str, Any], memory: Mapping[str, Any]) -> list[Request]:
    """Old photos join a pool every day. Only its own listing, which goes by when they joined, shows those as new."""
    name = f"pool:{nsid}"
    floor = _floor(dates["since"], memory.get(name))
    first = _listing(POOL, {"group_id": nsid}, target, mark=name, newest=memory.get(name), floor=floor)
    return [first.with_state(dates=dates, until=dates["until"], **get_shortfall_state(nsid, memory))]


def _floor(since: float | None, mark: float | None) -> float:
    return max(since or 0, (mark or 0) - _OVERLAP)


def narrowed(request: Request, room: int) -> Request:
    """Pages go by number, so only a first page can shrink. If more is wanted later, it is read again whole."""
    if request.params.get("page") == "1" and not request.step and room < int(str(request.params["per_page"])):
        return request.with_params(per_page=str(max(room, 1)))
    return request


def read(request: Request, response: Response) -> Page:
    page = Page()
    try:
        check(request, response)
    except TooDeep:
        _WINDOWS.advance(page, request, [], request, _CAP)
        return page
    kept = decode(response.body, _Reply).photos
    sent = decode(response.unfiltered, _Reply).photos if response.unfiltered else kept
    photos = each(kept.photo, Entry, to_post, page.gaps, request.target)
    page.items += photos
    if len(kept.photo) < len(sent.photo):
        page.gaps.append(non_public_gap(request.target))

    if request.step == _SEARCH_TOTAL:
        page.gaps += _check_search_total(request, number(sent.total) or 0)
        return page
    entries, asked = each(sent.photo, Entry, same), int(str(request.params["page"]))
    is_caught_up = False
    if request.params["method"] == STREAM:
        floor = _get_listing_floor(request.state | _count_photos(request, sent, entries))
        is_caught_up = ends_before(_times(entries, "dateupload"), floor)
        # Known photos are not returned, so that options.comments does not request their comments in every spider.
        page.items = [photo for photo in photos if not photo.created or photo.created.timestamp() >= floor]
    if request.params["per_page"] != str(_PER_PAGE) and sent.pages > 1 and not is_caught_up:
        page.next = request.with_params(per_page=str(_PER_PAGE)).but(step=_FULL_SIZE)
        return page
    # Past its depth a listing gives an earlier page again, with or without that page's number.
    heads, head = request.state.get("heads", []), [str(entry.get("id")) for entry in entries[:1]]
    repeats = asked <= sent.pages and (sent.page < asked or any(photo_id in heads for photo_id in head))
    following = None
    if asked < sent.pages:
        following = request.with_params(page=str(asked + 1)).with_state(heads=(heads + head)[: _CAP // _PER_PAGE])
    if request.params["method"] != SEARCH:
        totals = _count_photos(request, sent, [] if repeats else entries)
        following = following and following.with_state(**totals)
        _advance_undated(page, request.with_state(**totals), response, entries, following, repeats)
    elif repeats:
        _WINDOWS.advance(page, request, [], request, _CAP)
    else:
        _WINDOWS.advance(page, request, _times(entries, "dateupload"), following, _PER_PAGE if following else 0)
        is_empty = asked == 1 and not entries and not following
        if "stream_mark" in request.state and is_empty and not _WINDOWS.is_second_look(request):
            # Version 0.2.0 stored this request, which reads the photostream only if the account hides from searches.
            (since, until), mark = _WINDOWS.span(request), request.state["stream_mark"]
            page.follow.append(_stream(str(request.params["user_id"]), request.target, since, until, mark))
    return page


def _times(entries: list[Entry], field: str) -> list[int]:
    return [time for entry in entries if (time := number(entry.get(field)))]


def _count_photos(request: Request, photos: _Photos, entries: list[Entry]) -> dict[str, int | None]:
    """Return the running counts of a pool or photostream. `new_count` is of the uploads after the previous mark."""
    state = request.state
    previous_mark = state.get("previous_mark") or 0
    return {
        # The first page's, because a deletion shifts the pages and lowers the total along with the count.
        "stated_total": state.get("stated_total", number(photos.total)),
        "listed_count": state.get("listed_count", 0) + len(entries),
        "new_count": state.get("new_count", 0) + sum(time > previous_mark for time in _times(entries, "dateupload")),
    }


def _get_listing_floor(state: Mapping[str, Any]) -> float:
    """Return the time at which the listing ends.

    The mark is ignored if a photostream grew by more than its new uploads, as when an old photo is made public.
    """
    previous_total = state.get("previous_total")
    if previous_total is not None and (state["stated_total"] or 0) > previous_total + state["new_count"]:
        return float(state["dates"]["since"] or 0)
    return float(state["floor"])


def _advance_undated(
    page: Page, request: Request, response: Response, entries: list[Entry], following: Request | None, repeats: bool
) -> None:
    state, is_pool = request.state, request.params["method"] == POOL
    times = _times(entries, "dateadded" if is_pool else "dateupload")
    newest = newest_after(times, request, response)
    is_last_page = not following and not repeats
    floor = _get_listing_floor(state)
    if ends_before(times, floor):
        following = None
    too_deep = repeats or (is_pool and following and int(str(request.params["page"])) * _PER_PAGE >= _CAP)
    if following and not too_deep:
        oldest = min(times, default=state.get("oldest"))
        page.next = following.with_state(newest=newest, oldest=oldest, oldest_count=times.count(oldest or 0))
        return
    if too_deep:
        page.follow += _build_search_requests(request, floor)
    elif is_last_page:
        report_shortfall(page, request, POSTS_MISSING, "photos", state["stated_total"], state["listed_count"])
    if newest:
        page.marks = {state["mark"]: newest}
    if not is_pool:
        page.marks[f"total:{state['mark']}"] = state["stated_total"]


def _build_search_requests(request: Request, floor: float) -> list[Request]:
    """Return a search for the rest of a listing that is too deep, and a request that checks the search's total."""
    state, target = request.state, request.target
    expected_total, oldest = state["stated_total"], None
    dates = state.get("dates") or {"now": state["until"], "since": None, "until": state["until"]}
    if request.params["method"] == POOL:  # ordered by the date of joining, so any upload date can be missing
        scope: Params = {"group_id": request.params["group_id"]}
    else:
        scope, oldest = {"user_id": request.params["user_id"]}, state.get("oldest")
        dates = dates | {"since": floor or None, "until": min(filter(None, [dates["until"], oldest]), default=None)}
        if expected_total is not None:
            expected_total -= state["listed_count"] - state.get("oldest_count", 0)
    total_request = _listing(SEARCH, scope | _SEARCH_FILTERS, target, expected_total=expected_total, dates=dates)
    total_request = total_request.with_params(per_page="1", max_upload_date=str(oldest) if oldest else None)
    return [*search(scope, target, dates, f"search:{state['mark']}", None), total_request.but(step=_SEARCH_TOTAL)]


def _check_search_total(request: Request, search_total: int) -> list[Gap]:
    expected_total, dates = request.state["expected_total"], request.state["dates"]
    if expected_total is None or search_total >= expected_total:
        return []
    message = (
        f"The listing is too deep, and a search finds only {search_total:,} of {expected_total:,} photos. "
        "Owners can hide photos from searches."
    )
    return [Gap("result_cap", message, request.target, dates["since"], dates["until"])]
