"""Copies every table from SQLite into an empty PostgreSQL, within the caller's transaction."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, Table, TypeDecorator, func, select, text

from apicrawler.store import groups, schema
from apicrawler.store.database import Record

#: In an order that suits their foreign keys. The others describe a cluster, and a single machine leaves them empty.
TABLES = [t for t in schema.metadata.sorted_tables if t not in (schema.cluster, schema.workers, schema.commits)]
# Each batch is a COPY of its own, since the client's buffer grows without bound while the server is the slower one.
_BATCH = 2000
_CONSTRAINTS = text("""
    SELECT quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint
    WHERE conrelid = CAST(:name AS regclass) AND contype IN ('f', 'u')
""")
# As the database has them, which is not always as the schema describes them.
_INDEXES = text("""
    SELECT CAST(CAST(indexrelid AS regclass) AS text), pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = CAST(:name AS regclass)
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)
""")


def copy_tables(source: Connection, target: Connection) -> None:
    for table in TABLES:
        name = target.dialect.identifier_preparer.format_table(table)
        with _checked_afterwards(target, name):
            _copy_rows(source, target, table, name)
        if "id" in table.c:
            sequence = func.pg_get_serial_sequence(name, "id")
            target.execute(select(func.setval(sequence, _last_id(source, table) + 1, False)))
        target.exec_driver_sql(f"ANALYZE {name}")


def counts(db: Connection) -> dict[str, int]:
    return {table.name: db.execute(select(func.count()).select_from(table)).scalar_one() for table in TABLES}


@contextmanager
def _checked_afterwards(target: Connection, name: str) -> Iterator[None]:
    """To build an index or check a key at once is several times quicker than row by row."""
    constraints = target.execute(_CONSTRAINTS, {"name": name}).all()
    for constraint, _ in constraints:
        target.exec_driver_sql(f"ALTER TABLE {name} DROP CONSTRAINT {constraint}")
    indexes = target.execute(_INDEXES, {"name": name}).all()
    for index, _ in indexes:
        target.exec_driver_sql(f"DROP INDEX {index}")
    yield
    for _, definition in indexes:
        target.exec_driver_sql(definition)
    for constraint, definition in constraints:
        target.exec_driver_sql(f"ALTER TABLE {name} ADD CONSTRAINT {constraint} {definition}")


def _copy_rows(source: Connection, target: Connection, table: Table, name: str) -> None:
    dialect = target.dialect
    names = ", ".join(map(dialect.identifier_preparer.format_column, table.c))
    types = [column.type.dialect_impl(dialect) for column in table.c]
    encoders = {at: kind.process_bind_param for at, kind in enumerate(types) if isinstance(kind, TypeDecorator)}
    driver: Any = target.connection.driver_connection
    with source.execute(select(table)) as rows, driver.cursor() as cursor:
        for batch in rows.partitions(_BATCH):
            with cursor.copy(f"COPY {name} ({names}) FROM STDIN") as copy:
                for row in _regrouped(target, batch) if table is schema.requests else map(list, batch):
                    for at, encode in encoders.items():
                        row[at] = encode(row[at], dialect)
                    copy.write_row(row)


def _regrouped(target: Connection, requests: Sequence[Record]) -> Iterator[list[Any]]:
    """Else `frontier.regroup` would write every web request and its index entries a second time."""
    partition, host = map(schema.requests.c.keys().index, ("partition", "host"))
    for row in map(list, requests):
        if row[partition] != groups.API:
            row[partition] = groups.of_host(target, row[host])
        yield row


def _last_id(source: Connection, table: Table) -> int:
    """Those of deleted rows included, since file names and delivered data may still hold them."""
    ever = source.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
    return max(ever or 0, source.scalar(select(func.max(table.c.id))) or 0)
