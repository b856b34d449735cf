"""Real replies, and targets as people paste them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.config import FlickrSettings
from apicrawler.demo.simulator import Answer
from apicrawler.platforms.flickr import Flickr, targets
from tests.support.archive import Archive
from tests.support.daemons import gaps_of
from tests.support.reference import recorded_json, recording
from tests.support.strategies import reply, start

FLICKR = Flickr(FlickrSettings(api_key="the-api-key"))
RECORDINGS = {
    "flickr.photos.search": "photos_search",
    "flickr.people.findByUsername": "people_findByUsername",
    "flickr.people.getInfo": "people_getInfo",
    "flickr.photos.getInfo": "photos_getInfo",
    "flickr.photos.comments.getList": "photos_comments_getList",
    "flickr.people.getPublicPhotos": "people_getPublicPhotos_page{page}",
    "flickr.groups.pools.getPhotos": "people_getPublicPhotos_page{page}",
}


@pytest.mark.parametrize(
    ("strategy", "target", "items"),
    [
        ("search", "church", 30),
        ("timeline", "justin.littman", 12),
        ("group", "1@N20", 12),
        ("users", "justin.littman", 1),
        ("posts", "16609036938", 1),
        ("comments", "16609036938", 2),
    ],
)
def test_recordings_become_checked_files(api, flickr, strategy, target, items):
    bodies = {
        name: recording("flickr", name) for r in RECORDINGS.values() for name in (r.format(page=1), r.format(page=2))
    }
    flickr.intercept = lambda call: Answer(bodies[RECORDINGS[call.query["method"]].format(**call.query)])
    crawl = api.run("flickr", strategy, target)
    Archive(crawl).check(thoroughly=strategy == "search")
    assert (crawl["statistics"]["total_items"], gaps_of(crawl)) == (items, [])


def test_a_photo_has_its_whole_link_and_largest_image_and_an_odd_one_costs_only_itself():
    body = recorded_json("flickr", "photos_search")
    body["photos"]["photo"][1] = {"id": None}
    [request] = start(FLICKR, "search", "church").follow
    page = FLICKR.strategies["search"].parse(request, reply(body))
    photo = page.items[0]
    assert photo.url == "https://www.flickr.com/photos/7478087@N06/49514337848/"
    assert (photo.created.timestamp(), photo.author.handle, photo.counts) == (1581319011, "markustrois", {"views": 9})
    assert photo.links[0].endswith("!8i6656")
    assert photo.media[0].endswith("_b.jpg")
    assert "<a" not in photo.text
    assert (len(page.items), [gap.reason for gap in page.gaps]) == (29, ["malformed_item"])


@pytest.mark.parametrize(
    ("read", "target", "expected"),
    [
        (targets.account, "131866249@N02", ("id", "131866249@N02")),
        (targets.account, "https://www.flickr.com/people/131866249%40N02/", ("id", "131866249@N02")),
        (targets.account, "flickr.com/photos/Name/albums", ("url", "https://www.flickr.com/photos/name/")),
        (targets.account, "@if winter ends", ("username", "if winter ends")),
        (targets.group, "https://www.flickr.com/groups/34427469792@N01/pool/", ("id", "34427469792@N01")),
        (targets.group, "central", ("url", "https://www.flickr.com/groups/central/")),
        (targets.photo_id, "https://www.flickr.com/photos/a_b/123/in/pool-c/", "123"),
        (targets.photo_id, "https://live.staticflickr.com/65535/495_bbdbb5f761_b.jpg", "495"),
        (targets.photo_id, "https://flic.kr/p/21", "58"),
        (targets.search_params, ["#a", "#b"], {"tags": "a,b", "tag_mode": "all"}),
        (targets.search_params, ["noble gas", "#neon"], {"text": '"noble gas" neon'}),
    ],
)
def test_targets_as_people_paste_them(read, target, expected):
    assert read(target) == expected


@pytest.mark.parametrize("read", [targets.account, targets.group, targets.photo_id])
@pytest.mark.parametrize("target", ["", "https://example.org/photos/a/1", "https://www.flickr.com/photos/tags/1"])
def test_other_addresses_are_refused(read, target):
    with pytest.raises(ValueError, match="expected"):
        read(target)


@given(st.integers(1, 10**12), st.sampled_from(["/", "?", "#"]), st.text(st.characters(exclude_characters="\n")))
def test_nothing_after_a_photos_address_changes_its_id(number, separator, rest):
    assert targets.photo_id(f"https://flickr.com/photos/name/{number}{separator}{rest}") == str(number)
