"""X's API v2, with its credentials, page sizes, bounds, caps, rate limits and error bodies."""

import base64
import html
import re
from collections import Counter, defaultdict
from typing import Any
from urllib.parse import parse_qsl

from apicrawler.dates import DAY, iso, parse_date, utc
from apicrawler.demo.simulator import Answer, Incoming, Refusal, Simulator, Window, json_answer
from apicrawler.demo.world import SimAccount, SimPost, World

_PROBLEMS = "https://api.twitter.com/2/problems/"
_EPOCH_MS = 1288834974657


def post_id(post: SimPost) -> int:
    return (round(post.time * 1000) - _EPOCH_MS) << 22 | post.number % (1 << 22)


def problem(status: int, kind: str, detail: str, **more: Any) -> Answer:
    return json_answer(
        {"title": kind.replace("-", " ").title(), "detail": detail, "type": _PROBLEMS + kind, **more}, status
    )


def _invalid(message: str) -> Refusal:
    return Refusal(
        problem(400, "invalid-request", "One or more parameters was invalid.", errors=[{"message": message}])
    )


def _partial(kind: str, resource: str, parameter: str, value: str) -> dict[str, str]:
    said = "Could not find" if kind == "resource-not-found" else "Not authorized to see"
    return {
        "value": value,
        "detail": f"{said} {resource} with {parameter}: [{value}].",
        "title": "Not Found Error" if kind == "resource-not-found" else "Authorization Error",
        "resource_type": resource,
        "parameter": parameter,
        "resource_id": value,
        "type": _PROBLEMS + kind,
    }


