"""Fetches many rows as one.

Python's sqlite3 gives up the interpreter for every row. Beside a busy crawl, getting it back takes up to a few
milliseconds each time, far longer than the query. psycopg has no such trouble.
"""

import json
from collections import namedtuple
from collections.abc import Callable
from typing import Any, cast

import msgspec
from sqlalchemy import JSON, Boolean, Connection, Double, Select, func, select

from apicrawler.store.database import Record

_READERS: dict[type, Callable[[Any], Any]] = {Double: float, Boolean: bool, JSON: json.loads}


class Gathered:
    """A query without binary columns. Build it once: that takes longer than running it."""

    def __init__(self, query: Select[*tuple[Any, ...]]) -> None:
        columns = list(query.subquery().c)
        # SQLite's JSON rounds a float to 15 digits; quote() keeps them all.
        cells = (func.nullif(func.quote(c), "NULL") if isinstance(c.type, Double) else c for c in columns)
        self._plain = query
        self._query = select(func.json_group_array(func.json_array(*cells)))
        self._readers = [(place, _READERS[type(c.type)]) for place, c in enumerate(columns) if type(c.type) in _READERS]
        self._record: Any = namedtuple("Record", [column.name for column in columns])  # type: ignore[misc]

    def __call__(self, db: Connection, **values: Any) -> list[Record]:
        if db.dialect.name != "sqlite":
            return list(db.execute(self._plain, values).all())
        rows = msgspec.json.decode(db.execute(self._query, values).scalar_one())
        for place, read in self._readers:
            for row in rows:
                if row[place] is not None:
                    row[place] = read(row[place])
        return cast("list[Record]", list(map(self._record._make, rows)))
