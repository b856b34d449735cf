"""Removes the copies of code and data files that no crawl needs any more, and the folders that code was unpacked to."""

import fcntl
import shutil
from contextlib import suppress
from pathlib import PurePosixPath

from apicrawler.analysis.spec import PINNED
from apicrawler.crawls.results.posting import folder_lock
from apicrawler.home import Home
from apicrawler.store import crawls
from apicrawler.store.database import Database
from apicrawler.uploads import Uploads

SWEEP_EVERY = 600
# A copy is made before the crawl that will name it is stored.
_GRACE = 3600


def sweep_pins(home: Home, database: Database) -> None:
    if not any(home.data.glob("uploads/pinned/*")):
        return
    with database.read() as db:
        apps = [(crawl.spec.get("analysis") or {}).get(PINNED, {}) for crawl in crawls.matching(db, {}, None, 0)]
    needed = {PurePosixPath(app[part]).name for app in apps for part in ("code", "data") if app.get(part)}
    if _is_reanalysing(home):  # nothing records which copies that uses
        return
    with Uploads(home).pins_older_than(_GRACE) as pins:
        for pin in pins:
            if pin.name not in needed:
                shutil.rmtree(aside := home.apps / ".removed", ignore_errors=True)
                with suppress(FileNotFoundError):
                    (home.apps / pin.name).rename(aside)  # half a folder would pass for the whole app
                    shutil.rmtree(aside)
                pin.unlink()


def _is_reanalysing(home: Home) -> bool:
    for folder in home.crawls.glob("*/*/analyses/*"):
        with suppress(FileNotFoundError), folder_lock(folder, fcntl.LOCK_SH) as is_left:
            if not is_left:
                return True
    return False
