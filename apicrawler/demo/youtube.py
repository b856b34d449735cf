"""YouTube's Data API v3, with its key, page sizes, silent caps, daily quotas and error bodies.

A post without a parent is a video. A reply to it is a comment, and all deeper replies hang under that comment.
"""

import html
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from email.utils import formatdate
from typing import Any

from apicrawler.dates import iso, next_midnight, parse_date
from apicrawler.demo.comment_counts import count_comments
from apicrawler.demo.google import error
from apicrawler.demo.simulator import Answer, Incoming, Refusal, Simulator, json_answer
from apicrawler.demo.world import SimAccount, SimPost, World

Json = dict[str, Any]
Asked = dict[str, str]

_OWNER_ONLY_PARTS = {"fileDetails", "processingDetails", "suggestions", "brandPartner", "auditDetails"}


def video_id(post: SimPost) -> str:
    return f"v{post.number:010}"


def comment_id(post: SimPost) -> str:
    top = _top_comment(post)
    return f"Ug{top.number:018}" + ("" if top is post else f".{post.number:022}")


def channel_id(account: SimAccount) -> str:
    return f"UC{account.number:022}"


def _top_comment(post: SimPost) -> SimPost:
    while post.parent and post.parent.parent:
        post = post.parent
    return post


def _listing(kind: str, items: list[Json]) -> Json:
    """YouTube may leave `items` out where there are none."""
    return {"kind": f"youtube#{kind}ListResponse"} | ({"items": items} if items else {})


def _paged(kind: str, posts: list[SimPost], query: Asked, show: Callable[[SimPost], Json], largest: int = 50) -> Json:
    size, token = query.get("maxResults", "5"), query.get("pageToken", "P0")
    if not size.isdecimal() or int(size) > largest:
        raise Refusal(error(400, "invalidParameter", f"Invalid value '{size}' for maxResults."))
    if not (token.startswith("P") and token[1:].isdecimal()):
        raise Refusal(error(400, "invalidPageToken", "The request specifies an invalid page token."))
    begin = int(token[1:])
    end = begin + int(size)
    page = _listing(kind, [show(post) for post in posts[begin:end]])
    return page | ({"nextPageToken": f"P{end}"} if end < len(posts) else {})


def _ids(query: Asked) -> set[str]:
    ids = query.get("id", "").split(",")
    if len(ids) > 50 or not all(ids):
        raise Refusal(error(400, "invalidFilters", "The request specifies an invalid filter parameter."))
    return set(ids)


def _snippet(post: SimPost) -> Json:
    return {
        "publishedAt": iso(post.time),
        "channelId": channel_id(post.author),
        "channelTitle": post.author.handle,
        "title": post.text,
        "description": post.full_text,
        "thumbnails": {"high": {"url": f"https://example.org/thumbnails/{post.number}.jpg", "width": 480}},
    }


def _search_result(post: SimPost) -> Json:
    cut = {"title": html.escape(post.text), "description": f"{post.text} ..."}
    return {"id": {"kind": "youtube#video", "videoId": video_id(post)}, "snippet": _snippet(post) | cut}


def _entry(post: SimPost) -> Json:
    pointer = {"videoId": video_id(post)}
    if not post.public:
        hidden = {"publishedAt": iso(post.time), "title": "Private video", "resourceId": pointer}
        return {"snippet": hidden, "contentDetails": pointer}
    details = pointer | {"videoPublishedAt": iso(post.time)}
    return {"snippet": _snippet(post) | {"resourceId": pointer}, "contentDetails": details}


def _comment(post: SimPost) -> Json:
    top, anchors = _top_comment(post), [f'<a href="{link}">{link}</a>' for link in map(html.escape, post.links)]
    snippet = {
        "textDisplay": " ".join([html.escape(post.text), *anchors]),
        "textOriginal": " ".join([post.text, *post.links]),
        "authorDisplayName": f"@{post.author.handle}",
        "authorChannelId": {"value": channel_id(post.author)},
        "likeCount": 0,
        "publishedAt": iso(post.time),
        "updatedAt": iso(post.time),
    }
    return {"id": comment_id(post), "snippet": snippet | ({} if top is post else {"parentId": comment_id(top)})}


