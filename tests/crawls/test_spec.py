import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.config import Settings
from apicrawler.crawls.spec import CrawlSpec, check_crawls
from apicrawler.dates import parse_date
from apicrawler.errors import Invalid
from apicrawler.platforms.registry import Registry

NOW = parse_date("2027-01-01")
PLATFORMS = Registry(Settings(platforms={"twitter": {"bearer_token": "a-token-for-tests"}}))


def check(**fields):
    return check_crawls({"platform": "twitter", "strategy": "search", "parameters": ["a"]} | fields, PLATFORMS, NOW)[0]


def bad_fields(**fields):
    with pytest.raises(Invalid) as caught:
        check(**fields)
    return caught.value.fields


def test_defaults():
    spec = check()
    assert (spec.campaign_id, spec.timezone, spec.max_items, spec.end_date) == ("default", "UTC", 1000, None)
    assert check(max_items=0).max_items == check(platform="mastodon", strategy="hashtag").max_items == 0


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2027-03-01_08:00:00", "2027-03-01T07:00"),
        ("2027-07-01T08:00", "2027-07-01T06:00"),
        ("2027-03-01 08:00z", "2027-03-01T08:00"),
        ("20270301T0800-0500", "2027-03-01T13:00"),
        ("2027-03-01", "2027-02-28T23:00"),
        ("2027-10-31T02:30", "2027-10-31T00:30"),
        ("2012-09-20_14:26:16", "2027-01-01T00:00"),
        ("None", "2027-01-01T00:00"),
    ],
)
def test_start_dates(written, meant):
    assert check(start_date=written, timezone="europe/paris").start_date == f"{meant}:00+00:00"


@pytest.mark.parametrize("bad", ["tomorrow", "2027-02-30", "2027-03-01+01:00", "9999-12-31", "0001-01-01", 20270301])
def test_bad_dates(bad):
    assert set(bad_fields(start_date=bad)) == {"start_date"}


def test_an_end_comes_after_the_start_and_after_now():
    assert "after start_date" in bad_fields(start_date="2027-03-02", end_date="2027-03-01")["end_date"]
    assert "in the past" in bad_fields(end_date="2026-12-31")["end_date"]
    assert set(bad_fields(options={"since": "2020-02-01", "until": "2020-01-01"})) == {"options.until"}


def test_every_bad_field_is_named_at_once():
    bad = {"id": True, "period": 0, "timezone": "../x", "max_items": -1, "end_date": 5, "parameters": [], "perod": 1}
    found = bad_fields(**bad, options={"full_archiv": True})
    assert set(found) == {*bad, "options.full_archiv"}
    assert '"period"' in found["perod"] and '"twitter"' in bad_fields(platform="twiter")["platform"]


def test_odd_keys_hide_no_other_problem():
    found = bad_fields(**{"\ud800": 1}, period="x", options={"\udfff": 1})
    assert set(found) == {"\\ud800", "period", "options.\\udfff"}
    many = {f"key{number}": 1 for number in range(101)}
    assert (set(bad_fields(**many)), set(bad_fields(options=many))) == ({"crawl"}, {"options"})


TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\ud800\0"), max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


@given(st.dictionaries(st.sampled_from(list(CrawlSpec.model_fields)) | TEXT, JSON, max_size=3))
def test_any_json_is_either_refused_or_can_be_stored(fields):
    try:
        spec = check(**fields)
    except Invalid as error:
        assert error.fields
    else:
        assert repr(dict(spec)).encode() and "\\ud800" not in repr(dict(spec))
