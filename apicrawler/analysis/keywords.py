"""Counts keywords in the text that a reader sees, in one pass however many there are."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from ahocorasick_rs import BytesAhoCorasick, Implementation

from apicrawler.tags import visible_text

# Turkish pairs I with a dotless i, and i with a dotted I. Soft hyphens and word joiners do not show.
_ALIKE = (("i\u0307", "i"), ("\u0131", "i"), ("\u00ad", ""), ("\u200b", ""), ("\u2060", ""))
_WIDE_SPACE = re.compile(r"[\x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]")
# Python sorts the accents on a letter in quadratic time, so a joiner is put into a long run of them.
_PILED_MARKS = re.compile(r"[^\w\s\x00-\u02ff]{64}")
_LARGEST_DFA = 16 * 2**20
_AS_SPACES, _SPACES = bytes.maketrans(b"\t\n\v\f\r", b"     "), re.compile(b"  +")


def folded(text: str, *, spacing_too: bool = True) -> bytes:
    """Equal for texts that differ only in case, in how accents are encoded, or in the kind and amount of spacing."""
    text = text.casefold()
    if not text.isascii():
        for written, meant in _ALIKE:
            text = text.replace(written, meant)
        if not unicodedata.is_normalized("NFC", text):
            text = unicodedata.normalize("NFC", _PILED_MARKS.sub("\\g<0>\u034f", text))
        if spacing_too:
            text = _WIDE_SPACE.sub(" ", text)
    encoded = text.encode(errors="replace")
    return _SPACES.sub(b" ", encoded.translate(_AS_SPACES)) if spacing_too else encoded


def check_keyword(keyword: str) -> None:
    if not folded(keyword).strip():
        raise ValueError("expected a keyword with something to see in it")


def _implementation(keywords: Collection[bytes]) -> Implementation:
    """A DFA searches twice as fast, but has a row for each byte of the keywords, as wide as their alphabet."""
    letters = b"".join(keywords)
    row_bytes = 4 << (2 * len(set(letters))).bit_length()
    return Implementation.DFA if len(letters) * row_bytes <= _LARGEST_DFA else Implementation.ContiguousNFA


class Keywords:
    def __init__(self, keywords: Sequence[str]) -> None:
        columns = defaultdict(list)
        for column, keyword in enumerate(keywords):
            columns[folded(keyword)].append(column)
        self._columns = list(columns.values())
        self._has_spaces = any(b" " in keyword for keyword in columns)  # or else a text's spacing cannot matter
        self._automaton = BytesAhoCorasick(list(columns), implementation=_implementation(columns))

    def count(self, source: str, *, is_html: bool) -> dict[int, int]:
        """By column, without the zeros. Each keyword is counted as if it were the only one."""
        text = folded(f" {visible_text(source) if is_html else source} ", spacing_too=self._has_spaces)
        counts: Counter[int] = Counter()
        ends: dict[int, int] = {}
        for keyword, start, end in self._automaton.find_matches_as_indexes(text, overlapping=True):
            if start >= ends.get(keyword, 0):
                counts[keyword] += 1
                ends[keyword] = end - (text[end - 1] == 0x20)  # one space may end a match and begin the next
        return {column: count for keyword, count in counts.items() for column in self._columns[keyword]}
