"""Flickr's REST API: failures with HTTP 200, listings that repeat after 4,000 results, and a key that overuse ends."""

import re
from collections.abc import Callable
from html import escape
from math import ceil
from typing import Any
from urllib.parse import unquote, urlencode

from apicrawler.demo.comment_counts import count_comments
from apicrawler.demo.simulator import Answer, Incoming, Refusal, Simulator, Window, json_answer
from apicrawler.demo.world import SimAccount, SimPost, World

KEY = "0simulated0flickr0key0123456789a"
TOKEN = "72157600000000000-simulatedtoken"
_FIRST_ID = 50_000_000_000
_Document = dict[str, Any]


def photo_id(post: SimPost) -> str:
    return str(_FIRST_ID + post.number)


def nsid(account: SimAccount) -> str:
    return f"{account.number}@N01"


def _failure(code: int, message: str) -> Refusal:
    return Refusal(json_answer({"stat": "fail", "code": code, "message": message}))


def _wrapped(content: object) -> _Document:
    return {"_content": content}


def _html(post: SimPost) -> str:
    anchors = [f'<a href="{escape(link)}" rel="noreferrer nofollow">{escape(link[8:24])}...</a>' for link in post.links]
    return " ".join([escape(post.text), *anchors])


def _is_public(post: SimPost) -> bool:
    return post.public and not post.author.protected


