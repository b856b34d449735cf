"""What the `code` subcommands do."""

import mimetypes
import sys
import tempfile
from contextlib import closing
from http.client import responses
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from apicrawler.addresses import AddressRule
from apicrawler.analysis.apps import approval, builtin
from apicrawler.analysis.apps.pool import AppPool
from apicrawler.analysis.apps.refs import builtin_program
from apicrawler.analysis.apps.unpacking import unpack
from apicrawler.analysis.apps.worker import Program
from apicrawler.analysis.base import GOOD, TRUNCATED, Analysed, Document
from apicrawler.cli.options import name_and_value
from apicrawler.config import Settings
from apicrawler.config_loading import settings_for_reading
from apicrawler.errors import Error
from apicrawler.fetch.downloads import Download, Downloads
from apicrawler.home import Home
from apicrawler.logs import printable
from apicrawler.uploads import Uploads
from apicrawler.urls import clean_url

_MOST_REDIRECTS = 10


def approve(home: Home, name: str, sha1: str | None, *, unconfined: bool) -> int:
    home.require_writable()
    upload = Uploads(home).get("code", name)
    if sha1 is not None and sha1.lower() != upload.sha1:
        raise Error(f'"{name}" now has the SHA-1 {upload.sha1}; review it again')
    if errors := approval.approve(home, settings_for_reading(home), upload, unconfined=unconfined):
        print(f"{name} is denied:", *map(_harmless, errors), sep="\n", file=sys.stderr)
        return 1
    caveat = " It runs unconfined wherever it cannot be confined." if unconfined else ""
    print(f"{name} is approved, with the SHA-1 {upload.sha1}.{caveat}")
    return 0


def list_code(home: Home) -> None:
    uploads = Uploads(home)
    found = uploads.list("code") if (home.data / "uploads").exists() else []
    for upload in found:
        notes = upload.notes
        status = notes["status"] + (" (unconfined)" if notes["unconfined"] else "")
        print(f"{upload.name}  {status}  {notes['memory_mb']} MB  SHA-1 {upload.sha1}\n  {uploads.path(upload)}")
        for error in notes["errors"]:
            print(f"  {printable(error.splitlines()[-1])}")
    if not found:
        print(f"No code has been uploaded to {home.root}.", file=sys.stderr)


def try_app(
    home: Home, file: str, source: str, data: Path | None, pairs: list[str], memory_mb: int | None, *, unconfined: bool
) -> int:
    settings, properties = settings_for_reading(home), dict(name_and_value("--property", pair) for pair in pairs)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if file in builtin.APPS:
                builtin.check(file, properties)
                program = builtin_program(home, settings.apps, file, properties)
            elif not Path(file).is_file():
                raise ValueError(f"expected a file, or one of {', '.join(builtin.APPS)}")
            else:
                approval.require_confinement(home, unconfined=unconfined)
                program = Program(
                    home,
                    unpack(Path(file), Path(scratch, "app")),
                    approval.code_notes(settings, {"memory_mb": memory_mb})["memory_mb"],
                    settings.apps.max_result_bytes,
                    unconfined,
                    data=data and data.resolve(),
                    properties=properties,
                )
        except ValueError as error:
            raise Error(f"{file}: {error}") from None
        document = _fetched(settings, source, Path(scratch)) if "://" in source else _read(Path(source))
        with closing(AppPool(program, settings.apps)) as pool:
            analysed = pool.analyse(document)
    _report(analysed)
    return 0 if analysed.status in (GOOD, TRUNCATED) else 1


def _report(analysed: Analysed) -> None:
    if analysed.printed:
        print(_harmless(analysed.printed), file=sys.stderr)
    print(f"status: {analysed.status}", *(f"({name})" for name in analysed.incidents))
    print(f"CPU: {analysed.links_ms:.1f} ms for links, {analysed.process_ms:.1f} ms for processing")
    print(f"links: {'the default ones' if analysed.links is None else len(analysed.links)}")
    for link in analysed.links or ():
        print(f"  {printable(link)}")
    if analysed.result is None:
        print("result: none")
    else:
        print(f"result: {len(analysed.result):,} bytes\n{_harmless(analysed.result.decode(errors='backslashreplace'))}")


def _harmless(text: str) -> str:
    return "\n".join(map(printable, text.splitlines()))


def _read(path: Path) -> Document:
    if not path.exists():
        raise Error(f"expected a file, or a URL that begins with http:// or https://, and got {path}")
    headers = {"content-type": mimetypes.guess_type(path)[0] or "text/html"}
    return Document(path.read_bytes(), path.resolve().as_uri(), headers, "HTTP/1.1 200 OK", 0)


def _fetched(settings: Settings, typed: str, spool: Path) -> Document:
    wanted = typed
    with closing(Downloads(settings, AddressRule(settings.web.allow_networks), spool)) as downloads:
        for _ in range(_MOST_REDIRECTS):
            if not (url := clean_url(wanted)):
                raise Error(f"expected an http(s) URL, and got {wanted!r}")
            is_typed_host = urlsplit(url).hostname == urlsplit(typed).hostname
            downloads.start(Download(url, settings.fetch.timeout_seconds, guarded=not is_typed_host))
            while not (done := downloads.finished(1)):
                pass
            if not (response := done[0].response):
                raise Error(f"{url}: {done[0].error}", status=502)
            if not (300 <= response.status < 400 and "location" in response.headers):
                status_line = f"HTTP/1.1 {response.status} {responses.get(response.status, '')}"
                return Document(response.body, url, response.headers, status_line, 0)
            wanted = urljoin(url, response.headers["location"])
    raise Error(f"{typed} redirects more than {_MOST_REDIRECTS} times", status=502)
