"""Fills the simulators for a campaign, and says what each of its crawls must find."""

import random
from dataclasses import dataclass, field

from apicrawler.demo import bluesky, facebook, flickr, google_plus, mastodon, twitter, youtube
from apicrawler.demo.simulator import Answer
from apicrawler.demo.world import SimAccount, SimPost, World
from tests.support.sites import Site

KEYWORDS = ("ballot", "recount")
#: Links to here are handed on, and never followed.
ELSEWHERE = "http://127.0.0.2:1"
_POSTS_OF_AN_ACCOUNT = 150
_POSTS_OF_A_STORY = 20

#: For each platform, the strategy and how it names a post.
_WAYS = {
    "twitter": ("search", twitter.post_id),
    "mastodon": ("hashtag", mastodon.status_uri),
    "bluesky": ("search", bluesky.uri),
    "youtube": ("search", youtube.video_id),
    "flickr": ("search", flickr.photo_id),
    "facebook": ("timeline", facebook.post_id),
    "google_plus": ("search", google_plus.activity_id),
}
_WEB_OPTIONS = {"interval": 0, "connections_per_host": 4}


@dataclass
class Document:
    """A post or a page."""

    #: Words that nothing else has.
    words: str
    #: Of the keywords.
    counts: list[int]
    links: list[str]


@dataclass
class Expected:
    """The right answer for one crawl."""

    spec: dict
    #: It is in the address of every call that lists this crawl's posts.
    topic: str
    #: By the platform's id.
    posts: dict[str, Document] = field(default_factory=dict)
    #: By URL.
    pages: dict[str, Document] = field(default_factory=dict)
    #: The body of each page and requisite, by URL.
    bodies: dict[str, bytes] = field(default_factory=dict)
    #: What a takedown has removed, by id or URL.
    forgotten: dict[str, Document] = field(default_factory=dict)
    #: The reasons of the gaps that have a cause.
    gaps: set[str] = field(default_factory=set)

    @property
    def id(self) -> str:
        return self.spec["id"]

    def forget(self, name: str) -> str:
        """A post's id or a page's URL. Gives the words that must be gone."""
        self.forgotten[name] = (self.posts if name in self.posts else self.pages).pop(name)
        return self.forgotten[name].words


class Author:
    """Writes one campaign's posts and pages. No two crawls share a link, so none can hide another's loss."""

    def __init__(self, campaign: str, topic: str, site: Site, chance: random.Random, fields: dict) -> None:
        self._campaign, self._topic, self._site, self._chance, self._fields = campaign, topic, site, chance, fields
        self._accounts: dict[str, list[SimAccount]] = {}

    def posts(self, platform: str, world: World, count: int) -> Expected:
        strategy = _WAYS[platform][0]
        numbers = range(first := 1000 + len(world.accounts), first + 1 + count // _POSTS_OF_AN_ACCOUNT)
        accounts = [SimAccount(number, f"synthetic_{number}") for number in numbers]
        world.accounts += accounts
        follow = _WEB_OPTIONS | {"blocklist": ["https://", ELSEWHERE]}  # the simulators' media are at https names
        parameters = list(map(str, numbers)) if strategy == "timeline" else [self._topic]
        expected = self._expected(platform, strategy, parameters, follow_links=follow)
        self._accounts[platform] = accounts
        self._publish(expected, world.fill(count, self._topic))
        return expected

    def post_more(self, expected: Expected, world: World, count: int) -> None:
        """Dated now, for a later spider of a repeating crawl."""
        platform = expected.spec["platform"]
        drafts = World()  # a simulator may be reading, and must not see a post before its text is final
        drafts.posts = world.posts.copy()
        self._publish(expected, [drafts.add(self._topic, author=self._accounts[platform][0]) for _ in range(count)])
        world.posts = drafts.posts

    def _publish(self, expected: Expected, posts: list[SimPost]) -> None:
        platform = expected.spec["platform"]
        accounts, id_of = self._accounts[platform], _WAYS[platform][1]
        stories = [self._page(expected, f"story/{post.number}", []) for post in posts[::_POSTS_OF_A_STORY]]
        for number, post in enumerate(posts):
            post.author = accounts[number % len(accounts)]
            expected.posts[str(id_of(post))] = self._write(platform, post, stories[number % len(stories)])

    def add_post(self, expected: Expected, world: World, at: float | None = None) -> None:
        """One more, with a story of its own. No spider can see it half written."""
        platform, account = expected.spec["platform"], world.account(expected.spec["parameters"][0])
        post = SimPost(len(world.posts) + 1, 0, account or world.accounts[0], "", [self._topic])
        document = self._write(platform, post, self._page(expected, f"story/of-{post.number}", []))
        post.time = round(world.clock() if at is None else at, 3)
        expected.posts[str(_WAYS[platform][1](post))] = document
        world.posts.append(post)

    def website(self, count: int) -> Expected:
        """A tree, each of whose pages also leads back to the root and out of the site."""
        root = f"{self._site.origin}/{self._topic}/web/0"
        expected = self._expected("web", "site", [root], options=_WEB_OPTIONS | {"max_depth": 20})
        for number in range(count):
            children = [f"{root[:-1]}{child}" for child in range(3 * number + 1, min(3 * number + 4, count))]
            back = [root] if number else []
            self._page(expected, str(number), [*children, *back, f"{ELSEWHERE}/{self._topic}/web/{number}"])
        return expected

    def _expected(self, platform: str, strategy: str, parameters: list[str], **fields: object) -> Expected:
        spec = {
            "id": f"{self._campaign}-{platform}",
            "campaign_id": self._campaign,
            "platform": platform,
            "strategy": strategy,
            "parameters": parameters,
            "max_items": 0,
            "analysis": {"method": "keywords", "items": KEYWORDS},
        }
        if platform != "web":  # a website's repeats would give each page again
            spec["period"] = self._fields.get("period")
        others = {name: value for name, value in self._fields.items() if name != "period"}
        return Expected(spec | fields | others, self._topic)

    def _keywords(self) -> tuple[list[int], str]:
        counts = [self._chance.randrange(4) for _ in KEYWORDS]
        return counts, "".join(f" {keyword}" * count for keyword, count in zip(KEYWORDS, counts, strict=True))

    def _write(self, platform: str, post: SimPost, story: str) -> Document:
        counts, keywords = self._keywords()
        words = f"Post {post.number} of {platform} about {self._topic}."
        post.text, post.links = words + keywords, [story, f"{ELSEWHERE}/{self._topic}/{platform}/{post.number}"]
        media = {
            "youtube": [f"https://example.org/thumbnails/{post.number}.jpg"],
            "flickr": [f"https://images.example.org/65535/{flickr.photo_id(post)}_b.jpg"],
        }
        return Document(words, counts, post.links + media.get(platform, []))

    def _page(self, expected: Expected, name: str, links: list[str]) -> str:
        """Gives its URL. It has an image of its own."""
        path = f"/{self._topic}/{expected.spec['platform']}/{name}"
        url, words, (counts, keywords) = self._site.origin + path, f"The page at {path}.", self._keywords()
        anchors = "".join(f'<a href="{link}">link</a>' for link in links)
        html = f'<html><body><p>{words}{keywords}</p><img src="{path}.png">{anchors}</body></html>'.encode()
        for ending, body, kind in (("", html, "text/html"), (".png", self._chance.randbytes(2000), "image/png")):
            self._site.pages[path + ending] = Answer(body, headers={"Content-Type": kind})
            expected.bodies[url + ending] = body
        expected.pages[url] = Document(words, counts, links)
        return url
