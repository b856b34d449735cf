"""Strangers' text in a CSV cell and under pseudonyms."""

import csv
import io
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.archive.export.pseudonyms import _MARKED, Pseudonyms, _marked
from apicrawler.archive.export.tables import csv_cell
from apicrawler.model import Account


@given(st.text(st.sampled_from("=+-@\"',; \t\r\n\x00a1é")))
def test_text_is_one_cell_and_no_formula(text):
    [[cell, last]] = csv.reader(io.StringIO(f"{csv_cell(text)},end\r\n", newline=""))
    assert last == "end"
    assert not cell.lstrip().startswith(tuple("=+-@"))
    assert text.replace("\x00", "\\x00") in (cell, cell[1:])


PIECES = [*" \n\u00a0./@\uff20:(a", "https://", "x.com", "did:plc", "UC", "b" * 22]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_the_quick_search_misses_no_link_handle_or_id(text):
    assert [found.span() for found in _marked(text)] == [found.span() for found in _MARKED.finditer(text)]


@pytest.fixture
def pseudonyms():
    with closing(Pseudonyms(b"key")) as pseudonyms:
        pseudonyms.learn(Account("424242", "urn:a", handle="known_one@example.org", name="Zoë Example"))
        pseudonyms.learn(Account("434343", "urn:b", name="田中太郎"))
        pseudonyms.learn(Account("444444", "urn:c", name="김철수"))
        yield pseudonyms


@pytest.mark.parametrize(
    "text",
    [
        "RT @other: hi",
        ".@other.bsky.social",
        "こんにちは@other",
        "@name@other.example",
        "other@example.org",
        "at://did:plc:other/app.bsky.feed.post/1",
        "see twitter.com/other.",
        "https://example.org/%40other/1",
        "https://example.org/?to=https%3A%2F%2Fx.com%2Fother",
        "https://known-one.example.org/",
        "https://example.org/?id=424242",
        "ZOË  EXAMPLE's #known_one",
        "#ZoëExample",
        "今日はknown_oneさんと",
        "今日は田中太郎さんと",
        "김철수는 학생이다",
    ],
)
def test_a_name_is_hidden(pseudonyms, text):
    hidden = pseudonyms.text(text).lower()
    assert [name for name in ("other", "known", "zoë", "424242", "田中", "철수") if name in hidden] == []


def test_the_rest_stays(pseudonyms):
    text = "A known example, 4242 @ noon: https://example.org/news/1?a=b. 田中さん"
    assert pseudonyms.text(text) == text
