"""Writes triples and outlinks again from the WARCs, so that a mended parser benefits old crawls."""

import io
import secrets
import time
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from isal import igzip
from msgspec.structs import replace
from sqlalchemy import Connection, insert

from apicrawler.addresses import AddressRule
from apicrawler.archive.deriving import Deriver
from apicrawler.archive.replacing import draft_path, replace_file, rewriting
from apicrawler.archive.scanning import UNREADABLE
from apicrawler.archive.selection import id_of, select_crawls
from apicrawler.config import Settings
from apicrawler.crawls.context import Context
from apicrawler.crawls.folders import describe_again
from apicrawler.crawls.progress import source_of
from apicrawler.crawls.replay import Spider, Warc
from apicrawler.crawls.views import statistics_view
from apicrawler.errors import Conflict
from apicrawler.home import Home
from apicrawler.outputs.base import Capture, Chunk, Source, gzip_member
from apicrawler.outputs.files import DRAFT
from apicrawler.outputs.outlinks import Outlinks
from apicrawler.outputs.provenance import crawl_ended, spider_ended
from apicrawler.outputs.terms import encoded, graph_iri, term
from apicrawler.outputs.triples import Triples, to_nquads
from apicrawler.platforms.registry import Registry
from apicrawler.store import crawls, reports, schema, spiders
from apicrawler.store.database import Database, Record

_ENDINGS = {Triples.name: Triples.ending, Outlinks.name: Outlinks.ending}
_ITEMS_AT_ONCE = 200
# As in a crawl, an author is described again after this long, so that a change of name is seen.
_SLICE_SECONDS = 2


def rebuild(context: Context, crawl: str | None = None, campaign: str | None = None) -> list[dict[str, Any]]:
    """Reports on each crawl. One with a damaged WARC keeps its files from that spider on, and has an `error`."""
    with rewriting(context.database, context.home):
        with context.database.read() as db:
            chosen = select_crawls(db, crawl, campaign)
        return [_rebuild_crawl(context, one) for one in chosen]


def _rebuild_crawl(context: Context, crawl: Record) -> dict[str, Any]:
    rebuilt, error = 0, None
    try:
        for _ in rebuild_spiders(context.home, context.settings, context.database, crawl):
            rebuilt += 1
    except (OSError, Conflict) as problem:
        error = str(problem)
    with context.database.write() as db:
        if rebuilt:
            context.deliveries.anew(db, crawl)
        after = crawls.get(db, crawl.id)
    return {
        "id": crawl.spec["id"],
        "spiders_rebuilt": rebuilt,
        "spiders_left": after.spiders_started - rebuilt,
        "before": statistics_view(crawl),
        "after": statistics_view(after),
        "error": error,
    }


def rebuild_spiders(
    home: Home, settings: Settings, database: Database, crawl: Record, numbers: Container[int] | None = None
) -> Iterator[int]:
    """Replaces the files and counts of these ended spiders, or of all, and yields each number when it is done.

    Call it inside `rewriting`, and `Deliveries.anew` afterwards. Raises FileDamaged.
    """
    platform, outlinks = Registry(settings)[crawl.platform], Outlinks(AddressRule(settings.web.allow_networks))
    with database.read() as db:
        ended = reports.numbered_spiders(db, crawl.id, range(1, crawl.spiders_started + 1))
        ended = [spider for spider in ended if spider.status != schema.RUNNING]
        stored = reports.files_of(db, [spider.id for spider in ended])
        deriver = Deriver(db, platform, crawl)
    wanted = {spider.number for spider in ended if numbers is None or spider.number in numbers}
    with closing(deriver):
        for spider in ended:
            if not wanted:
                return
            source = replace(source_of(platform, crawl, spider), crawl_id=id_of(crawl))
            warcs = [Warc(home.crawls / file.path, file.length) for file in stored[spider.id] if file.output == "warc"]
            read = Spider(spider.number, spider.since, spider.until, warcs)
            captures = deriver.captures(read, source, is_wanted=spider.number in wanted)
            if spider.number in wanted:
                _Rebuilding(home, database, crawl, spider, source, stored[spider.id]).run(captures, outlinks)
                wanted.remove(spider.number)
                yield spider.number
            else:
                list(captures)


