"""How to sign a call to YouTube, which parts to ask for, and what its quotas are."""

from collections.abc import Mapping
from typing import Any, ClassVar

from apicrawler.config import YouTubeSettings
from apicrawler.errors import BadCredential
from apicrawler.fetch.calls import Call
from apicrawler.fetch.limits import Limit, fingerprint
from apicrawler.model import Params, Request, Response
from apicrawler.platforms.base import Estimate, Plan, Platform, Strategy
from apicrawler.platforms.batches import smaller_page, split_batch
from apicrawler.platforms.google import QUOTA_ZONE
from apicrawler.platforms.pruning import LAYOUTS
from apicrawler.platforms.youtube import costs
from apicrawler.platforms.youtube.listings import (
    BATCH,
    CHANNELS,
    ENTRIES,
    REPLIES,
    SEARCH,
    THREADS,
    VIDEOS,
    decode_reply,
)
from apicrawler.platforms.youtube.replies import SITE
from apicrawler.platforms.youtube.strategies import Comments, Playlist, Posts, Search, Timeline, Users

_PARTS = {
    SEARCH: "snippet",
    VIDEOS: "snippet,contentDetails,statistics,status,topicDetails,recordingDetails,liveStreamingDetails,"
    "localizations,paidProductPlacementDetails",
    CHANNELS: "snippet,contentDetails,statistics,status,topicDetails,brandingSettings,localizations",
    ENTRIES: "snippet,contentDetails,status",
    THREADS: "snippet,replies",
    REPLIES: "snippet",
}
_MOST_IN_A_THREAD = 6  # a comment and five of its replies


class YouTube(Platform):
    name = "youtube"
    takedown_rules = LAYOUTS["youtube"]
    profile_lookup_steps = ("resolve",)
    title = "YouTube"
    site = SITE
    own_hosts = ("youtube.com", "music.youtube.com", "youtu.be")
    strategies: ClassVar[Mapping[str, Strategy]] = {
        "search": Search(),
        "timeline": Timeline(),
        "users": Users(),
        "posts": Posts(),
        "comments": Comments(),
        "playlist": Playlist(),
    }
    unit = "units"
    day_zone = QUOTA_ZONE
    settings: YouTubeSettings

    def missing_credential(self, strategy: str, options: Mapping[str, Any]) -> str | None:
        return None if self.has_credentials() else f"YouTube needs an API key: {self.where_to_put('api_key')}"

    def sign(self, request: Request) -> Call:
        if problem := self.missing_credential("", {}):
            raise BadCredential(problem)
        params: Params = {"part": _PARTS[request.path], **request.params}
        if request.batch:
            params["id"] = ",".join(dict.fromkeys(request.batch.values()))
            if request.path == CHANNELS:  # the default of 5 is documented to be ignored only for videos
                params["maxResults"] = str(BATCH)
        key = self.settings.api_key.get_secret_value()
        return Call(self.settings.base_url + request.path, params, secret_params={"key": key})

    def limit(self, request: Request) -> Limit:
        credential = fingerprint(self.settings.api_key.get_secret_value())
        if request.path == SEARCH:
            return Limit(credential, "searches", self.settings.searches_per_day, resets_in=QUOTA_ZONE)
        return Limit(credential, "units", self.settings.units_per_day, resets_in=QUOTA_ZONE)

    def limits(self) -> list[Limit]:
        return [self.limit(Request(path)) for path in (SEARCH, VIDEOS)] if self.has_credentials() else []

    def narrow(self, request: Request, room: int) -> tuple[Request, Request | None]:
        """Pages that only name videos stay whole: they bring no items, and a small one costs as much."""
        if request.path in (THREADS, REPLIES):
            fitting = room // _MOST_IN_A_THREAD if request.path == THREADS else room
            return smaller_page(request, "maxResults", fitting), None
        if request.step in ("users", "posts"):
            return split_batch(request, room)
        if request.path == VIDEOS and len(ids := str(request.params["id"]).split(",")) > room:
            return request.with_params(id=",".join(ids[:room])), request.with_params(id=",".join(ids[room:]))
        return request, None

    def most_cost(self, plan: Plan) -> Estimate:
        return costs.most_cost(plan)

    def probes(self) -> dict[str, Request]:
        return {"api_key": Request(CHANNELS, {"part": "id", "forHandle": "youtube"}, "probe")}

    def judge(self, request: Request, response: Response) -> None:
        decode_reply(response)
