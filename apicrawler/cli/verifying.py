"""Verifies what a path holds, and prints the report."""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from apicrawler.archive.audit import Report
from apicrawler.archive.package_verification import verify_package
from apicrawler.archive.verification import verify_crawls, verify_folder, verify_home
from apicrawler.cli.options import require_crawls
from apicrawler.config_loading import settings_for_reading
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.platforms.secrets import register_secrets
from apicrawler.redaction import Redactor
from apicrawler.store import outbox
from apicrawler.store.opening import open_database


def verify(home: Home, path: Path | None, *, as_json: bool) -> int:
    if path is None:
        require_crawls(home)
    path = (path or home.root).resolve()
    if not path.exists():
        raise Error(f"there is no {path}; expected a home, a crawl's folder or a WACZ package")
    own_home = _home_of(path)
    redactor = Redactor([])
    for each in {home, own_home or home}:
        register_secrets(redactor, settings_for_reading(each))
    report = _report(path, own_home, redactor)
    if not redactor.secrets:
        report.notes.append("No credential is configured, so none was looked for.")
    if as_json:
        print(json.dumps({"ok": not report.problems, **asdict(report)}, indent=2))
    else:
        for line in [*(f"{finding.file}: {finding.problem}" for finding in report.problems), *report.notes]:
            print(line)
        damaged = len({finding.file for finding in report.problems})
        verdict = f"problems with {damaged:,}" if damaged else "all sound"
        print(f"Files checked: {report.files:,} ({report.bytes:,} bytes), {verdict}.")
    return 1 if report.problems else 0


def _home_of(path: Path) -> Home | None:
    """The home that it is, or in which it lies where a crawl's folder does."""
    homes = [Home(path), *(Home(root) for root in path.parents[3:4] if Home(root).crawls == path.parents[1])]
    return next((home for home in homes if path.is_dir() and home.has_state()), None)


def _report(path: Path, home: Home | None, redactor: Redactor) -> Report:
    if not path.is_dir():
        return verify_package(path, redactor)
    if home:
        with closing(open_database(home)) as database:
            if path == home.root:
                return verify_home(database, home, redactor)
            with database.read() as db:
                its_own = [crawl for crawl in outbox.kept_crawls(db) if home.crawls / crawl.folder == path]
            if its_own:
                return verify_crawls(database, home, its_own, redactor)
    return verify_folder(path, redactor)
