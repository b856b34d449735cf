"""Removes the temporary files of killed processes, and finds the files in a home that no takedown can search."""

import fcntl
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, select

from apicrawler.crawls.context import Context
from apicrawler.crawls.folders import is_description
from apicrawler.crawls.results.posting import folder_lock
from apicrawler.home import DAMAGED_DATABASE_PREFIX, Home
from apicrawler.outputs.files import open_path
from apicrawler.store import schema

_RESULT_DIRECTORIES = ("results", "analyses")
_is_export_draft = re.compile(r"\.export-[0-9a-f]{8}\.part").fullmatch
#: Matches the temporary names of `write_atomically` and `finish_a_copy`, and captures the final name.
_match_temporary_name = re.compile(r"\.(.+)\.(?:[0-9]+\.new|copy)").fullmatch


def remove_leftovers(context: Context) -> None:
    """Call this inside `rewriting`, which has removed the leftovers of imports, rebuilds and takedowns."""
    home = context.home
    for directory in {draft.parent for draft in home.data.glob("uploads/*/.draft-*")}:
        with folder_lock(directory) as is_idle:
            for draft in directory.glob(".draft-*") if is_idle else ():
                draft.unlink(missing_ok=True)
    for directory, subdirectories, names in home.root.walk():
        subdirectories[:] = [name for name in subdirectories if directory / name != home.data]
        for name in filter(_is_export_draft, names):
            _remove_unless_locked(directory / name)
    temporary_files = [
        (path, path.with_name(match[1]))
        for path in home.crawls.glob("*/*/.*")
        if (match := _match_temporary_name(path.name))
    ]
    if temporary_files:
        with context.database.write() as db:  # descriptions are written inside a transaction
            open_paths = db.scalars(select(schema.files.c.path).where(schema.files.c.writer.is_not(None)))
            paths_in_use = {home.crawls / path for path in open_paths}
            for path, final_path in temporary_files:
                if final_path not in paths_in_use:
                    path.unlink(missing_ok=True)


def _remove_unless_locked(path: Path) -> None:
    with suppress(FileNotFoundError, BlockingIOError), path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.unlink()


def find_unrecorded_paths(context: Context) -> list[str]:
    """Return a problem for each file or directory under data/crawls that the database does not record."""
    with context.database.read() as db:
        paths = set(_list_unrecorded_paths(db, context.home))
    if paths:
        with context.database.write() as db:  # a path may precede the commit that records it
            paths &= set(_list_unrecorded_paths(db, context.home))
    remedy = "is not in the database, so it was not searched; run `apicrawler recover`, or remove it from the home"
    return [f"{path.relative_to(context.home.root)} {remedy}" for path in sorted(paths)] + [
        f"data/{path.name} holds a damaged database, which cannot be cleaned; delete it"
        for path in sorted(context.home.data.glob(f"{DAMAGED_DATABASE_PREFIX}*"))
    ]


def _list_unrecorded_paths(db: Connection, home: Home) -> Iterator[Path]:
    is_purged = {home.crawls / row.folder: row.purge for row in db.execute(select(schema.crawls))}
    recorded_names: defaultdict[Path, set[str]] = defaultdict(set)
    for row in db.execute(select(schema.files.c.path, schema.files.c.writer)):
        path = home.crawls / row.path
        recorded_names[path.parent].update([path.name, open_path(path).name] if row.writer else [path.name])
    for directory in home.crawls.glob("*/*/"):
        with suppress(FileNotFoundError):
            # Hidden files are temporary: they belong to a live process, or `remove_leftovers` removes them.
            names = {name for name in os.listdir(directory) if not (name.startswith(".") or is_description(name))}
            if directory not in is_purged:
                yield from [directory] if names else []
            elif not is_purged[directory]:
                yield from (directory / name for name in names - recorded_names[directory] - {*_RESULT_DIRECTORIES})