class SimulatedTwitter(Simulator):
    base_path = "/2"

    def __init__(self, world: World, token: str = "synthetic-bearer-token") -> None:
        super().__init__()
        self.world, self.token = world, token
        self.windows: dict[str, Window] = defaultdict(lambda: Window(450, 900))
        self.timeline_cap = 3200
        #: How many photos each post has. A real post has at most 4.
        self.photos_per_post = 0
        #: The OAuth 2.0 client, and the only user tokens that are valid now. Without a secret, the client is public.
        self.client_id, self.client_secret = "synthetic-client-id", "synthetic-client-secret"
        self.access_token, self.refresh_token = "", "synthetic-refresh-token-0"
        self.token_lifetime, self.grant_count = 7200, 0
        #: The OAuth 1.0a token and secret that can be exchanged for OAuth 2.0 tokens.
        self.oauth1_token = ("synthetic-oauth1-token", "synthetic-oauth1-secret")

    def settings(self) -> dict[str, Any]:
        return {"base_url": self.base_url, "bearer_token": self.token}

    def answer(self, call: Incoming) -> Answer:
        path = call.path.removeprefix(self.base_path)
        if path == "/oauth2/token":
            return self._grant_tokens(call)
        authorization = call.headers.get("authorization", "")
        as_user = authorization.startswith("OAuth ") or (
            bool(self.access_token) and authorization == f"Bearer {self.access_token}"
        )
        if not as_user and authorization != f"Bearer {self.token}":
            return json_answer(
                {"title": "Unauthorized", "type": "about:blank", "status": 401, "detail": "Unauthorized"}, 401
            )
        window = self.windows[re.sub(r"\d+", ":id", path)]
        if window.take():
            answer = json_answer(self._route(path, call.query, as_user))
        else:
            answer = json_answer(
                {"title": "Too Many Requests", "detail": "Too Many Requests", "type": "about:blank"}, 429
            )
        answer.headers |= window.headers("X-Rate-Limit")
        return answer

    def _grant_tokens(self, call: Incoming) -> Answer:
        form = dict(parse_qsl(call.body.decode()))
        basic = base64.b64encode(f"{self.client_id}:{self.client_secret}".encode()).decode()
        if self.client_secret and call.headers.get("authorization") != f"Basic {basic}":
            return json_answer({"error": "unauthorized_client"}, 401)
        if not self.client_secret and form.get("client_id") != self.client_id:
            return json_answer({"error": "invalid_client"}, 400)
        if form.get("grant_type") == "urn:ietf:params:oauth:grant-type:token-exchange":
            if (form.get("subject_token"), form.get("oauth_token_secret")) != self.oauth1_token:
                return json_answer({"error": "invalid_grant"}, 400)
        elif (form.get("grant_type"), form.get("refresh_token")) != ("refresh_token", self.refresh_token):
            return json_answer({"error": "invalid_request", "error_description": "The token is invalid."}, 400)
        self.grant_count += 1
        self.access_token = f"synthetic-access-token-{self.grant_count}"
        self.refresh_token = f"synthetic-refresh-token-{self.grant_count}"
        tokens = {"access_token": self.access_token, "refresh_token": self.refresh_token}
        return json_answer({"token_type": "bearer", "expires_in": self.token_lifetime, **tokens})

    def _route(self, path: str, query: dict[str, str], as_user: bool) -> dict[str, Any]:
        if path == "/usage/tweets" and not as_user:
            return {"data": {"project_cap": "3000000", "project_usage": "0"}}
        if path == "/users/me" and as_user:
            return {"data": self._user(self.world.accounts[0])}
        if path in ("/tweets/search/recent", "/tweets/search/all"):
            return self._search(query, path.endswith("all"), as_user)
        if found := re.fullmatch(r"/users/(\d+)/tweets", path):
            return self._timeline(found[1], query, as_user)
        if path in ("/users", "/users/by", "/tweets"):
            parameter = "usernames" if path == "/users/by" else "ids"
            values = query.get(parameter, "").split(",")
            if len(values) > 100 or not all(
                re.fullmatch(r"\d{1,19}" if parameter == "ids" else r"\w{1,15}", v) for v in values
            ):
                raise _invalid(f"The `{parameter}` query parameter value is not valid")
            return self._posts(values, query, as_user) if path == "/tweets" else self._users(values, parameter)
        raise Refusal(Answer(status=404))

    def _search(self, query: dict[str, str], archive: bool, as_user: bool) -> dict[str, Any]:
        now = self.world.clock()
        if archive and as_user:
            raise Refusal(problem(403, "unsupported-authentication", "OAuth 1.0a User Context is forbidden here."))
        if query.keys() & {"since_id", "until_id"} and query.keys() & {"start_time", "end_time"}:
            raise _invalid("Invalid use of 'since_id' or 'until_id' in conjunction with 'start_time' or 'end_time'.")
        if "end_time" in query and parse_date(query["end_time"]) > now - 10:
            raise _invalid("Invalid 'end_time'. 'end_time' must be a minimum of 10 seconds prior to the request time.")
        horizon = now - (30 if archive else 7) * DAY
        if not archive and "since_id" in query and ((int(query["since_id"]) >> 22) + _EPOCH_MS) / 1000 < horizon:
            raise _invalid(f"Invalid 'since_id'. 'since_id' must be a tweet id created after {iso(horizon)}.")
        for name in ("start_time", "end_time"):
            if not archive and name in query and parse_date(query[name]) < horizon:
                raise _invalid(f"Invalid '{name}'. '{name}' must be on or after {iso(horizon)}")
        earliest = 0 if "start_time" in query else horizon
        if thread := re.fullmatch(r"conversation_id:(\d+)", query["query"]):
            posts = self.world.newest_first(lambda post: bool(post.parent) and post_id(post.root) == int(thread[1]))
        else:
            words = query["query"].split()
            posts = self.world.newest_first(lambda post: post.matches(words))
        posts = [post for post in posts if post.time >= earliest and (as_user or not post.author.protected)]
        return self._page(posts, query, "next_token", least=10)

    def _timeline(self, user_id: str, query: dict[str, str], as_user: bool) -> dict[str, Any]:
        account = self.world.account(user_id)
        if account is None:
            return {"errors": [_partial("resource-not-found", "user", "id", user_id)]}
        if account.protected and not as_user:
            return {"errors": [_partial("not-authorized-for-resource", "user", "id", user_id)]}
        posts = self.world.newest_first(lambda post: post.author is account)
        return self._page(posts[: self.timeline_cap], query, "pagination_token", least=5)

    def _page(self, posts: list[SimPost], query: dict[str, str], cursor: str, least: int) -> dict[str, Any]:
        size = int(query.get("max_results", 10))
        if not least <= size <= 100:
            raise _invalid(f"The `max_results` query parameter value [{size}] is not between {least} and 100")
        start, end = parse_date(query.get("start_time", "1970-01-01")), parse_date(query.get("end_time", "9000-01-01"))
        if start >= end:
            raise _invalid("Invalid 'start_time'. 'start_time' must be before 'end_time'")
        above, below = int(query.get("since_id", 0)), int(query.get(cursor, "f" * 16), 16)
        posts = [post for post in posts if start <= post.time < end and above < post_id(post) < below]
        shown = posts[:size]
        meta: dict[str, Any] = {"result_count": len(shown)}
        if shown:
            meta |= {"newest_id": str(post_id(shown[0])), "oldest_id": str(post_id(shown[-1]))}
        if len(posts) > size:
            meta["next_token"] = f"{post_id(shown[-1]):x}"
        return self._with_includes(shown, query) | {"meta": meta}

    def _posts(self, ids: list[str], query: dict[str, str], as_user: bool) -> dict[str, Any]:
        known = {str(post_id(post)): post for post in self.world.newest_first()}
        shown = {i: known[i] for i in ids if i in known and (as_user or not known[i].author.protected)}
        errors = [
            _partial("not-authorized-for-resource" if i in known else "resource-not-found", "tweet", "ids", i)
            for i in ids
            if i not in shown
        ]
        return self._with_includes(list(shown.values()), query) | ({"errors": errors} if errors else {})

    def _users(self, values: list[str], parameter: str) -> dict[str, Any]:
        accounts = {value: self.world.account(value) for value in values}
        reply: dict[str, Any] = {
            "data": [self._user(account) for account in accounts.values() if account],
            "errors": [
                _partial("resource-not-found", "user", parameter, value) for value in values if not accounts[value]
            ],
        }
        return {key: value for key, value in reply.items() if value}

    def _with_includes(self, posts: list[SimPost], query: dict[str, str]) -> dict[str, Any]:
        if not posts:
            return {}
        replies = self.world.newest_first(lambda post: post.parent is not None)
        reply_counts = Counter(reply.parent.number for reply in replies if reply.parent)
        tweets = [_tweet(post, reply_counts[post.number], self.photos_per_post) for post in posts]
        expansions, includes = query.get("expansions", "").split(","), {}
        if "author_id" in expansions:
            authors = {post.author.number: post.author for post in posts}
            includes["users"] = [self._user(author) for author in authors.values()]
        if "attachments.media_keys" in expansions and self.photos_per_post:
            includes["media"] = [_build_photo(key) for tweet in tweets for key in tweet["attachments"]["media_keys"]]
        return {"data": tweets} | ({"includes": includes} if includes else {})

    def _user(self, account: SimAccount) -> dict[str, Any]:
        now = self.world.clock()
        written = sum(post.author is account and post.time <= now for post in self.world.posts)
        return {
            "id": str(account.number),
            "username": account.handle,
            "name": f"Synthetic account {account.number}",
            "description": "A simulated account.",
            "protected": account.protected,
            "created_at": "2020-01-01T00:00:00.000Z",
            "public_metrics": {
                "followers_count": account.number,
                "following_count": 0,
                "tweet_count": written,
                "listed_count": 0,
            },
        }


