"""What an analysis adds to a website crawl. The targets are 30% for keywords and 50% for a trivial app."""

import io
import random
import string
import zipfile
from functools import partial
from pathlib import Path

from apicrawler.eighty import read_results
from apicrawler.home import Home
from apicrawler.uploads import Uploads
from benchmarks.nginx import serving
from benchmarks.ours import COMMAND, by_command
from benchmarks.timing import Cost, compare, expect, timed
from benchmarks.website import CONNECTIONS, PAGES, site_spec, write_site

_APP = """
class App:
    version = "80App_1.2"

    def initialize(self, properties, data):
        pass

    def parse_links(self, document):
        return None

    def process_document(self, document):
        return b"%d" % len(document.content)
"""


def _keywords(count: int) -> dict[str, object]:
    chance = random.Random(3)
    return {"method": "keywords", "items": ["".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(count)]}


def _rows(path: Path) -> int:
    with zipfile.ZipFile(path) as archive:
        (name,) = archive.namelist()
        return archive.read(name).count(b"\n") if name.endswith(".csv") else sum(1 for _ in read_results(path))


def _crawl(seed: str, pages: int, analysis: dict[str, object] | None, folder: Path) -> Cost:
    if analysis and "code" in analysis:
        Uploads(Home(folder)).put("code", "size", io.BytesIO(_APP.encode()))
        timed([*COMMAND, "code", "approve", "size"], folder)
    spec = site_spec([seed], {"interval": 0, "connections_per_host": CONNECTIONS}) | {"analysis": analysis}
    cost, _ = by_command(spec, {}, folder)
    for kind in ("crawled", "analyzed") if analysis else ("crawled",):
        expect(f"{kind} rows", sum(map(_rows, folder.glob(f"data/crawls/*/*/results/*-{kind}-*.zip"))), pages)
    return cost


def run(scratch: Path, runs: int, scale: float) -> None:
    pages = max(int(PAGES * scale), 1)
    write_site(scratch, pages)
    analyses: dict[str, dict[str, object] | None] = {
        "no analysis": None,
        "10 keywords": _keywords(10),
        "10,000 keywords": _keywords(10_000),
        "a trivial app": {"method": "code", "code": "size"},
    }
    with serving(scratch, "default_type text/html;") as url:
        contenders = {name: partial(_crawl, f"{url}/plain/0.html", pages, one) for name, one in analyses.items()}
        compare(f"{pages:,} pages, analysed", pages, contenders, scratch, runs)
