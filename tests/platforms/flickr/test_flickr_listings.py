"""Whole collections, repeats and gaps, on the simulator."""

import json
import time
from urllib.parse import urlencode

import msgspec
import pytest

from apicrawler.config import FlickrSettings
from apicrawler.demo.flickr import nsid, photo_id
from apicrawler.demo.simulator import Incoming, json_answer
from apicrawler.model import Request
from apicrawler.platforms.flickr import Flickr
from tests.support.archive import Archive
from tests.support.daemons import gaps_of
from tests.support.reference import specification
from tests.support.strategies import reply, start

DAY = 86400


def ids(*posts):
    return sorted(map(photo_id, posts))


@pytest.fixture
def spider(flickr):
    """Runs one spider of a crawl by hand. Gives the distinct ids that it fetched, and its gaps."""
    platform, memory = Flickr(FlickrSettings(**flickr.settings())), {}

    def run(strategy, *parameters, **query):
        flickr.calls.clear()
        todo = start(platform, strategy, *parameters, now=time.time(), memory=dict(memory), **query).follow
        found, gaps, asked = set(), [], set()
        while todo:
            request = msgspec.json.decode(msgspec.json.encode(todo.pop()), type=Request)
            assert request.key not in asked
            assert request.target
            asked.add(request.key)
            call = platform.sign(request)
            answer = flickr.receive(
                Incoming("GET", f"{flickr.base_path}/?{urlencode(call.params | call.secret_params)}", {})
            )
            page = platform.strategies[strategy].parse(request, reply(answer.body, answer.status))
            found.update(item.id for item in page.items)
            gaps += page.gaps
            memory.update(page.learned | page.marks)
            todo += filter(None, [*page.follow, page.next])
        return sorted(found), gaps

    return run


@pytest.mark.parametrize("count", [5000, pytest.param(20_000, marks=pytest.mark.slow)])
def test_photos_past_the_cap_arrive_whole_and_each_once(api, world, flickr, count):
    photos = world.fill(count, seconds=30 * DAY)
    crawl = api.run("flickr", "search", "helium")
    assert (Archive(crawl).post_ids, gaps_of(crawl)) == (ids(*photos), [])
    assert len(flickr.calls) < 1.2 * count / 500


def test_the_simulator_repeats_itself_silently_after_4000(flickr, world):
    world.fill(4600)
    asked = f"method=flickr.photos.search&text=helium&format=json&nojsoncallback=1&api_key={flickr.key}&per_page=900"
    first, ninth = (
        json.loads(flickr.receive(Incoming("GET", f"/services/rest/?{asked}&page={page}", {})).body)["photos"]
        for page in (1, 9)
    )
    assert (ninth["photo"], ninth["page"], ninth["pages"], len(first["photo"])) == (first["photo"], 9, 10, 500)


@pytest.mark.parametrize("crowd", [2900, 3900, 4200])
def test_a_second_whose_photos_come_near_the_cap_is_a_gap(spider, world, crowd):
    second = int(time.time()) - DAY
    others = [world.add(at=second + offset) for offset in range(-300, 300) if offset]
    crowded = [world.add(at=second) for _ in range(crowd)]
    found, gaps = spider("search", "helium")
    assert set(ids(*others)) <= set(found) <= set(ids(*others, *crowded))
    assert len(found) == len(others) + min(crowd, 4000)
    assert [(g.reason, g.since, g.until) for g in gaps] == [("result_cap", second, second + 1)] * (crowd >= 3000)


@pytest.mark.parametrize(("strategy", "target"), [("timeline", "synthetic_1"), ("group", "helium")])
def test_accounts_and_groups_go_past_the_cap(spider, world, strategy, target):
    photos = world.fill(4700, seconds=9 * DAY, author=world.accounts[1])
    world.fill(3, "neon", author=world.accounts[2])
    assert spider(strategy, target) == (ids(*photos), [])


def test_a_search_that_repeats_early_or_refuses_a_deep_page_is_sliced_there(spider, world, flickr):
    photos = world.fill(1800, seconds=DAY, author=world.accounts[0])
    flickr.cap = 1000
    assert spider("search", "helium") == (ids(*photos), [])
    too_deep = json_answer({"stat": "fail", "code": 20, "message": "Excessive photo offset in search"})
    flickr.intercept = lambda call: too_deep if "sort" in call.query and call.query["page"] == "3" else None
    assert spider("timeline", nsid(world.accounts[0])) == (ids(*photos), [])


