"""The few constructs that SQLite and PostgreSQL spell differently. With them, one query serves both."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import msgspec
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    FunctionElement,
    Integer,
    LargeBinary,
    Select,
    Table,
    any_,
    bindparam,
    column,
    delete,
    func,
    literal_column,
    select,
    tuple_,
)
from sqlalchemy.dialects import sqlite
from sqlalchemy.dialects.sqlite.dml import OnConflictDoNothing, OnConflictDoUpdate
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler, TypeCompiler
from sqlalchemy.types import NullType, TypeEngine

from apicrawler.store import layout
from apicrawler.store.columns import AnyText, Packed


@compiles(Integer, "postgresql")
def _integer(type_: Integer, compiler: TypeCompiler, **options: Any) -> str:
    return "BIGINT"  # as in SQLite; else a parameter such as an offset is cast to 32 bits


@compiles(OnConflictDoNothing, "postgresql")
def _do_nothing(clause: OnConflictDoNothing, compiler: SQLCompiler, **options: Any) -> str:
    return "ON CONFLICT DO NOTHING"


@compiles(OnConflictDoUpdate, "postgresql")
def _do_update(clause: OnConflictDoUpdate, compiler: SQLCompiler, **options: Any) -> str:
    from sqlalchemy.dialects.postgresql import dml  # slow to import, so SQLite's clause is the one that is built

    key: Any = clause.inferred_target_elements
    if (table := key[0].table.name) in layout.LONG_KEYS:
        key = list(map(literal_column, layout.unique_key(table)))
    same = dml.OnConflictDoUpdate(index_elements=key, set_=clause.update_values_to_set)
    return compiler.process(same, **options)


@contextmanager
def larger_cache(db: Connection) -> Iterator[None]:
    """For a transaction that writes all over an index, and would otherwise spill each page many times."""
    if db.dialect.name != "sqlite":
        yield
        return
    usual = db.exec_driver_sql("PRAGMA cache_size").scalar_one()
    db.exec_driver_sql("PRAGMA cache_size=-40000")  # in KiB
    try:
        yield
    finally:
        db.exec_driver_sql(f"PRAGMA cache_size={usual}")


def insert_new(table: Table) -> sqlite.Insert:
    """An insert that passes over rows which are there already. Its `rowcount` is the number of the others."""
    return sqlite.insert(table).on_conflict_do_nothing().execution_options(preserve_rowcount=True)


def upsert(table: Table, *, adding: bool = False) -> sqlite.Insert:
    """An insert that replaces, or adds to, the values of the row with the same primary key."""
    statement = sqlite.insert(table)
    new = statement.excluded
    rest = {c.name: c + new[c.name] if adding else new[c.name] for c in table.c if not c.primary_key}
    return statement.on_conflict_do_update(index_elements=list(table.primary_key), set_=rest)


class _Spelled(FunctionElement[Any]):
    """An expression with a template for each database, in which {0} and {1} are its arguments."""

    inherit_cache = True
    templates: ClassVar[dict[str, str]]


@compiles(_Spelled)
def _spell(expression: _Spelled, compiler: SQLCompiler, **options: Any) -> str:
    template = expression.templates.get(compiler.dialect.name, expression.templates["sqlite"])
    return template.format(*(compiler.process(each, **options) for each in expression.clauses))


def _spelled(name: str, type_: TypeEngine[Any], **templates: str) -> type[_Spelled]:
    return type(name, (_Spelled,), {"name": name, "type": type_, "templates": templates, "inherit_cache": True})


as_bytes = _spelled("as_bytes", LargeBinary(), sqlite="CAST({0} AS BLOB)", postgresql="convert_to({0}, 'UTF8')")
#: A string in a JSON object. PostgreSQL fails on \\u0000 anywhere in the object, so this is for plain words only.
word_in = _spelled(
    "word_in",
    AnyText,
    sqlite="json_extract({0}, '$.' || {1})",
    postgresql=r"(replace({0}, E'\\u', E'\\/')::json ->> {1})",
)
_as_number = _spelled("as_number", BigInteger(), sqlite="{0}", postgresql="({0})::bigint")
_values = _spelled("each_value", AnyText, sqlite="json_each({0})", postgresql="jsonb_array_elements_text({0}::jsonb)")
_rows = _spelled("each_row", AnyText, sqlite="json_each({0})", postgresql="jsonb_array_elements({0}::jsonb)")
_cell = _spelled("cell", AnyText, sqlite="json_extract({0}, '$[{1}]')", postgresql="({0} ->> {1})")
_keyed = _spelled(
    "keyed",
    NullType(),
    sqlite="({0} AND {1} IN (SELECT value FROM json_each({2})))",
    postgresql="{3}.ctid = ANY(ARRAY(SELECT (SELECT ctid FROM {3} WHERE {0} AND {1} = wanted::bigint) "
    "FROM jsonb_array_elements_text({2}::jsonb) AS wanted))",
)


def with_keys(owner: ColumnElement[bool], key: Column[int], name: str) -> ColumnElement[bool]:
    """The owner's rows whose keys are in a parameter made with `many`. Owner and key must be a unique index.

    Each is looked up by itself. Given IN, PostgreSQL reads all the owner's rows if it believes them to be few.
    """
    return _keyed(owner, key, bindparam(name, type_=Packed), literal_column(key.table.name))


def delete_up_to(db: Connection, most: int, table: Table, *conditions: ColumnElement[bool]) -> int:
    """Gives how many rows went."""
    share: ColumnElement[bool]
    if db.dialect.name == "sqlite":
        share = tuple_(*table.primary_key).in_(select(*table.primary_key).where(*conditions).limit(most))
    else:
        places: Select[Any] = select(column("ctid")).select_from(table).where(*conditions).limit(most).correlate(None)
        share = column("ctid") == any_(func.array(places.scalar_subquery()))
    return db.execute(delete(table).where(share)).rowcount


def each_of(name: str, kind: type[int | str] = int) -> Select[Any]:
    """The values of a parameter made with `many`. One bound value is far cheaper than thousands."""
    value = _values(bindparam(name, type_=Packed)).table_valued(column("value", AnyText)).c.value
    return select((_as_number(value) if kind is int else value).label("value"))


def cells_of(name: str, *kinds: type[int | str | bytes]) -> list[ColumnElement[Any]]:
    """The columns of a parameter made with `many` from rows, which keep their order. Bytes are given as text."""
    row = _rows(bindparam(name, type_=Packed)).table_valued("value").c.value
    cells = (_cell(row, literal_column(str(place))) for place in range(len(kinds)))
    readers = {int: _as_number, bytes: as_bytes}
    return [readers[kind](cell) if kind in readers else cell for kind, cell in zip(kinds, cells, strict=True)]


def many(values: Iterable[int | str | tuple[int | str, ...]]) -> str:
    return msgspec.json.encode(list(values)).decode()
