"""Verifies a WACZ package against its own manifest."""

import zipfile
from collections import Counter
from functools import partial
from pathlib import Path

import msgspec

from apicrawler.archive.audit import BAD_ZIP, MISSING, UNEXPECTED, Audit, Listed, Report
from apicrawler.archive.package_seal import matches_seal
from apicrawler.redaction import Redactor

_MANIFEST, _DIGEST = "datapackage.json", "datapackage-digest.json"


class _Hashed(msgspec.Struct):
    path: str
    hash: str


class _Resource(_Hashed):
    bytes: int


class _Manifest(msgspec.Struct):
    resources: list[_Resource]
    omitted_files: list[str] = []


def verify_package(path: Path, redactor: Redactor) -> Report:
    audit = Audit(path, redactor, path.name)
    try:
        with zipfile.ZipFile(path) as package:
            audit = Audit(path, redactor, f"{path.name}/")
            _check(audit, package)
            if not audit.report.problems:  # or else the package would share a member's blame
                _check_seal(audit, package)
    except BAD_ZIP:
        audit.blame("", "it is not a zip file, or is cut short or damaged")
    return audit.finish_report()


def _check_seal(audit: Audit, package: zipfile.ZipFile) -> None:
    matches = matches_seal(audit.root, package.comment)
    if matches is None:
        audit.note(f"{audit.root.name} has no checksum of its own, so only its members were checked")
    elif not matches:
        audit.blame("", "its members are sound, but the zip around them does not match its checksum")


def _check(audit: Audit, package: zipfile.ZipFile) -> None:
    members = [member for member in package.infolist() if not member.is_dir()]
    for name, times in Counter(member.filename for member in members).items():
        if times > 1:
            audit.blame(name, f"the package has it {times} times")
    scans = {member.filename: audit.scan(member.filename, partial(package.open, member)) for member in members}

    def read[Part](name: str, kind: type[Part]) -> Part | None:
        if name not in scans:
            audit.blame(name, MISSING)
        elif scans[name]:
            try:
                return msgspec.json.decode(package.read(name), type=kind)
            except ValueError, msgspec.DecodeError:
                audit.blame(name, "it is not valid")
        return None

    manifest, digest = read(_MANIFEST, _Manifest), read(_DIGEST, _Hashed)
    if digest and (scan := scans.get(_MANIFEST)):
        audit.compare(Listed(_MANIFEST, scan.size, digest.hash.removeprefix("sha256:")), scan)
    if manifest is None:
        return
    for name in manifest.omitted_files:
        audit.blame(f"archive/{name}", "it was missing or damaged when the package was exported, and was left out")
    for resource in manifest.resources:
        if resource.path not in scans:
            audit.blame(resource.path, MISSING)
        elif scan := scans[resource.path]:
            audit.compare(Listed(resource.path, resource.bytes, resource.hash.removeprefix("sha256:")), scan)
    for name in sorted(scans.keys() - {_MANIFEST, _DIGEST, *(resource.path for resource in manifest.resources)}):
        audit.blame(name, UNEXPECTED)
