"""What a crawl archived replays in pywb."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from apicrawler.demo.simulator import Answer
from tests.support.archive import Archive
from tests.support.reference import need
from tests.support.sites import html

# pywb's pins clash with ours, so it has an environment of its own.
PYWB = Path(os.environ.get("PYWB_VENV") or Path.home() / ".cache/apicrawler/pywb") / "bin"


@pytest.mark.slow
def test_a_page_replays_with_its_requisites_and_so_do_their_revisits(web, site, other, tmp_path):
    need((PYWB / "wb-manager").exists(), f"needs pywb in {PYWB.parent} (set PYWB_VENV)")
    page = html(head=f'<link rel="stylesheet" href="/site.css"><script src="{other.origin}/lib.js"></script>')
    page.headers["ETag"] = '"1"'
    style = Answer(b"body { background: url(/back.png) }", headers={"Content-Type": "text/css"})
    image = Answer(b"\x89PNG\r\n", headers={"Content-Type": "image/png"})
    site.pages = {
        "/": lambda call: Answer(status=304) if "if-none-match" in call.headers else page,
        "/site.css": style,
        "/back.png": image,
    }
    other.pages["/lib.js"] = Answer(b"var answer = 42;", headers={"Content-Type": "text/javascript"})
    crawl_id = web.create("web", "pages", site.origin, period="2s", options={"interval": 0})
    archive = Archive(web.stop(web.wait_for_spiders(crawl_id, 2)["id"]))
    bodies = {
        site.origin + "/": page.body,
        site.origin + "/site.css": style.body,
        site.origin + "/back.png": image.body,
        other.origin + "/lib.js": other.pages["/lib.js"].body,
    }
    captures = [record for record in archive.responses if record.fields["WARC-Target-URI"] in bodies][:8]
    assert [record.kind for record in captures] == ["response"] * 4 + ["revisit"] * 4

    def pywb(program, *arguments):
        done = subprocess.run([PYWB / program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    pywb("wb-manager", "init", "c")
    pywb("wb-manager", "add", "c", *archive.warcs)
    asked = [
        ("".join(filter(str.isdigit, record.fields["WARC-Date"]))[:14], record.fields["WARC-Target-URI"])
        for record in captures
    ]
    paths = [f"/c/{moment}id_/{url}" for moment, url in asked] + [f"/c/{asked[4][0]}mp_/{site.origin}/"]
    calls = len(site.calls)
    pywb("python", Path(__file__).parents[2] / "support/pywb_replay.py", *paths)
    *replies, rewritten = json.loads((tmp_path / "replies.json").read_text())
    assert replies == [[200, moment, bodies[url].decode("latin-1")] for moment, url in asked]
    assert f"js_/{other.origin}/lib.js" in rewritten[2] and f"cs_/{site.origin}/site.css" in rewritten[2]
    assert len(site.calls) == calls
