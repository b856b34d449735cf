"""`apicrawler crawl --seeds`: the file is an upload while the crawl is created, so it may be a pipe."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from apicrawler.cli.foreground import Attended, run
from apicrawler.cli.report import View
from apicrawler.errors import Error
from apicrawler.home import Home
from apicrawler.logs import printable
from apicrawler.uploads import Uploads


def crawl_from_file(home: Home, crawl: dict[str, Any], path: Path, *, as_json: bool) -> int:
    return run(home, lambda service: _create(service, home, crawl, path), as_json=as_json)


def _create(service: Attended, home: Home, crawl: dict[str, Any], path: Path) -> Sequence[View]:
    uploads, name = Uploads(home), f"{secrets.token_hex(4)}-{printable(path.name)[-100:]}".strip()
    try:
        file = path.open("rb")
    except OSError as error:
        raise Error(f"{path}: {error.strerror}") from None
    with file:
        uploads.put("seedlists", name, file)
    try:
        return service.create(crawl | {"seed_list": name})
    finally:
        uploads.delete("seedlists", name)
