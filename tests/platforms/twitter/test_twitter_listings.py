"""Whole spiders on the simulator, with a clock that the test sets. Calls and replies must fit the specification."""

import json
import re
from collections import deque
from functools import cache
from urllib.parse import urlencode

import jsonschema
import pytest

from apicrawler.config import TwitterSettings
from apicrawler.dates import DAY
from apicrawler.demo.simulator import Incoming
from apicrawler.demo.twitter import post_id
from apicrawler.model import Page, Post
from apicrawler.platforms.base import Query
from apicrawler.platforms.twitter import Twitter
from tests.support.reference import specification
from tests.support.strategies import NOW, reply, start

OAUTH = {key: f"the-{key}" for key in ("consumer_key", "consumer_secret", "access_token", "access_token_secret")}


@cache
def spec():
    return specification("twitter", "openapi-2.159")


def validate(value, schema):
    jsonschema.Draft4Validator({**schema, "components": spec()["components"]}).validate(value)


def check_exchange(call, answer):
    operation = spec()["paths"][re.sub(r"/users/\d+", "/users/{id}", call.path)]["get"]
    shared = spec()["components"]["parameters"]
    parameters = [shared[p["$ref"].rpartition("/")[2]] if "$ref" in p else p for p in operation["parameters"]]
    known = {p["name"]: p for p in parameters if p["in"] == "query"}
    assert {name for name, p in known.items() if p.get("required")} <= call.query.keys() <= known.keys()
    for name, text in call.query.items():
        schema = known[name]["schema"]
        validate({"array": lambda text: text.split(","), "integer": int}.get(schema.get("type"), str)(text), schema)
        if schema.get("format") == "date-time":
            assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", text)
    body = json.loads(answer.body)
    if answer.status == 200:
        body |= {"data": body["data"][:3]} if "data" in body else {}  # validation is slow, and they are all alike
        validate(body, operation["responses"]["200"]["content"]["application/json"]["schema"])
    else:
        validate(body, {"$ref": "#/components/schemas/InvalidRequestProblem"})


class Crawl:
    """Runs spiders, and keeps their memory."""

    def __init__(self, simulator):
        self.simulator, self.memory, self.now = simulator, {}, NOW
        self.platform = Twitter(TwitterSettings(**simulator.settings()))
        simulator.world.clock = lambda: self.now

    def spider(self, strategy, *parameters, **query):
        self.simulator.calls.clear()
        platform, total = self.platform, Page()
        pages = deque([start(platform, strategy, *parameters, now=self.now, memory=dict(self.memory), **query)])
        while pages:
            page = pages.popleft()
            total.items += page.items
            total.gaps += page.gaps
            self.memory |= page.learned | page.marks
            for request in filter(None, [page.next, *page.follow]):
                signed = platform.sign(request)
                headers = {"authorization": signed.secret_headers["Authorization"]}
                call = Incoming("GET", f"{signed.url}?{urlencode(signed.params)}", headers)
                answer = self.simulator.receive(call)
                check_exchange(call, answer)
                response = reply(answer.body, answer.status, self.now)
                if not query.get("options", {}).get("include_non_public") and (
                    public := platform.withhold(answer.body)
                ):
                    response.body, response.unfiltered = public, answer.body
                pages.append(platform.strategies[strategy].parse(request, response))
        self.gaps = total.gaps
        return sorted(item.id for item in total.items), [gap.reason for gap in total.gaps]

    @property
    def paths(self):
        return [call.path for call in self.simulator.calls]


@pytest.fixture
def crawl(twitter):
    return Crawl(twitter)


def ids(*posts):
    return sorted(str(post_id(post)) for post in posts)


@pytest.mark.parametrize("options", [{}, {"full_archive": True}])
def test_a_repeated_search_pays_only_for_what_is_new(crawl, world, options):
    posts = world.fill(150)
    assert crawl.spider("search", "helium", options=options) == (ids(*posts), [])
    crawl.now += 600
    new = world.add()
    assert crawl.spider("search", "helium", options=options) == (ids(new), [])
    assert crawl.spider("search", "helium", options=options) == ([], [])


def test_a_quiet_search_outlives_its_since_id_without_a_gap(crawl, world):
    world.add(at=NOW - 6 * DAY)
    crawl.spider("search", "helium")
    crawl.now += 2 * DAY
    new = world.add(at=NOW + DAY)
    assert crawl.spider("search", "helium") == (ids(new), [])
    assert ["since_id" in call.query for call in crawl.simulator.calls] == [True, False]


