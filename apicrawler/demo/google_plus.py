"""The Google+ API v1 as it was, with its key, page sizes, daily quota and error bodies."""

import html
import re
from collections.abc import Callable
from typing import Any

from apicrawler.dates import DAY, iso_milliseconds
from apicrawler.demo.comment_counts import count_comments
from apicrawler.demo.google import error
from apicrawler.demo.simulator import Answer, Incoming, Refusal, Simulator, Window, json_answer
from apicrawler.demo.world import SimAccount, SimPost, World

_SITE = "https://plus.google.com"


def activity_id(post: SimPost) -> str:
    return f"z12synthetic{post.number}"


class SimulatedGooglePlus(Simulator):
    base_path = "/plus/v1"

    def __init__(self, world: World, key: str = "synthetic-google-plus-key") -> None:
        super().__init__()
        self.world, self.key = world, key
        self.quota = Window(10_000, DAY)

    def settings(self) -> dict[str, Any]:
        return {"base_url": self.base_url, "api_key": self.key}

    def answer(self, call: Incoming) -> Answer:
        if self.key and "key" not in call.query:
            return error(403, "dailyLimitExceededUnreg", "Daily Limit for Unauthenticated Use Exceeded.")
        if call.query.get("key", "") != self.key:
            return error(400, "keyInvalid", "Bad Request")
        if not self.quota.take():
            return error(403, "dailyLimitExceeded", "Daily Limit Exceeded")
        path = call.path.removeprefix(self.base_path)
        if path == "/activities":
            if not (words := call.query.get("query", "").split()):
                return error(400, "required", "Required parameter: query")
            return self._feed(call, "activity", 20, lambda post: _is_listed(post) and post.matches(words))
        if (found := re.fullmatch(r"/people/\+?(\w+)(/activities/public)?", path)) and (
            account := self.world.account(found[1])
        ):
            if found[2]:
                return self._feed(call, "activity", 100, lambda post: _is_listed(post) and post.author is account)
            return json_answer({"kind": "plus#person", **_actor(account), "aboutMe": "A simulated account."})
        if found := re.fullmatch(r"/activities/(\w+)/comments", path):
            for root in self.world.newest_first(lambda post: activity_id(post) == found[1] and _is_listed(post)):
                return self._feed(call, "comment", 500, lambda post: post is not root and post.root is root)  # noqa: B023
        return error(404, "notFound", "Not Found")

    def _feed(self, call: Incoming, kind: str, most: int, wanted: Callable[[SimPost], bool]) -> Answer:
        size = int(call.query.get("maxResults", 10))
        if not 1 <= size <= most:
            raise Refusal(error(400, "invalidParameter", f"Values must be within the range: [1, {most}]"))
        posts, token, now = self.world.posts.copy(), call.query.get("pageToken", ""), self.world.clock()
        direction = 1 if kind == "comment" and call.query.get("sortOrder") != "descending" else -1
        last = (float(token.partition("_")[0]), int(token.partition("_")[2])) if token else None
        shown: list[SimPost] = []
        for post in posts[::direction]:
            if last and ((post.time, post.number) >= last if direction < 0 else (post.time, post.number) <= last):
                continue
            if post.time <= now and wanted(post):
                shown.append(post)
                if len(shown) > size:
                    break
        if kind == "comment":
            items = [_comment(post) for post in shown[:size]]
        else:
            comment_counts = count_comments(self.world, include_non_public=True)
            items = [_activity(post, comment_counts[post.number]) for post in shown[:size]]
        feed = {"kind": f"plus#{kind}Feed", "items": items}
        if kind == "activity":
            feed["selfLink"] = self.origin + call.target
        if len(shown) > size:
            feed["nextPageToken"] = f"{shown[size - 1].time}_{shown[size - 1].number}"
        elif "query" in call.query:  # search never admits its end
            feed["nextPageToken"] = "0_0"
        return json_answer(feed)


def _is_listed(post: SimPost) -> bool:
    return post.parent is None and post.public and not post.author.protected


def _actor(account: SimAccount) -> dict[str, str]:
    return {
        "id": str(account.number),
        "displayName": f"Synthetic account {account.number}",
        "url": f"{_SITE}/+{account.handle}",
    }


def _permalink(post: SimPost) -> str:
    return f"{_SITE}/+{post.author.handle}/posts/Synthetic{post.number}"


def _entry(post: SimPost) -> dict[str, Any]:
    anchors = [f'<a class="ot-hashtag" href="{_SITE}/s/%23{tag}">#{tag}</a>' for tag in post.tags]
    anchors += [f'<a class="ot-anchor" href="{link}">{link}</a>' for link in map(html.escape, post.links)]
    return {
        "published": iso_milliseconds(post.time),
        "actor": _actor(post.author),
        "verb": "post",
        "object": {"content": " ".join([html.escape(post.text), *anchors])},
    }


def _activity(post: SimPost, comment_count: int) -> dict[str, Any]:
    entry = _entry(post)
    entry["object"] |= {"replies": {"totalItems": comment_count}, "plusoners": {"totalItems": post.number % 17}}
    access = {"kind": "plus#acl", "items": [{"type": "public"}]}
    return {"kind": "plus#activity", "id": activity_id(post), "url": _permalink(post), "access": access, **entry}


def _comment(post: SimPost) -> dict[str, Any]:
    parent = {"id": activity_id(post.root), "url": _permalink(post.root)}
    return {"kind": "plus#comment", "id": f"{parent['id']}.{post.number}", "inReplyTo": [parent], **_entry(post)}
