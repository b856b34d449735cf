"""A dataset as an xlsx workbook. It is written directly, since openpyxl would keep whole sheets in named files."""

import re
import zipfile
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain, islice
from typing import IO
from xml.sax.saxutils import escape

from apicrawler.archive.export.entries import Entry
from apicrawler.archive.export.rows import COLUMNS, Value, joined, values_of

MOST_ROWS = 1_048_575  # below the header
LONGEST_CELL = 32_767  # in UTF-16
CONTINUED = " [continued at the end of this row]"
_PIECE = 16_000  # characters, which fit even if each takes two units
_LARGEST_SHEET = 1_500_000_000  # bytes; not every spreadsheet reads a zip member of over 2 GiB
_DAY_ZERO, _FIRST_DAY = datetime(1899, 12, 30, tzinfo=UTC), datetime(1900, 3, 1, tzinfo=UTC)
# What XML cannot hold is written as _xHHHH_, and so is the first character of text that looks like that.
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

_SCHEMAS = "http://schemas.openxmlformats.org"
_MAIN = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main"'
_RELATION = f"{_SCHEMAS}/officeDocument/2006/relationships"
_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml"
# Style 1 is a date. Style 2 is text, which stays text when someone edits the cell.
_STYLES = (
    f'<styleSheet {_MAIN}><numFmts><numFmt numFmtId="164" formatCode="yyyy-mm-dd hh:mm:ss"/></numFmts>'
    '<fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>'
    "<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>"
    '<cellXfs><xf/><xf numFmtId="164" applyNumberFormat="1"/><xf numFmtId="49" applyNumberFormat="1"/></cellXfs>'
    '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)


def write_xlsx(entries: Iterable[Entry], file: IO[bytes]) -> list[str]:
    long_rows = sheets = 0

    def lines() -> Iterator[bytes]:
        nonlocal long_rows
        for entry in entries:
            values = fitted(values_of(entry))
            long_rows += len(values) > len(COLUMNS)
            yield _row(values)

    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        rest, ahead = lines(), list[bytes]()
        while not sheets or (ahead := list(islice(rest, 1))):
            sheets += 1
            with book.open(f"xl/sheet{sheets}.xml", "w") as sheet:
                _fill(sheet, chain(ahead, rest))
        for name, content in _frame(range(1, sheets + 1)).items():
            book.writestr(name, content)
    notes = [f"The rows do not fit on one sheet, so there are {sheets}."] if sheets > 1 else []
    if long_rows:
        notes.append(f"{long_rows:,} row(s) have a text too long for one cell. It goes on after the last column.")
    return notes


def fitted(values: list[Value]) -> list[Value]:
    """The rest of a long text follows the last column: the name of its own column, and then its pieces."""
    cells: list[Value] = []
    rest: list[Value] = []
    for name, value in zip(COLUMNS, values, strict=True):
        if isinstance(value, list):
            value = joined(value)
        if isinstance(value, str) and len(value) > _PIECE and len(value.encode("utf-16-le")) > 2 * LONGEST_CELL:
            rest += [f"{name}, continued:", *(value[at : at + _PIECE] for at in range(_PIECE, len(value), _PIECE))]
            value = value[:_PIECE] + CONTINUED
        cells.append(value)
    return cells + rest


def _fill(sheet: IO[bytes], rows: Iterable[bytes]) -> None:
    widths = f'<cols><col min="1" max="{len(COLUMNS)}" width="22" customWidth="1"/></cols>'
    size = sheet.write(f"<worksheet {_MAIN}>{widths}<sheetData>".encode() + _row(COLUMNS))
    for row in islice(rows, MOST_ROWS):
        if (size := size + sheet.write(row)) > _LARGEST_SHEET:
            break
    sheet.write(b"</sheetData></worksheet>")


def _row(values: Iterable[Value]) -> bytes:
    return f"<row>{''.join(map(_cell, values))}</row>".encode()


def _cell(value: Value) -> str:
    if value is None or value == "":
        return "<c/>"
    if isinstance(value, int):
        return f"<c><v>{value}</v></c>"
    if isinstance(value, datetime) and value >= _FIRST_DAY:
        return f'<c s="1"><v>{(value - _DAY_ZERO) / timedelta(days=1)}</v></c>'
    text = escape(_UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value)), {"\r": "&#13;"})
    return f'<c s="2" t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'


def _frame(sheets: range) -> dict[str, str]:
    """The parts that tie the sheets together."""
    parts = {"styles": "styles"} | {f"sheet{number}": "worksheet" for number in sheets}
    types = "".join(
        f'<Override PartName="/xl/{name}.xml" ContentType="{_TYPE}.{kind}+xml"/>'
        for name, kind in (parts | {"workbook": "sheet.main"}).items()
    )
    listed = "".join(f'<sheet name="Part {n} of {len(sheets)}" sheetId="{n}" r:id="sheet{n}"/>' for n in sheets)
    return {
        "[Content_Types].xml": f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
        f'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>{types}</Types>',
        "_rels/.rels": _relations({"workbook": "officeDocument"}, "xl/"),
        "xl/_rels/workbook.xml.rels": _relations(parts, ""),
        "xl/workbook.xml": f'<workbook {_MAIN} xmlns:r="{_RELATION}"><sheets>{listed}</sheets></workbook>',
        "xl/styles.xml": _STYLES,
    }


def _relations(parts: dict[str, str], folder: str) -> str:
    listed = "".join(
        f'<Relationship Id="{name}" Type="{_RELATION}/{kind}" Target="{folder}{name}.xml"/>'
        for name, kind in parts.items()
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{listed}</Relationships>'
