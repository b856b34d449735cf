"""A chain of X search pages, each as large as the recorded one."""

import json
import os
import re
import sys
from functools import partial
from pathlib import Path

from benchmarks.nginx import serving
from benchmarks.ours import WAYS, Way, count_lines
from benchmarks.timing import Cost, compare, expect, timed

PAGES = 1000
_HERE = Path(__file__).parent
_REFERENCE = Path(os.environ.get("CRAWLER_REFERENCE_DIR") or _HERE.parents[1] / "shared")
RULES = "location /2/tweets/search/recent { default_type application/json; try_files /page$arg_next_token.json =404; }"


def write_pages(folder: Path, count: int) -> None:
    """On each page every id is another, of posts and of accounts alike."""
    path = _REFERENCE / "platforms/twitter/samples/search_recent_page.json"
    if not path.exists():
        raise SystemExit(f"this benchmark needs the recording {path} (set CRAWLER_REFERENCE_DIR)")
    page = json.loads(path.read_bytes())
    page["meta"]["next_token"] = "NEXT"
    pieces = re.split(r'(?<=")(\d{6,19})(?=")', json.dumps(page, ensure_ascii=False, separators=(",", ":")))
    span = int(page["meta"]["newest_id"]) - int(page["meta"]["oldest_id"]) + 1
    for number in range(count):
        text = "".join(str(int(piece) + (count - number) * span) if n % 2 else piece for n, piece in enumerate(pieces))
        following = f',"next_token":"{number + 1}"' if number + 1 < count else ""
        (folder / f"page{number or ''}.json").write_text(text.replace(',"next_token":"NEXT"', following))


def harvest(way: Way, url: str, pages: int, folder: Path) -> Cost:
    keys = {"BASE_URL": f"{url}/2", "BEARER_TOKEN": "benchmark-bearer-token", "REQUESTS_PER_SECOND": "0"}
    spec = {"platform": "twitter", "strategy": "search", "parameters": ["kpop"], "max_items": 0}
    cost, crawl = way(spec, {f"APICRAWLER_PLATFORMS__TWITTER__{key}": value for key, value in keys.items()}, folder)
    files = Path(crawl["folder"])
    expect("responses", count_lines(files, "*.warc.gz", b"WARC-Type: response\r\n"), pages)
    expect("posts", count_lines(files, "*.nq.gz", b"<http://rdfs.org/sioc/ns#Post>"), pages * 100)
    expect("outlinks", count_lines(files, "*.outlinks.tsv.gz", b"\t"), max(crawl["statistics"]["total_outlinks"], 1))
    return cost


def _recipe(url: str, pages: int, folder: Path) -> Cost:
    cost = timed([sys.executable, _HERE / "peers/plain_recipe.py", url], folder)
    expect("posts", count_lines(folder, "*.nt.gz", b"<http://rdfs.org/sioc/ns#Post>"), pages * 100)
    return cost


def _twarc(url: str, pages: int, folder: Path) -> Cost:
    cost = timed([sys.executable, _HERE / "peers/twarc_raw.py", url, "pages.jsonl"], folder)
    with (folder / "pages.jsonl").open("rb") as lines:
        expect("pages", sum(1 for _ in lines), pages)
    return cost


def run(scratch: Path, runs: int, scale: float) -> None:
    pages = max(int(PAGES * scale), 1)
    write_pages(scratch, pages)
    with serving(scratch, RULES) as url:
        contenders = {
            **{name: partial(harvest, way, url, pages) for name, way in WAYS.items()},
            "twarc: raw JSONL": partial(_twarc, url, pages),
            "the plain recipe: requests, warcio, rdflib": partial(_recipe, url, pages),
        }
        compare(f"{pages:,} pages of 100 X posts", pages * 100, contenders, scratch, runs)