class SimulatedYouTube(Simulator):
    base_path = "/youtube/v3"

    def __init__(self, world: World, key: str = "synthetic-api-key") -> None:
        super().__init__()
        self.world, self.key = world, key
        self.searches_per_day, self.units_per_day = 100, 10_000
        self.search_cap, self.playlist_cap = 500, 20_000
        #: Tells the quotas what day it is.
        self.clock: Callable[[], float] = time.time
        self.playlists: dict[str, list[SimPost]] = {}
        #: The ids of videos.
        self.comments_disabled: set[str] = set()
        #: The numbers of the videos and comments that count towards totals but are not listed.
        self.unlisted_posts: set[int] = set()
        self._used: Counter[tuple[float, bool]] = Counter()

    def settings(self) -> dict[str, Any]:
        quotas = {"searches_per_day": self.searches_per_day, "units_per_day": self.units_per_day}
        return {"base_url": self.base_url, "api_key": self.key, **quotas}

    def receive(self, call: Incoming) -> Answer:
        answer = super().receive(call)
        answer.headers.setdefault("Date", formatdate(self.clock(), usegmt=True))
        return answer

    def answer(self, call: Incoming) -> Answer:
        routes = {
            "/search": self._search,
            "/videos": self._videos,
            "/channels": self._channels,
            "/playlistItems": self._entries,
            "/commentThreads": self._threads,
            "/comments": self._replies,
        }
        path = call.path.removeprefix(self.base_path)
        if path not in routes:
            return Answer(b"", 404)
        if call.query.get("key") != self.key:
            return error(400, "badRequest", "API key not valid. Please pass a valid API key.")
        self._charge(path == "/search")
        if not call.query.get("part"):
            return error(400, "required", "Required parameter: part")
        if _OWNER_ONLY_PARTS & set(call.query["part"].split(",")):
            return error(403, "forbidden", "The request is not properly authorized.")
        return json_answer(routes[path](call.query))

    def _charge(self, is_search: bool) -> None:
        bucket = (next_midnight(self.clock(), "America/Los_Angeles"), is_search)
        self._used[bucket] += 1
        if is_search and self._used[bucket] > self.searches_per_day:
            raise Refusal(error(429, "rateLimitExceeded", "Quota exceeded for limit 'Search Queries per day'."))
        if not is_search and self._used[bucket] > self.units_per_day:
            raise Refusal(error(403, "quotaExceeded", "You have exceeded your quota."))

    def _public_videos(self, wanted: Callable[[SimPost], bool]) -> list[SimPost]:
        return self.world.newest_first(lambda post: not post.parent and post.public and wanted(post))

    def _uploads(self, account: SimAccount) -> list[SimPost]:
        return self._public_videos(lambda post: post.author is account)

    def _comments(self) -> list[SimPost]:
        return self.world.newest_first(lambda post: post.parent is not None and post.public)

    def _search(self, query: Asked) -> Json:
        words = query.get("q", "").split()
        after = parse_date(query.get("publishedAfter", "1970-01-01"))
        before = parse_date(query.get("publishedBefore", "3000-01-01"))
        found = self._public_videos(lambda post: after <= int(post.time) <= before and post.matches(words))
        return _paged("search", found[: self.search_cap], query, _search_result)

    def _videos(self, query: Asked) -> Json:
        numbers = {int(value[1:]) for value in _ids(query) if value[0] == "v" and value[1:].isdecimal()}
        comments = count_comments(self.world)
        items = [
            {
                "id": video_id(post),
                "snippet": _snippet(post) | {"tags": post.tags},
                "statistics": {"viewCount": str(post.number)}
                | ({} if video_id(post) in self.comments_disabled else {"commentCount": str(comments[post.number])}),
            }
            for post in self._public_videos(lambda post: post.number in numbers)
        ]
        return _listing("video", items)

    def _channels(self, query: Asked) -> Json:
        if sum(name in query for name in ("id", "forHandle", "forUsername")) != 1:
            raise Refusal(error(400, "incompatibleParameters", "Expected exactly one filter."))
        ids = _ids(query) if "id" in query else set()
        name = query.get("forHandle", query.get("forUsername", "")).removeprefix("@").lower()
        items = [
            {
                "id": channel_id(account),
                "snippet": {"title": account.handle, "customUrl": f"@{account.handle}"},
                "contentDetails": {"relatedPlaylists": {"uploads": "UU" + channel_id(account)[2:]}},
                "statistics": {"videoCount": str(len(self._uploads(account)))},
            }
            for account in self.world.accounts
            if channel_id(account) in ids or account.handle.lower() == name
        ]
        return _listing("channel", items[: int(query.get("maxResults", 5))])

    def _entries(self, query: Asked) -> Json:
        playlist = query.get("playlistId", "")
        owner = self.world.account(playlist[2:].lstrip("0")) if playlist.startswith("UU") else None
        posts = (self._uploads(owner) or None) if owner else self.playlists.get(playlist)
        if posts is None:
            raise Refusal(error(404, "playlistNotFound", "The playlist cannot be found."))
        page = _paged("playlistItem", self._filter_listed(posts)[: self.playlist_cap], query, _entry)
        return page | {"pageInfo": {"totalResults": len(posts)}}

    def _filter_listed(self, posts: list[SimPost]) -> list[SimPost]:
        return [post for post in posts if post.number not in self.unlisted_posts]

    def _threads(self, query: Asked) -> Json:
        video = query.get("videoId", "")
        if not self._public_videos(lambda post: video_id(post) == video):
            raise Refusal(error(404, "videoNotFound", "The video could not be found."))
        if video in self.comments_disabled:
            raise Refusal(error(403, "commentsDisabled", "The video has disabled comments."))
        tops: list[SimPost] = []
        replies: defaultdict[int, list[SimPost]] = defaultdict(list)
        for post in self._comments():
            if video_id(post.root) == video:
                top = _top_comment(post)
                (tops if top is post else replies[top.number]).append(post)

        def thread(top: SimPost) -> Json:
            below = replies[top.number]
            snippet = {"videoId": video, "topLevelComment": _comment(top), "totalReplyCount": len(below)}
            embedded = {"replies": {"comments": list(map(_comment, self._filter_listed(below)[:5]))}} if below else {}
            return {"id": comment_id(top), "snippet": snippet, **embedded}

        return _paged("commentThread", self._filter_listed(tops), query, thread, 100)

    def _replies(self, query: Asked) -> Json:
        prefix = query.get("parentId", "") + "."
        replies = [post for post in self._comments() if comment_id(post).startswith(prefix)]
        return _paged("comment", self._filter_listed(replies), query, _comment, 100)
