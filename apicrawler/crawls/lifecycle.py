"""How a spider starts and how it ends. Each is one transaction, and safe to repeat after a crash."""

import time
from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import Connection

from apicrawler.crawls import sandbox
from apicrawler.crawls.context import Context
from apicrawler.crawls.ends import write_end_between_spiders, write_spiders_end
from apicrawler.crawls.final_pass import get_final_pass_time, get_next_run_time
from apicrawler.crawls.folders import describe_crawl, describe_spider
from apicrawler.crawls.late_replies import collects_late_replies, complete_checks, plan_checks
from apicrawler.crawls.results.posting import kinds_in
from apicrawler.crawls.spec import checked_date
from apicrawler.crawls.spider_files import finish_files
from apicrawler.crawls.swaps import finish_swaps
from apicrawler.crawls.views import is_final_pass_next, timetable_of
from apicrawler.crawls.write_access import get_write_error
from apicrawler.logs import log
from apicrawler.model import Gap, Page
from apicrawler.platforms.base import Query
from apicrawler.platforms.queries import start_queries
from apicrawler.store import claims, crawls, files, frontier, spiders, work
from apicrawler.store.database import Record
from apicrawler.store.schema import FAILED, FINISHED, PENDING, RUNNING, STOPPED

ORDERED, ENDED, MAX_ITEMS, INTERRUPTED = "ordered", "ended", "max_items", "interrupted"

_CUT_SHORT = {
    ORDERED: "The crawl was stopped before this spider had finished. Resume it to collect the rest.",
    INTERRUPTED: "The command that ran the crawl ended before this spider had finished. Resume it to collect the rest.",
    MAX_ITEMS: "The crawl reached max_items ({:,}). Resume it with a larger max_items to collect the rest.",
}
_TRIAL_OVER = 'The trial ended at {:,} items. To collect the rest, create the crawl again without "environment".'


def is_spent(crawl: Record) -> bool:
    return bool(0 < crawl.max_items <= crawl.counted)


class SpiderPlan(NamedTuple):
    slot: int
    #: Of the spider's row.
    columns: dict[str, Any]
    page: Page


def spider_planner(db: Connection, context: Context, crawl: Record, now: float) -> Callable[[list[str]], SpiderPlan]:
    """Plans the next spider or the final pass, for the crawl's terms or some of them. It writes nothing."""
    timetable, options = timetable_of(crawl), crawl.spec["options"]
    slot, number = timetable.catch_up(crawl.next_slot, now), crawl.spiders_started + 1
    since, until = checked_date(options.get("since")), checked_date(options.get("until"))
    platform = context.platforms[crawl.platform]
    strategy = platform.strategies[crawl.spec["strategy"]]
    if crawl.end_at is not None and now >= crawl.end_at and not strategy.observes:
        until = min(until or crawl.end_at, crawl.end_at)  # it catches up on the crawl's time, not on what came after

    columns: dict[str, Any] = {"since": since, "until": until}
    if is_final_pass_next(crawl):
        columns["final_pass_at"] = now
    else:
        columns |= {"number": number, "planned_at": timetable.time_of(slot), "started_at": now}
    memory = spiders.recall(db, crawl.id)

    def plan(terms: list[str]) -> SpiderPlan:
        query = Query(terms, options, now, since, until, memory, platform.context())
        try:
            return SpiderPlan(slot, columns, start_queries(strategy, query))
        except Exception as error:
            log(crawl.platform).exception("crawl %s spider %d could not start", crawl.name, number)
            failure = context.redactor.text(f"the spider could not start: {error!r}")
            return SpiderPlan(slot, columns | {"error": failure}, Page())

    return plan


def start_spider(
    db: Connection, context: Context, crawl: Record, now: float, staged: tuple[SpiderPlan, int] | None = None
) -> None:
    """`staged` is a plan, and the spider row that already has its requests and their count of pages."""
    plan = staged[0] if staged else spider_planner(db, context, crawl, now)(crawls.terms(db, crawl.id))
    staging_id = staged[1] if staged else None
    prepare_spider = _reopen_last_spider if is_final_pass_next(crawl) else _add_spider
    spider = spiders.get(db, prepare_spider(db, crawl, plan, staging_id))
    platform = context.platforms[crawl.platform]
    # A spider that could not start must have no requests, or a resume would finish them and report no gap.
    has_checks = collects_late_replies(platform, crawl) and not spider.error
    checks = plan_checks(db, platform, crawl, spider) if has_checks else ()
    for page in chain([plan.page], checks):
        work.add_requests(db, spider.id, map(work.Task.of, page.follow))
        spiders.add_gaps(db, spider.id, page.gaps)
    claims.open_partitions(db, spider.id, crawl.platform, now)
    describe_crawl(db, context.home, crawl.id)
    suffix = " its final pass" if spider.final_pass_at else ""
    log("crawls").info("crawl %s spider %d started%s", crawl.name, spider.number, suffix)


def _add_spider(db: Connection, crawl: Record, plan: SpiderPlan, staging_id: int | None) -> int:
    """Create the next spider, from the row `staging_id` if given, and return its id."""
    previous_spider = spiders.latest(db, crawl.id)
    crawls.change(db, crawl.id, RUNNING, due_at=None, next_slot=plan.slot + 1, spiders_started=plan.columns["number"])
    if staging_id is None:
        spider_id = spiders.add(db, crawl_id=crawl.id, **plan.columns)
    else:
        spider_id = staging_id
        spiders.change(db, spider_id, status=RUNNING, **plan.columns)
    page_count = sum(request.depth is not None for request in plan.page.follow)
    if previous_spider and crawl.spec.get("follow_links") is not None:
        page_count += frontier.take_over(db, previous_spider.id, spider_id)
    spiders.add_counts(db, crawl.id, spider_id, {"pages": page_count})
    return spider_id


