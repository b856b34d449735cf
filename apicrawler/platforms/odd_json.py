"""JSON that strangers wrote: values that no parser takes, and values of any type in any place."""

import math
import re
from collections.abc import Callable
from typing import Any

#: Several times what any platform sends, and far from where Python's recursion ends.
MAX_DEPTH = 100

# The first two branches step over escaped backslashes and whole pairs.
_LONE_SURROGATE = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_TOKEN = re.compile(
    r'"(?:[^"\\]++|\\.)*+"?|(?P<open>[\[{])|(?P<close>[\]}])'
    r"|(?P<number>NaN|-?(?:Infinity|\d++(?:\.\d++)?(?:[eE][+-]?\d++)?))",
    re.ASCII | re.DOTALL,
)


def repaired(body: bytes) -> bytes:
    """With U+FFFD for half a character, and null for what is nested too deeply and for a number that no float holds."""
    text = _LONE_SURROGATE.sub(lambda found: found[1] or "\ufffd", body.decode("utf-8-sig", errors="replace"))
    pieces, start, depth = list[str](), 0, 0
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup
        depth += kind == "open"
        if kind == "number" and depth <= MAX_DEPTH and not math.isfinite(float(token[0])):
            pieces += text[start : token.start()], "null"
            start = token.end()
        elif kind == "open" and depth == MAX_DEPTH + 1:
            pieces += text[start : token.start()], "null"
            start = len(text)
        elif kind == "close" and depth == MAX_DEPTH + 1:
            start = token.end()
        depth -= kind == "close"
    return "".join([*pieces, text[start:]]).encode()


def repairing[Result](read: Callable[[bytes], Result], body: bytes) -> Result:
    """Repairs are slow, so they wait until the body has failed as it is."""
    try:
        return read(body)
    except ValueError, RecursionError:
        return read(repaired(body))


def value_at(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text_at(value: Any, *path: str) -> str:
    return found if isinstance(found := value_at(value, *path), str) else ""


def list_at(value: Any, *path: str) -> list[Any]:
    return found if isinstance(found := value_at(value, *path), list) else []
