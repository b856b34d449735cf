"""Opens a WACZ file in ReplayWeb.page, served from loopback and run in Chromium."""

import mimetypes
import os
import re
import shutil
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import sync_playwright
from warcio.limitreader import LimitReader

from tests.support.reference import need

_SERVERS_DIRECTORY = Path(os.environ.get("TEST_SERVERS_DIR") or Path.home() / ".cache/apicrawler/servers")
_INSTALL_DIRECTORY = _SERVERS_DIRECTORY / "replaywebpage"
_WACZ_URL_PATH = "/package.wacz"
_CHROMIUM_ARGUMENTS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--no-first-run",
]
_TIMEOUT_MILLISECONDS = 120_000


class _RangeRequestHandler(BaseHTTPRequestHandler):
    """Serves `server.files`, a map from URL path to file, with support for a single byte range."""

    def do_HEAD(self):
        self._send_file(include_body=False)

    def do_GET(self):
        with suppress(ConnectionError):  # the viewer aborts a request once it has read enough
            self._send_file(include_body=True)

    def _send_file(self, include_body):
        path = self.server.files.get(urlsplit(self.path).path)
        if path is None:
            self.send_error(404)
            return
        size = path.stat().st_size
        start, end = 0, size
        if match := re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", "")):
            if match[1]:
                start, end = int(match[1]), min(int(match[2] or size) + 1, size)
            else:
                start = max(size - int(match[2]), 0)
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        else:
            self.send_response(200)
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("Content-Type", mimetypes.guess_file_type(path)[0] or "application/octet-stream")
        self.send_header("Content-Length", str(end - start))
        self.end_headers()
        if include_body:
            with path.open("rb") as file:
                file.seek(start)
                shutil.copyfileobj(LimitReader(file, end - start), self.wfile)

    def log_message(self, *_):
        pass


class WaczViewer:
    """`page` is the Playwright page that shows ReplayWeb.page."""

    def __init__(self, page, origin):
        self.page = page
        self._viewer_url = f"{origin}/?{urlencode({'source': origin + _WACZ_URL_PATH})}"

    def list_page_urls(self):
        """Return the URLs in the viewer's list of pages. The viewer renders only the start of a long list."""
        self._open_view("wr-page-entry", view="pages")
        return self.page.locator("wr-page-entry").evaluate_all("entries => entries.map(entry => entry.page.url)")

    def replay_page(self, url, timestamp=""):
        """Return the loaded Playwright frame that replays `url`. `timestamp` has the form YYYYMMDDhhmmss."""
        iframe = self._open_view("wr-coll-replay iframe", view="pages", url=url, ts=timestamp)
        frame = iframe.element_handle().content_frame()
        frame.wait_for_url(re.compile("mp_/"))
        return frame

    def _open_view(self, selector, **fragment):
        """Return the first element that matches `selector`. Fail if the viewer reports a loading error instead."""
        self.page.goto("about:blank")  # a change of the fragment alone would keep the previous view's elements
        self.page.goto(f"{self._viewer_url}#{urlencode(fragment)}")
        element, error = self.page.locator(selector).first, self.page.get_by_text("Unexpected Loading Error")
        element.or_(error).first.wait_for()
        assert not error.count(), f"ReplayWeb.page cannot load the package: {error.first.inner_text()}"
        return element


@contextmanager
def open_wacz(wacz_path):
    """Yield a `WaczViewer` for the file, in a new browser profile. Stop the original site before replaying it."""
    need((_INSTALL_DIRECTORY / "installed-version").exists(), "needs ReplayWeb.page: run .ci/install-replaywebpage")
    need(chromium := shutil.which("chromium"), "needs chromium on PATH")
    with ThreadingHTTPServer(("127.0.0.1", 0), _RangeRequestHandler) as server, sync_playwright() as playwright:
        server.files = {f"/{name}": _INSTALL_DIRECTORY / name for name in ("ui.js", "sw.js")}
        server.files |= {"/": _INSTALL_DIRECTORY / "index.html", _WACZ_URL_PATH: Path(wacz_path)}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            with playwright.chromium.launch(executable_path=chromium, args=_CHROMIUM_ARGUMENTS) as browser:
                page = browser.new_page()
                page.set_default_timeout(_TIMEOUT_MILLISECONDS)
                yield WaczViewer(page, f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
