"""One generated site on nginx, plain and gzipped, crawled with no pauses."""

import gzip
import random
import shutil
import string
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path

from benchmarks.nginx import serving
from benchmarks.ours import WAYS, Way, count_lines
from benchmarks.timing import Cost, compare, expect, timed

PAGES = 10_000
LINKS = 100
CONNECTIONS = 8
_PEERS = Path(__file__).parent / "peers"
_PEERS_PYTHON = Path(__file__).parents[1] / ".venv/peers/bin/python"
_RULES = "default_type text/html; location /gzipped/ { gzip_static on; }"


def write_site(folder: Path, count: int) -> None:
    """Pages of about 55 KB, which gzip shrinks about four times. Each links to the next, and to others at random."""
    chance = random.Random(7)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 10))) for _ in range(2000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    texts = [" ".join(chance.choices(words, cum_weights=weights, k=58)) for _ in range(5000)]
    (folder / "plain").mkdir()
    (folder / "gzipped").symlink_to("plain")
    for number in range(count):
        targets = [(number + 1) % count, *chance.choices(range(count), k=LINKS - 1)]
        sections = "".join(
            f'<div class="entry entry-{n % 7}"><h2 class="entry-title"><a class="entry-link" href="{target}.html">'
            f'{words[target % len(words)]}</a></h2><p class="entry-summary">{chance.choice(texts)}</p></div>\n'
            for n, target in enumerate(targets)
        )
        page = f'<!DOCTYPE html><html><head><meta charset="utf-8"><title>{number}</title></head><body>{sections}'
        body = f"{page}</body></html>".encode()
        (folder / f"plain/{number}.html").write_bytes(body)
        (folder / f"plain/{number}.html.gz").write_bytes(gzip.compress(body, 6))


def _expect_archived(folder: Path, pages: int) -> None:
    expect("pages in the WARC", count_lines(folder, "*.warc.gz", b"HTTP/1.1 200 OK\r\n"), pages)


def site_spec(seeds: Sequence[str], options: dict[str, object]) -> dict[str, object]:
    options = {"max_depth": 1000, "max_urls": 10_000_000} | options
    return {"platform": "web", "strategy": "site", "parameters": seeds, "options": options}


def crawl(way: Way, seeds: Sequence[str], options: dict[str, object], pages: int, folder: Path) -> Cost:
    """Runs ours, and checks all three outputs."""
    cost, result = way(site_spec(seeds, options), {}, folder)
    files = Path(result["folder"])
    _expect_archived(files, pages)
    expect("pages in the triples", count_lines(files, "*.nq.gz", b"<http://schema.org/WebPage>"), pages)
    links = max(count_lines(files, "*.nq.gz", b"#links_to>"), pages)
    expect("outlinks", count_lines(files, "*.outlinks.tsv.gz", b"\t"), links)
    return cost


def _wget(seed: str, pages: int, folder: Path) -> Cost:
    if not shutil.which("wget"):
        raise SystemExit("this benchmark needs wget")
    options = "--no-config --quiet --recursive --level=inf --delete-after --no-directories --compression=auto"
    cost = timed(["wget", *options.split(), "--warc-file=site", "--no-warc-keep-log", seed], folder)
    _expect_archived(folder, pages)
    return cost


def _peer(script: str, seed: str, pages: int, folder: Path) -> Cost:
    if not _PEERS_PYTHON.exists():
        raise SystemExit("Crawlee and Scrapy are installed by `make bench`; `--only wget` leaves them out")
    cost = timed([_PEERS_PYTHON, _PEERS / script, seed, str(CONNECTIONS)], folder)
    lines = (folder / "links.tsv").read_text().splitlines()
    expect("pages with links", len({line.partition("\t")[2] for line in lines}), pages)
    if "warc" in script:
        _expect_archived(folder, pages)
    return cost


def run(scratch: Path, runs: int, scale: float) -> None:
    pages = max(int(PAGES * scale), 1)
    write_site(scratch, pages)
    options: dict[str, object] = {"interval": 0, "connections_per_host": CONNECTIONS}
    with serving(scratch, _RULES) as url:
        for form, suffix in (("plain", ""), ("gzipped", ".gz")):
            seed = f"{url}/{form}/0.html"
            contenders = {
                **{name: partial(crawl, way, [seed], options, pages) for name, way in WAYS.items()},
                "wget: WARC": partial(_wget, seed, pages),
            }
            if form == "plain":
                contenders["Crawlee, tuned: links"] = partial(_peer, "crawlee_links.py", seed, pages)
                contenders["Scrapy with warcio: WARC, links"] = partial(_peer, "scrapy_warc.py", seed, pages)
            size = sum(path.stat().st_size for path in scratch.glob(f"plain/*.html{suffix}")) / pages / 1000
            compare(f"{pages:,} {form} pages of {size:.0f} KB and {LINKS} links", pages, contenders, scratch, runs)
