"""Finds the uploaded data files that hold something forgotten. They belong to the user, and are not changed."""

import gzip
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from apicrawler.archive.audit import BAD_ZIP
from apicrawler.crawls.context import Context
from apicrawler.crawls.forgotten import Forgotten
from apicrawler.crawls.replay import DAMAGE_ERRORS, records_in
from apicrawler.uploads import Uploads

_MAX_DOCUMENT_BYTES = 64 * 2**20
_GZIP_MAGIC = b"\x1f\x8b"


def find_uploads_with_forgotten_items(context: Context, forgotten: Forgotten) -> Iterator[str]:
    """Yield a problem for each, if it has a format that can be imported: twarc2, Takeout or a crawl's zip."""
    home, uploads = context.home, Uploads(context.home)
    for upload in uploads.list("data") if (home.data / "uploads").exists() else ():
        if _has_forgotten_item(context, uploads.path(upload), forgotten):
            yield f'the upload "{upload.name}" holds it; remove that with DELETE /uploads/data/NAME'
    for path in sorted(home.data.glob("uploads/pinned/[!.]*")):
        if _has_forgotten_item(context, path, forgotten):
            yield f"{path.relative_to(home.root)}, the copy of an upload for an analysis, holds it; remove that file"


def _has_forgotten_item(context: Context, path: Path, forgotten: Forgotten) -> bool:
    """An upload may have any content, so it is searched only as far as it can be decoded."""
    with suppress(*BAD_ZIP):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return any(_has_item_in_member(context, archive, name, forgotten) for name in archive.namelist())
        with path.open("rb") as file:
            content = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            lines = iter(partial(content.readline, _MAX_DOCUMENT_BYTES), b"")
            return any(line.lstrip().startswith(b"{") and forgotten.pruned("twitter", line) for line in lines)
    return False


def _has_item_in_member(context: Context, archive: zipfile.ZipFile, name: str, forgotten: Forgotten) -> bool:
    with suppress(*BAD_ZIP, *DAMAGE_ERRORS), archive.open(name) as member:
        platform = PurePosixPath(name).name.partition("-")[0]
        if name.endswith(".warc.gz") and platform in context.platforms:
            return _has_item_in_warc(member, platform, forgotten)
        if name.lower().endswith(".json"):
            return forgotten.pruned("google_plus", member.read(_MAX_DOCUMENT_BYTES)) is not None
    return False


def _has_item_in_warc(file: IO[bytes], platform: str, forgotten: Forgotten) -> bool:
    for record in records_in(file):
        if record.rec_type in ("response", "resource") and (body := record.content_stream().read(_MAX_DOCUMENT_BYTES)):
            url = record.rec_headers.get_header("WARC-Target-URI", "")
            if forgotten.has_page(url) or forgotten.pruned(platform, body) is not None:
                return True
    return False
