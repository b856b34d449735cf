"""Puts in order what a process left behind, whether it was killed or is shutting down."""

import time

from apicrawler.crawls.context import Context
from apicrawler.crawls.ends import send_deferred_spider_event, write_end_between_spiders
from apicrawler.crawls.folders import describe_crawl
from apicrawler.crawls.lifecycle import INTERRUPTED, end_spiders
from apicrawler.crawls.spider_files import finish_files, salvage_files
from apicrawler.crawls.swaps import finish_swaps
from apicrawler.errors import cause_of, may_pass
from apicrawler.locks import DAEMON, ProcessLock
from apicrawler.logs import log
from apicrawler.store import claims, crawls, files, spiders, workers


def recover(context: Context, process: str) -> None:
    """The caller holds that process's lock, and none of its threads is writing."""
    with context.database.write() as db:
        # A command's crawls stop with it, so that nothing spends money later by surprise.
        for crawl_id in crawls.stop_attended(db, process, INTERRUPTED):
            write_end_between_spiders(db, context, crawl_id)
            send_deferred_spider_event(db, context, crawl_id)
            describe_crawl(db, context.home, crawl_id)
        claims.revoke(db, process)
        claims.ask_again_now(db, process, time.time())  # the credential may have been replaced
        left_open = files.open_by(db, process)
    finish_files(context, left_open)
    finish_swaps(context.database, context.home)
    if process == DAEMON and context.settings.cluster.is_set:
        dismiss_silent_workers(context)
        try:
            salvage_files(context)
        except OSError as error:  # to make room takes a daemon that starts, or a command that purges
            if not may_pass(error):
                raise
            log("cluster").error("the files of a lost worker stay unfinished for now: %s", cause_of(error))
    end_spiders(context, process)
    with context.database.write() as db:
        # The attendant leads the next process to the spiders that lacked the permission to end.
        if not spiders.at_their_end(db, process):
            crawls.forget_attendant(db, process)


def dismiss_silent_workers(context: Context) -> None:
    with context.database.write() as db:
        silent = workers.dismiss_expired(db)
    for name in silent:
        log("cluster").warning("%s has gone silent. Its work goes to the others.", name)


def recover_if_dead(context: Context, process: str) -> None:
    lock = ProcessLock(context.home, process)
    if process != context.runner and lock.acquire():
        try:
            recover(context, process)
        finally:
            lock.release()


def recover_dead_commands(context: Context) -> None:
    finish_swaps(context.database, context.home)
    with context.database.read() as db:
        commands = crawls.attendants(db)
    for command in commands:
        recover_if_dead(context, command)
