"""Column types that hold on PostgreSQL whatever they hold on SQLite, and sort it the same way."""

import json
import re
from typing import Any

from sqlalchemy import JSON, Dialect, Text, TypeDecorator

# PostgreSQL's text has no NUL and no surrogates. They are stored as U+0001 and four hex digits, as is U+0001 itself.
_UNFIT = re.compile("[\0\1\ud800-\udfff]")
_ESCAPED = re.compile("\1([0-9a-f]{4})")


def _escape(text: str) -> str:
    return _UNFIT.sub(lambda found: f"\1{ord(found[0]):04x}", text)


class _EscapedText(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _escape(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)


class _JsonText(TypeDecorator[Any]):
    """PostgreSQL's own JSON types refuse Infinity, which Python writes."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return json.dumps(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return value and json.loads(value)


class _EscapedList(TypeDecorator[str]):
    """A JSON array of values or of rows, whose strings are to meet those in columns."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return json.dumps(_escape_all(json.loads(value))) if value and "\\u000" in value else value


def _escape_all(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_escape_all, value))
    return _escape(value) if isinstance(value, str) else value


Packed = Text().with_variant(_EscapedList(), "postgresql")
AnyText = Text().with_variant(_EscapedText(collation="C"), "postgresql")
AnyJson = JSON().with_variant(_JsonText(), "postgresql")
