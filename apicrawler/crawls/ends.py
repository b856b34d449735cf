"""Says in a crawl's triples when a spider ended, and when the crawl did."""

import time
from contextlib import suppress

from sqlalchemy import Connection

from apicrawler.crawls.context import Context
from apicrawler.crawls.final_pass import get_final_pass_time
from apicrawler.crawls.progress import source_of
from apicrawler.crawls.spider_files import Place, add_whole_file, append_chunks
from apicrawler.logs import log
from apicrawler.outputs.base import Output
from apicrawler.outputs.files import FileDamaged
from apicrawler.outputs.provenance import crawl_ended, spider_ended
from apicrawler.store import crawls, files, reports, spiders
from apicrawler.store.database import Record
from apicrawler.store.schema import FINISHED, RUNNING, STOPPED


def write_spiders_end(context: Context, runner: str, crawl: Record, spider: Record, *, is_last: bool) -> None:
    """A spider without triples is not described, but may end a crawl that is. `ended_at` says that this is done."""
    if spider.ended_at is not None or not (spider.triples or (is_last and crawl.triples)):
        return
    now, source, triples = time.time(), source_of(context.platforms[crawl.platform], crawl, spider), _triples(context)
    with context.database.read() as db:
        warcs = _list_warc_names(db, spider)
    chunk = spider_ended(source, now, warcs, is_last=is_last) if spider.triples else crawl_ended(source, now)
    with suppress(FileDamaged, PermissionError):  # finishing the file reports it
        lengths = append_chunks(context, Place(spider.id, source, crawl.folder, runner), {triples: [chunk]})
        with context.database.write() as db:
            files.set_lengths(db, lengths)
            spiders.add_counts(db, crawl.id, spider.id, {triples.statistic: chunk.count})
            spiders.change(db, spider.id, ended_at=now)


def write_end_between_spiders(db: Connection, context: Context, crawl_id: int) -> None:
    """For the transaction that stops a crawl. Its latest spider gets one more file: call `finish_swaps` next."""
    crawl, spider = crawls.get(db, crawl_id), spiders.latest(db, crawl_id)
    if crawl.status != STOPPED or not crawl.triples or spider is None or spider.status == RUNNING:
        return
    source, triples = source_of(context.platforms[crawl.platform], crawl, spider), _triples(context)
    if spider.triples and get_final_pass_time(context.platforms[crawl.platform], crawl, spider) is not None:
        # The spider's end was deferred to a final pass that the stop has cancelled.
        chunk = spider_ended(source, time.time(), _list_warc_names(db, spider), is_last=True)
    else:
        chunk = crawl_ended(source, time.time())
    try:
        add_whole_file(db, context, Place(spider.id, source, crawl.folder, context.process), triples, chunk.content)
    except OSError as error:  # a crawl must be able to stop
        log(triples.name).error("crawl %s: could not write its end: %s", crawl.name, error)
    else:
        spiders.add_counts(db, crawl.id, spider.id, {triples.statistic: chunk.count})


def send_deferred_spider_event(db: Connection, context: Context, crawl_id: int) -> None:
    """In the transaction that stops a crawl, queue the `spider.ended` that was deferred to its final pass, if any."""
    crawl, spider = crawls.get(db, crawl_id), spiders.latest(db, crawl_id)
    if spider and spider.status == FINISHED and get_final_pass_time(context.platforms[crawl.platform], crawl, spider):
        context.events.spider_ended(db, spider.id, FINISHED)


def _list_warc_names(db: Connection, spider: Record) -> list[str]:
    spider_files = reports.files_of(db, [spider.id])[spider.id]
    return [file.path.rpartition("/")[2] for file in spider_files if file.output == "warc"]


def _triples(context: Context) -> Output:
    return next(output for output in context.outputs if output.name == "triples")
