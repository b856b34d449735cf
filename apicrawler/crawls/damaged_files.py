"""Collects the WARC files that could not be read in full, so that a reader can continue with the other files."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from apicrawler.crawls.replay import Spider, Warc
from apicrawler.errors import Error, cause_of
from apicrawler.outputs.files import FileDamaged, open_to_read

CHECKSUM_MISMATCH = "it does not have its recorded checksum"


class DamagedFiles:
    def __init__(self) -> None:
        #: The first problem found in each file. The messages contain no path.
        self.problems: dict[Path, str] = {}

    def __len__(self) -> int:
        return len(self.problems)

    def __iter__(self) -> Iterator[Path]:
        return iter(self.problems)

    def add_problem(self, path: Path, problem: str) -> None:
        self.problems.setdefault(path, problem)

    def add_error(self, path: Path, error: BaseException) -> None:
        """Record the exception that reading the file at `path` raised."""
        if isinstance(error, FileNotFoundError) or isinstance(error.__context__, FileNotFoundError):
            self.add_problem(path, "it is missing")
        elif isinstance(error, OSError) and not isinstance(error, FileDamaged):
            self.add_problem(path, f"it cannot be read: {cause_of(error)}")
        else:
            self.add_problem(path, "it is damaged or cut short")

    def verify_warcs(self, spiders: Iterable[Spider]) -> None:
        """Check the length and the recorded checksum of each WARC, without parsing it."""
        for spider in spiders:
            for warc in spider.warcs:
                try:
                    self._verify_warc(warc)
                except OSError as error:
                    self.add_error(warc.path, error)

    def _verify_warc(self, warc: Warc) -> None:
        with open_to_read(warc.path) as file:
            if file.seek(0, os.SEEK_END) < warc.length:
                raise FileDamaged(f"{warc.path} is shorter than {warc.length} bytes")
            file.seek(0)
            if warc.sha256 and hashlib.file_digest(file, "sha256").hexdigest() != warc.sha256:  # type: ignore[call-overload]
                self.add_problem(warc.path, CHECKSUM_MISMATCH)

    def format_message(self) -> str:
        details = "; ".join(f"{path.name} ({problem})" for path, problem in self.problems.items())
        return f"the result is incomplete, because {len(self):,} WARC file(s) are missing or damaged: {details}"

    def raise_if_any(self) -> None:
        """Raise the API error `file_gone`, which names every file."""
        if self.problems:
            raise Error(self.format_message(), code="file_gone", status=410, files=[path.name for path in self])
