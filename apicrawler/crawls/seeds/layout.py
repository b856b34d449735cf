"""Finds a list's column and its first target. Where two readings are likely, the user is asked."""

import re
from collections.abc import Callable, Sequence

from apicrawler.crawls.seeds.tables import ROUNDED, Row
from apicrawler.errors import Invalid
from apicrawler.redaction import quote_input

_MOST_TITLE_ROWS = 10
# A heading that nobody means as a target, such as "Twitter handles" or "screen_name".
_SURE_HEADING = re.compile(
    r"(?:[^\W\d]+ ){0,2}(?:(?:user|screen|account|host) ?name|handle|url|uri|permalink|hashtag|keyword|search term"
    r"|(?:user|account|post|tweet|status|video|photo|channel|page) ?id)s?|acct|id str"
).fullmatch
# A word that heads columns, and that may be an account or a term too.
_LIKELY_WORD = re.compile(
    r"(?:account|user|name|id|link|site|website|domain|host|seed|target|profile|page|channel|tag|term|post|tweet|video"
    r"|photo|list|title|source|value|parameter|column\d*)s?|query|queries|address|addresses|twitter|mastodon|bluesky"
    r"|youtube|flickr|facebook|comptes?|nom|konto|benutzer(?:name)?|cuentas?|usuarios?|adresse"
).fullmatch
_FORM = re.compile(r"(?P<at>@)|(?P<tag>#\w)|(?P<url>\w+://|[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}(?:[/:]|$))|(?P<id>\d+$)")
_HOW_TO_START = "give the line of the first target as seed_first_line (--first-line)"


def cell_at(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _words(cell: str) -> str:
    return re.sub(r"[\s_-]+", " ", cell.casefold()).strip(" :\"'")


def _form(cell: str) -> str | None:
    """What marks a cell as a target at first sight."""
    found = _FORM.match(cell.strip("\"'"))
    return "id" if ROUNDED.fullmatch(cell) else found.lastgroup if found else None


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


class Layout:
    """Judges by the first rows."""

    def __init__(self, sample: Sequence[Row], is_target: Callable[[str], bool], *, is_search: bool) -> None:
        self._rows, self._is_target, self._is_search = sample, is_target, is_search
        self._top = sample[: _MOST_TITLE_ROWS + 1]

    def named_column(self, name: str) -> tuple[int, int] | None:
        """The column with this heading, and the heading's line."""
        for number, cells in self._top:
            places = [place for place, cell in enumerate(cells) if _words(cell) == _words(name)]
            if len(places) > 1:
                raise Invalid({"seed_column": f'line {number} has "{name}" twice; give the number of the column'})
            if places:
                return places[0], number
        return None

    def column(self, *, has_cells: bool) -> int:
        used = sorted({place for _, cells in self._rows for place, cell in enumerate(cells) if cell})
        if len(used) == 1:
            return used[0]
        fitting = [place for place in used if self._mostly(place, self._is_target)]
        headed = [place for place in used if any(self._is_heading(cell_at(row, place)) for _, row in self._top)]
        evident = [place for place in fitting if self._mostly(place, lambda cell: _form(cell) not in (None, "id"))]
        has_header = any(_LIKELY_WORD(_words(cell)) for cell in self._widest_row())
        candidates = {*headed, *(evident if has_cells or has_header else ())}
        if len(candidates) > 1:
            candidates &= set(fitting)
        if len(candidates) == 1:
            return candidates.pop()
        whole = "" if has_cells else ", or 0 if each whole line is one target"
        problem = f"the list has several columns ({self.columns()}), and which one to crawl is not clear"
        raise Invalid({"seed_column": f"{problem}; give its heading or number as seed_column (--column){whole}"})

    def columns(self) -> str:
        cells = enumerate(self._widest_row()[:30], 1)
        return ", ".join(f"{number}: {quote_input(cell, 40)}" for number, cell in cells if cell)

    def first_line(self, column: int) -> int:
        """Where the targets begin, below any title and header."""
        start = 0
        for place, (number, cells) in enumerate(self._top):
            cell, below = cell_at(cells, column), self._rows[place + 1 :]
            if _form(cell) and not (_filled(cells) == 1 < _filled(self._widest_row()) and self._header_follows(place)):
                break
            if self._is_heading(cell) or (_filled(cells) > 1 and any(map(self._is_heading, cells))):
                return number + 1
            if cell and self._is_target(cell):
                if _filled(cells) == 1 < _filled(self._widest_row()) and self._header_follows(place):
                    continue
                if _filled(cells) > 1 and all(_LIKELY_WORD(_words(each)) for each in cells if each):
                    return number + 1
                if doubt := self._doubt(place, column):
                    problem = f"line {number}, {quote_input(cell, 60)}, may be a heading or a target, since {doubt}"
                    raise Invalid({"seed_first_line": f"{problem}; {_HOW_TO_START}: {number} or {below[0][0]}"})
                break
            if not cell or self._is_title(cell, number, below, column):
                start = number + 1
            elif not self._header_follows(place):
                break
        return start

    def _is_heading(self, cell: str) -> bool:
        """In a search, "door handles" is a term."""
        words = _words(cell)
        return bool(_SURE_HEADING(words)) and not (self._is_search and " " in words and "search" not in words)

    def _header_follows(self, place: int) -> bool:
        return any(self._is_heading(cell) for _, cells in self._top[place + 1 :] for cell in cells)

    def _is_title(self, cell: str, number: int, below: Sequence[Row], column: int) -> bool:
        """For a cell that is no target. A mistyped first target must be reported like any other."""
        if not below or re.search(r"\w[./@]\w*[a-z]|:/", cell):
            return False
        words = re.findall(r"\w+", _words(cell))
        return (
            any(_LIKELY_WORD(word) or _SURE_HEADING(word) for word in words)
            or below[0][0] > number + 1
            or all(_form(cell_at(cells, column)) for _, cells in below[:5])
        )

    def _doubt(self, place: int, column: int) -> str | None:
        """Why a usable first cell might be a heading."""
        cells, below = self._rows[place][1], [cells for _, cells in self._rows[place + 1 :]]
        if not below:
            return None
        words = _words(cells[column])
        if _LIKELY_WORD(words) or _SURE_HEADING(words):
            return "columns are often called that"
        if any(self._is_heading(cell_at(row, column)) for row in below[:3]):
            return "what looks like a heading comes below it"
        for other, cell in enumerate(cells):
            forms = {_form(cell_at(row, other)) for row in below}
            if cell and not _form(cell) and len(below) > 2 and len(forms) == 1 and None not in forms:
                return "it is written unlike all the lines below it"
        return None

    def _widest_row(self) -> list[str]:
        return max((cells for _, cells in self._top), key=_filled)

    def _mostly(self, column: int, test: Callable[[str], bool]) -> bool:
        cells = [cell for _, row in self._rows if (cell := cell_at(row, column))]
        cells = cells[1:] or cells
        return sum(map(test, cells)) * 2 > len(cells)
