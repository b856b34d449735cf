"""The six strategies on YouTube. A channel is an account, and a video is a post."""

from collections.abc import Mapping
from typing import Any, ClassVar

from apicrawler.model import CoverageLimit, Gap, Page, Post, Request, Response
from apicrawler.platforms.base import CommentStrategy, Options, Query, Strategy, search_target
from apicrawler.platforms.batches import in_batches
from apicrawler.platforms.reading import each, same
from apicrawler.platforms.shortfalls import get_shortfall_state
from apicrawler.platforms.terms import check_quotes
from apicrawler.platforms.youtube import listings, targets
from apicrawler.platforms.youtube.listings import BATCH, CHANNELS, ENTRIES, OVERLAP, SEARCH, VIDEOS, WINDOWS
from apicrawler.platforms.youtube.replies import Channel, VideoStatistics, to_profile

_COMMENT_LIMIT = CoverageLimit(
    "moderation", "YouTube omits comments that are held for review or hidden, and its totals need not count them."
)


def _channel_lookups(query: Query, step: str) -> list[Request]:
    """A name is looked up once, and its id serves from then on: an id outlives a rename."""
    ids, by_name = {}, []
    for target in query.parameters:
        parameter, value = targets.channel(target)
        name = f"{parameter}:{value}"
        if known := value if parameter == "id" else query.memory.get(name):
            ids[target] = known
        else:
            by_name.append(Request(CHANNELS, {parameter: value}, step, target, state={"name": name}))
    return [Request(CHANNELS, step=step, batch=batch) for batch in in_batches(ids, BATCH)] + by_name


def _read_channels(request: Request, response: Response) -> tuple[Page, dict[str, Channel]]:
    """The page without items, and the channel behind each target."""
    page = Page()
    channels = each(listings.decode_reply(response).items, Channel, same, page.gaps, request.target)
    by_id = {channel.id: channel for channel in channels}
    found = {target: by_id[channel_id] for target, channel_id in request.batch.items() if channel_id in by_id}
    if channels and not request.batch:
        found[request.target] = channels[0]
        page.learned[request.state["name"]] = channels[0].id
    page.gaps += [Gap("not_found", "YouTube has no such channel.", t) for t in request.targets if t not in found]
    return page, found


def _entries(playlist_id: str, target: str, state: dict[str, Any]) -> Request:
    return listings.at_page(Request(ENTRIES, {"playlistId": playlist_id}, "entries", target, state=state), None)


class _Listed(Strategy):
    coverage_limits: ClassVar[list[CoverageLimit]] = []

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [*self.coverage_limits, *([_COMMENT_LIMIT] if options.get("comments") else [])]

    def parse(self, request: Request, response: Response) -> Page:
        return listings.read(request, response)


class Search(_Listed):
    summary = "Videos that match the terms, newest first."
    is_search = True
    coverage_limits: ClassVar = [
        CoverageLimit("partial_index", "YouTube's search returns only a selection of the matching videos."),
        CoverageLimit("late_indexing", "A repeat misses videos that YouTube indexes more than an hour late."),
    ]

    def check(self, parameter: str) -> None:
        check_quotes(parameter)

    def start(self, query: Query) -> Page:
        params = {"q": targets.search_query(query.parameters), "type": "video", "order": "date", "safeSearch": "none"}
        first = Request(SEARCH, {**params}, "search", search_target(query.parameters))
        return Page(follow=WINDOWS.begin(first, query.dates, "search", query.memory.get("search")))