@pytest.mark.parametrize(
    ("strategy", "target", "call_count"),
    [("search", "#helium", 2), ("timeline", "synthetic_1", 1)],  # a search has a second look
)
def test_a_repeat_fetches_only_what_is_new_even_after_a_rename(spider, world, flickr, strategy, target, call_count):
    author = world.accounts[1]
    *_, newest = world.fill(10, seconds=10 * DAY, author=author)
    spider(strategy, target)
    author.handle = "renamed"
    new = world.add(author=author)
    assert (spider(strategy, target), len(flickr.calls)) == ((ids(newest, new), []), call_count)


def test_a_repeat_finds_an_old_photo_that_joined_the_pool(spider, world, flickr):
    old = world.add("neon", at=time.time() - 900 * DAY)
    world.fill(1200, seconds=100 * DAY)
    assert photo_id(old) not in spider("group", "helium")[0]
    old.tags.append("helium")
    flickr.added[old.number] = time.time()
    assert photo_id(old) in spider("group", "helium")[0]
    assert len(flickr.calls) == 1


def test_an_account_that_hides_from_searches_is_read_from_its_photostream(spider, world, flickr):
    author = world.accounts[1]
    photos = world.fill(1200, seconds=100 * DAY, author=author)
    flickr.unsearchable.add(author.number)
    flickr.cap = 1000
    found, [gap] = spider("timeline", nsid(author))
    assert (found, gap.reason, gap.until) == (ids(*photos[200:]), "result_cap", int(photos[200].time))
    new = world.add(author=author)
    assert photo_id(new) in spider("timeline", nsid(author))[0]
    assert [call.query["per_page"] for call in flickr.calls] == ["20"]


def test_a_repeat_asks_only_for_new_comments(spider, world):
    photo = world.add(at=time.time() - 9 * DAY)
    for days in (8, 7, 6):
        world.add(at=time.time() - days * DAY, parent=photo)
    assert len(spider("comments", photo_id(photo))[0]) == 4
    assert len(spider("comments", photo_id(photo))[0]) == 2


def test_options_comments_asks_only_where_there_are_some(api, world, flickr):
    photo, *_ = world.fill(3)
    world.add(parent=world.add(parent=photo))
    archive = Archive(api.run("flickr", "search", "helium", options={"comments": True})).check()
    parents = [parent for post in archive.posts for parent in archive.values(post, "sioc:reply_of")]
    assert (len(archive.posts), len(parents), len(flickr.calls)) == (5, 2, 2)
    assert set(parents) < set(archive.posts)


def test_max_items_shrinks_the_first_page_and_a_resume_loses_nothing(api, world):
    photos = world.fill(600)
    crawl = api.run("flickr", "search", "helium", max_items=10)
    assert crawl["statistics"]["total_items"] == 10
    crawl = api.wait(api.resume(crawl["id"], max_items=0))
    assert (Archive(crawl).post_ids, gaps_of(crawl)) == (ids(*photos), [])


def test_requests_and_the_simulators_refusals_follow_the_specification(spider, world, flickr):
    methods, used = specification("flickr", "reflection-2013"), set()
    photo, *_ = world.fill(5)
    flickr.unsearchable.add(photo.author.number)
    for strategy, *targets in [
        ("search", "helium"),
        ("search", "#helium"),
        ("timeline", photo.author.handle),
        ("users", "flickr.com/people/synthetic_2"),
        ("group", "helium"),
        ("comments", photo_id(photo)),
    ]:
        spider(strategy, *targets, since=1000)
        for call in list(flickr.calls):
            used.add(name := call.query["method"])
            known = {argument["name"] for argument in methods[name]["arguments"]}
            assert call.query.keys() - {"method", "format", "nojsoncallback"} <= known
            bare = {key: call.query[key] for key in ("method", "format", "nojsoncallback", "api_key")}
            refusal = json.loads(flickr.receive(Incoming("GET", f"{call.path}?{urlencode(bare)}&url=x", {})).body)
            assert refusal["code"] in {int(error["code"]) for error in methods[name]["errors"]}
    assert len(used) == 9
