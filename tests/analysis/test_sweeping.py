"""Pinned code and data go when no crawl needs them, and no sooner."""

import io
import os

from apicrawler.analysis.apps import refs
from apicrawler.crawls.results.posting import folder_lock
from apicrawler.crawls.results.sweeping import sweep_pins
from apicrawler.uploads import Uploads
from tests.support.daemons import eventually


def test_only_what_no_crawl_names_is_removed(api, monkeypatch):
    monkeypatch.setattr(refs, "why_not_confined", lambda home: None)
    context = api.service.engine.context
    home, uploads = context.home, Uploads(context.home)

    def pinned(kind, name):
        pin = uploads.pin(uploads.put(kind, name, io.BytesIO(name.encode()), status="approved", unconfined=False))
        if kind == "code":
            refs.unpack(pin, home.apps / pin.name)
        return pin

    def left():
        sweep_pins(home, context.database)
        return [
            sorted(path.read_text() for path in home.data.glob(files))
            for files in ("uploads/pinned/*", "apps/*/app.py")
        ]

    pins = [pinned("code", "used"), pinned("data", "its data"), pinned("code", "unused")]
    analysis = {"method": "code", "code": "used", "data": "its data"}
    api.create("twitter", "search", "helium", id="c", analysis=analysis, start_date="2100-01-01")
    api.stop("c")
    everything = [["its data", "unused", "used"], ["unused", "used"]]
    assert left() == everything

    for pin in pins:
        os.utime(pin, (0, 0))
    (reanalysis := home.crawls / "a/b/analyses/1").mkdir(parents=True)
    with folder_lock(reanalysis):
        assert left() == everything
    assert left() == [["its data", "used"], ["used"]]

    api.call("DELETE", "/crawl/c")
    eventually(lambda: api.call("GET", "/crawl/c").status_code == 404)
    uploads.pin(uploads.get("data", "its data"))
    assert left() == [["its data"], []]
    assert uploads.path(uploads.get("code", "used")).read_text() == "used"


def test_dry_run_pins_no_upload(api, monkeypatch):
    monkeypatch.setattr(refs, "why_not_confined", lambda home: None)
    home = api.service.engine.context.home
    for kind in ("code", "data"):
        Uploads(home).put(kind, "app", io.BytesIO(kind.encode()), status="approved", unconfined=False)
    analysis = {"method": "code", "code": "app", "data": "app"}
    crawl = {"platform": "twitter", "strategy": "search", "parameters": ["helium"], "analysis": analysis}
    assert api.call("POST", "/crawls?dry_run=true", crawl).status_code == 200
    campaign = {"id": "gases", "crawls": {"helium": crawl}}
    assert api.call("POST", "/campaigns?dry_run=true", campaign).status_code == 200
    assert not list(home.data.glob("**/pinned/*"))
    assert api.call("POST", "/crawls", crawl | {"start_date": "2100-01-01"}).status_code == 201
    assert len(list(home.data.glob("**/pinned/*"))) == 2
