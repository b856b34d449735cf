r"""Regular expressions in RE2, which needs linear time. Its \w, \d and \s know only ASCII, so they are rewritten."""

import re
import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import re2

_MEMBERS = {"w": r"\pL\pM\pN\p{Pc}", "d": r"\p{Nd}", "s": r"\pZ\t-\r\x{85}"}
_TOKEN = re.compile(r"\\Q.*?(?:\\E|\Z)|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*+\]|\\.", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_MEMORY = 32 * 2**20
_NO_BOUNDARIES = (
    r"\b and \B are refused: in RE2 they know only ASCII letters, and would miss beside an accented one. "
    r"For a whole word write (?:^|\W)word(?:\W|$)"
)


def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors, options.never_capture, options.max_mem = False, True, _MEMORY
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        raise ValueError(
            f"expressions run in linear time, in RE2's syntax, without look-around or back-references: {reason:.200}"
        ) from None


@cache
def _all_but(members: str) -> str:
    """As ranges, since one class cannot hold the negation of another."""
    everything = "".join(map(chr, [*range(0xD800), *range(0xE000, sys.maxunicode + 1)])).encode()
    runs = (found[0].decode() for found in _compiled(f"[^{members}]+").finditer(everything))
    return "".join(rf"\x{{{ord(run[0]):x}}}-\x{{{ord(run[-1]):x}}}" for run in runs)


def _in_class(escape: re.Match[str]) -> str:
    letter = escape[1]
    if letter not in "wdsWDS":
        return escape[0]
    return _MEMBERS[letter] if letter.islower() else _all_but(_MEMBERS[letter.lower()])


def _rewritten(found: re.Match[str]) -> str:
    token = found[0]
    if token[0] == "[":
        return _ESCAPE.sub(_in_class, token)
    if token[1] in "bB":
        raise ValueError(_NO_BOUNDARIES)
    if token[1] in "wdsWDS":
        return f"[{'^' if token[1].isupper() else ''}{_MEMBERS[token[1].lower()]}]"
    return token


def compile_expression(expression: str) -> Any:
    """It searches UTF-8. Raises ValueError with the reason."""
    _compiled(expression)  # so that an error quotes what the user wrote
    return _compiled(_TOKEN.sub(_rewritten, expression))


class Expressions:
    def __init__(self, expressions: Sequence[str]) -> None:
        self._compiled = list(map(compile_expression, expressions))

    def count(self, source: str, *, is_html: bool) -> dict[int, int]:
        """By column, without the zeros. An empty match does not count."""
        text = source.encode(errors="replace")
        counts = (sum(found.end() > found.start() for found in one.finditer(text)) for one in self._compiled)
        return {column: count for column, count in enumerate(counts) if count}
