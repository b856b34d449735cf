import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.platforms.web.traps import trap, without_session_id

SITE = "https://example.org"
ID = "0123456789abcdef" * 2


@pytest.mark.parametrize(
    ("path", "expected"),
    [(f"/a;jsessionid={ID}?b", "/a?b"), ("/?PHPSESSID=x", "/"), (f"/?a=1&sid={ID}&b=", "/?a=1&b=")],
)
def test_session_ids_go(path, expected):
    assert without_session_id(SITE + path) == SITE + expected


@pytest.mark.parametrize("path", ["/inside", "/sessions?", "/?sid=1234", f"/?newsid={ID}", "/?session_id=keynote"])
def test_other_urls_stay(path):
    url = SITE + path
    assert without_session_id(url) is url


@pytest.mark.parametrize(
    ("page", "link", "anywhere", "at_edge"),
    [
        ("/a/b/a/b/a/b/", "/a/b/a/b/a/b/a/b/", "repeats", "repeats"),
        ("/a/a/", "/a/a/a/", None, "repeats"),
        ("/", "/" + "x" * 3000, "long", "long"),
        ("/?year=2300&month=1", "/?year=2301&month=1", "calendar", "calendar"),
        ("/events/2300/12", "/events/2301/01", "calendar", "calendar"),
        ("/calendar?month=5", "/calendar?month=6", None, "calendar"),
        ("/a", "/a/a", None, None),
        ("/news/2019/12", "/news/2020/01", None, None),
        ("/?page=2300", "/?page=2301", None, None),
        ("/", "/climate/2100/01", None, None),
    ],
    ids=range(10),
)
def test_traps_are_named(page, link, anywhere, at_edge):
    for edge, word in ((False, anywhere), (True, at_edge)):
        name = trap(SITE + page, SITE + link, at_edge=edge)
        assert word in name if word else name is None


@given(st.integers(1, 9999), st.integers(1, 99))
def test_paging_through_a_thread_is_no_trap(thread, page):
    assert trap(f"{SITE}/t/{thread}/{page}", f"{SITE}/t/{thread}/{page + 1}", at_edge=False) is None