class _Rebuilding:
    """One spider. Nothing is replaced until both drafts are whole."""

    def __init__(
        self, home: Home, database: Database, crawl: Record, spider: Record, source: Source, stored: Sequence[Record]
    ) -> None:
        self._home, self._database = home, database
        self._crawl, self._spider, self._source = crawl, spider, source
        self._old = {name: [file for file in stored if file.output == name] for name in ("warc", *_ENDINGS)}
        self._triples = spider.triples

    def run(self, captures: Iterable[Capture], outlinks: Outlinks) -> None:
        folder = self._home.crawls / self._crawl.folder
        drafts = {name: folder / f".{name}{DRAFT}" for name in _ENDINGS}
        try:
            counts = self._write(drafts, captures, outlinks)
            for name, draft in drafts.items():
                self._replace(name, draft, counts[name])
        finally:
            for draft in drafts.values():
                draft.unlink(missing_ok=True)
        with self._database.write() as db:
            self._set_counts(db, {name: counts[name] for name in ("items", *_ENDINGS)})
            describe_again(db, self._home, self._spider.id)

    def _write(self, drafts: Mapping[str, Path], captures: Iterable[Capture], outlinks: Outlinks) -> Counter[str]:
        counts: Counter[str] = Counter()
        with ExitStack() as stack:
            opened = {name: stack.enter_context(draft.open("wb")) for name, draft in drafts.items()}

            def add(name: str, chunk: Chunk) -> None:
                opened[name].write(chunk.content)
                counts[name] += chunk.count

            for batch in _batches(captures):
                counts["items"] += sum(len(capture.items) for capture in batch)
                add(Triples.name, to_nquads(batch))
                add(Outlinks.name, outlinks.encode(batch)[0])
            add(Triples.name, self._ends(is_described=bool(counts[Triples.name])))
        return counts

    def _ends(self, *, is_described: bool) -> Chunk:
        """No WARC says when a spider was stopped, so that is taken over from the old triples where they have it."""
        graph = graph_iri(self._source.crawl_id, self._source.suffix)
        subjects = [f"<{graph}>", *([f"<{graph}:spider:{self._spider.number}>"] if is_described else [])]
        starts = tuple(
            encoded(f"{subject} {term(said)} ") for subject in subjects for said in ("prov:endedAtTime", "ac:warcFile")
        )
        old = (line for file in self._old[Triples.name] for line in self._lines(file))
        if lines := dict.fromkeys(line for line in old if line.startswith(starts) and line.endswith(b" .\n")):
            return Chunk(gzip_member(b"".join(lines)), len(lines))
        is_last = self._crawl.status != schema.RUNNING and self._spider.number == self._crawl.spiders_started
        if not is_described:
            had_end = is_last and self._old[Triples.name]
            return crawl_ended(self._source, self._spider.ended_at) if had_end else Chunk(b"", 0)
        names = [Path(file.path).name for file in self._old["warc"]]
        return spider_ended(self._source, self._spider.ended_at, names, is_last=is_last)

    def _lines(self, file: Record) -> Iterator[bytes]:
        """As many as can be read: a lost or damaged file is a reason to rebuild."""
        with suppress(*UNREADABLE), igzip.open(self._home.crawls / file.path) as content:  # type: ignore[no-untyped-call]
            yield from io.BufferedReader(content)  # which splits lines without a call into Python for each

    def _replace(self, output: str, draft: Path, count: int) -> None:
        """The first file takes everything before the others go, so that at no moment is a line missing."""
        if not (self._old[output] or count):
            return
        first, *others = self._old[output] or [self._new_row(output)]
        sizes = [sum(1 for _ in self._lines(file)) for file in others]
        for place, file in enumerate([first, *others]):
            if place:
                draft = draft_path(self._home, file)
                draft.write_bytes(b"")
            counts = {output: count + sum(sizes[place:])}
            replace_file(self._database, self._home, file, draft, partial(self._set_counts, counts=counts))

    def _new_row(self, output: str) -> Record:
        path = self._old["warc"][0].path.removesuffix(".warc.gz") + _ENDINGS[output]
        row = {"spider_id": self._spider.id, "output": output, "path": path, "created_at": time.time()}
        with self._database.write() as db:
            return db.execute(insert(schema.files).returning(schema.files), row).one()

    def _set_counts(self, db: Connection, counts: Mapping[str, int]) -> None:
        spider = spiders.get(db, self._spider.id)
        if spider.ended_at != self._spider.ended_at:
            raise Conflict(f"spider {spider.number} was resumed meanwhile; rebuild it when it has ended")
        if spider.triples != self._triples:
            raise Conflict(f"the crawl was stopped meanwhile, which gave spider {spider.number} a new file; try again")
        self._triples = counts.get(Triples.name, self._triples)
        changes = {name: count - getattr(spider, name) for name, count in counts.items()}
        spiders.add_counts(db, self._crawl.id, spider.id, changes)


def _batches(captures: Iterable[Capture]) -> Iterator[list[Capture]]:
    """Each becomes a gzip member, which is what a consumer is sent at once."""
    batch: list[Capture] = []
    size, name, ends_at = 0, "", float("-inf")
    for capture in captures:
        if capture.exchange.time > ends_at:
            name, ends_at = secrets.token_hex(8), capture.exchange.time + _SLICE_SECONDS
        capture.slice_name = name
        batch.append(capture)
        size += len(capture.items) or 1
        if size >= _ITEMS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
