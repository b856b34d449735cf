"""A takedown from start to end. Every step can be repeated, and the receipt is its journal until it is complete."""

import json
import secrets
import sqlite3
import threading
import time
import zipfile
from collections import defaultdict
from collections.abc import Set
from functools import partial
from pathlib import Path
from typing import TypedDict

from sqlalchemy import select

from apicrawler.archive.rebuilding import rebuild_spiders
from apicrawler.archive.replacing import rewriting
from apicrawler.archive.selection import StoredFile, files_of, id_of
from apicrawler.archive.takedown import traces
from apicrawler.archive.takedown.derived import DerivedFiles
from apicrawler.archive.takedown.finding import find_targets, further_keys
from apicrawler.archive.takedown.leftovers import find_unrecorded_paths, remove_leftovers
from apicrawler.archive.takedown.results import clean_results
from apicrawler.archive.takedown.uploaded_files import find_uploads_with_forgotten_items
from apicrawler.archive.takedown.warcs import changes_in, rewrite
from apicrawler.crawls import takedown_list
from apicrawler.crawls.context import Context
from apicrawler.crawls.deletion import purge_marked
from apicrawler.crawls.forgotten import Forgotten
from apicrawler.crawls.recovery import recover_dead_commands, recover_if_dead
from apicrawler.dates import listed, utc
from apicrawler.errors import Conflict, Error, Invalid
from apicrawler.home import sync_folder, write_atomically
from apicrawler.locks import DAEMON
from apicrawler.model import WEB
from apicrawler.outputs.files import FileDamaged
from apicrawler.store import outbox, reports, schema, spiders
from apicrawler.store.database import Record
from apicrawler.store.schema import RUNNING, partitions

PREVIEW, UNFINISHED, COMPLETE = "preview", "unfinished", "complete"
_OUT_OF_REACH = [
    "links that Heritrix was given, and what it fetched from them",
    "exports, downloads, deposits, backups and other copies that were made of the archive",
    "source files that were imported by their path, such as a Takeout archive",
    "what another triple store keeps on its disk after a graph is replaced",
]
_OUT_OF_A_CLUSTERS_REACH = ["addresses in the logs of the cluster's other machines"]
_FAILURES = (OSError, EOFError, ValueError, Error, sqlite3.Error, zipfile.BadZipFile)
#: WARCs, each with the offsets of its records that are to change.
_Concerned = list[tuple[StoredFile, set[int]]]
_MAX_PROBLEMS_IN_ERROR = 10


class RedactedCrawl(TypedDict):
    id: str
    folder: str
    spiders: list[int]
    records: int


class TakedownReceipt(TypedDict):
    """It names neither what was removed nor the URLs that were given."""

    id: str | None
    date: str | None
    status: str
    #: For each URL: post, account, page, or "forgotten before".
    targets: list[str]
    crawls: list[RedactedCrawl]
    problems: list[str]
    out_of_reach: list[str]


def forget(context: Context, urls: list[str], *, confirmed: bool) -> TakedownReceipt:
    """Does nothing at all unless every URL names something."""
    if bad := [url for url in urls if not url.startswith(("http://", "https://"))]:
        raise Invalid({"urls": f'expected the http or https address of a post, an account or a page: "{bad[0]:.200}"'})
    return _run_takedown(context, urls, set(), confirmed=confirmed)


def apply_list(context: Context, keys: Set[int], *, confirmed: bool) -> TakedownReceipt:
    """Add `keys` to the home's takedown list, and remove everything on that list from the archive."""
    return _run_takedown(context, [], keys, confirmed=confirmed)


def _run_takedown(context: Context, urls: list[str], keys: Set[int], *, confirmed: bool) -> TakedownReceipt:
    if not confirmed:
        return _Takedown(context, urls, keys).preview()
    with rewriting(context.database, context.home):
        # Before the look-up, which fails if only a leftover holds the target. `run` reports what stays.
        _remove_leftovers(context)
        return _Takedown(context, urls, keys).run()


def _remove_leftovers(context: Context) -> list[str]:
    """Remove temporary files and finish pending purges. Return the problems."""
    with context.database.read() as db:
        purged_crawls = db.execute(select(schema.crawls).where(schema.crawls.c.purge)).all()
    problems = []
    for remove in (remove_leftovers, partial(purge_marked, closing=threading.Event())):
        try:
            remove(context)
        except OSError as error:
            problems.append(str(error))
    return problems + [
        f"crawl {id_of(crawl)}: its purge has not finished"
        for crawl in purged_crawls
        if (context.home.crawls / crawl.folder).exists()
    ]


