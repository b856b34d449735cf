"""Turns a text, CSV or xlsx file into numbered rows of cells."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from apicrawler.errors import Invalid, suggestion

#: Its line number and its cells. Blank rows are left out.
Row = tuple[int, list[str]]

SAMPLE = 200
ROUNDED = re.compile(r"\d(?:[.,]\d+)?[Ee]\+\d+|\d{16,}[.,]0+")
_QUOTED = re.compile(r'"[^"]*"')
_UNDECODED = re.compile("[\udc80-\udcff]").search
_MOST_UNPACKED = 512 * 2**20
_LONGEST_LINE = 2**20
_LAST_ROW, _LAST_COLUMN = 2**20, 2**14  # as in a spreadsheet
_UNCOMPUTED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


class NoText(str):
    """A date, a fraction or a truth value in a workbook. What was typed there is lost."""


class Table:
    def __init__(self, path: Path, name: str, sheet: str | None, *, whole_lines: bool) -> None:
        with path.open("rb") as file:
            is_zip = file.read(4) == b"PK\x03\x04"
        #: Whether the file says that it has cells. In plain text, a comma or a quote may be part of a target.
        self.has_cells = not whole_lines and name.lower().endswith((".csv", ".tsv"))
        #: Whether a cell ends at a mark that a URL may hold too.
        self.may_cut_cells = False
        if is_zip:
            self.rows, self.has_cells = _workbook_rows(path.read_bytes(), sheet), True
        elif sheet is not None:
            raise Invalid({"seed_sheet": "is for xlsx files, and this list is text"})
        else:
            _check_text(path)
            delimiter = None if whole_lines else _delimiter(path, is_csv=self.has_cells)
            self.rows = _csv_rows(path, delimiter) if delimiter else _whole_lines(path)
            self.may_cut_cells = delimiter not in (None, "\t")


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        yield from iter(partial(file.readline, _LONGEST_LINE + 1), "")


def _check_text(path: Path) -> None:
    for number, line in enumerate(_lines(path), 1):
        if len(line) > _LONGEST_LINE and not line.endswith("\n"):
            problem = f"line {number} is longer than {_LONGEST_LINE:,} characters"
            raise Invalid({"seed_list": f"{problem}; put each target on a line of its own"})
        if "\0" in line or (not line.isascii() and _UNDECODED(line)):
            advice = 'save the file as UTF-8 ("CSV UTF-8") or as xlsx'
            raise Invalid({"seed_list": f"line {number} is not UTF-8 text; {advice}"})


def _whole_lines(path: Path) -> Iterator[Row]:
    for number, line in enumerate(_lines(path), 1):
        if cell := line.strip():
            yield number, [cell]


def _delimiter(path: Path, *, is_csv: bool) -> str | None:
    """None for one target a line."""
    if stated := re.match(r'"?sep=([,;|\t])"?\s', next(_lines(path), "")):
        return stated[1]
    raw = islice((line for line in _lines(path) if line.strip() and line[:2] != "# "), SAMPLE)
    unquoted = _QUOTED.sub("q", "".join(raw)).removesuffix("\n")  # as one text, since a cell may span lines
    lines = [re.sub(r"^\s*\d,\d+E\+\d+\s*$", "", line).strip(" ") for line in unquoted.split("\n")]
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;,|"}
    commonest = max(";,|", key=counts.__getitem__)
    is_common = {mark: count * 2 > len(lines) for mark, count in counts.items()}
    # No target holds a tab, but another cell may: a few tabs lose to a mark that most lines have.
    if any("\t" in line.strip() for line in lines) and (is_common["\t"] or not is_common[commonest]):
        return "\t"
    if is_common[commonest]:
        return commonest
    if is_csv:
        return "," if counts[","] else "\t"
    return None


def _csv_rows(path: Path, delimiter: str) -> Iterator[Row]:
    reader, number = csv.reader(_lines(path), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for row in reader:
            if len(row) > _LAST_COLUMN:
                problem = f"line {number} has more than {_LAST_COLUMN:,} columns"
                raise Invalid({"seed_list": f"{problem}; put each target on a line of its own"})
            cells = [cell.strip() for cell in row]
            if any(cells) and not (number == 1 and cells[0].startswith("sep=")):
                yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise Invalid({"seed_list": f"line {number} is not CSV ({error}); is a quote left open?"}) from None


def _workbook_rows(content: bytes, wanted: str | None) -> Iterator[Row]:
    import openpyxl

    try:
        _check_archive(content)
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        sheets = {sheet.title: sheet for sheet in book.worksheets if next(_sheet_rows(sheet), None)}
        if wanted is not None and wanted not in sheets:
            raise Invalid({"seed_sheet": f"no sheet with content has that name; {suggestion(wanted, sheets)}"})
        if wanted is None and len(sheets) > 1:
            raise Invalid({"seed_sheet": f"the workbook has several sheets; name one of {', '.join(sheets)} (--sheet)"})
        for name, sheet in sheets.items():
            if wanted in (None, name):
                yield from _sheet_rows(sheet)
    except Invalid:
        raise
    except Exception as error:  # openpyxl has no one class for a damaged file
        raise Invalid({"seed_list": f"is a zip file, but no readable xlsx workbook ({error!s:.100})"}) from None


def _check_archive(content: bytes) -> None:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > _MOST_UNPACKED:
        raise Invalid({"seed_list": f"the workbook unpacks to over {_MOST_UNPACKED >> 20} MiB; save the column as CSV"})
    for member in archive.infolist():
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("it is compressed in a way that xlsx does not allow")
        if member.filename.startswith("xl/worksheets/") and _has_uncomputed_formula(archive.read(member)):
            raise Invalid({"seed_list": "it has formulas that were never computed; save it from a spreadsheet program"})


def _has_uncomputed_formula(sheet: bytes) -> bool:
    """Such a cell would be read as blank. A formula that gave the empty string is marked as a string."""
    return any(b't="str"' not in before.rpartition(b"<c ")[2] for before in _UNCOMPUTED.split(sheet)[:-1])


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state a size that is too small
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _LAST_ROW:
            raise ValueError(f"it has more than {_LAST_ROW:,} rows")
        if any(cells := [_cell(value) for value in values]):
            yield number, cells


def _cell(value: object) -> str:
    if value is None or isinstance(value, str):
        return (value or "").strip()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) >= 10**15:  # a spreadsheet keeps 15 digits
            return f"{value:.14E}"
        if value == int(value):
            return str(int(value))
    return NoText(value)
