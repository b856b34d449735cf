"""A simulated Bluesky: its logins, page sizes, search cap, rate limits and error bodies."""

import json
import secrets
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from apicrawler.dates import DAY, iso_milliseconds, parse_date
from apicrawler.demo.simulator import Answer, Incoming, Refusal, Simulator, Window, json_answer
from apicrawler.demo.world import SimAccount, SimPost, World

IDENTIFIER, PASSWORD = "archivist.bsky.example", "demo-pass-word-0000"
_CID = "bafyreie5737gdxlw5i64vzichcalba3z2v5n6icifvx5xytvske7mr3hpm"

Document = dict[str, Any]


def did(account: SimAccount) -> str:
    return f"did:plc:{account.number:a>24}"


def handle(account: SimAccount) -> str:
    return f"{account.handle.replace('_', '-')}.bsky.example"


def uri(post: SimPost) -> str:
    return f"at://{did(post.author)}/app.bsky.feed.post/3k{post.number:011}"


def _error(name: str, message: str, status: int = 400, headers: dict[str, str] | None = None) -> Refusal:
    return Refusal(json_answer({"error": name, "message": message}, status, headers))


def _spend(window: Window) -> dict[str, str]:
    allowed = window.take()
    headers = window.headers("RateLimit")
    if not allowed:
        raise _error("RateLimitExceeded", "Rate Limit Exceeded", 429, headers)
    return headers


def _number(call: Incoming, name: str, default: int, least: int, most: int) -> int:
    value = call.query.get(name, str(default))
    if not value.isdecimal() or not least <= int(value) <= most:
        raise _error("InvalidRequest", f"{name} must be from {least} to {most}")
    return int(value)


def _values(call: Incoming, name: str) -> list[str]:
    if not 1 <= len(values := call.lists.get(name, [])) <= 25:
        raise _error("InvalidRequest", f"{name} must be given, at most 25 times")
    return values


def _bearer(call: Incoming) -> str:
    return call.headers.get("authorization", "").removeprefix("Bearer ")


def _author(account: SimAccount) -> Document:
    """Bluesky has no protected accounts. The nearest thing is a label."""
    label = {"src": did(account), "uri": did(account), "val": "!no-unauthenticated", "cts": iso_milliseconds(0)}
    return {"did": did(account), "handle": handle(account), "labels": [label] if account.protected else []}


def _view(post: SimPost) -> Document:
    text = post.full_text.encode()
    features = [(f"#{tag}", "tag", {"tag": tag}) for tag in post.tags] + [(u, "link", {"uri": u}) for u in post.links]
    facets = [
        {
            "index": {"byteStart": (start := text.rindex(shown.encode())), "byteEnd": start + len(shown.encode())},
            "features": [{"$type": f"app.bsky.richtext.facet#{kind}", **fields}],
        }
        for shown, kind, fields in features
    ]
    when = iso_milliseconds(post.time)
    record: Document = {"$type": "app.bsky.feed.post", "text": post.full_text, "createdAt": when, "facets": facets}
    if post.parent:
        record["reply"] = {
            "root": {"uri": uri(post.root), "cid": _CID},
            "parent": {"uri": uri(post.parent), "cid": _CID},
        }
    return {
        "uri": uri(post),
        "cid": _CID,
        "author": _author(post.author),
        "record": record,
        "indexedAt": when,
        "replyCount": post.replies,
        "likeCount": post.number % 7,
    }


