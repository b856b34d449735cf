"""A repeating campaign, whose posts arrive while it runs."""

import json
from collections.abc import Iterable

from apicrawler.dates import parse_date
from apicrawler.demo.simulator import Answer, Incoming, Simulator
from torture.answers import Author, Expected
from torture.oracle import same
from torture.rig import Rig

_SPIDERS_AT_ONCE = 100


class Campaign:
    def __init__(self, rig: Rig, name: str, platforms: Iterable[str], posts: int, **fields: object) -> None:
        self._rig, self._author = rig, Author(name, f"about{name}", rig.site, rig.chance, fields)
        self.crawls = [self._author.posts(each, rig.simulators[each].world, posts) for each in platforms]
        for expected in self.crawls:
            if not posts:  # nothing links to its story
                expected.pages.clear()
                expected.bodies.clear()
            rig.expected[expected.id] = expected
        reply = rig.api.call("POST", "/crawls", [expected.spec for expected in self.crawls])
        assert reply.status_code == 201, reply.text

    def post(self, expected: Expected, at: float | None = None) -> None:
        self._author.add_post(expected, self._rig.simulators[expected.spec["platform"]].world, at)

    def behind(self) -> list[str]:
        """The crawls that lack a post or a page."""
        counts = {crawl["id"]: crawl["statistics"]["total_items"] for crawl in self._rig.api.get("/crawls")}
        return [each.id for each in self.crawls if counts[each.id] < len(each.posts) + len(each.pages)]


class Receiver(Simulator):
    """Of webhooks."""

    def __init__(self) -> None:
        super().__init__()
        self.calls, self.events = None, {}

    def settings(self) -> dict:
        return {"urls": {"trial": self.origin}, "secret": "c2VjcmV0IG9mIHRoZSB3ZWJob29rcyBvZiBhIHRyaWFs"}

    def answer(self, call: Incoming) -> Answer:
        self.events[call.headers["webhook-id"]] = json.loads(call.body)
        return Answer()

    def spiders_of(self, crawl_id: str) -> list[int]:
        events = [event["data"] for event in list(self.events.values()) if event["type"] == "spider.ended"]
        return [data["spider"] for data in events if data["crawl_id"] == crawl_id]


def whole_spiders(rig: Rig, crawl_id: str, gaps: Iterable[str] = ()) -> list[dict]:
    """All of a crawl that has ended. Each must have finished, with no gap but of these reasons."""
    spiders = []
    while more := rig.api.get(f"/crawl/{crawl_id}/spiders?limit={_SPIDERS_AT_ONCE}&offset={len(spiders)}"):
        spiders += more
    same(f"{crawl_id}: spiders", [spider["id"] for spider in spiders], range(1, len(spiders) + 1))
    for spider in spiders:
        assert spider["status"] == "finished", f"{crawl_id}: {spider}"
        assert {gap["reason"] for gap in spider["gaps"]} <= set(gaps), f"{crawl_id}: {spider}"
    return spiders


def starts(spiders: list[dict], kind: str = "start_date") -> list[float]:
    return [parse_date(spider["dates"][kind]) for spider in spiders]
