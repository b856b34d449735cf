"""The checks that a home, a folder and a package have in common, and the report that they fill."""

import os
import re
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec

from apicrawler.archive.scanning import LEAK, UNREADABLE, Scan, scan_file
from apicrawler.crawls.folders import is_intact
from apicrawler.logs import printable
from apicrawler.outputs.files import open_to_read
from apicrawler.redaction import Redactor

MISSING, UNEXPECTED = "it is missing", "it is unexpected: nothing records it"
#: What zipfile raises at a damaged structure.
BAD_ZIP: tuple[type[Exception], ...] = (*UNREADABLE, ValueError, RuntimeError)
_COUNTED = {"responses": ".warc.gz", "triples": ".nq.gz", "outlinks": ".outlinks.tsv.gz"}
# A secret of this length does not occur by coincidence. A shorter one can be a word, such as "apicrawler".
_MIN_UNIQUE_SECRET_LENGTH = 16
_RESULT_FOLDERS = ("results", "analyses")
# A download's log has such a name too.
_is_draft = re.compile(r"\..+\.(draft|open|copy|new|[0-9a-f]{8})").fullmatch


@dataclass
class Finding:
    file: str
    problem: str


@dataclass
class Report:
    files: int = 0
    bytes: int = 0
    problems: list[Finding] = field(default_factory=list)
    #: What could not be checked, and why.
    notes: list[str] = field(default_factory=list)

    def add(self, other: Report) -> None:
        self.files += other.files
        self.bytes += other.bytes
        self.problems += other.problems
        self.notes += other.notes


class Listed(msgspec.Struct):
    name: str
    size: int
    sha256: str | None = None


class Recorded(NamedTuple):
    """What a spider is said to have written."""

    description: str
    statistics: Mapping[str, int]
    files: list[Listed]
    open_files: Collection[str] = ()


class Audit:
    """Of the files under `root`, whose names the report gives after `prefix`."""

    def __init__(self, root: Path, redactor: Redactor, prefix: str = "") -> None:
        self.root, self.report = root, Report()
        self._redactor, self._prefix = redactor, prefix
        self._unique_secrets = {secret for secret in redactor.secrets if len(secret) >= _MIN_UNIQUE_SECRET_LENGTH}
        self._report_redactor = Redactor(self._unique_secrets)
        self._secrets_by_file = defaultdict[str, set[str]](set)
        self._third_party_secrets: set[str] = set()
        self._platforms: set[str] = set()

    def finish_report(self) -> Report:
        """Report the secrets in requests, descriptions and derived files, and return the report.

        This needs all of the WARC files: what a third party's response contains is also in the files derived from it.
        """
        own_secrets = [self._redactor.get_scoped(platform).secrets for platform in self._platforms]
        leaked = self._unique_secrets.union(*own_secrets) - self._third_party_secrets
        for name, secrets in self._secrets_by_file.items():
            if secrets & leaked:
                self.blame(name, LEAK)
        return self.report

    def blame(self, name: str, problem: str) -> None:
        self.report.problems.append(Finding(self._worded(self._prefix + name), self._worded(problem)))

    def note(self, text: str) -> None:
        self.report.notes.append(self._worded(text))

    def _worded(self, text: str) -> str:
        return printable(self._report_redactor.text(text)).encode(errors="replace").decode()

    def scan(self, name: str, opener: Callable[[], IO[bytes]] | None = None, limit: int | None = None) -> Scan | None:
        try:
            with opener() if opener else (self.root / name).open("rb") as file:
                scan = scan_file(file, name, self._redactor, limit)
        except FileNotFoundError:
            self.blame(name, MISSING)
            return None
        except BAD_ZIP as error:
            self.blame(name, f"it cannot be read: {getattr(error, 'strerror', None) or 'it is damaged'}")
            return None
        self.report.files += 1
        self.report.bytes += scan.size
        for problem in scan.problems:
            self.blame(name, problem)
        self._record_secrets(name, scan)
        return scan

    def _record_secrets(self, name: str, scan: Scan) -> None:
        self._platforms |= scan.platforms
        self._third_party_secrets |= scan.third_party_secrets
        if scan.secrets and not scan.has_echoed_secret:
            self._secrets_by_file[name] |= scan.secrets
        if scan.third_party_secrets & self._unique_secrets:
            self.note(
                f"{self._prefix}{name}: a configured credential occurs in a response of a server that it was not sent "
                "to. The response is archived unchanged. Replace the credential, since others may know it."
            )

    def scan_log(self, name: str) -> None:
        """Every secret is redacted in logs, so any occurrence is a leak. Rotation can remove a log at any time."""
        try:
            file = (self.root / name).open("rb")
        except FileNotFoundError:
            return
        except OSError as error:
            self.blame(name, f"it cannot be read: {error.strerror}")
            return
        self.scan(name, lambda: file)
        if self._secrets_by_file.pop(name, None):
            self.blame(name, LEAK)

    def compare(self, listed: Listed, scan: Scan) -> None:
        if scan.size != listed.size:
            how = "it is cut short" if scan.size < listed.size else "it is too long"
            self.blame(listed.name, f"{how}: {scan.size:,} bytes where {listed.size:,} are recorded")
        elif listed.sha256 not in (None, scan.sha256):
            self.blame(listed.name, "its SHA-256 is not the recorded one")

    def description(self, name: str) -> dict[str, Any] | None:
        """None if it cannot be trusted."""
        if not self.scan(name):
            return None
        try:
            content = (self.root / name).read_bytes()
        except FileNotFoundError:  # a purge has removed it since the scan
            self.blame(name, MISSING)
            return None
        if not is_intact(content):
            self.blame(name, "it does not match its own checksum")
            return None
        described: dict[str, Any] = msgspec.json.decode(content)
        return described

    def seeds(self, crawl: Mapping[str, Any]) -> None:
        if "seed_list" in crawl and (scan := self.scan("seeds.txt")):
            self.compare(Listed("seeds.txt", scan.size, crawl.get("seeds_sha256")), scan)

    def spider(self, recorded: Recorded) -> None:
        counts, earlier = Counter[str](), len(self.report.problems)
        for file in recorded.files:
            if file.name in recorded.open_files:
                scan = self.scan(file.name, partial(open_to_read, self.root / file.name), file.size)
            else:
                scan = self.scan(file.name)
                if file.sha256 is None:
                    self.blame(file.name, "no hash is recorded for it")
            if scan:
                self.compare(file, scan)
                counts.update({name: scan.count for name, ending in _COUNTED.items() if file.name.endswith(ending)})
        if len(self.report.problems) == earlier:  # or else a sound description would share the blame
            for name in _COUNTED:
                if (said := recorded.statistics.get(f"total_{name}", 0)) != counts[name]:
                    self.blame(recorded.description, f"{said:,} {name} are recorded; the files hold {counts[name]:,}")

    def the_rest(self, names: Iterable[str]) -> None:
        """For what is in a crawl's folder but in none of its records."""
        for name in sorted(names):
            if name in _RESULT_FOLDERS:
                for path in sorted((self.root / name).rglob("[!.]*.zip")):
                    self._result(str(path.relative_to(self.root)))
            elif not _is_draft(name) and os.path.lexists(self.root / name):
                self.blame(name, UNEXPECTED)

    def _result(self, name: str) -> None:
        try:
            with zipfile.ZipFile(self.root / name) as archive:
                for member in archive.infolist():
                    self.scan(name, partial(archive.open, member))
        except FileNotFoundError:
            pass  # a resumed spider's are being made anew
        except BAD_ZIP:
            self.blame(name, "it is not a sound zip file")
