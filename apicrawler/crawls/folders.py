"""Makes a crawl's folder describe itself, so that it can be copied elsewhere."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import PurePosixPath

from sqlalchemy import Connection

from apicrawler.crawls.views import View, crawl_summary, gap_view, spider_views, statistics_view
from apicrawler.errors import may_pass
from apicrawler.home import Home, write_atomically
from apicrawler.logs import log
from apicrawler.store import crawls, reports, spiders
from apicrawler.store.crawl_directories import spider_file_name as spider_file_name
from apicrawler.store.database import Record
from apicrawler.store.schema import RUNNING
from apicrawler.version import __version__

FORMAT = 1
is_description = re.compile(r"crawl\.json|spider-[0-9]{5,12}\.json|seeds\.txt").fullmatch
_SEAL_LENGTH = 64 + len('"\n}\n')


def describe_crawl(db: Connection, home: Home, crawl_id: int) -> None:
    crawl = crawls.get(db, crawl_id)
    about = {"format": FORMAT, "software": f"APICrawler/{__version__}", "suffix": crawl.suffix}
    listed = crawl.spec.get("seed_list")
    summary = crawl_summary(crawl, [] if listed else crawls.terms(db, crawl_id))
    if listed and not all((home.crawls / crawl.folder / name).exists() for name in ("seeds.txt", "crawl.json")):
        seeds = b"".join(("\n".join(some) + "\n").encode() for some in crawls.terms_in_batches(db, crawl_id, 5000))
        _write_bytes(home, crawl, "seeds.txt", seeds)
        summary["seeds_sha256"] = hashlib.sha256(seeds).hexdigest()
    elif listed:
        with suppress(OSError, ValueError, KeyError):  # carried over: hashing anew would bless a damaged list
            summary["seeds_sha256"] = _read(home, crawl, "crawl.json")["seeds_sha256"]
    _write(home, crawl, "crawl.json", about | summary | {"spiders_started": crawl.spiders_started})


def describe_spider(db: Connection, home: Home, crawl: Record, spider: Record) -> None:
    """A file of its own for each spider, or a long crawl would rewrite all its past every time."""
    view = spider_views(db, home, crawl, range(spider.number, spider.number + 1))[0]
    for key in ("output_warc", "warcs", "waiting_reason", "waiting_until", "results_posted"):
        del view[key]
    view["gaps"] = [gap_view(gap) for gap in reports.gaps_of_spider(db, spider.id)]
    view["final_pass_at"] = spider.final_pass_at
    view["files"] = file_views(db, spider.id)
    _write(home, crawl, spider_file_name(spider.number), view)


def file_views(db: Connection, spider_id: int) -> list[View]:
    return [
        {"name": PurePosixPath(file.path).name, "size": file.length, "sha256": file.sha256}
        for file in reports.files_of(db, [spider_id])[spider_id]
    ]


def describe_again(db: Connection, home: Home, spider_id: int) -> None:
    """After a spider's file was rewritten. The rest stays, since a deleted crawl has it nowhere else."""
    spider = spiders.get(db, spider_id)
    crawl = crawls.get(db, spider.crawl_id)
    if spider.status != RUNNING:  # or else it is described when it ends
        changes = {"statistics": statistics_view(spider), "files": file_views(db, spider_id)}
        amend_description(home, crawl, spider_file_name(spider.number), changes)
    amend_description(home, crawl, "crawl.json", {"statistics": statistics_view(crawl)})


def _read(home: Home, crawl: Record, name: str) -> View:
    content = (home.crawls / crawl.folder / name).read_bytes()
    if not is_intact(content):
        raise ValueError("it does not match its own checksum")
    description: View = json.loads(content)
    return description


def amend_description(home: Home, crawl: Record, name: str, changes: View) -> None:
    try:
        described = _read(home, crawl, name)
    except (OSError, ValueError) as error:
        log("crawls").error("crawl %s: could not read %s: %s", crawl.name, name, error)
    else:
        _write(home, crawl, name, described | changes)


def sealed(description: View) -> str:
    """As JSON that ends with `checksum`, the SHA-256 of all the bytes before that value."""
    unsealed = {key: value for key, value in description.items() if key != "checksum"}
    start = json.dumps(unsealed | {"checksum": ""}, indent=2, ensure_ascii=False).removesuffix('"\n}')
    return f'{start}{hashlib.sha256(start.encode()).hexdigest()}"\n}}'


def is_intact(content: bytes) -> bool:
    """Whether a description's file is as it was written."""
    start = content[:-_SEAL_LENGTH]
    return content == b'%b%b"\n}\n' % (start, hashlib.sha256(start).hexdigest().encode())


def _write(home: Home, crawl: Record, name: str, description: View) -> None:
    _write_bytes(home, crawl, name, sealed(description).encode() + b"\n")


def _write_bytes(home: Home, crawl: Record, name: str, content: bytes) -> None:
    try:
        write_atomically(home.crawls / crawl.folder / name, content)
    except OSError as error:
        if may_pass(error):  # the change that it describes is undone, and made again when there is room
            raise
        # The database has the same facts, and a spider must be able to end.
        log("crawls").error("crawl %s: could not write %s: %s", crawl.name, name, error)
