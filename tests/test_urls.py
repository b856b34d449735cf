import can_ada
import pyoxigraph
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.urls import clean_url, origin

PIECES = [*"/?#%@:[]<>\"{}|\\^` \t\n\0.aZ9é'", "..", "%2e", "%zz", "%41", "//", "\ud800", "\U0001f600"]
HOSTS = [
    "example.org",
    "EXAMPLE.org:443",
    "u:p@example.org:81",
    "bücher.example",
    "0x7f.1",
    "[::1]",
    "a_b.example",
    "a{b",
    "",
]
links = st.builds(
    "{}://{}{}".format,
    st.sampled_from(["http", "https", "HTTP"]),
    st.sampled_from(HOSTS),
    st.lists(st.sampled_from(PIECES), max_size=10).map(lambda pieces: "/" + "".join(pieces)),
)


@given(links)
def test_a_cleaned_link_is_one_word_a_valid_iri_and_what_a_browser_would_ask_for(link):
    if (url := clean_url(link)) is not None:
        assert url.isascii() and url.isprintable() and " " not in url
        assert pyoxigraph.NamedNode(url).value == url
        assert clean_url(url) == url == can_ada.parse(url).href


@pytest.mark.parametrize(
    "link", ["", "example.org", "mailto:a@example.org", "data:,x", "http://", "https://example.org/" + "a" * 9000]
)
def test_what_is_no_web_address_is_dropped(link):
    assert clean_url(link) is None


def test_a_password_is_dropped_and_a_numeric_host_is_spelt_out():
    assert clean_url("https://user:secret@example.org/a/../b") == "https://example.org/b"
    assert clean_url("http://2130706433/") == "http://127.0.0.1/"


def test_a_server_may_be_a_bare_name_or_a_url():
    assert origin("Example.ORG") == origin("https://example.org:443/@name") == "https://example.org"
    assert origin("http://a") == "http://a"
    with pytest.raises(ValueError, match="expected a server"):
        origin("ftp://example.org")


@pytest.mark.parametrize("ending", [".example/", ".example:8080/"])
def test_a_host_longer_than_any_in_the_dns_is_refused(ending):
    assert clean_url(longest := "http://" + "a" * 245 + ending) == longest
    assert clean_url("http://" + "a" * 3000 + ending) is None
