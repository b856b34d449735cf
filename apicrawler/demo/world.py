"""What the simulated platforms hold: synthetic accounts and posts, the same shape for all."""

import bisect
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

TOPICS = ("helium", "neon", "argon")


@dataclass
class SimAccount:
    number: int
    handle: str
    protected: bool = False


@dataclass
class SimPost:
    number: int
    time: float
    author: SimAccount
    text: str
    tags: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    parent: SimPost | None = None
    public: bool = True
    #: How many direct replies it has, or will have.
    replies: int = 0

    @property
    def root(self) -> SimPost:
        return self.parent.root if self.parent else self

    @property
    def full_text(self) -> str:
        return " ".join([self.text, *(f"#{tag}" for tag in self.tags), *self.links])

    def matches(self, words: list[str]) -> bool:
        text = self.full_text.lower()
        return all(word.strip('"').lower() in text for word in words)


class World:
    """A post exists from its time on, so a world filled into the future comes alive by itself."""

    def __init__(self, accounts: int = 5, clock: Callable[[], float] = time.time) -> None:
        self.clock = clock
        self.accounts = [SimAccount(1000 + n, f"synthetic_{n}") for n in range(accounts)]
        self.posts: list[SimPost] = []
        self._lock = threading.Lock()

    def add(
        self,
        topic: str = TOPICS[0],
        *,
        at: float | None = None,
        author: SimAccount | None = None,
        parent: SimPost | None = None,
        public: bool = True,
    ) -> SimPost:
        with self._lock:
            number = len(self.posts) + 1
            post = SimPost(
                number,
                round(self.clock() - 0.001 if at is None else at, 3),
                author or self.accounts[number % len(self.accounts)],
                f"Synthetic post {number} about {topic}.",
                [topic],
                [f"https://example.org/{topic}/{number}"],
                parent,
                public,
            )
            if parent:
                parent.replies += 1
            bisect.insort(self.posts, post, key=lambda post: (post.time, post.number))
        return post

    def fill(
        self, count: int, topic: str = TOPICS[0], *, seconds: float = 3600, author: SimAccount | None = None
    ) -> list[SimPost]:
        """Posts spread evenly over the last `seconds`, ending a minute ago."""
        begin = self.clock() - 60 - seconds
        return [self.add(topic, at=begin + seconds * n / count, author=author) for n in range(count)]

    def newest_first(self, wanted: Callable[[SimPost], bool] = lambda _: True) -> list[SimPost]:
        now = self.clock()
        return [post for post in reversed(self.posts.copy()) if post.time <= now and wanted(post)]

    def account(self, name: str) -> SimAccount | None:
        """By handle or by number."""
        return next((a for a in self.accounts if name.lower() in (a.handle.lower(), str(a.number))), None)


def lively_world() -> World:
    """An hour of posts, and a new one every few seconds for the next day."""
    world, chance = World(accounts=12), random.Random(0)
    begin = world.clock() - 3600
    world.add(at=begin)  # one of the dashboard's queries names its link
    for step in range(1, 25 * 720):
        parent = chance.choice(world.posts[-20:]) if chance.random() < 0.25 else None
        topic = parent.tags[0] if parent else chance.choice(TOPICS)
        world.add(topic, at=begin + step * 5 + chance.random() * 4, author=chance.choice(world.accounts), parent=parent)
    return world
