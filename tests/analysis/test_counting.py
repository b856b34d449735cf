import csv
import io
import re
import zipfile

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler import eighty
from apicrawler.analysis.base import Document
from apicrawler.analysis.counting import Question, count_all
from apicrawler.analysis.expressions import compile_expression
from apicrawler.analysis.keywords import Keywords
from apicrawler.crawls.results.findings import post_subject
from apicrawler.model import Post
from apicrawler.outputs.rows import APP_RESULTS, cell
from apicrawler.outputs.zips import Zips, zips_in


def cells(method, items, text, result_type="count_array", charset="utf-8"):
    document = Document(
        text.encode(charset), "http://a.test/", {"content-type": f"text/html; charset={charset}"}, "", 0
    )
    return count_all((msgspec.msgpack.encode(Question(method, items, result_type)), [document]))[0].result.decode()


@pytest.mark.parametrize(
    ("keyword", "html", "count"),
    [
        ("straße", "STRASSE", 1),
        ("οδός", "ΟΔΌΣ", 1),
        ("выборы", "ВЫБОРЫ", 1),
        ("istanbul ılık", "İSTANBUL ILIK", 1),
        ("élection", "E\u0301LECTION &eacute;lec&shy;tion", 2),
        ("vote by mail", "vote&nbsp;by\n  <i>m</i>ail", 1),
        (
            "ballot",
            "<p>bal</p><p>lot</p><a title=ballot></a><!--ballot--><div hidden><style>ballot</style>ballot</div>",
            0,
        ),
        ("ballot", "bal<BR/>lot bal</Div>lot bal<H2 id=a>lot bal<P>lot bal<B>lot bal<path>lot", 2),
        (" art ", "art art party", 2),
        ("a.c", "abc a.c", 1),
        pytest.param("\u00e9", "a" + "\u0301\u0316" * 100_000 + " e\u0301", 1, id="a pile of accents"),
    ],
)
def test_keywords_are_counted_as_a_reader_sees_them(keyword, html, count):
    assert cells("keywords", [keyword], html).split(",")[2] == str(count)


@given(st.lists(st.text("ab", min_size=1, max_size=3), min_size=1), st.text("ab"))
def test_each_keyword_is_counted_as_if_it_were_alone(keywords, text):
    counts = Keywords(keywords).count(text, is_html=False)
    assert [counts.get(column, 0) for column in range(len(keywords))] == list(map(text.count, keywords))


def test_a_list_too_long_for_a_dfa_counts_the_same():
    keywords = [f"word {number} of the list" for number in range(10_000)]
    assert Keywords(keywords).count("Word 7 of\nthe list", is_html=False) == {7: 1}


def test_the_three_result_types():
    kinds = ("unique_total", "boolean_array", "count_array")
    found = [cells("regex", ["x", "é", "<b>", "y*"], "<b>éé", kind, "latin-1") for kind in kinds]
    assert found == ["2,3", "2,3,0,1,1,0", "2,3,0,2,1,0"]


@pytest.mark.parametrize(
    "pattern",
    r"\w+ \W+ \d+ \D \s \S+ [\w-]+ [^\W\d]+ [\s\S] [^\S\n] [\D3]+ \\w []\w]+ [^]\s]+ (?i)É\w".split(),  # noqa: SIM905
)
@given(st.text("aé_Я٣3 \u00a0\n-]\\w€🗳\U000e0fff"))
def test_classes_mean_what_they_do_in_python(pattern, text):
    assert [found.decode() for found in compile_expression(pattern).findall(text.encode())] == re.findall(pattern, text)


@pytest.mark.parametrize(("pattern", "reason"), [("(?=a)", "look-around"), (r"a\b", "accented"), (r"\Ba", "accented")])
def test_what_cannot_be_right_is_refused(pattern, reason):
    with pytest.raises(ValueError, match=reason):
        compile_expression(pattern)


@given(st.text(min_size=1) | st.text('=+-@ \t\r\n,;"a', min_size=1))
def test_a_cell_stays_one_cell_and_no_formula(text):
    for delimiter in ",;":
        ((read,),) = csv.reader(io.StringIO(cell(text).decode()), delimiter=delimiter)
        assert not read.lstrip().startswith(("=", "+", "-", "@"))


def test_chunks_are_split_between_rows_and_replace_earlier_ones(tmp_path):
    results = [(f"http://a.test/é{number}", bytes([number]) * 30) for number in range(9)]
    for max_bytes, chunks in ((70, 9), (200, 3)):
        with Zips(tmp_path, 1, APP_RESULTS, max_bytes) as zips:
            for result in results:
                zips.add(eighty.record(*result))
        paths = [tmp_path / entry["name"] for entry in zips_in(tmp_path)]
        assert len(paths) == chunks
        assert [result for path in paths for result in eighty.read_results(path)] == results
        assert all(zipfile.ZipFile(path).infolist()[0].file_size <= max_bytes for path in paths)


def test_the_bytes_of_an_80_file():
    content = b"\x6b\xba\x01\x0d\1\0\0\0" + b"\1\0\0\0u\2\0\0\0ab"
    assert list(eighty.read_results(io.BytesIO(content))) == [("u", b"ab")]
    for damaged in (content[:-1], content[:10], content[1:]):
        with pytest.raises(ValueError, match=r"\.80"):
            list(eighty.read_results(io.BytesIO(damaged)))


@pytest.mark.parametrize(("text", "expected"), [("A gas", b"Helium\n\nA gas"), ("Helium, a gas", b"Helium, a gas")])
def test_post_document_includes_title_once(text, expected):
    post = Post("1", "urn:test:1", "https://example.org/1", text=text, title="Helium")
    assert post_subject(post).load().content == expected
