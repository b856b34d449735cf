"""The recorded replies, each with the request that it answers and the place of its items."""

import json
from dataclasses import dataclass, field

from apicrawler.config import Platforms, Settings
from apicrawler.model import Request
from apicrawler.platforms.base import Platform, Query
from apicrawler.platforms.registry import Registry
from tests.support.daemons import NOWHERE
from tests.support.reference import recorded_json
from tests.support.strategies import NOW, reply, start

ITEMS_KEPT = 3
SINCE = 1_000_000_000.0
#: The text of every non-public post that is slipped into a reply.
PRIVATE = "for-my-friends-only"
_KEY = "a-key-that-opens-nothing"
_OAUTH = dict.fromkeys(("access_token", "access_token_secret"), _KEY)
_VIDEO, _CHANNEL = "aaaaaaaaaaa", "UC" + "a" * 22


@dataclass
class Case:
    platform: Platform
    strategy: str
    name: str
    parameters: list[str]
    request: Request
    document: object
    #: The keys that lead to the list of items; None if the reply has no such list.
    items_at: tuple | None
    status: int = 200
    headers: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.platform.name} {self.strategy} {self.name}"

    def query(self, memory):
        options = {"countries": ["FR"]} if self.strategy == "ads" else {}
        return Query(self.parameters, options, NOW, SINCE, None, memory, self.platform.context())


def at(document, path):
    for key in path:
        document = document[key]
    return document


def platforms(**credentials):
    sections = {name: {"base_url": NOWHERE} | credentials.get(name, {}) for name in Platforms.model_fields}
    return Registry(Settings(platforms=sections))


def _case(platform, strategy, name, items_at, *parameters, after=(), status=200, shape=lambda document: document):
    """`after` are the replies to the requests that come first. A parameter may be a function of the items."""
    document = shape(recorded_json(platform.name, name))
    if items_at is not None:
        del at(document, items_at)[ITEMS_KEPT:]
    if platform.name == "twitter" and "includes" in document:
        mentioned = json.dumps(document["data"])
        for found in document["includes"].values():
            found[:] = [each for each in found if each.get("id", each.get("media_key")) in mentioned][:ITEMS_KEPT]
    if callable(parameters[0]):
        parameters = list(map(parameters[0], at(document, items_at)))
    case = Case(platform, strategy, name, list(parameters), None, document, items_at, status)
    if strategy in ("twarc", "takeout"):
        step = "post" if strategy == "takeout" else strategy
        case.request = start(platform, strategy, *parameters).follow[0].but(step=step)
        return case
    case.request = platform.strategies[strategy].start(case.query({})).follow[0]
    for earlier in after:
        body = recorded_json(platform.name, earlier) if isinstance(earlier, str) else earlier
        case.request = platform.strategies[strategy].parse(case.request, reply(body)).follow[0]
    return case


def _id(item):
    return item["id"]


def _twitter(x, as_user):
    yield _case(x, "search", "search_recent_page", ("data",), "vote")
    yield _case(as_user, "search", "search_recent_page", ("data",), "vote")
    yield _case(x, "timeline", "user_timeline_page", ("data",), "12")
    yield _case(x, "timeline", "users_by_partial_error", ("data",), lambda user: "@" + user["username"])
    yield _case(x, "users", "users_lookup", ("data",), _id)
    yield _case(x, "posts", "tweets_lookup_video", ("data",), _id)
    yield _case(x, "posts", "tweets_lookup_many_urls", ("data",), _id)
    yield _case(x, "comments", "user_timeline_page", ("data",), _id)
    yield _case(x, "twarc", "search_recent_page", ("data",), "/a", shape=lambda page: page | {"__import": {"line": 1}})
    yield _case(x, "search", "empty_page", None, "vote")
    for name, status in (("400_invalid_request", 400), ("401", 401), ("402_credits", 402), ("401", 429)):
        yield _case(x, "search", f"error_{name}", None, "vote", status=status)


def _mastodon(site):
    yield _case(site, "hashtag", "instance_v2", None, "vote")
    yield _case(site, "hashtag", "tag_timeline", (), "vote", after=[{}])
    yield _case(site, "hashtag", "public_timeline_local", (), "vote", after=[{}])
    yield _case(site, "timeline", "account_lookup", None, "@name")
    yield _case(site, "timeline", "account_statuses_page1", (), "@name", after=["account_lookup"])
    yield _case(site, "users", "account_lookup", None, "@name")
    yield _case(site, "search", "search_v2", ("statuses",), "vote", shape=lambda found: found | {"accounts": []})
    yield _case(site, "comments", "status_quote", None, "1")
    yield _case(site, "comments", "status_context", ("descendants",), "1", after=["status_quote"])
    for status in (302, 404, 429):
        yield _case(site, "posts", "account_lookup", None, "1", status=status, shape=lambda _: {"error": "no"})


def _bluesky(sky):
    did = "did:plc:abc"
    yield _case(sky, "search", "search_posts", ("posts",), "vote")
    yield _case(sky, "posts", "unusual_posts", ("posts",), lambda post: post["uri"])
    yield _case(sky, "timeline", "author_feed", ("feed",), did, after=["profile"])
    yield _case(sky, "timeline", "author_feed", ("feed",), did, after=["profile"], shape=_reposts_first)
    yield _case(sky, "timeline", "profile", None, did)
    yield _case(sky, "timeline", "resolve_handle", None, "name.example.org")
    yield _case(sky, "users", "profile", ("profiles",), did, shape=lambda profile: {"profiles": [profile]})
    yield _case(sky, "comments", "post_thread", ("thread", "replies"), f"at://{did}/app.bsky.feed.post/1")
    for status in (400, 401, 429):
        yield _case(sky, "search", "create_session_401", None, "vote", status=status)


