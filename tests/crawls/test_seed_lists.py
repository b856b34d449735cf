import csv
import io
import zipfile
from datetime import date

import openpyxl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from apicrawler.crawls.seeds.reading import Choice, read_seeds
from apicrawler.errors import Invalid
from apicrawler.platforms.twitter import targets
from apicrawler.platforms.web.scope import seed_url


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("seeds") / "list"

    def read(content, name="list", check=targets.account, is_search=False, **choice):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_seeds(path, name, Choice(**choice), check, is_search=is_search).targets

    return read


def refusal(read, *arguments, **options):
    with pytest.raises(Invalid) as raised:
        read(*arguments, **options)
    return raised.value.fields


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("name", ["list", "list.txt", "list.csv"])
@pytest.mark.parametrize(
    "content",
    [
        "alice\n@bob",
        "\ufeffalice\r\n\r\n @bob \r\n@ALICE\r\nhttps://x.com/bob\r\n",
        "alice\r@bob\r",
        "username\nalice\nusername\n@bob\n",
        "Accounts to follow, 2027\n\nScreen_Name\nalice\n@bob\n",
        "Election accounts\nalice\n@bob\n",
        '"alice",\n"@bob",\n',
        "# from the desk\n\u201calice\u201d\n'@bob\n",
        'id,Name,Twitter handle\n1,"Smith, Alice",alice\n,,\n2,Bob,@bob\n',
        "Candidates;;\nparty;username;votes\nGreen;alice;1,5\nRed;@bob;2,5\n",
        "sep=;\nusername;note\nalice;a\n@bob;b\n",
        "note\tusername\n\talice\nx, y\t@bob\n",
        workbook(List=[["Candidates"], [], ["Name", "Handle"], ["Alice", "alice"], [], ["Bob", "@bob"]]),
    ],
    ids=lambda content: repr(content)[:30],
)
def test_lists_as_people_make_them(read, content, name):
    assert read(content, name) == ["alice", "@bob"]


@pytest.mark.parametrize(
    ("content", "field", "answer", "expected"),
    [
        ("twitter\nnasa\n", "seed_first_line", {"first_line": 1}, ["twitter", "nasa"]),
        ("account\nnasa\n", "seed_first_line", {"first_line": 2}, ["nasa"]),
        ("Kandidat\n@a\n@b\n@c\n", "seed_first_line", {"first_line": 2}, ["@a", "@b", "@c"]),
        ("id,name\n1,A Smith\n2,B Jones\n", "seed_column", {"column": "ID"}, ["1", "2"]),
        ("alice,green\nbob,red\n", "seed_column", {"column": 1}, ["alice", "bob"]),
        (workbook(A=[["@a"]], B=[["@b"]]), "seed_sheet", {"sheet": "B"}, ["@b"]),
    ],
    ids=range(6),
)
def test_what_is_ambiguous_is_asked(read, content, field, answer, expected):
    assert list(refusal(read, content)) == [field]
    assert read(content, **answer) == expected


def test_commas_in_urls_and_quotes_in_terms_are_kept(read):
    urls = ["https://example.org/@1,2", "example.org/b", "example.org/c"]
    assert read("\n".join(urls), check=seed_url) == urls
    assert "0 if each whole line" in refusal(read, urls[0], check=seed_url)["seed_column"]
    assert read(urls[0], check=seed_url, column=0) == urls[:1]
    assert "more cells" in refusal(read, "\n".join(["url", *urls]), "a.csv", check=seed_url)["seed_list.2"]
    assert read('keyword\n"a OR b"\ndoor handles', check=targets.check_term, is_search=True) == [
        '"a OR b"',
        "door handles",
    ]


@pytest.mark.parametrize("mark", ",;|")
def test_a_tab_in_one_cell_does_not_make_tabs_the_separator(read, mark):
    table = "URL,Title\nhttps://example.org/a,Pasted\ttext\nhttps://example.org/b,Plain\n".replace(",", mark)
    assert read(table, "a.csv", check=seed_url) == ["https://example.org/a", "https://example.org/b"]


def test_tabs_win_over_commas_in_every_row(read):
    table = "https://example.org/1,2\tA note\nhttps://example.org/3,4\t\nhttps://example.org/5,6\t\n"
    assert read(table, check=seed_url, column=1) == [f"https://example.org/{path}" for path in ("1,2", "3,4", "5,6")]


def test_every_unusable_line_is_named(read):
    found = refusal(read, "@al ice\nok\n\nno good\n" + "not one\nfine\n" * 200)
    assert found["seed_list"].startswith("202 unusable line(s): 1, 4, 5, 7, ")
    assert ", 403. " in found["seed_list"]
    assert found["seed_list.4"].startswith("line 4, 'no good': expected an account")


@pytest.mark.parametrize(
    "content",
    ["20\n1.8E+18\n", "20\n1,8E+18\n", "20\n1812345678901230000\n", workbook(A=[[20], [1812345678901234567]])],
    ids=range(4),
)
def test_rounded_ids_are_refused(read, content):
    assert "rounded" in refusal(read, content, "ids.csv", check=targets.post_id)["seed_list.2"]


def test_cells_of_a_workbook(read):
    exact = workbook(A=[[20.0], [123456789012345], ["1812345678901234567"]])
    assert read(exact) == ["20", "123456789012345", "1812345678901234567"]
    found = refusal(read, workbook(A=[["@a"], [date(2027, 3, 1)], [True], ["#NAME?"]]))
    assert list(found) == ["seed_list", "seed_list.2", "seed_list.3", "seed_list.4"]
    assert "never computed" in refusal(read, workbook(A=[["@a"], ["=A1"]]))["seed_list"]


def test_files_that_are_no_lists(read, monkeypatch):
    other = io.BytesIO()
    with zipfile.ZipFile(other, "w") as archive:
        archive.writestr("a.txt", "a")
    assert "no readable xlsx" in refusal(read, other.getvalue())["seed_list"]
    assert "line 2 is not UTF-8" in refusal(read, b"a\n\xe9\n")["seed_list"]
    assert "empty" in refusal(read, "\n \n")["seed_list"]
    assert "no target" in refusal(read, "username\n")["seed_list"]
    monkeypatch.setattr("apicrawler.crawls.seeds.tables._MOST_UNPACKED", 100)
    assert "unpacks to over" in refusal(read, workbook(A=[["@a"]]))["seed_list"]


@given(
    st.lists(st.tuples(st.from_regex(r"@[a-z]{1,9}", fullmatch=True), st.text('ab ,;"\né')), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
)
@example([("@a", "\n;\n;"), ("@b", ";\n;")], "\t")
def test_a_named_column_survives_whatever_is_beside_it(read, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("username", "note"), *rows])
    assert read(text.getvalue(), "a.csv") == list(dict.fromkeys(name for name, _ in rows))


@pytest.mark.parametrize(
    ("padding", "most", "named"), [(" ", 2**20 - 2, "1,048,576 characters"), (",", 2**14 - 1, "16,384 columns")]
)
def test_a_line_has_a_limit(read, padding, most, named):
    assert read(f"@a{padding * most}\n", column=0 if padding == " " else 1) == ["@a"]
    assert named in refusal(read, f"@a{padding * (most + 1)}\n", column=1)["seed_list"]
