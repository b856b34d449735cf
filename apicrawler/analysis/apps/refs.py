"""From an app's name to the content that a crawl keeps, and from that to an analyser."""

import shlex
from pathlib import Path

from msgspec import Struct

from apicrawler.analysis.apps import builtin
from apicrawler.analysis.apps.approval import APPROVED, DENIED
from apicrawler.analysis.apps.confinement import why_not_confined
from apicrawler.analysis.apps.pool import AppPool
from apicrawler.analysis.apps.unpacking import unpack
from apicrawler.analysis.apps.worker import Program
from apicrawler.analysis.base import Analyser
from apicrawler.config import AppSettings, Settings
from apicrawler.errors import NotFound, suggestion
from apicrawler.home import Home
from apicrawler.uploads import Uploads


class AppRef(Struct, frozen=True):
    """Stands for an approval, so it must never be read from a request. Paths start at the home."""

    name: str
    #: None for a built-in app.
    code: str | None = None
    sha256: str = ""
    data: str | None = None
    memory_mb: int | None = None
    unconfined: bool = False


def check_app(
    home: Home, name: str, data_name: str | None, properties: dict[str, str] | None = None, *, dry_run: bool = False
) -> AppRef:
    """Raises ValueError if a crawl cannot use it. A built-in app's properties are checked if they are given.

    With `dry_run`, the result refers to the uploads themselves, and no pinned copy is written.
    """
    uploads = Uploads(home)
    get_path = uploads.path if dry_run else uploads.pin
    try:
        data = str(get_path(uploads.get("data", data_name)).relative_to(home.root)) if data_name else None
    except NotFound:
        raise ValueError(f'no data file "{data_name}" has been uploaded') from None
    if name in builtin.APPS:
        builtin.check(name, properties)
        return AppRef(name, data=data)
    try:
        upload = uploads.get("code", name)
    except NotFound:
        known = [*builtin.APPS, *(upload.name for upload in uploads.list("code"))]
        raise ValueError(f'"{name}" is neither uploaded code nor a built-in app; {suggestion(name, known)}') from None
    notes = upload.notes
    if notes.get("status") == DENIED:
        raise ValueError(f'the code "{name}" was denied: {"; ".join(notes["errors"])}')
    if notes.get("status") != APPROVED:
        command = f"apicrawler code approve {shlex.quote(name)}"
        raise ValueError(f'the code "{name}" is awaiting approval: run `{command}` on the server')
    if not notes["unconfined"] and (obstacle := why_not_confined(home)):
        raise ValueError(f'the code "{name}" is approved only to run confined, but {obstacle}')
    code = str(get_path(upload).relative_to(home.root))
    return AppRef(name, code, upload.sha256, data, notes.get("memory_mb"), notes["unconfined"])


def open_app(home: Home, settings: Settings, ref: AppRef, properties: dict[str, str]) -> Analyser:
    """Processes start with the first document. Keep the analyser for a whole spider: it remembers failed starts."""
    data, apps = home.root / ref.data if ref.data else None, settings.apps
    if ref.code is None:
        return AppPool(builtin_program(home, apps, ref.name, properties), apps)
    folder = unpack(home.root / ref.code, home.apps / ref.sha256)
    memory_mb = apps.memory_for(ref.memory_mb)
    return AppPool(
        Program(home, folder, memory_mb, apps.max_result_bytes, ref.unconfined, data=data, properties=properties), apps
    )


def builtin_program(home: Home, settings: AppSettings, name: str, properties: dict[str, str]) -> Program:
    return Program(
        home,
        folder=Path(builtin.__file__).parent,
        memory_mb=settings.max_memory_mb,
        max_result_bytes=builtin.MAX_RESULT_BYTES,
        may_run_unconfined=True,
        module=builtin.APPS[name].module,
        properties=properties,
    )
