"""Takes the rows of forgotten posts and pages out of a crawl's results."""

import csv
import gzip
import json
import os
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from apicrawler import eighty
from apicrawler.archive.replacing import draft_path, replace_file
from apicrawler.archive.selection import files_of
from apicrawler.crawls.context import Context
from apicrawler.crawls.results.posting import folder_lock
from apicrawler.home import sync_folder, write_atomically
from apicrawler.outputs.files import DRAFT
from apicrawler.outputs.rows import APP_RESULTS, KINDS
from apicrawler.store.database import Record

IsGone = Callable[[str], bool]
_PATIENCE = 30


def _rows(file: IO[bytes] | gzip.GzipFile, *, of_app: bool) -> Iterator[tuple[str, bytes]]:
    source: Any = file
    if of_app:
        return ((url, eighty.record(url, result)) for url, result in eighty.read_records(source))
    return ((next(csv.reader([row[:100_000].lstrip(b"\0").decode(errors="replace")]))[0], row) for row in source)


def clean_results(context: Context, crawl: Record, is_gone: IsGone, report: Callable[[str], None]) -> None:
    """The rows go first, since the zips of a spider that has just ended are made from them."""
    for kind in KINDS:
        with context.database.read() as db:
            finished = [file for file in files_of(db, context.home, crawl, kind.name) if not file.is_open]
        for file in finished:
            with gzip.open(file.path) as old:
                if not any(is_gone(url) for url, _ in _rows(old, of_app=kind is APP_RESULTS)):
                    continue
                old.seek(0)
                draft = draft_path(context.home, file.row)
                with draft.open("wb") as raw, gzip.GzipFile("", "wb", 2, raw) as new:
                    new.writelines(row for url, row in _rows(old, of_app=kind is APP_RESULTS) if not is_gone(url))
            replace_file(context.database, context.home, file.row, draft)
    root = context.home.crawls / crawl.folder
    for folder in [*root.glob("results"), *root.glob("analyses/*")]:
        deadline = time.monotonic() + _PATIENCE
        while not _clean_folder(folder, is_gone):
            if time.monotonic() > deadline:
                report(f"{folder.relative_to(context.home.crawls)} is being written; try again when that has ended")
                break
            time.sleep(0.1)


def _clean_folder(folder: Path, is_gone: IsGone) -> bool:
    with folder_lock(folder) as is_ours:
        if is_ours:
            for abandoned in folder.glob(".*.open"):
                abandoned.unlink()
            for path in sorted(folder.glob("*.zip")):
                _clean_zip(path, is_gone)
            for path in folder.glob("analysis.json"):  # an app may have printed anything
                write_atomically(path, json.dumps(json.loads(path.read_bytes()) | {"printed": ""}, indent=2).encode())
        return is_ours


def _clean_zip(path: Path, is_gone: IsGone) -> None:
    draft = path.with_name(f".{path.name}{DRAFT}")
    with zipfile.ZipFile(path) as old, draft.open("wb") as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
            for name in old.namelist():
                of_app = name.endswith(f".{APP_RESULTS.extension}")
                with old.open(name) as source, new.open(name, "w") as member:
                    member.write(source.read(len(APP_RESULTS.header) if of_app else 0))
                    member.writelines(row for url, row in _rows(source, of_app=of_app) if not is_gone(url))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    sync_folder(path.parent)
