"""Datasets as JSON Lines, CSV and Parquet."""

import re
from collections.abc import Iterable
from datetime import datetime
from itertools import islice
from typing import IO

import msgspec

from apicrawler.archive.export.entries import Entry
from apicrawler.archive.export.rows import COLUMNS, Value, joined, values_of
from apicrawler.outputs.rows import is_formula

_ROWS_IN_A_GROUP = 5000
_TEXT_IN_A_GROUP = 4 * 2**20  # pyarrow holds several copies while it writes
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


def write_jsonl(entries: Iterable[Entry], file: IO[bytes]) -> list[str]:
    for entry in entries:
        file.write(msgspec.json.encode(dict(zip(COLUMNS, values_of(entry), strict=True))) + b"\n")
    return []


def write_csv(entries: Iterable[Entry], file: IO[bytes]) -> list[str]:
    file.write(f"{','.join(COLUMNS)}\r\n".encode("utf-8-sig"))  # without the mark, Excel reads no UTF-8
    for entry in entries:
        file.write(f"{','.join(map(csv_cell, values_of(entry)))}\r\n".encode())
    return []


def csv_cell(value: Value) -> str:
    """Text is always quoted, since in much of Europe a spreadsheet splits at semicolons."""
    if isinstance(value, list):
        value = joined(value)
    if not isinstance(value, str):
        return "" if value is None else msgspec.json.encode(value).decode()
    if not value.isprintable():
        value = _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", value)
    if is_formula(value):
        value = "'" + value
    return '"' + value.replace('"', '""') + '"' if value else ""


def write_parquet(entries: Iterable[Entry], file: IO[bytes]) -> list[str]:
    import pyarrow as arrow
    from pyarrow.parquet import ParquetWriter

    kinds = {str: arrow.string(), int: arrow.int64(), list: arrow.list_(arrow.string())}
    kinds[datetime] = arrow.timestamp("us", "UTC")
    schema, rest = arrow.schema([(name, kinds[kind]) for name, kind in COLUMNS.items()]), iter(entries)
    with ParquetWriter(file, schema, compression="zstd") as writer:
        while rows := _group(rest):
            writer.write_batch(arrow.record_batch(list(zip(*rows, strict=True)), schema=schema))
    return []


def _group(entries: Iterable[Entry]) -> list[list[Value]]:
    rows, size = [], 0
    for entry in islice(entries, _ROWS_IN_A_GROUP):
        rows.append(values_of(entry))
        if (size := size + len(entry.page_text)) > _TEXT_IN_A_GROUP:
            break
    return rows
