"""Turns a Python file, or a zip with app.py, into a folder."""

import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from apicrawler.home import make_folder

MAX_FILES, MAX_BYTES = 5000, 200_000_000
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    FileExistsError,
    NotADirectoryError,
    IsADirectoryError,
)


def unpack(source: Path, folder: Path) -> Path:
    """Does nothing if the folder is there. Raises ValueError for a zip that is unsafe or damaged."""
    if folder.is_dir():
        return folder
    make_folder(folder.parent)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        draft = Path(scratch, "app")
        draft.mkdir()
        with source.open("rb") as file:
            is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
        if is_zip:
            draft = _unzip(source, draft)
        else:
            shutil.copyfile(source, draft / "app.py")
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another spider was quicker
                raise
    return folder


def _unzip(source: Path, folder: Path) -> Path:
    try:
        with zipfile.ZipFile(source) as archive:
            _check(archive.infolist())
            # Members are read no further than their stated size, and links become plain files.
            archive.extractall(folder)
    except _DAMAGE as error:
        raise ValueError(f"the zip is damaged or encrypted ({error})") from None
    # Zipping a folder puts everything one level down.
    found = list(folder.glob("app.py")) or list(folder.glob("*/app.py"))
    if len(found) != 1:
        raise ValueError("expected app.py at the top of the zip")
    return found[0].parent


def _check(members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_BYTES:
        raise ValueError(f"the zip holds more than {MAX_FILES:,} files or {MAX_BYTES // 10**6} MB")
    for member in members:
        path = PurePosixPath(member.filename)
        if path.is_absolute() or ".." in path.parts or not 0 < len(member.filename.encode()) <= 255:
            raise ValueError(f"the zip holds the unsafe name {member.filename!r:.100}")
        # zipfile unpacks the other methods without a bound.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("the zip is compressed by another method than deflate")
