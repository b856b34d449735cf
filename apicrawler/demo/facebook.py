"""Facebook's Graph API, with its tokens and their echoes, page sizes, yearly cap, usage headers and error bodies."""

import hmac
import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from apicrawler.dates import iso, utc
from apicrawler.demo.comment_counts import count_comments
from apicrawler.demo.simulator import Answer, Incoming, Refusal, Simulator, Window, json_answer
from apicrawler.demo.world import SimAccount, SimPost, World

_SITE = "https://www.facebook.com"
_Object = dict[str, Any]


def post_id(post: SimPost) -> str:
    return f"{post.root.number if post.parent else post.author.number}_{post.number}"


def error(code: int, message: str, status: int = 400, **more: Any) -> Answer:
    return json_answer({"error": {"message": message, "type": "OAuthException", "code": code, **more}}, status)


def field_names(fields: str) -> list[str]:
    return re.sub(r"\{[^}]*\}|\.\w+\([^)]*\)", "", fields).split(",")


def _chosen(whole: _Object, call: Incoming) -> _Object:
    names = field_names(call.query.get("fields", "id"))
    return {name: whole[name] for name in names if name in whole}


def _does_not_exist(name: str) -> Refusal:
    return Refusal(error(100, f"Unsupported get request. Object with ID '{name}' does not exist", error_subcode=33))


class SimulatedFacebook(Simulator):
    """Accounts are Pages that the token administers, replies are comments, and each public post is also an ad."""

    base_path = "/v26.0"

    def __init__(self, world: World, token: str = "1234|synthetic-token", secret: str = "synthetic-app-secret") -> None:
        super().__init__()
        self.world, self.token, self.secret = world, token, secret
        self.proof = hmac.new(secret.encode(), token.encode(), "sha256").hexdigest()
        #: The allowance of an app with 500 daily users.
        self.window = Window(100_000, 3600)
        self.yearly_cap = 600
        #: A page of more items is refused as too heavy.
        self.heaviest_page = 100
        #: A call that requests one of these fields is refused.
        self.refused_fields: set[str] = set()
        #: The numbers of the comments that count towards a post's total but are not listed.
        self.unlisted_comments: set[int] = set()

    def settings(self) -> dict[str, Any]:
        credentials = {"access_token": self.token, "app_secret": self.secret}
        return {"base_url": self.base_url, **credentials, "calls_per_hour": self.window.calls}

    def answer(self, call: Incoming) -> Answer:
        if call.query.get("access_token", call.headers.get("authorization", "").removeprefix("Bearer ")) != self.token:
            return error(190, "Invalid OAuth access token.")
        if call.query.get("appsecret_proof") != self.proof:
            return error(100, "Invalid appsecret_proof provided in the API argument")
        if self.window.take():
            answer = json_answer(self._route(call))
            assert isinstance(answer.body, bytes)
            answer.body = answer.body.replace(b"/", rb"\/").replace(b"%", rb"\u0025")
        else:
            answer = error(4, "(#4) Application request limit reached", 403, is_transient=True)
        used = 100 * (self.window.calls - self.window.remaining) // self.window.calls
        answer.headers["X-App-Usage"] = json.dumps({"call_count": used, "total_cputime": 0, "total_time": 0})
        return answer

    def _route(self, call: Incoming) -> _Object:
        name, _, edge = call.path.removeprefix(self.base_path + "/").partition("/")
        if not name:
            raise Refusal(error(100, "The ids query parameter is not supported.", 500))
        if self.refused_fields.intersection(field_names(call.query.get("fields", ""))):
            raise Refusal(error(10, "(#10) Application does not have permission for this action"))
        if name == "app":
            return {"id": "1234"}
        if name == "ads_archive":
            return self._ads(call)
        if (name, edge) == ("pages", "search"):
            words = call.query.get("q", "").split()
            authors = {post.author.number for post in self.world.newest_first(lambda post: post.matches(words))}
            pages = [page for page in self.world.accounts if page.number in authors and not page.protected]
            return self._edge(call, pages, _page, lambda page: page.number)
        # Facebook's user names have dots where the world's have underscores.
        if (page := self.world.account(name.replace(".", "_"))) and edge in ("", "posts"):
            return self._posts(call, page) if edge else _chosen(_page(page), call)
        found = self.world.newest_first(lambda post: not post.parent and post_id(post) == name)
        if not found or edge not in ("", "comments"):
            raise _does_not_exist(name)
        return self._comments(call, found[0]) if edge else _chosen(self._make_post_serializer(call)(found[0]), call)

    def _posts(self, call: Incoming, page: SimAccount) -> _Object:
        since, until = float(call.query.get("since", 0)), float(call.query.get("until", "inf"))
        years: Counter[int] = Counter()
        listed = []
        for post in self.world.newest_first(lambda post: post.author is page and not post.parent):
            years[year := utc(post.time).year] += 1
            if years[year] <= self.yearly_cap and since <= int(post.time) <= until:
                listed.append(post)
        return self._edge(call, listed, self._make_post_serializer(call), lambda post: post.number)

    def _make_post_serializer(self, call: Incoming) -> Callable[[SimPost], _Object]:
        comment_counts = count_comments(self.world, include_non_public=True)
        has_viewer = "reactions.limit(0).summary(true)" in call.query.get("fields", "")
        return lambda post: _post(post, comment_counts[post.number], {"viewer_reaction": "LOVE"} if has_viewer else {})

    def _comments(self, call: Incoming, root: SimPost) -> _Object:
        stream, since = call.query.get("filter") == "stream", float(call.query.get("since", 0))
        comments = self.world.newest_first(
            lambda post: (
                (post.parent is root or (stream and post is not root and post.root is root)) and post.time >= since
            )
        )
        listed = [comment for comment in reversed(comments) if comment.number not in self.unlisted_comments]
        summary = {"summary": {"total_count": len(comments)}} if "summary" in call.query else {}
        return self._edge(call, listed, _comment, lambda post: post.number) | summary

    def _ads(self, call: Incoming) -> _Object:
        if not json.loads(call.query.get("ad_reached_countries", "[]")):
            raise Refusal(error(100, "(#100) The parameter ad_reached_countries is required."))
        words = call.query.get("search_terms", "").split()
        first, last = call.query.get("ad_delivery_date_min", ""), call.query.get("ad_delivery_date_max", "9")
        ads = self.world.newest_first(lambda post: post.public and not post.parent and post.matches(words))
        if first or last != "9":
            ads = [ad for ad in ads if first <= iso(ad.time)[:10] <= last]
        return self._edge(call, ads, self._ad, lambda post: post.number)

    def _edge[Entry](
        self, call: Incoming, entries: list[Entry], show: Callable[[Entry], _Object], key: Callable[[Entry], int]
    ) -> _Object:
        size = int(call.query.get("limit", 25))
        if size > 100:
            raise Refusal(error(100, "(#100) The 'limit' parameter should not exceed 100"))
        if size > self.heaviest_page:
            raise Refusal(error(1, "Please reduce the amount of data you're asking for, then retry your request", 500))
        cursors = [f"c{key(entry)}" for entry in entries]
        after = call.query.get("after")
        if after and after not in cursors:
            raise Refusal(error(100, "(#100) The cursor is not valid"))
        begin = cursors.index(after) + 1 if after else 0
        shown = cursors[begin : begin + size]
        reply: _Object = {"data": [_chosen(show(entry), call) for entry in entries[begin : begin + size]]}
        if shown:
            reply["paging"] = {"cursors": {"before": shown[0], "after": shown[-1]}}
            if begin + size < len(entries):
                query = urlencode(call.query | {"access_token": self.token, "after": shown[-1]})
                reply["paging"]["next"] = f"{self.origin}{call.path}?{query}"
        return reply

    def _ad(self, post: SimPost) -> _Object:
        return {
            "id": str(post.number),
            "page_id": str(post.author.number),
            "page_name": _page(post.author)["name"],
            "ad_delivery_start_time": iso(post.time)[:10],
            "ad_creative_bodies": [post.full_text],
            "ad_snapshot_url": f"{_SITE}/ads/archive/render_ad/?id={post.number}&access_token={self.token}",
            "languages": ["en"],
            "eu_total_reach": 100 * post.number,
            "beneficiary_payers": [{"payer": _page(post.author)["name"]}],
        }