class SimulatedFlickr(Simulator):
    """A post is a photo, and its replies are comments. Each tag has a group. OAuth signatures are not verified."""

    base_path = "/services/rest"

    def __init__(self, world: World, port: int = 0) -> None:
        super().__init__(port)
        self.world = world
        self.key, self.cap = KEY, 4000
        self.hour = Window(3600, 3600)
        #: When photos joined their pool, by post number, where that was after the upload.
        self.added: dict[int, float] = {}
        #: The numbers of the accounts that hide from searches.
        self.unsearchable: set[int] = set()
        #: The numbers of single photos that their owners hide from searches.
        self.unsearchable_photos: set[int] = set()
        #: The numbers of the photos and comments that count towards totals but are not listed.
        self.unlisted_posts: set[int] = set()
        self._groups: dict[str, str] = {}
        self._methods: dict[str, Callable[[Incoming], _Document]] = {
            "flickr.photos.search": self._search,
            "flickr.people.getPublicPhotos": self._stream,
            "flickr.groups.pools.getPhotos": self._pool,
            "flickr.people.findByUsername": self._find_user,
            "flickr.urls.lookupUser": self._find_user,
            "flickr.urls.lookupGroup": self._find_group,
            "flickr.people.getInfo": self._person,
            "flickr.photos.getInfo": self._info,
            "flickr.photos.comments.getList": self._comments,
            "flickr.test.echo": lambda call: {name: _wrapped(value) for name, value in call.query.items()},
            "flickr.test.login": self._login,
        }

    def settings(self) -> dict[str, Any]:
        return {**super().settings(), "api_key": KEY}

    def answer(self, call: Incoming) -> Answer:
        if call.path.rstrip("/") != self.base_path:
            return super().answer(call)
        self._admit(call)
        if (call.query.get("format"), call.query.get("nojsoncallback")) != ("json", "1"):
            return Answer(b'<?xml version="1.0" encoding="utf-8" ?>\n<rsp stat="ok"></rsp>')
        if not (method := self._methods.get(name := call.query.get("method", ""))):
            raise _failure(112, f'Method "{name}" not found')
        return json_answer(method(call) | {"stat": "ok"})

    def _admit(self, call: Incoming) -> None:
        oauth = {k: unquote(v) for k, v in re.findall(r'(\w+)="([^"]*)"', call.headers.get("authorization", ""))}
        if oauth and oauth.get("oauth_token") != TOKEN:
            echo = urlencode({"oauth_problem": "token_rejected", "debug_sbs": urlencode(oauth)})
            raise Refusal(Answer(echo.encode(), 401))
        if not self.hour.take():
            self.key = ""
        if not self.key or oauth.get("oauth_consumer_key", call.query.get("api_key")) != self.key:
            raise _failure(100, "Invalid API Key (Key not found)")

    def _login(self, call: Incoming) -> _Document:
        if "authorization" not in call.headers:
            raise _failure(99, "Insufficient permissions. Method requires read privileges; none granted.")
        return {"user": {"id": nsid(self.world.accounts[0])}}

    def _photos(self, call: Incoming, wanted: Callable[[SimPost], bool]) -> list[SimPost]:
        sees_all = "authorization" in call.headers
        return self.world.newest_first(lambda post: not post.parent and wanted(post) and (sees_all or _is_public(post)))

    def _account(self, name: str, code: int = 1) -> SimAccount:
        if account := self.world.account(name.removesuffix("@N01")):
            return account
        raise _failure(code, "User not found" if code == 1 else "Unknown user")

    def _search(self, call: Incoming) -> _Document:
        query = call.query
        if not query.keys() & {"text", "tags", "user_id", "group_id"}:
            raise _failure(3, "Parameterless searches have been disabled")
        owner = self._account(query["user_id"], 2) if "user_id" in query else None
        words, tags = query.get("text", "").split(), set(filter(None, query.get("tags", "").split(",")))
        if "group_id" in query:
            tags.add(self._group_tag(call))
        low, high = int(query.get("min_upload_date", 0)), int(query.get("max_upload_date", 2**40)) + 1

        def wanted(post: SimPost) -> bool:
            return (
                low <= post.time < high
                and (owner is None or post.author is owner)
                and post.author.number not in self.unsearchable
                and post.number not in self.unsearchable_photos
                and tags.issubset(post.tags)
                and (not words or post.matches(words))
            )

        return self._page(call, self._photos(call, wanted))

    def _stream(self, call: Incoming) -> _Document:
        owner = self._account(call.query.get("user_id", ""))
        return self._page(call, self._photos(call, lambda post: post.author is owner and _is_public(post)))

    def _pool(self, call: Incoming) -> _Document:
        tag = self._group_tag(call)
        return self._page(call, sorted(self._photos(call, lambda p: tag in p.tags), key=self._joined, reverse=True))

    def _joined(self, post: SimPost) -> float:
        return self.added.get(post.number, post.time)

    def _group_tag(self, call: Incoming) -> str:
        if tag := self._groups.get(call.query.get("group_id", "")):
            return tag
        raise _failure(1, "Group not found")

    def _page(self, call: Incoming, posts: list[SimPost]) -> _Document:
        size, page = min(int(call.query.get("per_page", 100)), 500), int(call.query.get("page", 1))
        start, extras = (page - 1) * size % self.cap, set(call.query.get("extras", "").split(","))
        listed = [post for post in posts[start : start + size] if post.number not in self.unlisted_posts]
        comment_counts = count_comments(self.world)
        entries = [self._entry(post, extras, comment_counts[post.number]) for post in listed]
        if call.query["method"] == "flickr.groups.pools.getPhotos":
            for entry, post in zip(entries, listed, strict=True):
                entry["dateadded"] = str(int(self._joined(post)))
        paging = {"page": page, "pages": ceil(len(posts) / size), "perpage": size, "total": str(len(posts))}
        return {"photos": paging | {"photo": entries}}

    def _basics(self, post: SimPost) -> _Document:
        return {"id": photo_id(post), "secret": f"{post.number:010x}", "server": "65535", "farm": 66}

    def _visibility(self, post: SimPost) -> _Document:
        return {"ispublic": int(_is_public(post)), "isfriend": int(not _is_public(post)), "isfamily": 0}

    def _entry(self, post: SimPost, extras: set[str], comment_count: int) -> _Document:
        optional = (
            ("description", "description", _wrapped(_html(post))),
            ("date_upload", "dateupload", str(int(post.time))),
            ("owner_name", "ownername", post.author.handle),
            ("tags", "tags", " ".join(post.tags)),
            ("views", "views", str(post.number % 50)),
            ("count_comments", "count_comments", str(comment_count)),
            ("url_l", "url_l", f"https://images.example.org/65535/{photo_id(post)}_b.jpg"),
        )
        entry = self._basics(post) | self._visibility(post) | {"owner": nsid(post.author), "title": post.text}
        return entry | {field: value for extra, field, value in optional if extra in extras}

    def _find_user(self, call: Incoming) -> _Document:
        account = self._account(call.query.get("username") or call.query.get("url", "").rstrip("/").split("/")[-1])
        return {"user": {"id": nsid(account), "nsid": nsid(account), "username": _wrapped(account.handle)}}

    def _find_group(self, call: Incoming) -> _Document:
        tag = call.query.get("url", "").rstrip("/").split("/")[-1]
        if not self._photos(call, lambda post: tag in post.tags):
            raise _failure(1, "Group not found")
        group_id = f"{int.from_bytes(tag.encode()) % 99_999_989}@N20"
        self._groups[group_id] = tag
        return {"group": {"id": group_id, "groupname": _wrapped(tag)}}

    def _person(self, call: Incoming) -> _Document:
        account = self._account(call.query.get("user_id", ""))
        person = {
            "id": nsid(account),
            "nsid": nsid(account),
            "iconserver": "0",
            "path_alias": account.handle,
            "username": _wrapped(account.handle),
            "description": _wrapped("A synthetic account."),
            "photos": {"count": _wrapped(len(self._photos(call, lambda post: post.author is account)))},
        }
        return {"person": person}

    def _photo(self, call: Incoming) -> SimPost:
        if found := self._photos(call, lambda post: photo_id(post) == call.query.get("photo_id")):
            return found[0]
        raise _failure(1, "Photo not found")

    def _info(self, call: Incoming) -> _Document:
        post = self._photo(call)
        details = {
            "dateuploaded": str(int(post.time)),
            "owner": {"nsid": nsid(post.author), "username": post.author.handle},
            "title": _wrapped(post.text),
            "description": _wrapped(_html(post)),
            "visibility": self._visibility(post),
            "comments": _wrapped(str(count_comments(self.world)[post.number])),
            "isfavorite": int("authorization" in call.headers),
            "tags": {"tag": [_wrapped(tag) for tag in post.tags]},
        }
        return {"photo": self._basics(post) | details}

    def _comments(self, call: Incoming) -> _Document:
        photo, low = self._photo(call), int(call.query.get("min_comment_date", 0))
        replies = self.world.newest_first(lambda p: p is not photo and p.root is photo and p.public and p.time >= low)
        page = f"https://www.flickr.com/photos/{nsid(photo.author)}/{photo_id(photo)}/"
        comments = [
            {
                "id": f"{photo.author.number}-{photo_id(photo)}-{reply.number}",
                "author": nsid(reply.author),
                "authorname": reply.author.handle,
                "datecreate": str(int(reply.time)),
                "permalink": f"{page}#comment{reply.number}",
                "_content": _html(reply),
            }
            for reply in reversed(replies)
            if reply.number not in self.unlisted_posts
        ]
        return {"comments": {"photo_id": photo_id(photo)} | ({"comment": comments} if comments else {})}
