import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.platforms.markup import Anchor, read_html, written_links


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("", ""),
        ("a &amp;lt; b &#39;c&#39;", "a &lt; b 'c'"),
        ("<p>a<br>b</p>\n<p>c</p>", "a\nb\n\nc"),
        ("<p>a<br><br><br>b</p>", "a\n\n\nb"),
        ("a<ul><li>b</li><li>c</li></ul>d", "a\n\nb\nc\n\nd"),
        ("a<blockquote><p>b</p></blockquote>c", "a\n\nb\n\nc"),
        ("<p>a<script>b()</script><style>c{}</style></p>", "a"),
        ("<p>a <b>never closed", "a never closed"),
        ("<p>a\0pb</p>", "apb"),
    ],
)
def test_html_becomes_text(markup, text):
    assert read_html(markup)[0] == text


def test_an_anchor_has_its_address_classes_and_whole_text():
    markup = '<a href="https://example.org/?a=1&amp;b" class="x y"><span>exam</span><span>ple</span></a><a>no</a>'
    assert read_html(markup)[1] == [Anchor("https://example.org/?a=1&b", ["x", "y"], "example")]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")))
def test_escaped_text_comes_back_as_it_was(text):
    assert read_html("<p>" + html.escape(text).replace("\n", "<br>") + "</p>") == (text.strip(), [])


@pytest.mark.parametrize(
    ("text", "links"),
    [
        ("See https://example.org/a, or (http://example.org/b).", ["https://example.org/a", "http://example.org/b"]),
        ("(https://example.org/He_(gas))", ["https://example.org/He_(gas)"]),
        ("\u201cwww.example.org/a\u201d", ["http://www.example.org/a"]),
        ("Awww.nice, on the www...", []),
        (
            "詳細\uff08https://example.org/a\uff09と https://example.org/b。次",
            ["https://example.org/a", "https://example.org/b"],
        ),
        ("詳細はhttps://example.org/a、またはwww.example.org。", ["https://example.org/a", "http://www.example.org"]),
        ("👉https://example.org/a👈", ["https://example.org/a"]),
        ("https://example.org/a\u30fbhttps://example.org/b", ["https://example.org/a", "https://example.org/b"]),
        ('"https://example.org/a","https://example.org/b"', ["https://example.org/a", "https://example.org/b"]),
        ("https://example.org/a\u200b: https://example.org/b: c", ["https://example.org/a", "https://example.org/b"]),
        ("https://example.org。メールme@example.com", ["https://example.org"]),
        ("Run setup.py, see README.md, write to me@www.example.org or //example.org", []),
        ("面白いwww.そうだね", []),
    ],
)
def test_links_in_plain_text_leave_their_sentence_behind(text, links):
    assert written_links(text) == links


@pytest.mark.parametrize(
    "url",
    [
        "https://ja.wikipedia.org/wiki/東京",
        "https://ja.wikipedia.org/wiki/レオナルド・ダ・ヴィンチ",
        "https://en.wikipedia.org/wiki/Michelson\u2013Morley_experiment",
        "https://fr.wikipedia.org/wiki/L\u2019Aquila",
        "https://fa.wikipedia.org/wiki/کتاب\u200cخانه",
        "https://my_blog.example.org/?a[]=1&b=%20#c",
        "HTTP://user:password@[::1]:8080/a",
        "https://例え.テスト/",
    ],
)
def test_url_is_not_truncated(url):
    assert written_links(f"See {url}.") == [url]


URLS = st.builds(
    "{}://{}.example{}".format,
    st.sampled_from(["http", "https"]),
    st.text("abz09é東", min_size=1, max_size=8),
    st.lists(st.text("abZ09東京яé_~=&%+", min_size=1, max_size=8).map("/{}".format), max_size=3).map("".join),
)
PREFIXES = st.sampled_from(["", " ", "は", "see", "(", "👉", "\uff08", "「", "\uff1a"])
SUFFIXES = st.sampled_from([*" \n\u3000。、」】»…\u200b👈\uff09\uff0c\uff01\uff1f\uff1b", ". ", ", ", ") ", ": ", '"'])


@given(st.lists(st.tuples(PREFIXES, URLS, SUFFIXES), max_size=5))
def test_urls_are_extracted_exactly_from_surrounding_text(parts):
    text = "次".join(prefix + url + suffix for prefix, url, suffix in parts)
    assert written_links(text) == [url for _, url, _ in parts]


@given(st.lists(st.sampled_from(["http://", "www.", "a.b", *"/()[]'.@:。"]) | st.text(max_size=2)).map("".join))
def test_extracted_url_is_a_substring_without_whitespace(text):
    for url in written_links(text):
        assert url.removeprefix("http://") in text
        assert url.split() == [url]