class SimulatedBluesky(Simulator):
    def __init__(self, world: World, port: int = 0) -> None:
        super().__init__(port)
        self.world, self.password = world, PASSWORD
        self.search_cap = 10_000
        #: False answers as bsky.social does.
        self.anonymous_reads = True
        self.reads, self.logins = Window(3000, 300), Window(10, DAY)
        #: The tokens that hold. Clearing a set makes them expire.
        self.access_tokens: set[str] = set()
        self.refresh_tokens: set[str] = set()
        self._last_search: tuple[object, list[SimPost]] = None, []

    def settings(self) -> dict[str, Any]:
        return {"base_url": self.base_url, "identifier": IDENTIFIER, "app_password": self.password}

    def answer(self, call: Incoming) -> Answer:
        method = call.path.removeprefix("/xrpc/")
        if call.method == "POST" and method == "com.atproto.server.createSession":
            headers = _spend(self.logins)
            if json.loads(call.body) != {"identifier": IDENTIFIER, "password": self.password}:
                raise _error("AuthenticationRequired", "Invalid identifier or password", 401, headers)
            return json_answer(self._grant(), headers=headers)
        if call.method == "POST" and method == "com.atproto.server.refreshSession":
            if _bearer(call) not in self.refresh_tokens:
                raise _error("ExpiredToken", "Token has expired")
            self.refresh_tokens.remove(_bearer(call))
            return json_answer(self._grant())
        reads: dict[str, Callable[[Incoming], Document]] = {
            "app.bsky.feed.searchPosts": self._search,
            "app.bsky.feed.getAuthorFeed": self._feed,
            "app.bsky.feed.getPostThread": self._thread,
            "app.bsky.feed.getPosts": self._posts,
            "app.bsky.actor.getProfile": self._get_profile,
            "app.bsky.actor.getProfiles": self._profiles,
            "com.atproto.identity.resolveHandle": self._resolve,
        }
        if method not in reads:
            raise _error("MethodNotImplemented", "Method Not Implemented", 501)
        if _bearer(call):
            if _bearer(call) not in self.access_tokens:
                raise _error("ExpiredToken", "Token has expired")
        elif not self.anonymous_reads and method.startswith("app.bsky."):
            raise _error("AuthMissing", "Authentication Required", 401)
        elif method.endswith("searchPosts"):
            return Answer(b"<html>Request forbidden by administrative rules.</html>", 403)
        headers = _spend(self.reads)
        return json_answer(reads[method](call), headers=headers)

    def _grant(self) -> Document:
        access, refresh = secrets.token_urlsafe(), secrets.token_urlsafe()
        self.access_tokens.add(access)
        self.refresh_tokens.add(refresh)
        server = {"id": "#atproto_pds", "type": "AtprotoPersonalDataServer", "serviceEndpoint": "https://127.0.0.1:1"}
        identity = {"did": f"did:plc:{'z' * 24}", "handle": IDENTIFIER, "didDoc": {"service": [server]}}
        return {"accessJwt": access, "refreshJwt": refresh, **identity}

    def _account(self, actor: str) -> SimAccount | None:
        return next((account for account in self.world.accounts if actor in (did(account), handle(account))), None)

    def _resolve(self, call: Incoming) -> Document:
        if not (account := self._account(_values(call, "handle")[0])):
            raise _error("InvalidRequest", "Unable to resolve handle")
        return {"did": did(account)}

    def _get_profile(self, call: Incoming) -> Document:
        """`postsCount` includes hidden posts."""
        if not (account := self._account(_values(call, "actor")[0])):
            raise _error("InvalidRequest", "Profile not found")
        return _author(account) | {"postsCount": len(self.world.newest_first(lambda post: post.author is account))}

    def _profiles(self, call: Incoming) -> Document:
        return {"profiles": [_author(account) for account in map(self._account, _values(call, "actors")) if account]}

    def _page(self, call: Incoming, posts: list[SimPost], default: int) -> tuple[list[Document], Document]:
        """Hidden posts are taken out after the page is chosen."""
        start = _number(call, "cursor", 0, 0, 10**9)
        end = start + _number(call, "limit", default, 1, 100)
        views = [_view(post) for post in posts[start:end] if post.public]
        return views, {"cursor": str(end)} if end < len(posts) else {}

    def _search(self, call: Incoming) -> Document:
        words = _values(call, "q")[0].split()
        try:
            since, until = (parse_date(call.query[n]) if n in call.query else None for n in ("since", "until"))
        except ValueError:
            raise _error("InvalidRequest", "since and until must be dates") from None
        key = words, since, until, len(self.world.posts)
        if "cursor" not in call.query or self._last_search[0] != key:
            found = self.world.newest_first(
                lambda post: (since or 0) <= post.time < (until or float("inf")) and post.matches(words)
            )
            # The order is only roughly by time.
            rough = [post for start in range(0, len(found), 7) for post in reversed(found[start : start + 7])]
            self._last_search = key, rough[: self.search_cap]
        views, cursor = self._page(call, self._last_search[1], 25)
        return {"posts": views, **cursor}

    def _feed(self, call: Incoming) -> Document:
        if not (account := self._account(_values(call, "actor")[0])):
            raise _error("InvalidRequest", "Profile not found")
        views, cursor = self._page(call, self.world.newest_first(lambda post: post.author is account), 50)
        return {"feed": [{"post": view} for view in views], **cursor}

    def _find(self, uris: list[str]) -> list[SimPost]:
        keys = {int(key) for name in uris if (key := name.rpartition("/3k")[2]).isdecimal()}
        return self.world.newest_first(lambda post: post.number in keys and post.public and uri(post) in uris)

    def _posts(self, call: Incoming) -> Document:
        return {"posts": [_view(post) for post in self._find(_values(call, "uris"))]}

    def _thread(self, call: Incoming) -> Document:
        if not (found := self._find(_values(call, "uri"))):
            raise _error("NotFound", "Post not found")
        replies = defaultdict(list)
        for post in self.world.newest_first(lambda post: post.public):
            replies[post.parent.number if post.parent else 0].append(post)

        def node(post: SimPost, depth: int) -> Document:
            below = {"replies": [node(reply, depth - 1) for reply in replies[post.number]]} if depth else {}
            return {"$type": "app.bsky.feed.defs#threadViewPost", "post": _view(post), **below}

        return {"thread": node(found[0], min(_number(call, "depth", 6, 0, 1000), 10))}
