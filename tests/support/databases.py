"""Damages a SQLite database on purpose."""

import sqlite3
from contextlib import closing


def zero_table_page(path, table):
    """Overwrite the root page of `table` with zeros. No other connection may be open."""
    with closing(sqlite3.connect(path)) as connection:
        [(page_number,)] = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (table,))
        [(page_size,)] = connection.execute("PRAGMA page_size")
    with path.open("r+b") as file:
        file.seek((page_number - 1) * page_size)
        file.write(bytes(page_size))
