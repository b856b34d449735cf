"""A Mastodon server, with its paging, silent caps, rate limit, and the private posts that a token reveals.

With `is_gotosocial`, it has that server's ids, search and demand for a token.
"""

import html
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable
from typing import Any

from apicrawler.dates import iso_milliseconds
from apicrawler.demo.simulator import Answer, Incoming, Refusal, Simulator, Window, json_answer
from apicrawler.demo.world import SimAccount, SimPost, World

_NOT_FOUND = {"error": "Record not found"}
_NEEDS_USER = {"error": "This method requires an authenticated user"}
SITE = "https://mastodon.example"
_REMOTE_DOMAIN = "remote.example"
_MAX_RESULT_WINDOW = 10_000


def status_id(post: SimPost) -> int:
    return round(post.time * 1000) << 16 | post.number % (1 << 16)


def status_uri(post: SimPost) -> str:
    return f"{SITE}/ap/users/{post.author.number}/statuses/{status_id(post)}"


def _format_ulid(number: int) -> str:
    return "".join("0123456789ABCDEFGHJKMNPQRSTVWXYZ"[number >> shift & 31] for shift in range(125, -1, -5))


class SimulatedMastodon(Simulator):
    def __init__(self, world: World, token: str = "synthetic-mastodon-token", port: int = 0) -> None:
        super().__init__(port)
        self.world, self.token = world, token
        self.window = Window(300, 300)
        self.is_gotosocial = False
        self.hashtag_feeds = "public"
        #: The access to other servers' posts in hashtag feeds, where it differs from `hashtag_feeds`.
        self.remote_hashtag_feeds: str | None = None
        self.wants_token = False
        #: The domain in local handles, which need not be the host that is asked.
        self.local_domain = SITE.removeprefix("https://")
        # Accounts and posts are named by their numbers.
        self.remote_accounts = set[int]()
        self.suspended_accounts = set[int]()
        self.moved_accounts: dict[int, SimAccount] = {}
        #: Seconds from a post's creation to its delivery, from which it gets its id.
        self.delivery_delays: dict[int, float] = {}
        self.local_only_posts = set[int]()
        self.bookmarked_posts = set[int]()
        #: Replies that the server holds only after a signed request for a remote post's context has fetched them.
        self.unfetched_replies = set[int]()
        #: How many responses with a context announce that this fetch is running.
        self.refresh_response_count = 1
        self._post_counts = Counter[int]()

    def settings(self) -> dict[str, Any]:
        return {"base_url": self.base_url, "tokens": {self.origin: self.token}}

    def get_status_id(self, post: SimPost) -> str:
        if self.is_gotosocial:
            return _format_ulid(round(post.time * 1000) << 80 | post.number)
        return str(status_id(post) + (round(self.delivery_delays.get(post.number, 0) * 1000) << 16))

    def get_account_id(self, account: SimAccount) -> str:
        return _format_ulid(account.number) if self.is_gotosocial else str(account.number)

    def answer(self, call: Incoming) -> Answer:
        self._is_signed = signed = "authorization" in call.headers
        if signed and call.headers["authorization"] != f"Bearer {self.token}":
            return json_answer({"error": "The access token is invalid"}, 401)
        if self.wants_token and not signed:
            return json_answer(_NEEDS_USER, 422)
        if self.is_gotosocial and not signed and call.path != "/api/v2/instance":
            return json_answer({"error": "Unauthorized: token not supplied"}, 401)
        window = self.window
        answer = self._route(call, signed) if window.take() else json_answer({"error": "Too many requests"}, 429)
        answer.headers |= window.headers("X-RateLimit", iso_milliseconds)
        return answer

    def _list_visible_posts(self, signed: bool) -> list[SimPost]:
        """Return the posts that the caller may see, by descending id."""
        posts = self.world.newest_first(lambda post: post.public or signed)
        hidden = self.unfetched_replies if signed else self.unfetched_replies | self.local_only_posts
        if hidden or self.suspended_accounts or self.delivery_delays:
            posts = [
                post
                for post in posts
                if post.number not in hidden
                and post.author.number not in self.suspended_accounts
                and post.time + self.delivery_delays.get(post.number, 0) <= self.world.clock()
            ]
            posts.sort(key=self.get_status_id, reverse=True)
        return posts

    def _route(self, call: Incoming, signed: bool) -> Answer:
        visible = self._list_visible_posts(signed)
        self._replies = Counter(post.parent.number for post in visible if post.parent and post.public)
        if call.path == "/api/v2/instance":
            return json_answer(_instance(self._get_feed_access(), self.is_gotosocial))
        if call.path == "/api/v2/search":
            posts = (self._search_substring if self.is_gotosocial else self._search_index)(visible, call.query)
            statuses = [self._status(post) for post in posts if signed]
            return json_answer({"accounts": [], "hashtags": [], "statuses": statuses})
        if call.path.startswith("/api/v1/accounts/"):
            return self._route_account(call, visible)
        if found := re.fullmatch(r"/api/v1/timelines/tag/(\w+)", call.path):
            return self._list_hashtag(call, [post for post in visible if post.public and found[1].lower() in post.tags])
        if found := re.fullmatch(r"/api/v1/statuses/(\w+)(/context)?", call.path):
            for post in visible:
                if self.get_status_id(post) == found[1]:
                    return self._get_context(post, visible) if found[2] else json_answer(self._status(post))
        return json_answer(_NOT_FOUND, 404)

    def _route_account(self, call: Incoming, visible: list[SimPost]) -> Answer:
        # Followers-only posts count too. The accounts within statuses keep the counts of the last request here.
        self._post_counts = Counter(post.author.number for post in self.world.newest_first())
        name, _, collection = call.path.removeprefix("/api/v1/accounts/").partition("/")
        if name == "verify_credentials" and self._is_signed:
            return json_answer(self._serialize_account(self.world.accounts[0]))
        if name == "lookup":
            acct = call.query["acct"].lower().removesuffix(f"@{self.local_domain}")
            account = self._find_account(each for each in self.world.accounts if self._get_acct(each).lower() == acct)
        else:
            account = self._find_account(each for each in self.world.accounts if self.get_account_id(each) == name)
        if collection == "statuses":
            return self._listing([post for post in visible if post.author is account], call, ends_when_short=True)
        return json_answer(_NOT_FOUND, 404) if collection else json_answer(self._serialize_account(account))

    def _find_account(self, matches: Iterable[SimAccount]) -> SimAccount:
        for account in matches:
            return account
        raise Refusal(json_answer(_NOT_FOUND, 404))

    def _get_acct(self, account: SimAccount) -> str:
        return account.handle + (f"@{_REMOTE_DOMAIN}" if account.number in self.remote_accounts else "")

    def _get_feed_access(self) -> dict[str, str]:
        return {"local": self.hashtag_feeds, "remote": self.remote_hashtag_feeds or self.hashtag_feeds}

    def _list_hashtag(self, call: Incoming, posts: list[SimPost]) -> Answer:
        access = self._get_feed_access()
        scopes = [scope for scope in access if call.query.get(scope) == "true"][:1] or list(access)
        if not self._is_signed and any(access[scope] != "public" for scope in scopes):
            return json_answer(_NEEDS_USER, 422)
        includes_remote = {scope == "remote" for scope in scopes if access[scope] != "disabled"}
        return self._listing(
            [post for post in posts if (post.author.number in self.remote_accounts) in includes_remote], call
        )

    def _search_index(self, posts: list[SimPost], query: dict[str, str]) -> list[SimPost]:
        """Search as Mastodon does: the ids in `query` are cut to seconds, and bound the posts' creation times."""
        after, before = (
            (int(query.get(name, default)) >> 16) // 1000 for name, default in (("min_id", 0), ("max_id", 1 << 63))
        )
        terms, offset = re.findall(r'"[^"]*"|\S+', query["q"]), int(query.get("offset", 0))
        end = offset + _get_page_size(query)
        matches = [post for post in posts if after < post.time < before and post.matches(terms)]
        return matches[offset:end] if end <= _MAX_RESULT_WINDOW else []

    def _search_substring(self, posts: list[SimPost], query: dict[str, str]) -> list[SimPost]:
        """Search as GoToSocial does: `q` is literal, and any `offset` gives nothing."""
        matches = [post for post in posts if query["q"].lower() in post.full_text.lower()]
        return [] if int(query.get("offset", 0)) else self._page(matches, query)

    def _page(self, posts: list[SimPost], query: dict[str, str]) -> list[SimPost]:
        """`posts` are in descending order of id."""

        def count_above(bound: str, *, inclusive: bool) -> int:
            def is_below(post: SimPost) -> bool:
                post_id = self.get_status_id(post)
                return (len(post_id), post_id) < (len(bound), bound) or (post_id == bound and not inclusive)

            return bisect_left(posts, True, key=is_below)

        start = count_above(query["max_id"], inclusive=True) if "max_id" in query else 0
        end = count_above(query.get("min_id", query.get("since_id", "")), inclusive=False)
        size = _get_page_size(query)
        return posts[start:end][-size:] if "min_id" in query else posts[start:end][:size]

    def _listing(self, posts: list[SimPost], call: Incoming, *, ends_when_short: bool = False) -> Answer:
        shown, links = self._page(posts, call.query), []
        if shown:
            if not (ends_when_short and len(shown) < int(call.query.get("limit", 20))):
                links.append(f'<{SITE}/?max_id={self.get_status_id(shown[-1])}>; rel="next"')
            links.append(f'<{SITE}/?min_id={self.get_status_id(shown[0])}>; rel="prev"')
        return json_answer([self._status(post) for post in shown], headers={"Link": ", ".join(links)} if links else {})

    def _get_context(self, post: SimPost, visible: list[SimPost]) -> Answer:
        answer = json_answer(self._context(post, visible, self._is_signed))
        if self._is_signed and post.author.number in self.remote_accounts and self.refresh_response_count:
            answer.headers["Mastodon-Async-Refresh"] = 'id="synthetic-refresh", retry=1, result_count=0'
            self.refresh_response_count -= 1
            if not self.refresh_response_count:
                self.unfetched_replies.clear()
        return answer

    def _context(self, post: SimPost, visible: list[SimPost], signed: bool) -> dict[str, Any]:
        most, deepest = (4096, 4096) if signed else (60, 20)
        depths, descendants = {post.number: 0}, []
        for reply in reversed(visible):
            if reply.parent and depths.get(reply.parent.number, deepest) < deepest:
                depths[reply.number] = depths[reply.parent.number] + 1
                descendants.append(reply)
        ancestors = [self._status(post.parent)] if post.parent else []
        return {"ancestors": ancestors, "descendants": [self._status(reply) for reply in descendants[:most]]}

    def _status(self, post: SimPost) -> dict[str, Any]:
        tags = "".join(
            f' <a href="{SITE}/tags/{tag}" class="mention hashtag">#<span>{tag}</span></a>' for tag in post.tags
        )
        links = "".join(f' <a href="{link}"><span>{link}</span></a>' for link in map(html.escape, post.links))
        status = {
            "id": self.get_status_id(post),
            "uri": status_uri(post),
            "url": f"{SITE}/@{post.author.handle}/{status_id(post)}",
            "created_at": iso_milliseconds(post.time),
            "in_reply_to_id": self.get_status_id(post.parent) if post.parent else None,
            "visibility": "public" if post.public else "private",
            "language": "en",
            "content": f"<p>{html.escape(post.text)}{tags}{links}</p>",
            "account": self._serialize_account(post.author),
            "tags": [{"name": tag, "url": f"{SITE}/tags/{tag}"} for tag in post.tags],
            "replies_count": self._replies[post.number],
            "reblogs_count": post.number % 3,
            "favourites_count": post.number % 17,
            "sensitive": False,
            "spoiler_text": "",
            **{name: [] for name in ("media_attachments", "mentions", "emojis")},
        }
        if post.number in self.local_only_posts:
            status["local_only"] = True
        if self._is_signed:
            status |= dict.fromkeys(("favourited", "reblogged", "muted"), False)
            status |= {"bookmarked": post.number in self.bookmarked_posts, "filtered": []}
        return status

    def _serialize_account(self, account: SimAccount) -> dict[str, Any]:
        profile = _account(account) | {
            "id": self.get_account_id(account),
            "acct": self._get_acct(account),
            "statuses_count": self._post_counts[account.number],
        }
        if account.number in self.suspended_accounts:
            profile |= {"suspended": True, "display_name": "", "note": ""}
        elif new_account := self.moved_accounts.get(account.number):
            profile["moved"] = _account(new_account)
        return profile


