"""The rows of result files. They are committed with their page, like any output, and zipped when the spider ends."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from isal import igzip

from apicrawler import eighty
from apicrawler.logs import printable
from apicrawler.outputs.base import Source

_NEEDS_QUOTES = re.compile(r'[,;"\s]').search  # in much of Europe a spreadsheet splits at semicolons
#: What a spreadsheet would run.
is_formula = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]").match
# Begins the row of a URL that a resume may try again. Its later row then takes this one's place.
_PROVISIONAL = b"\0"


@dataclass(frozen=True)
class Rows:
    """One kind of row."""

    name: str
    #: As the listing of results has it.
    type: str
    extension: str
    header: bytes = b""

    @property
    def ending(self) -> str:
        return f".{self.name}.rows.gz"

    def opening(self, source: Source, file_name: str) -> bytes:
        return b""


CRAWLED = Rows("crawled", "crawled", "csv")
COUNTS = Rows("counts", "analyzed", "csv")
APP_RESULTS = Rows("app", "analyzed", "80", eighty.HEADER)
KINDS = (CRAWLED, COUNTS, APP_RESULTS)


def cell(text: str) -> bytes:
    """On one line, and no formula to a spreadsheet."""
    text = printable(text)
    if is_formula(text):
        text = "'" + text
    return ('"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES(text) else text).encode()


def crawled_row(url: str, status: str, processed: str, size: int, links_ms: float, process_ms: float) -> bytes:
    return cell(url) + f",{status},{processed},{size},{links_ms:.0f},{process_ms:.0f}\r\n".encode()


def provisional(row: bytes) -> bytes:
    return _PROVISIONAL + row


def analysed_row(kind: Rows, url: str, result: bytes) -> bytes:
    return eighty.record(url, result) if kind is APP_RESULTS else b"%b,%b\r\n" % (cell(url), result)


def read_rows(kind: Rows, paths: Iterable[Path]) -> Iterator[bytes]:
    """The rows that stand, from a spider's finished files."""
    doubtful: dict[bytes, bytes] = {}
    for path in paths:
        with igzip.open(path, "rb") as file:  # type: ignore[no-untyped-call]
            if kind is APP_RESULTS:
                yield from (eighty.record(*result) for result in eighty.read_records(file))
                continue
            for row in file:
                if row.startswith(_PROVISIONAL):
                    doubtful[_url_cell(row[1:])] = row[1:]
                    continue
                if doubtful:
                    doubtful.pop(_url_cell(row), None)
                yield row
    yield from doubtful.values()


def _url_cell(row: bytes) -> bytes:
    return row.rsplit(b",", 5)[0]
