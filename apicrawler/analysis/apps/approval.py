"""The status of uploaded code, which is kept in the upload's notes."""

import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from apicrawler.analysis.apps import builtin
from apicrawler.analysis.apps.confinement import why_not_confined
from apicrawler.analysis.apps.pool import AppPool
from apicrawler.analysis.apps.unpacking import unpack
from apicrawler.analysis.apps.worker import Program
from apicrawler.config import LEAST_APP_MEMORY_MB, Settings
from apicrawler.errors import Conflict, Error, Invalid
from apicrawler.home import Home
from apicrawler.uploads import Upload, Uploads

AWAITING, APPROVED, DENIED = "awaiting_approval", "approved", "denied"


def code_notes(settings: Settings, query: Mapping[str, Any]) -> dict[str, Any]:
    """The notes of a new upload."""
    given, most = query.get("memory_mb"), settings.apps.max_memory_mb
    text = str(settings.apps.memory_for(None) if given is None else given)
    if not (text.isdecimal() and len(text) < 10 and LEAST_APP_MEMORY_MB <= int(text) <= most):
        raise Invalid({"memory_mb": f"expected a whole number from {LEAST_APP_MEMORY_MB} to this server's {most}"})
    return {"status": AWAITING, "errors": [], "memory_mb": int(text), "unconfined": False}


def require_confinement(home: Home, *, unconfined: bool) -> None:
    if not unconfined and (obstacle := why_not_confined(home)):
        raise Error(
            f"code cannot be confined: {obstacle}. With --unconfined it runs anyway, "
            "and can then use the network and read every file of this account, credentials included."
        )


def approve(home: Home, settings: Settings, upload: Upload, *, unconfined: bool) -> list[str]:
    """Loads the code as a crawl would, and approves or denies that content. Returns its errors."""
    require_confinement(home, unconfined=unconfined)
    uploads = Uploads(home)
    problem = _problem(home, settings, upload, unconfined)
    errors = [problem] if problem else []
    status = DENIED if errors else APPROVED
    uploads.note("code", upload.name, upload.sha256, status=status, errors=errors, unconfined=unconfined and not errors)
    if uploads.get("code", upload.name).sha256 != upload.sha256:
        raise Conflict(f'"{upload.name}" was replaced during the check, and the new content is not approved')
    return errors


def _problem(home: Home, settings: Settings, upload: Upload, unconfined: bool) -> str | None:
    if upload.name in builtin.APPS:
        return f'"{upload.name}" is the name of a built-in app; upload the code under another'
    with tempfile.TemporaryDirectory() as scratch:
        try:
            folder = unpack(Uploads(home).path(upload), Path(scratch, "app"))
        except ValueError as error:
            return str(error)
        program = Program(home, folder, settings.apps.memory_for(upload.notes.get("memory_mb")), 0, unconfined)
        with closing(AppPool(program, settings.apps)) as pool:
            return pool.load_problem()
