"""What downloads have written into a folder. Nothing else may be removed from it."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path

from apicrawler.home import write_atomically

_SPIDER = re.compile(r"-([0-9]{5,12})-")
#: In place of the hash of a file that is still arriving.
UNFINISHED = "unfinished"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_plain_name(name: str) -> bool:
    return "/" not in name and name[:1] not in ("", ".") and name.isprintable()


def _spider_of(name: str) -> str | None:
    return found[1] if (found := _SPIDER.search(name)) else None


class DownloadLog:
    """Each source has its own, since a folder may hold several crawls, even with one id."""

    def __init__(self, folder: Path, source: str) -> None:
        self._folder = folder
        self._path = folder / f".downloaded.{hashlib.sha256(source.encode()).hexdigest()[:8]}"

    def note(self, name: str, sha256: str) -> None:
        """Call it before the file gets that name."""
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"\n{sha256} {name}")  # the break comes first, to end a line that a crash has cut

    def read_hashes(self) -> dict[str, set[str]]:
        """Return, for each existing file that this source has written, the hashes of the versions that it wrote."""
        written: dict[str, set[str]] = {}
        text = self._path.read_text(encoding="utf-8", errors="replace") if self._path.exists() else ""
        for line in text.splitlines():
            sha256, _, name = line.partition(" ")
            if is_plain_name(name) and (self._folder / name).is_file():
                written.setdefault(name, set()).add(sha256)
        return written

    def remove_superseded(self, listed: Collection[str]) -> list[Path]:
        """Call it when all the listed files are there. Gives the whole files that it has removed."""
        if not self._path.exists():
            return []
        written = self.read_hashes()
        # Only derived files are ever merged. Where the source lacks a WARC or a whole spider, ours may be the last.
        spiders = set(map(_spider_of, listed)) - {None}
        removed = []
        for name in sorted(written.keys() - set(listed)):
            path = self._folder / name
            if UNFINISHED in written[name]:
                path.unlink()
            elif name.endswith(".warc.gz") or _spider_of(name) not in spiders:
                continue
            elif sha256_of(path) in written[name]:
                path.unlink()
                removed.append(path)
            del written[name]
        lines = (f"\n{sha256} {name}" for name, hashes in written.items() for sha256 in sorted(hashes))
        write_atomically(self._path, "".join(lines).encode())
        return removed
