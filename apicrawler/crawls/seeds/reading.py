"""Reads an uploaded list into a crawl's parameters, and names every line that cannot be one."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain, groupby, islice
from pathlib import Path

from apicrawler.crawls.seeds.layout import Layout, cell_at
from apicrawler.crawls.seeds.tables import ROUNDED, SAMPLE, NoText, Row, Table
from apicrawler.errors import Invalid
from apicrawler.redaction import quote_input

MOST_SEEDS = 5_000_000
_EXPLAINED_LINES = 80
_WRAPPED = re.compile(r"""=?"([^"]*)"|'([^']*)'|[\u201c\u201e\u2018\u00ab](.*)[\u201d\u201c\u2019\u00bb]|'([\d@].*)""")
_INVISIBLE = "\ufeff\u200b\u200e\u200f\u202a\u202c\u2060 "
_FORMULA_ERROR = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|NUM|NULL|DIV/0)!)").fullmatch
_WAS_ROUNDED = (
    "a spreadsheet has rounded this id, and its last digits are lost. "
    "Take it from its source again, into a column formatted as text"
)


@dataclass(frozen=True)
class Choice:
    """What the user says about a list. Columns and lines count from 1; column 0 is the whole line."""

    column: str | int | None = None
    first_line: int | None = None
    sheet: str | None = None


@dataclass
class Seeds:
    targets: list[str] = field(default_factory=list)
    duplicates: int = 0
    #: The lines that were taken for a title or a header.
    skipped: list[int] = field(default_factory=list)


def read_seeds(path: Path, name: str, choice: Choice, check: Callable[[str], object], *, is_search: bool) -> Seeds:
    """`check` raises ValueError, or gives a value that is equal for two spellings of a target, or None."""
    wanted = choice.column
    table = Table(path, name, choice.sheet, whole_lines=str(wanted) == "0")
    cells = _Cells(check, keeps_quotes=is_search and not table.has_cells)
    rows = (row for row in table.rows if not row[1][0].startswith(("# ", "```")) and row[1] != ["#"])
    sample = list(islice(rows, SAMPLE))
    if not sample:
        raise Invalid({"seed_list": "the list is empty"})
    layout, first_line = Layout(sample, cells.is_target, is_search=is_search), choice.first_line
    if wanted is None:
        column = layout.column(has_cells=table.has_cells)
    elif str(wanted).isdecimal():
        column = max(int(wanted) - 1, 0)
    elif found := layout.named_column(str(wanted)):
        column, first_line = found[0], first_line or found[1] + 1
    else:
        raise Invalid({"seed_column": f"no column has the heading {wanted!r:.60}; there are {layout.columns()}"})
    first_line = first_line or layout.first_line(column)

    above = [row for row in sample if row[0] < first_line]
    header = above[-1][1] if above and choice.first_line is None else None
    is_one_column = any(len(row) == 1 for _, row in sample[len(above) :])
    width = None if not table.may_cut_cells else len(header) if header else 1 if is_one_column else None
    seeds = cells.collect((row for row in chain(sample, rows) if row[0] >= first_line), column, header, width)
    seeds.skipped = [number for number, _ in above]
    if not seeds.targets:
        raise Invalid({"seed_list": f"column {column + 1} has no target from line {max(first_line, 1)} on"})
    return seeds


class _Cells:
    def __init__(self, check: Callable[[str], object], *, keeps_quotes: bool) -> None:
        self._check, self._keeps_quotes = check, keeps_quotes

    def is_target(self, cell: str) -> bool:
        try:
            self._read(cell)
        except ValueError:
            return False
        return True

    def collect(self, rows: Iterable[Row], column: int, header: list[str] | None, width: int | None) -> Seeds:
        targets: dict[object, str] = {}
        unusable, long_ids, count = _Unusable(), [], 0
        for number, cells in rows:
            cell = cell_at(cells, column)
            if not cell or cells == header:  # lists that were joined repeat their header
                continue
            try:
                if width and any(cells[width:]):
                    raise ValueError("the line has more cells than others; quote a cell that holds the separator")
                target, key = self._read(cell)
            except ValueError as error:
                unusable.add(number, cell, str(error))
                continue
            targets.setdefault(key, target)
            if len(target) > 15 and target.isdecimal():
                long_ids.append((number, target))
            if (count := count + 1) > MOST_SEEDS:
                raise Invalid({"seed_list": f"the list has more than {MOST_SEEDS:,} targets; split it"})
        # Written out in full, rounded ids have only zeros after 15 digits. One real id among many may too.
        tails = "".join(target[15:] for _, target in long_ids)
        if len(tails) > 3 and not tails.strip("0"):
            for number, target in long_ids:
                unusable.add(number, target, f"{_WAS_ROUNDED}. If it does end in zeros, give its URL")
        unusable.report()
        return Seeds(list(targets.values()), count - len(targets))

    def _read(self, cell: str) -> tuple[str, object]:
        if isinstance(cell, NoText):
            raise ValueError("the spreadsheet made this a date, a fraction or a truth value; format the column as text")
        if "\n" in cell:
            raise ValueError("the cell runs over several lines; is a quote left open?")
        target = " ".join(cell.split()).strip(_INVISIBLE)
        if not self._keeps_quotes and (wrapped := _WRAPPED.fullmatch(target)):
            target = wrapped[wrapped.lastindex or 0].strip()
        if ROUNDED.fullmatch(target):
            raise ValueError(_WAS_ROUNDED)
        if _FORMULA_ERROR(target):
            raise ValueError("this is a spreadsheet's error, not what was typed; format the column as text")
        if not target:
            raise ValueError("there is nothing visible in it")
        key = self._check(target)
        # An equal key would be a second copy of the target in memory.
        return target, key if isinstance(key, (str, tuple)) and key != target else target


class _Unusable:
    def __init__(self) -> None:
        self._numbers: list[int] = []
        self._explained: dict[str, str] = {}

    def add(self, number: int, cell: str, problem: str) -> None:
        self._numbers.append(number)
        if len(self._explained) < _EXPLAINED_LINES:
            self._explained[f"seed_list.{number}"] = f"line {number}, {quote_input(cell)}: {problem}"

    def report(self) -> None:
        if not self._numbers:
            return
        runs = groupby(enumerate(sorted(self._numbers)), key=lambda pair: pair[1] - pair[0])
        spans = ([number for _, number in run] for _, run in runs)
        listing = ", ".join(f"{span[0]}-{span[-1]}" if len(span) > 2 else ", ".join(map(str, span)) for span in spans)
        advice = "To pass over a title or header, give seed_first_line (--first-line)"
        summary = f"{len(self._numbers):,} unusable line(s): {listing}. {advice}"
        raise Invalid({"seed_list": summary} | self._explained)