def _reposts_first(page):
    return page | {"feed": sorted(page["feed"], key=lambda item: "reason" not in item)}


def _youtube(tube):
    yield _case(tube, "search", "search_page1", ("items",), "vote")
    yield _case(tube, "search", "search_empty_at_cap", None, "vote")
    yield _case(tube, "posts", "videos", ("items",), _id)
    yield _case(tube, "users", "channels", ("items",), _id)
    yield _case(tube, "timeline", "channels", ("items",), _id)
    yield _case(tube, "timeline", "playlist_items_uploads", ("items",), "@name", after=["channels"])
    yield _case(tube, "playlist", "playlist_items_last_page", ("items",), "PL" + "a" * 16)
    yield _case(tube, "comments", "comment_threads_page1", ("items",), _VIDEO, after=["videos"])
    long_thread = {"snippet": {"topLevelComment": {"id": "a", "snippet": {}}, "totalReplyCount": 9}}
    after = ["videos", {"kind": "", "items": [long_thread]}]
    yield _case(tube, "comments", "comments_replies_page1", ("items",), _VIDEO, after=after)
    yield _case(tube, "users", "lookup_unknown_id", None, _CHANNEL)
    yield _case(tube, "search", "error_400_key_invalid_old", None, "vote", status=400)
    yield _case(tube, "search", "error_403_api_not_enabled", None, "vote", status=403)
    spent = {"error": {"message": "so many per day"}}
    yield _case(tube, "search", "error_403_api_not_enabled", None, "vote", status=403, shape=lambda _: spent)


def _flickr(flickr, as_user):
    photos, nsid = ("photos", "photo"), "1@N00"
    yield _case(flickr, "search", "photos_search", photos, "vote")
    yield _case(as_user, "search", "photos_search", photos, "vote")
    yield _case(flickr, "group", "photos_search", photos, nsid, shape=_as_pool)
    yield _case(flickr, "timeline", "people_getPublicPhotos_page1", photos, nsid)
    yield _case(flickr, "timeline", "people_findByUsername", None, "name")
    yield _case(flickr, "users", "people_getInfo", None, nsid)
    yield _case(as_user, "posts", "photos_getInfo", None, "1")
    yield _case(flickr, "comments", "photos_comments_getList", ("comments", "comment"), "1", after=["photos_getInfo"])
    yield _case(flickr, "timeline", "error_user_not_found", None, "name")


def _as_pool(page):
    for photo in page["photos"]["photo"]:
        photo["dateadded"] = "1500000000"
    return page


def _facebook(book):
    yield _case(book, "ads", "ads_archive", ("data",), "vote")
    yield _case(book, "search", "pages_search", ("data",), "vote")
    yield _case(book, "users", "page", None, "name")
    yield _case(book, "posts", "post", None, "1_2")
    for name in ("page_feed_page1", "posts_time_paging", "empty_page_with_next"):
        yield _case(book, "timeline", name, ("data",), "name", after=["page"])
    for name in ("comments_page1", "comments_last_page"):
        yield _case(book, "comments", name, ("data",), "1_2", after=["post"])
    for name in ("error_100_missing_permission", "error_190_token"):
        yield _case(book, "search", name, None, "vote", status=400)


def _google_plus(plus):
    yield _case(plus, "search", "activities_search", ("items",), "vote")
    yield _case(plus, "comments", "comments_list", ("items",), "z1")
    yield _case(plus, "users", "person", None, "1")
    yield _case(plus, "timeline", "person", None, "+name")
    yield _case(plus, "takeout", "takeout_post.constructed", ("comments",), "/a")


def cases():
    keyed = platforms(
        twitter={"bearer_token": _KEY},
        youtube={"api_key": _KEY},
        flickr={"api_key": _KEY},
        facebook={"access_token": _KEY},
    )
    users = platforms(
        twitter=_OAUTH | {"consumer_key": _KEY, "consumer_secret": _KEY},
        flickr=_OAUTH | {"api_key": _KEY, "api_secret": _KEY},
    )
    yield from _twitter(keyed["twitter"], users["twitter"])
    yield from _mastodon(keyed["mastodon"])
    yield from _bluesky(keyed["bluesky"])
    yield from _youtube(keyed["youtube"])
    yield from _flickr(keyed["flickr"], users["flickr"])
    yield from _facebook(keyed["facebook"])
    yield from _google_plus(keyed["google_plus"])


def with_a_private_post(case):
    """The reply with one more item that must be withheld, or None where there can be none."""
    document = json.loads(json.dumps(case.document))
    if case.items_at is None or not (items := at(document, case.items_at)) or case.strategy in ("twarc", "takeout"):
        return None
    match case.platform.name:
        case "twitter" if "text" in items[0]:
            items.append({"id": "77", "text": PRIVATE, "author_id": "78"})
            document["includes"].setdefault("users", []).append({"id": "78", "protected": True})
        case "mastodon":
            items.append(items[-1] | {"uri": "https://example.org/77", "content": PRIVATE, "visibility": "private"})
        case "flickr" if "ispublic" in items[0]:
            items.append(items[-1] | {"id": "77", "title": PRIVATE, "ispublic": 0})
        case "facebook":
            items.append({"id": "77", "message": PRIVATE, "is_hidden": True})
        case "google_plus":
            items.append({"id": "z77", "object": {"content": PRIVATE}, "access": {"items": [{"type": "circle"}]}})
        case _:
            return None
    return document