@pytest.mark.parametrize("earlier_posts", [0, 1])
def test_a_pause_of_over_a_week_is_a_gap_with_dates(crawl, world, earlier_posts):
    world.fill(earlier_posts)
    crawl.spider("search", "helium")
    crawl.now += 10 * DAY
    lost, kept = world.add(at=NOW + DAY), world.add(at=NOW + 9 * DAY)
    assert crawl.spider("search", "helium") == (ids(kept), ["stale_mark"])
    assert crawl.gaps[0].since <= NOW < lost.time < crawl.gaps[0].until < kept.time


def test_the_archive_reaches_back_years_and_over_a_long_pause(crawl, world):
    old, options = world.add(at=NOW - 900 * DAY), {"full_archive": True}
    assert crawl.spider("search", "helium", options=options) == (ids(old), [])
    crawl.now += 60 * DAY
    new = world.add(at=NOW + DAY)
    assert crawl.spider("search", "helium", options=options) == (ids(new), [])


@pytest.mark.parametrize(("strategy", "target"), [("search", "helium"), ("timeline", "1000")])
def test_a_period_is_read_once(crawl, world, strategy, target):
    posts = [world.add(at=NOW - days * DAY, author=world.accounts[0]) for days in (1, 2, 3, 4)]
    period = {"since": NOW - 3 * DAY, "until": NOW - DAY}
    assert crawl.spider(strategy, target, **period) == (ids(*posts[1:3]), [])
    assert (crawl.spider(strategy, target, **period), crawl.paths) == (([], []), [])


def test_dates_beyond_recent_search_are_a_gap(crawl, world):
    recent = world.add(at=NOW - DAY)
    assert crawl.spider("search", "helium", since=NOW - 30 * DAY, until=NOW - 20 * DAY) == ([], ["out_of_reach"])
    crawl.memory.clear()
    assert crawl.spider("search", "helium", since=NOW - 30 * DAY) == (ids(recent), ["out_of_reach"])


@pytest.mark.parametrize(("written", "gaps"), [(3200, []), (3201, ["result_cap"])])
def test_the_timeline_cap_is_admitted(crawl, world, written, gaps):
    posts = world.fill(written, author=world.accounts[0])
    assert crawl.spider("timeline", "1000") == (ids(*posts[-3200:]), gaps)


def test_a_period_wholly_past_the_cap_is_admitted(crawl, world):
    world.add(at=NOW - 9 * DAY, author=world.accounts[0])
    world.fill(3200, author=world.accounts[0])
    assert crawl.spider("timeline", "1000", until=NOW - DAY) == ([], ["result_cap"])


def test_an_account_is_followed_across_a_rename(crawl, world):
    account, impostor = world.accounts[:2]
    posts = world.fill(101, author=account)
    assert crawl.spider("timeline", "@Synthetic_0") == (ids(*posts), [])
    account.handle, impostor.handle = "renamed", "synthetic_0"
    new, _ = world.add(author=account), world.add(author=impostor)
    assert crawl.spider("timeline", "@Synthetic_0") == (ids(new), [])
    assert crawl.spider("users", "@Synthetic_0", "@nobody") == (["1000"], ["not_found"])


@pytest.mark.parametrize(("target", "first_call"), [("1000", "/2/users/1000/tweets"), ("@synthetic_0", "/2/users/by")])
def test_a_protected_timeline_is_not_paid_for_until_it_opens(crawl, world, target, first_call):
    crawl.platform = Twitter(TwitterSettings(base_url=crawl.simulator.base_url, **OAUTH))
    world.accounts[0].protected = True
    posts = world.fill(150, author=world.accounts[0])
    assert (crawl.spider("timeline", target), crawl.paths) == (([], ["protected"]), [first_call])
    assert (crawl.spider("timeline", target), crawl.paths) == (([], ["protected"]), ["/2/users"])
    world.accounts[0].protected = False
    assert crawl.spider("timeline", target) == (ids(*posts), [])


def test_missing_and_protected_posts_are_gaps(crawl, world):
    public, closed = world.fill(2)
    closed.author.protected = True
    assert crawl.spider("posts", *ids(public, closed), "5") == (ids(public), ["protected", "not_found"])


