"""Targets and terms as people paste them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.platforms.twitter.targets import account, check_term, post_id, search_query

SITES = st.sampled_from(["https://x.com", "x.com", "http://www.twitter.com/#!", "https://mobile.Twitter.com"])
TAILS = st.sampled_from(["", "/", "?s=20&t=a", "/photo/1", "#m"])


@given(SITES, st.from_regex(r"[A-Za-z0-9_]{1,14}_", fullmatch=True), st.integers(1, 2**63 - 1).map(str), TAILS)
def test_every_form_gives_the_same_target(site, name, number, tail):
    for form in (name, f"@{name}", f"{site}/{name}{tail}", f"{site}/intent/follow?screen_name={name}"):
        assert account(form) == ("name", name.lower())
    for form in (number, f"id:{number}", f"{site}/i/user/{number}{tail}", f"{site}/intent/user?user_id={number}&a"):
        assert account(form) == ("id", number)
    for form in (number, f"{site}/{name}/status/{number}{tail}", f"{site}/i/web/status/{number}"):
        assert post_id(form) == number


def test_a_handle_of_digits_needs_its_at_sign():
    assert account("@12") == account("x.com/12") == ("name", "12")


@pytest.mark.parametrize("read", [account, post_id])
@pytest.mark.parametrize(
    "target", ["", "AC/DC", "12/03/2020", "a,b", "١٢", "9" * 19, "x.com/i/lists/1", "x.com/settings", "example.org/a"]
)
def test_other_things_are_refused(read, target):
    with pytest.raises(ValueError, match="expected"):
        read(target)


@pytest.mark.parametrize(
    ("terms", "query"),
    [
        (["helium", "noble gas"], 'helium "noble gas"'),
        (["neon OR argon", "lang:en"], "(neon OR argon) lang:en"),
        (["from:a -is:retweet"], "from:a -is:retweet"),
        (["a", "OR", "b"], 'a "OR" b'),
    ],
)
def test_all_terms_must_match(terms, query):
    assert search_query(terms) == query


@pytest.mark.parametrize("term", ['"open', "a) OR (b", "(a"])
def test_a_term_cannot_reach_into_its_neighbours(term):
    with pytest.raises(ValueError, match="balanced"):
        check_term(term)
