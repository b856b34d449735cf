import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.platforms.web.options import WebOptions
from apicrawler.platforms.web.scope import Scope, seed_url

SEED = "http://a.co.uk/partners"
LINKS = [
    "https://a.co.uk/partners/a",
    "http://a.co.uk/partnership",
    "http://www.a.co.uk/",
    "http://shop.a.co.uk/",
    "http://a.co.uk:81/partners",
    "http://b.co.uk/",
]


def scope(**options):
    return Scope(WebOptions(**options), [SEED, "http://b.co.uk/"])


def test_seeds():
    assert seed_url(" Example.org/a#b ") == "https://example.org/a"
    for host in ("localhost", "127.0.0.1", "[::1]", "example.org:8080"):
        assert seed_url(host) == f"http://{host}/"


@pytest.mark.parametrize("text", ["", "two words", "ftp://a.org", "mailto:a@b.org", "a@b.org", "/path"])
def test_bad_seeds(text):
    with pytest.raises(ValueError, match="expected an http"):
        seed_url(text)


@given(st.from_regex(r"(https?://)?[a-z]{1,5}(:[1-9][0-9])?(/[ -~]{0,9})?", fullmatch=True))
def test_a_seed_is_stable(text):
    assert seed_url(seed_url(text)) == seed_url(text)


@pytest.mark.parametrize(("kind", "n"), [("subtree", 1), ("host", 2), ("domain", 3), ("parent_domain", 4), ("all", 6)])
def test_each_scope_is_wider_than_the_last(kind, n):
    assert scope(scope=kind).followed(SEED, LINKS) == LINKS[:n]


def test_tenants_of_one_service_are_different_sites():
    assert scope(scope="parent_domain").followed("http://a.github.io/", ["http://b.github.io/"]) == []


def test_blocklist_query_and_include():
    links = [f"{SEED}?1", f"{SEED}?2", f"{SEED}/private.html"]
    assert scope(blocklist="/private", preserve_query=False).listed(links) == [SEED]
    assert scope(include="ship").followed(SEED, LINKS) == [LINKS[1]]
    assert not scope(blocklist="/private").allows_redirect(SEED, links[2], from_seed=True)


@pytest.mark.parametrize("kind", ["subtree", "host", "domain", "parent_domain"])
def test_a_seed_may_move_to_its_www_and_https_form(kind):
    rules, moved = scope(scope=kind), "https://www.a.co.uk:8443/partners/"
    assert rules.allows_redirect(SEED, moved, from_seed=True)
    assert rules.followed(moved, [moved + "a"]) == [moved + "a"]
    assert not rules.allows_redirect(SEED, moved, from_seed=False)
    assert not any(rules.allows_redirect(SEED, other, from_seed=True) for other in LINKS[4:])