def _reopen_last_spider(db: Connection, crawl: Record, plan: SpiderPlan, staging_id: int | None) -> int:
    """Reopen the last spider for its final pass, with the requests of the row `staging_id`, and return its id."""
    spider = spiders.latest(db, crawl.id)
    assert spider is not None
    spider_id: int = spider.id
    crawls.change(db, crawl.id, RUNNING, due_at=None)
    while spiders.drop_done(db, spider_id):  # a completed request would suppress a new one with the same key
        pass
    if staging_id is not None:
        spiders.move_staged_requests(db, staging_id, spider_id)
    spiders.reopen(db, spider_id)
    spiders.change(db, spider_id, **plan.columns)
    return spider_id


def end_spiders(context: Context, runner: str) -> bool:
    """Ends those of a process's spiders that are at their end, and says whether there were any.

    A spider whose directory or files are not writable stays running until a later call can finish them.
    Only the thread that writes the process's files may call this, or whoever holds its lock after its death.
    """
    with context.database.read() as db:
        # A cluster's workers finish their own files first.
        ending = [one for one in spiders.at_their_end(db, runner) if not files.open_elsewhere(db, runner, one)]
        directories = {one: crawls.get(db, spiders.get(db, one).crawl_id).folder for one in ending}
    has_ended_any = False
    for spider_id, crawl_directory in directories.items():
        if get_write_error(context.home, crawl_directory):
            continue
        was_last = _write_the_end(context, runner, spider_id)
        with context.database.read() as db:
            its_files = files.open_for(db, runner, spider_id)
        if not finish_files(context, its_files):
            continue
        has_ended_any = True
        with context.database.write() as db:
            has_leftovers = _end_spider(db, context, spider := spiders.get(db, spider_id))
            if not was_last:  # it may have been stopped meanwhile
                write_end_between_spiders(db, context, spider.crawl_id)
        finish_swaps(context.database, context.home)
        while has_leftovers:  # any that a crash leaves go with the crawl
            time.sleep(0.005)  # the write lock is not fair
            with context.database.write() as db:
                has_leftovers = spiders.drop_done(db, spider_id)
    return has_ended_any


def _write_the_end(context: Context, runner: str, spider_id: int) -> bool:
    """True if it is the crawl's end too."""
    with context.database.read() as db:
        spider = spiders.get(db, spider_id)
        crawl = crawls.get(db, spider.crawl_id)
    is_stopping = crawl.status != RUNNING or is_spent(crawl)
    if not is_stopping and get_final_pass_time(context.platforms[crawl.platform], crawl, spider) is not None:
        return False  # the spider ends after its final pass
    is_last = is_stopping or timetable_of(crawl).due_at(crawl.next_slot) is None
    write_spiders_end(context, runner, crawl, spider, is_last=is_last)
    return is_last


def _end_spider(db: Connection, context: Context, spider: Record) -> bool:
    """True if it leaves requests to be dropped."""
    crawl = crawls.get(db, spider.crawl_id)
    status, error = FINISHED, spider.error
    if error:
        status = FAILED
        spiders.add_gaps(
            db, spider.id, [Gap(FAILED, f"The spider failed before it had finished: {error}")], resumable=True
        )
    elif spiders.has_requests(db, spider.id, PENDING):
        status, reason = STOPPED, crawl.stop_reason or MAX_ITEMS
        message = _TRIAL_OVER if sandbox.items_left(crawl) == 0 else _CUT_SHORT[reason]
        spiders.add_gaps(db, spider.id, [Gap(reason, message.format(crawl.max_items))], resumable=True)
    elif spiders.has_requests(db, spider.id, FAILED):
        status, error = FAILED, spiders.first_failure(db, spider.id)

    spiders.promote_marks(db, crawl.id, spider.id)
    # A spider that could not start has no unfinished requests to show for its targets.
    if not spider.error and collects_late_replies(context.platforms[crawl.platform], crawl):
        complete_checks(db, crawl, spider)
    if spider.final_pass_at is not None:
        spiders.delete_duplicate_gaps(db, spider.id)
    claims.close_partitions(db, spider.id)
    spiders.change(db, spider.id, status=status, error=error, ended_at=time.time(), results_posted=not kinds_in(crawl))

    next_at = get_next_run_time(context.platforms[crawl.platform], crawl, spider)
    goes_on = has_leftovers = False
    if status == STOPPED or (next_at is not None and is_spent(crawl)):
        crawls.stop(db, crawl.id, MAX_ITEMS)
    elif next_at is None:
        crawls.stop(db, crawl.id, FAILED if status == FAILED else ENDED)
    else:
        goes_on = crawls.change(db, crawl.id, RUNNING, due_at=next_at)
    if status == FINISHED or goes_on:  # it will not be resumed: the next spider starts from the marks
        if crawl.spec.get("follow_links") is not None and (left := frontier.hand_over(db, spider.id)):
            message = f"{left:,} linked pages and requisites are left for the next spider."
            spiders.add_gaps(db, spider.id, [Gap(frontier.CARRIED_OVER, message, "linked pages")], resumable=True)
        has_leftovers = spiders.drop_work(db, spider.id)
    if status == FAILED or not (goes_on and is_final_pass_next(crawl)):
        context.events.spider_ended(db, spider.id, status)
    describe_spider(db, context.home, crawl, spider)
    describe_crawl(db, context.home, crawl.id)
    log("crawls").info(
        "crawl %s spider %d %s with %d items. %s", crawl.name, spider.number, status, spider.items, error or ""
    )
    return has_leftovers
