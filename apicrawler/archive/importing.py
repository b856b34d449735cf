"""Takes in a crawl's folder from another home. It is copied aside and verified before the home learns of it."""

import re
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from sqlalchemy import Connection, select

from apicrawler.archive.audit import BAD_ZIP
from apicrawler.archive.described import DescribedCrawl, DescribedSpider, read_description
from apicrawler.archive.imported_rows import OUTPUTS, add_crawl, stored_spec
from apicrawler.archive.replacing import rewriting
from apicrawler.archive.verification import verify_folder
from apicrawler.crawls import views
from apicrawler.crawls.context import Context
from apicrawler.crawls.folders import describe_crawl, is_description, spider_file_name
from apicrawler.crawls.forgotten import Forgotten
from apicrawler.crawls.replay import Warc, exchanges
from apicrawler.errors import Conflict, Error
from apicrawler.home import make_folder, path_segment, sync_folder
from apicrawler.logs import log
from apicrawler.platforms.twitter.twarc import TWARC
from apicrawler.store import crawls, forgotten, schema
from apicrawler.store.import_staging import get_staging_directory, record_import_target, remove_import_leftovers

_is_output = re.compile(rf"[a-z0-9_-]{{1,150}}\.({'|'.join(map(re.escape, OUTPUTS))})").fullmatch
_PROBLEMS_SHOWN = 10


def is_crawl_folder(path: Path) -> bool:
    """Or a zip file, which can only be one."""
    return path.is_dir() or zipfile.is_zipfile(path)


def twarc_crawl(files: Sequence[str], crawl_id: object, campaign_id: object) -> dict[str, Any]:
    """The crawl that imports these JSONL files."""
    given = {"id": crawl_id, "campaign_id": campaign_id}
    return {"platform": "twitter", "strategy": TWARC, "parameters": list(files), "max_items": 0} | given


def import_folder(context: Context, source: Path) -> views.View:
    home = context.home
    staged = get_staging_directory(home)
    with rewriting(context.database, home):
        try:
            make_folder(staged)
            _copy(source, staged)
            crawl_id = _take_in(context, staged)
        finally:
            remove_import_leftovers(home, context.database)
    with context.database.read() as db:
        return views.crawl_views(db, home, [crawls.get(db, crawl_id)])[0]


def _copy(source: Path, staged: Path) -> None:
    """Only files with names such as we give. Result files are left; what is missing shows in the verification."""
    try:
        if source.is_dir():
            for path in source.iterdir():
                if _is_ours(path.name) and path.is_file():
                    shutil.copyfile(path, staged / path.name)
        else:
            with zipfile.ZipFile(source) as packed:
                for member in packed.infolist():
                    if _is_ours(name := PurePosixPath(member.filename).name):
                        if (staged / name).exists():
                            raise Error(f"the zip file holds {name} twice; expected one crawl's folder")
                        with packed.open(member) as content, (staged / name).open("wb") as copy:
                            shutil.copyfileobj(content, copy)
    except BAD_ZIP as error:
        raise Error(f"the folder could not be copied: {error}") from None
    if not (staged / "crawl.json").exists():
        raise Error("there is no crawl.json in it; expected one crawl's folder, from data/crawls/CAMPAIGN/")


def _is_ours(name: str) -> bool:
    return bool(is_description(name) or _is_output(name))


def _take_in(context: Context, staged: Path) -> int:
    crawl = read_description(staged / "crawl.json", DescribedCrawl)
    with context.database.read() as db:
        _check_is_new(db, crawl)
        unwanted = Forgotten(forgotten.keys(db))
    if problems := verify_folder(staged, context.redactor).problems:
        named = "; ".join(f"{one.file}: {one.problem}" for one in problems[:_PROBLEMS_SHOWN])
        raise Error(f"the folder does not verify, so nothing was imported. {named}", code="damaged")
    its_spiders = [
        read_description(staged / spider_file_name(number), DescribedSpider)
        for number in range(1, crawl.spiders_started + 1)
    ]
    listed = [file.name for spider in its_spiders for file in spider.files]
    if sorted(listed) != sorted(path.name for path in staged.iterdir() if _is_output(path.name)):
        raise Error("its files are not those that its spiders list; stop the crawl, and copy its folder again")
    spec = stored_spec(context, crawl)
    _check_nothing_forgotten(unwanted, crawl.platform, staged)
    folder = f"{path_segment(str(crawl.campaign_id))}/{path_segment(str(crawl.id))}-{crawl.suffix}"
    if any((target := context.home.crawls / folder).glob("*")):
        raise Conflict(f"data/crawls/{folder} exists, and the database lacks it; `apicrawler recover` records it")
    paths = list(staged.iterdir())
    for path in paths:
        sync_folder(path)
    record_import_target(context.home, target)
    with context.database.write() as db:
        _check_is_new(db, crawl)
        crawl_id = add_crawl(db, context, staged, folder, crawl, spec, its_spiders)
        make_folder(target)
        for path in paths:
            shutil.move(path, target / path.name)
        sync_folder(target)
        describe_crawl(db, context.home, crawl_id)
        context.deliveries.anew(db, crawls.get(db, crawl_id))
    log("crawls").info("crawl %s imported", crawl.id)
    return crawl_id


def _check_is_new(db: Connection, crawl: DescribedCrawl) -> None:
    if same := db.execute(select(schema.crawls).where(schema.crawls.c.suffix == crawl.suffix)).first():
        raise Conflict(f"this crawl is here already, in data/crawls/{same.folder}", code="already_imported")
    if crawls.named(db, str(crawl.id)):  # it cannot be renamed, since its triples and WARCs have its id
        raise Conflict(f'the id "{crawl.id}" is taken by another crawl; delete that one first', code="id_taken")


def _check_nothing_forgotten(unwanted: Forgotten, platform: str, staged: Path) -> None:
    for path in sorted(staged.glob("*.warc.gz")) if unwanted.keys else ():
        for request, reply in exchanges(Warc(path, path.stat().st_size), with_bodies=True):
            if request.depth is None:
                is_unwanted = unwanted.pruned(platform, reply.response.body) is not None
            else:  # a page that was taken down there too is an error reply
                is_unwanted = reply.response.status < 400 and unwanted.has_page(request.path)
            if is_unwanted:
                message = f"{path.name} holds something that was forgotten here. Forget it in the crawl's own home too"
                raise Conflict(f"{message}, and copy the folder again", code="forgotten")