class Timeline(_Listed):
    summary = "Channels' videos."

    def check(self, parameter: str) -> object:
        return targets.channel(parameter)

    def start(self, query: Query) -> Page:
        page = Page()
        for request in _channel_lookups(query, "resolve"):
            known = {channel: query.memory.get(f"uploads:{channel}", []) for channel in request.batch.values()}
            totals = {
                channel: {
                    "previous_totals": query.memory.get(f"total:uploads:{channel}"),
                    **get_shortfall_state(channel, query.memory),
                }
                for channel in request.batch.values()
            }
            page.follow.append(request.with_state(dates=query.dates, marks=known, totals=totals))
        return page

    def parse(self, request: Request, response: Response) -> Page:
        if request.path != CHANNELS:
            return listings.read(request, response)
        page, channels = _read_channels(request, response)
        for target, channel in channels.items():
            state = request.state["dates"] | {
                "mark": f"uploads:{channel.id}",
                "known": request.state["marks"].get(channel.id, []),
                "uploaded": channel.statistics.video_count,
                **request.state.get("totals", {}).get(channel.id, get_shortfall_state(channel.id, {})),
            }
            page.follow.append(_entries(channel.uploads, target, state))
        return page


class Playlist(_Listed):
    summary = "The videos in playlists."
    coverage_limits: ClassVar = [
        CoverageLimit("late_indexing", "A repeat misses an entry whose video becomes visible without a new date.")
    ]

    def check(self, parameter: str) -> object:
        return targets.playlist_id(parameter)

    def start(self, query: Query) -> Page:
        page = Page()
        for target in query.parameters:
            playlist = targets.playlist_id(target)
            mark = f"playlist:{playlist}"
            state = query.dates | {"mark": mark, "read_until": query.memory.get(mark, 0) - OVERLAP}
            page.follow.append(_entries(playlist, target, state | get_shortfall_state(playlist, query.memory)))
        return page


class Users(Strategy):
    summary = "Channels' profiles."
    options = Options
    observes = True

    def check(self, parameter: str) -> object:
        return targets.channel(parameter)

    def start(self, query: Query) -> Page:
        return Page(follow=_channel_lookups(query, "users"))

    def parse(self, request: Request, response: Response) -> Page:
        page, channels = _read_channels(request, response)
        page.items += map(to_profile, channels.values())
        return page


class Posts(_Listed):
    summary = "Videos by id or URL."
    observes = True

    def check(self, parameter: str) -> object:
        return targets.video_id(parameter)

    def start(self, query: Query) -> Page:
        ids = {target: targets.video_id(target) for target in query.parameters}
        return Page(follow=[Request(VIDEOS, step="posts", batch=batch) for batch in in_batches(ids, BATCH)])


class Comments(_Listed, CommentStrategy):
    """Every spider reads all threads, because only a full pass shows new replies in old threads."""

    summary = "The comments under videos, with all their replies."

    def check(self, parameter: str) -> object:
        return targets.video_id(parameter)

    def get_coverage_limits(self, options: Mapping[str, Any]) -> list[CoverageLimit]:
        return [_COMMENT_LIMIT]

    def start(self, query: Query) -> Page:
        """Read each video's total first, so that comments which are posted during the listing cause no gap."""
        page = Page()
        for target in query.parameters:
            video_id = targets.video_id(target)
            state = {"now": query.now, "checked_at": query.memory.get(f"checked:{video_id}", 0)}
            state |= get_shortfall_state(video_id, query.memory)
            page.follow.append(Request(VIDEOS, {"id": video_id, "part": "statistics"}, "total", target, state=state))
        return page

    def under(self, post: Post, query: Query) -> Page:
        request = listings.threads_of(post.id, "")
        if (total := post.counts.get("comments")) is None:  # as in a later check for new comments
            return Page(follow=[request.with_state(checked_at=query.since or 0)])
        return Page(follow=[request.with_state(stated_total=total, **get_shortfall_state(post.id, {}))])

    def parse(self, request: Request, response: Response) -> Page:
        if request.step != "total":
            return listings.read(request, response)
        videos = listings.decode_reply(response).items
        totals = each(videos, VideoStatistics, lambda video: video.statistics.comment_count)
        threads = listings.threads_of(str(request.params["id"]), request.target)
        return Page(follow=[threads.with_state(**request.state, stated_total=next(iter(totals), None))])
