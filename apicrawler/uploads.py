"""Files that users upload: seed lists, data files and code. An entry is a JSON file beside the content."""

import builtins
import fcntl
import hashlib
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol

import msgspec

from apicrawler.errors import Conflict, Error, NotFound, suggestion
from apicrawler.home import Home, make_folder, sync_folder, write_atomically

KINDS = ("seedlists", "data", "code")
_LONGEST_NAME = 200


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Upload(msgspec.Struct, frozen=True):
    kind: str
    name: str
    size: int
    sha1: str
    sha256: str
    created: datetime
    notes: dict[str, Any] = {}


class Uploads:
    def __init__(self, home: Home) -> None:
        self._root = home.data / "uploads"

    def put(self, kind: str, name: str, stream: Readable, /, **notes: Any) -> Upload:
        """Replaces an upload of that name, with all its notes. If `stream` raises, nothing changes."""
        check_name(name)
        folder = self._folder(kind)
        make_folder(folder)
        _remove_old_drafts(folder)
        sha1, sha256 = hashlib.sha1(usedforsecurity=False), hashlib.sha256()
        with _draft(folder) as draft:
            with draft.open("xb") as file:
                while chunk := stream.read(1 << 20):
                    sha1.update(chunk)
                    sha256.update(chunk)
                    file.write(chunk)
                file.flush()
                os.fsync(file.fileno())
            now = datetime.now(UTC).replace(microsecond=0)
            upload = Upload(kind, name, draft.stat().st_size, sha1.hexdigest(), sha256.hexdigest(), now, notes)
            with self._locked():
                draft.replace(self.path(upload))
                self._record(upload)
                self._remove_content(kind, name, keep=self.path(upload))
        return upload

    def get(self, kind: str, name: str) -> Upload:
        try:
            return msgspec.json.decode(self._entry(kind, name).read_bytes(), type=Upload)
        except FileNotFoundError:
            hint = suggestion(name, (upload.name for upload in self.list(kind)))
            raise NotFound(f'there is no upload "{name:.200}" in {kind}; {hint}') from None

    def list(self, kind: str) -> builtins.list[Upload]:
        with self._locked():
            entries = [entry.read_bytes() for entry in self._folder(kind).glob("*.json")]
        return sorted((msgspec.json.decode(entry, type=Upload) for entry in entries), key=lambda each: each.name)

    def delete(self, kind: str, name: str) -> None:
        self.get(kind, name)
        with self._locked():
            self._entry(kind, name).unlink(missing_ok=True)
            self._remove_content(kind, name)

    def note(self, kind: str, name: str, sha256: str, /, **notes: Any) -> Upload:
        """Adds to the notes, unless the content has changed since the caller looked at it."""
        self.get(kind, name)
        with self._locked():
            entry = self._entry(kind, name)
            upload = msgspec.json.decode(entry.read_bytes(), type=Upload) if entry.exists() else None
            if upload is None or upload.sha256 != sha256:
                raise _changed(name)
            upload = msgspec.structs.replace(upload, notes=upload.notes | notes)
            self._record(upload)
        return upload

    def path(self, upload: Upload) -> Path:
        """Holds this very content, until the upload is replaced or deleted."""
        return self._entry(upload.kind, upload.name).with_suffix(f".{upload.sha256}")

    def pin(self, upload: Upload) -> Path:
        """A copy that outlives the upload. Equal contents share one."""
        pinned = self._root / "pinned" / upload.sha256
        make_folder(pinned.parent)
        with self._locked():
            if not pinned.exists():
                if not self.path(upload).exists():
                    raise _changed(upload.name)
                with _draft(pinned.parent) as draft:
                    _link_or_copy(self.path(upload), draft)
                    draft.replace(pinned)
                sync_folder(pinned.parent)
            os.utime(pinned)
        return pinned

    @contextmanager
    def pins_older_than(self, seconds: float) -> Iterator[builtins.list[Path]]:
        """By when they were last asked for. Nothing is pinned meanwhile, so the caller may remove them."""
        with self._locked():
            yield [pin for pin in self._root.glob("pinned/*") if pin.stat().st_mtime < time.time() - seconds]

    def _folder(self, kind: str) -> Path:
        check_kind(kind)
        return self._root / kind

    def _entry(self, kind: str, name: str) -> Path:
        return self._folder(kind) / f"{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:32]}.json"

    def _record(self, upload: Upload) -> None:
        write_atomically(self._entry(upload.kind, upload.name), msgspec.json.encode(upload))
        sync_folder(self._folder(upload.kind))

    def _remove_content(self, kind: str, name: str, keep: Path | None = None) -> None:
        entry = self._entry(kind, name)
        for path in set(entry.parent.glob(f"{entry.stem}.*")) - {entry, keep}:
            path.unlink()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        make_folder(self._root)
        with (self._root / "lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise NotFound(f'"{kind:.60}" is not a kind of upload; {suggestion(kind, KINDS)}')


def check_name(name: str) -> None:
    if not 0 < len(name) <= _LONGEST_NAME or not name.isprintable() or name != name.strip():
        raise Error(f"an upload's name is 1 to {_LONGEST_NAME} printable characters, with no space at either end")
    if "/" in name or name in (".", ".."):
        raise Error(f'"{name}" is a path; an upload has a plain name, such as "accounts.csv"')


def _changed(name: str) -> Conflict:
    return Conflict(f'the upload "{name}" has just been replaced or deleted; try again')


def _remove_old_drafts(folder: Path) -> None:
    """A process that was killed in the middle of an upload leaves one."""
    for draft in folder.glob(".draft-*"):
        with suppress(FileNotFoundError):
            if draft.stat().st_mtime < time.time() - 24 * 3600:
                draft.unlink()


def _link_or_copy(source: Path, copy: Path) -> None:
    try:
        os.link(source, copy)
    except OSError:
        # Some network and removable disks have no hard links.
        shutil.copyfile(source, copy)


@contextmanager
def _draft(folder: Path) -> Iterator[Path]:
    draft = folder / f".draft-{secrets.token_hex(8)}"
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)  # a takedown removes the drafts in an unlocked directory
        yield draft
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)
