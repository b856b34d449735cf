"""A row for every table, with values that are awkward for a database."""

from sqlalchemy import JSON, Boolean, Double, Integer, LargeBinary, insert, select

from apicrawler.store.copying import TABLES


def _value(column):
    kinds = {
        Boolean: True,
        Integer: 7 if column.name.endswith("id") else -(2**63),
        Double: 0.1 + 0.2,
        LargeBinary: bytes(range(256)),
        JSON: {"mark": 2**70, "words": ["\0", "\ud800", "é\\\t"], "most": float("inf")},
    }
    text = f"{column.name} \0\1 \\N\t\r\n\\. é🎈"
    return next((value for kind, value in kinds.items() if isinstance(column.type, kind)), text)


def fill(db, tables=TABLES):
    for table in tables:
        db.execute(insert(table), {column.name: _value(column) for column in table.c})


def rows_of(db, tables=TABLES):
    return {table.name: [row._asdict() for row in db.execute(select(table))] for table in tables}
