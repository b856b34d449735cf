"""A wrong clock, ours or a server's, leaves nothing in a crawl's memory that would make it pass over posts."""

from email.utils import formatdate

import pytest

from apicrawler.config import Settings
from apicrawler.dates import DAY, iso
from apicrawler.platforms.registry import Registry
from apicrawler.platforms.replies import read_page
from tests.support.strategies import NOW, reply, start

PLATFORMS = Registry(Settings())
TOMORROW = NOW + DAY


def answered(body, *, ours, theirs):
    return reply(body, time=ours, date=formatdate(theirs, usegmt=True))


@pytest.mark.parametrize(
    ("name", "strategy", "target", "body"),
    [
        ("facebook", "timeline", "4", {"data": [{"id": "4_1", "created_time": iso(TOMORROW)}]}),
        (
            "flickr",
            "comments",
            "1234",
            {"stat": "ok", "comments": {"comment": [{"id": "1", "datecreate": int(TOMORROW)}]}},
        ),
    ],
)
def test_a_post_from_the_future_moves_no_mark_there_while_our_clock_is_ahead(name, strategy, target, body):
    platform, ahead = PLATFORMS[name], NOW + 3 * DAY
    [request] = start(platform, strategy, target, now=ahead, memory={"page:4": "4"}).follow
    page = read_page(platform, strategy, request.but(step=strategy), answered(body, ours=ahead, theirs=NOW))
    assert list(page.marks.values()) == [NOW]


def test_one_reply_with_a_wrong_date_is_not_believed_for_good():
    bluesky, memory = PLATFORMS["bluesky"], {}
    for ours, theirs in [(NOW, NOW + 9000 * DAY), (NOW + 900, NOW + 900), (NOW + 1800, NOW + 1800)]:
        [request] = start(bluesky, "search", "a", now=ours, memory=memory).follow
        memory |= read_page(bluesky, "search", request, answered({"posts": []}, ours=ours, theirs=theirs)).learned
    assert request.params["until"] < iso(NOW + 1802)