class _Takedown:
    def __init__(self, context: Context, urls: list[str], keys: Set[int]) -> None:
        self._context, self._folder = context, takedown_list.get_receipt_directory(context.home)
        with context.database.read() as db:
            self._forgotten = Forgotten(takedown_list.read_keys(context.home, db))
        search_problems: list[str] = []
        targets = find_targets(context, urls, search_problems.append) if urls else []
        if unclear := [f"{t.url:.300}: {problem}" for t in targets if (problem := t.problem(self._forgotten))]:
            message = f"nothing was removed. {'; '.join(unclear)}"
            if search_problems := search_problems + find_unrecorded_paths(context):
                message += f". The search was incomplete: {'; '.join(search_problems[:_MAX_PROBLEMS_IN_ERROR])}"
            raise Error(message, code="not_archived", status=404)
        self._keys = {*keys, *(key for target in targets for key in (target.own_key, *target.keys))}
        self._forgotten.keys |= self._keys
        self._receipt = TakedownReceipt(
            id=None,
            date=listed(time.time()),
            status=PREVIEW,
            targets=[min((kind for _, kind, _ in t.named), key=len, default="forgotten before") for t in targets],
            crawls=[],
            problems=[],
            out_of_reach=_OUT_OF_REACH + (_OUT_OF_A_CLUSTERS_REACH if context.settings.cluster.is_set else []),
        )
        self._report = self._receipt["problems"].append

    def preview(self) -> TakedownReceipt:
        self._forgotten.keys |= further_keys(self._context, self._forgotten)
        self._survey()
        self._report_uncleaned_files()
        return self._receipt

    def run(self) -> TakedownReceipt:
        context, receipt = self._context, self._receipt
        receipt["id"], receipt["status"] = f"{utc(time.time()):%Y%m%d%H%M%S}-{secrets.token_hex(3)}", UNFINISHED
        earlier = self._take_over()
        self._list(self._keys)
        is_applied = self._await_slices()
        applied_keys = set(self._forgotten.keys)
        further = further_keys(context, self._forgotten) - self._forgotten.keys
        self._forgotten.keys |= further
        self._list(further)
        warcs = self._survey()
        self._save()  # from here on, the WARCs no longer show which crawls are concerned
        for path in earlier:
            path.unlink()
        entries = {entry["folder"]: entry for entry in receipt["crawls"]}
        crawls = [crawl for crawl in self._crawls() if crawl.folder in entries]
        for crawl in crawls:
            try:
                self._clean(crawl, warcs[crawl.id], entries[crawl.folder]["spiders"])
            except _FAILURES as error:
                self._report(f"crawl {id_of(crawl)}: {error}")
                is_applied = False
        receipt["problems"] += _remove_leftovers(context)
        try:
            # Also without `crawls`: the store and the database may hold remains of a crawl that was purged.
            traces.renew_stores(context, crawls, self._report)
            if problem := context.database.compact():
                self._report(problem)
            traces.clean_logs(context.home, self._forgotten)
            self._report_uncleaned_files()
        except _FAILURES as error:
            self._report(str(error))
        if is_applied:
            takedown_list.mark_list_applied(context.home, context.database, applied_keys | further)
        receipt["status"] = UNFINISHED if receipt["problems"] else COMPLETE
        self._save()
        return receipt

    def _report_uncleaned_files(self) -> None:
        self._receipt["problems"] += find_unrecorded_paths(self._context)
        self._receipt["problems"] += find_uploads_with_forgotten_items(self._context, self._forgotten)

    def _take_over(self) -> list[Path]:
        """Adds the work of unfinished takedowns to this one, and gives their journals."""
        receipts = {path: json.loads(path.read_bytes()) for path in sorted(self._folder.glob("*.json"))}
        unfinished = [path for path, receipt in receipts.items() if receipt["status"] == UNFINISHED]
        for path in unfinished:
            for old in receipts[path]["crawls"]:
                self._note(old["id"], old["folder"], old["spiders"], old["records"])
        return unfinished

    def _note(self, crawl_id: str, folder: str, numbers: list[int], records: int) -> None:
        entries = self._receipt["crawls"]
        if not (entry := next((each for each in entries if each["folder"] == folder), None)):
            entries.append(entry := RedactedCrawl(id=crawl_id, folder=folder, spiders=[], records=0))
        # What an unfinished takedown counted includes the records that it left.
        entry["spiders"], entry["records"] = sorted({*entry["spiders"], *numbers}), max(entry["records"], records)

    def _save(self) -> None:
        write_atomically(self._folder / f"{self._receipt['id']}.json", json.dumps(self._receipt, indent=2).encode())
        sync_folder(self._folder)

    def _list(self, keys: set[int]) -> None:
        self._forgotten.keys |= takedown_list.add_keys(self._context.home, self._context.database, keys)

    def _crawls(self) -> list[Record]:
        with self._context.database.read() as db:
            return list(outbox.kept_crawls(db))

    def _await_slices(self) -> bool:
        """Those that began with the old list may still archive what is on the new one. Return False on a timeout."""

        def slices() -> set[Record]:
            recover_if_dead(self._context, DAEMON)
            recover_dead_commands(self._context)
            with self._context.database.read() as db:
                return set(
                    db.execute(select(partitions.c.id, partitions.c.claim).where(partitions.c.holder.is_not(None)))
                )

        under_way = slices()
        if not (have_ended := traces.wait_for(lambda: not under_way & slices())):
            self._report("a running crawl has not taken up the list of what is forgotten; try again")
        return have_ended

    def _clean(self, crawl: Record, warcs: _Concerned, numbers: list[int]) -> None:
        context = self._context
        with context.database.read() as db:
            latest = spiders.latest(db, crawl.id)
        # A running spider holds the offsets of earlier pages, which a rewriting would make wrong.
        has_pages = crawl.platform == WEB or crawl.spec.get("follow_links") is not None
        if latest and latest.status == RUNNING and (has_pages or latest.number in numbers):
            raise Conflict("it is running; stop it, forget again, and resume it")
        for file, offsets in warcs:
            rewrite(context, file, changes_in(context, crawl, file, self._forgotten, lambda _: None, offsets))
        traces.clean_tables(context, crawl, self._forgotten)
        self._clean_derived_files(crawl, numbers)
        with context.database.write() as db:
            context.deliveries.anew(db, crawl)
        clean_results(context, crawl, self._forgotten.has_page, self._report)

    def _clean_derived_files(self, crawl: Record, numbers: list[int]) -> None:
        """Rebuild the triples and outlinks of the spiders with `numbers`, or filter them if a WARC is unreadable."""
        context, remaining_numbers = self._context, set(numbers)
        try:
            for number in rebuild_spiders(context.home, context.settings, context.database, crawl, numbers):
                remaining_numbers.remove(number)
        except FileDamaged:  # `_survey` has reported it
            with context.database.read() as db:
                all_spiders = reports.numbered_spiders(db, crawl.id, range(1, max(numbers) + 1))
            for spider in all_spiders:
                if spider.number in remaining_numbers and spider.status != RUNNING:
                    DerivedFiles(context, crawl, spider.id).remove_forgotten_lines(self._forgotten)
                    remaining_numbers.remove(spider.number)
        if remaining_numbers:
            raise Conflict("it was resumed meanwhile; stop it, and forget again")

    def _survey(self) -> defaultdict[int, _Concerned]:
        """Notes what is to change in the receipt, and gives each crawl's WARCs that are concerned."""
        concerned = defaultdict[int, _Concerned](list)
        for crawl in self._crawls():
            problems: list[str] = []
            concerned[crawl.id] = self._survey_crawl(crawl, problems)
            # A preview holds no lock, so the crawl may have been purged while it was read.
            if problems and any(kept_crawl.id == crawl.id for kept_crawl in self._crawls()):
                self._receipt["problems"] += problems
        return concerned

    def _survey_crawl(self, crawl: Record, problems: list[str]) -> _Concerned:
        context, forgotten = self._context, self._forgotten
        with context.database.read() as db:
            warcs = files_of(db, context.home, crawl, "warc")
            numbers = {spider_id: spiders.get(db, spider_id).number for spider_id in {f.row.spider_id for f in warcs}}
        concerned: _Concerned = []
        damaged_spider_ids = set()
        for file in warcs:
            try:
                if offsets := {one.offset for one in changes_in(context, crawl, file, forgotten, problems.append)}:
                    concerned.append((file, offsets))
            except OSError as error:
                problems.append(str(error))
                damaged_spider_ids.add(file.row.spider_id)
        spider_ids = {file.row.spider_id for file, _ in concerned}
        for spider_id in damaged_spider_ids - spider_ids:
            try:
                if DerivedFiles(context, crawl, spider_id).has_forgotten_lines(forgotten):
                    spider_ids.add(spider_id)
            except FileDamaged as error:
                problems.append(str(error))
        if spider_ids:
            record_count = sum(len(offsets) for _, offsets in concerned)
            self._note(id_of(crawl), crawl.folder, [numbers[spider_id] for spider_id in spider_ids], record_count)
        return concerned
