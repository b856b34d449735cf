import html
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.platforms.markup import read_html
from apicrawler.tags import visible_text


@pytest.mark.parametrize(
    ("markup", "words"),
    [
        ("a<div hidden><div>x</div>x</p>x</div>b", "a b"),
        ("<p hidden>x<b>x</b><br>x<p>a", "a"),
        ("<ul><li hidden>x<ul><li>x</ul>x<li>a<li hidden>x</ul>b", "a b"),
        ("<div><span hidden>x</div>a", "a"),
        ("<input hidden>a <path hidden/>b <i aria-hidden=true title='>'>c", "a b c"),
        ("<noscript><p>x</noscript>a<script>'<p>x'</script><!-- <p>x -->b", "ab"),
        ("Ger&aumlte < 3 <a href='never closed", "Geräte < 3"),
    ],
)
def test_only_what_a_reader_sees_is_text(markup, words):
    assert visible_text(markup).split() == words.split()


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")))
def test_escaped_text_comes_back(text):
    assert visible_text(f"<b>{html.escape(text)}</b>") == text


@pytest.mark.parametrize("read", [visible_text, lambda markup: read_html(markup)[0]])
def test_tags_that_are_never_closed_take_little_memory(read):
    markup = "<p>" + "".join(f"<b id={number}>" for number in range(1000)) + "<p>x" * 1000 + "&#" + "9" * 5000
    tracemalloc.start()
    try:
        assert read(markup).count("x") == 1000
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()