def _build_photo(media_key: str) -> dict[str, str]:
    url = f"https://media.example/{media_key}.jpg"
    return {"media_key": media_key, "type": "photo", "url": url, "alt_text": f"Synthetic photo {media_key}"}


def _tweet(post: SimPost, reply_count: int, photo_count: int) -> dict[str, Any]:
    span = {"start": 0, "end": 1}
    tweet: dict[str, Any] = {
        "id": str(post_id(post)),
        "text": html.escape(post.full_text, quote=False),
        "author_id": str(post.author.number),
        "created_at": f"{utc(post.time):%Y-%m-%dT%H:%M:%S}.000Z",
        "conversation_id": str(post_id(post.root)),
        "edit_history_tweet_ids": [str(post_id(post))],
        "lang": "en",
        "public_metrics": {
            "retweet_count": post.number % 3,
            "reply_count": reply_count,
            "like_count": post.number % 17,
            "bookmark_count": 0,
            "impression_count": post.number,
        },
        "entities": {
            "urls": [{**span, "url": f"https://t.example/{post.number}", "expanded_url": link} for link in post.links],
            "hashtags": [{**span, "tag": tag} for tag in post.tags],
        },
    }
    if photo_count:
        tweet["attachments"] = {"media_keys": [f"3_{post.number}{index}" for index in range(photo_count)]}
    if post.parent:
        tweet["referenced_tweets"] = [{"type": "replied_to", "id": str(post_id(post.parent))}]
    return tweet