def test_a_reply_brings_its_whole_thread_and_then_only_new_replies(crawl, world):
    root = world.add(at=NOW - 900)
    first, second = world.add(at=NOW - 800, parent=root), world.add(at=NOW - 700, parent=root)
    world.fill(3)
    found, gaps = crawl.spider("comments", *ids(first))
    assert (sorted(set(found)), gaps) == (ids(root, first, second), [])
    new = world.add(parent=second)
    assert crawl.spider("comments", *ids(first)) == (ids(new), [])


def test_an_old_thread_needs_the_archive(crawl, world):
    root = world.add(at=NOW - 90 * DAY)
    answer = world.add(at=NOW - 89 * DAY, parent=root)
    assert crawl.spider("comments", *ids(root)) == (ids(root), ["out_of_reach"])
    crawl.memory.clear()
    assert crawl.spider("comments", *ids(root), options={"full_archive": True}) == (ids(root, answer), [])


def test_a_page_narrowed_by_max_items_does_not_narrow_the_next(crawl):
    narrow, _ = crawl.platform.narrow(start(crawl.platform, "search", "helium").follow[0], 1)
    page = crawl.platform.strategies["search"].parse(narrow, reply({"meta": {"next_token": "a"}}))
    assert (narrow.params["max_results"], page.next.params["max_results"]) == ("10", "100")


def test_posts_that_age_out_while_a_first_search_waits_are_a_gap():
    platform = Twitter(TwitterSettings(bearer_token="t"))
    (request,) = start(platform, "search", "helium").follow
    for waited, reasons in ((300, []), (2 * 86400, ["out_of_reach"])):
        page = platform.strategies["search"].parse(request, reply({"meta": {"result_count": 0}}, time=NOW + waited))
        assert [gap.reason for gap in page.gaps] == reasons


@pytest.mark.parametrize("target", ["1000", "@synthetic_0"])
@pytest.mark.parametrize("listed_count", [0, 4])
def test_timeline_shorter_than_the_post_count_is_reported_once(crawl, world, target, listed_count):
    world.fill(10, author=world.accounts[0])
    crawl.simulator.timeline_cap = listed_count
    found, reasons = crawl.spider("timeline", target)
    assert (len(found), reasons) == (listed_count, ["posts_missing"])
    assert crawl.gaps[0].target == target
    assert crawl.spider("timeline", target) == ([], [])


def test_account_without_posts_has_no_gap(crawl):
    assert crawl.spider("timeline", "1000") == ([], [])


def test_post_written_during_a_timeline_listing_is_no_gap(crawl, world):
    def add_post(call):
        if "pagination_token" in call.query:
            world.add(author=world.accounts[0])

    posts = world.fill(101, author=world.accounts[0])
    crawl.simulator.intercept = add_post
    assert crawl.spider("timeline", "1000") == (ids(*posts), [])


@pytest.fixture
def thread_root(world, crawl):
    """A post with two replies, of which search does not return one."""
    root = world.add(at=NOW - 900, author=world.accounts[0])
    for author in world.accounts[1:3]:
        world.add(at=NOW - 800, parent=root, author=author)
    world.accounts[2].protected = True
    return root


def test_thread_shorter_than_the_reply_count_is_reported_once(crawl, thread_root):
    assert crawl.spider("comments", *ids(thread_root))[1] == ["replies_missing"]
    assert crawl.spider("comments", *ids(thread_root)) == ([], [])


@pytest.mark.parametrize("dates", [{"since": NOW - 700}, {"until": NOW - 850}])
def test_reply_count_is_not_compared_with_part_of_a_thread(crawl, thread_root, dates):
    assert crawl.spider("comments", *ids(thread_root), **dates)[1] == []


@pytest.mark.parametrize(("counts", "reasons"), [({"comments": 2}, ["replies_missing"]), ({}, [])])
def test_replies_under_a_post_are_compared_with_its_count(crawl, thread_root, counts, reasons):
    [root_id], comments = ids(thread_root), crawl.platform.strategies["comments"]
    [request] = comments.under(Post(root_id, "", "", counts=counts), Query([], now=NOW)).follow
    body = {"data": [{"id": str(int(root_id) + 1), "text": "reply"}, {"id": root_id, "text": "root"}], "meta": {}}
    assert [gap.reason for gap in comments.parse(request, reply(body)).gaps] == reasons