def _page(page: SimAccount) -> _Object:
    return {
        "id": str(page.number),
        "name": f"Synthetic Page {page.number}",
        "username": page.handle.replace("_", "."),
        "about": "A simulated Page.",
        "link": f"{_SITE}/{page.number}",
        "followers_count": page.number,
        "is_published": not page.protected,
    }


def _message(post: SimPost) -> _Object:
    return {
        "id": post_id(post),
        "message": post.full_text,
        "from": {"id": str(post.author.number), "name": _page(post.author)["name"]},
        "created_time": iso(post.time).replace("Z", "+0000"),
        "permalink_url": f"{_SITE}/{post.root.author.number}/posts/{post.root.number}/",
    }


def _post(post: SimPost, comment_count: int, viewer_state: _Object) -> _Object:
    shimmed = [{"url": "https://l.facebook.com/l.php?" + urlencode({"u": link})} for link in post.links]
    return _message(post) | {
        "is_published": post.public,
        "privacy": {"value": "EVERYONE"},
        "attachments": {"data": shimmed},
        "comments": {"data": [], "summary": {"total_count": comment_count}},
        "reactions": {"data": [], "summary": {"total_count": post.number % 17, **viewer_state}},
    }


def _comment(post: SimPost) -> _Object:
    comment: _Object = _message(post) | {"is_hidden": not post.public, "comment_count": post.replies}
    comment["permalink_url"] += f"?comment_id={post.number}"
    if post.parent and post.parent.parent:
        comment["parent"] = {"id": post_id(post.parent), "is_hidden": not post.parent.public}
    return comment