def _get_page_size(query: dict[str, str]) -> int:
    return min(int(query.get("limit", 20)), 40)


def _instance(feed_access: dict[str, str], is_gotosocial: bool) -> dict[str, Any]:
    media_limits = ("image_matrix", "image_size", "video_frame_rate", "video_matrix", "video_size")
    poll_limits = ("max_characters_per_option", "max_expiration", "max_options", "min_expiration")
    return {
        "domain": SITE.removeprefix("https://"),
        "title": "Simulated Mastodon",
        "description": "A simulated server.",
        "version": "4.5.0",
        "api_versions": {"mastodon": 7},
        "source_url": f"{SITE}/source/{'gotosocial' if is_gotosocial else 'mastodon'}",
        "thumbnail": {"url": f"{SITE}/images/server.png"},
        "contact": {"email": "nobody@mastodon.example"},
        "usage": {"users": {"active_month": 0}},
        "registrations": {"enabled": False, "approval_required": False},
        **{name: [] for name in ("icon", "languages", "rules")},
        "configuration": {
            "timelines_access": {"hashtag_feeds": feed_access},
            "accounts": {"max_featured_tags": 0, "max_pinned_statuses": 0},
            "statuses": {"characters_reserved_per_url": 23, "max_characters": 500, "max_media_attachments": 0},
            "media_attachments": {"supported_mime_types": [], **{f"{name}_limit": 0 for name in media_limits}},
            "polls": dict.fromkeys(poll_limits, 0),
            "translation": {"enabled": False},
            "urls": {},
        },
    }


def _account(account: SimAccount) -> dict[str, Any]:
    return {
        "id": str(account.number),
        "username": account.handle,
        "acct": account.handle,
        "display_name": f"Synthetic account {account.number}",
        "uri": f"{SITE}/ap/users/{account.number}",
        "url": f"{SITE}/@{account.handle}",
        "note": "<p>A simulated account.</p>",
        "created_at": "2020-01-01T00:00:00.000Z",
        "followers_count": account.number,
        "following_count": 0,
        "statuses_count": 0,
        "locked": account.protected,
        "bot": True,
        "group": False,
        "indexable": True,
        "fields": [],
        "emojis": [],
        **dict.fromkeys(("avatar", "avatar_static", "header", "header_static"), f"{SITE}/images/{account.number}.png"),
    }
