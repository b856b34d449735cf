"""Everything that can be asked of crawls. The REST API and the command both call this."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

import msgspec
from sqlalchemy import Connection

from apicrawler.analysis.spec import pin_app
from apicrawler.crawls import costs, sandbox, views
from apicrawler.crawls.campaigns.totals import crawls_of
from apicrawler.crawls.coverage import coverage
from apicrawler.crawls.ends import send_deferred_spider_event, write_end_between_spiders
from apicrawler.crawls.engine import Engine
from apicrawler.crawls.final_pass import get_collection_end, get_next_run_time
from apicrawler.crawls.folders import describe_crawl
from apicrawler.crawls.lifecycle import ORDERED, is_spent
from apicrawler.crawls.packages import check_with_packages
from apicrawler.crawls.recovery import recover_dead_commands
from apicrawler.crawls.spec import (
    CrawlSpec,
    Resumption,
    check_crawls,
    check_end,
    checked_date,
    read_body,
    read_date,
)
from apicrawler.crawls.swaps import finish_swaps
from apicrawler.crawls.views import View
from apicrawler.crawls.write_access import get_write_error
from apicrawler.errors import Conflict, Error, Invalid, NotFound, suggestion
from apicrawler.home import path_segment
from apicrawler.locks import DAEMON, ProcessLock
from apicrawler.logs import log
from apicrawler.model import WEB
from apicrawler.outputs.terms import graph_iri
from apicrawler.platforms.base import Platform
from apicrawler.store import claims, crawls, outbox, reports, spiders
from apicrawler.store.database import Record
from apicrawler.store.schema import BEING_DELETED, DELETED, FAILED, PENDING, RUNNING, STOPPED
from apicrawler.tokens import COMMAND
from apicrawler.uploads import Uploads

_REVOKE_AFTER = 0.8
_STOP_PATIENCE = 10
# More, for a daemon that is only behind with its work.
_BUSY_PATIENCE = 40
_MOST_TYPED = 1000


class Service:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._context = engine.context
        self._database = engine.context.database
        # Clients queue here, so that each of the committer's many transactions waits behind one of them at most.
        self._one_client = threading.Lock()

    def create(self, given: Any, attendant: str | None = None, by: str = COMMAND) -> list[View]:
        """One crawl or a list of them, all or none. `attendant` is the command that follows them, if any."""
        now = time.time()
        specs = self.checked(given, attendant, now)
        for spec in specs:
            pin_app(self._context.home, spec.analysis)
        with self._one_client, self._database.write() as db:
            _check_ids(db, specs)
            rows = [crawls.get(db, self._add(db, spec, attendant, by, now)) for spec in specs]
        with self._database.read() as db:
            created = views.crawl_views(db, self._context.home, rows)
        for row in rows:
            log("crawls").info("crawl %s created: %s %s", row.name, row.platform, row.spec["strategy"])
        self.engine.schedule.refresh()
        return created

    def dry_run(self, given: Any, attendant: str | None = None) -> list[View]:
        specs = self.checked(given, attendant, time.time())
        with self._database.read() as db:
            _check_ids(db, specs)
        return [costs.dry_run(spec, self._context.platforms[spec.platform]) for spec in specs]

    def _typed_hosts(self, spec: CrawlSpec, attendant: str | None) -> list[str]:
        """What the operator typed on this machine may be a host of the operator's own network."""
        from apicrawler.crawls.web.rules import hostname
        from apicrawler.platforms.web.scope import seed_url

        if spec.seed_list or not (attendant and ProcessLock(self._context.home, attendant).is_held_elsewhere()):
            return []
        return list(dict.fromkeys(hostname(seed_url(seed)) for seed in spec.parameters[:_MOST_TYPED]))

    def checked(self, given: Any, attendant: str | None, now: float) -> list[CrawlSpec]:
        """Return the validated crawls of `given`, or raise Invalid. It writes nothing."""
        # Only a process on this machine can hold a lock, so no REST client can pass for a command.
        folder = ProcessLock(self._context.home, attendant).working_folder() if attendant else None
        specs = check_with_packages(
            given,
            self._context.home,
            lambda some: check_crawls(some, self._context.platforms, now, folder, uploads=Uploads(self._context.home)),
        )
        for spec in specs:
            pin_app(self._context.home, spec.analysis, dry_run=True)
        return [sandbox.confine(spec) for spec in specs]

    def _add(self, db: Connection, spec: CrawlSpec, attendant: str | None, by: str, now: float) -> int:
        if spec.id is None:
            spec.id = f"{spec.platform}-{spec.strategy}-{secrets.token_hex(4)}"
        suffix, start_at = secrets.token_hex(5), checked_date(spec.start_date)
        return crawls.add(
            db,
            _take_seeds(spec) if spec.seed_list else spec.parameters,
            name=str(spec.id),
            campaign=str(spec.campaign_id),
            platform=spec.platform,
            suffix=suffix,
            folder=f"{path_segment(str(spec.campaign_id))}/{path_segment(str(spec.id))}-{suffix}",
            status=RUNNING,
            runner=self._context.runner,
            attendant=self._select_owner_command(attendant, spec.period),
            created_at=now,
            start_at=start_at,
            due_at=start_at,
            end_at=checked_date(spec.end_date),
            max_items=spec.max_items,
            # What a resume can change has columns of its own.
            spec={
                name: value for name, value in spec if name not in ("parameters", "start_date", "end_date", "max_items")
            }
            | {"created_by": by}
            | ({"typed_hosts": self._typed_hosts(spec, attendant)} if spec.platform == WEB else {}),
        )

    def _select_owner_command(self, attendant: str | None, period: object) -> str | None:
        """Return the command whose end stops a crawl. A repeating crawl on the daemon outlives its command."""
        return None if period is not None and self._context.runner == DAEMON else attendant

    def find(self, wanted: dict[str, str], limit: int | None = None, offset: int = 0) -> list[View]:
        """For a JSON reply: the planned spiders are encoded already."""
        with self._database.read() as db:
            return views.crawl_views(db, self._context.home, crawls.matching(db, wanted, limit, offset), encoded=True)

    def row(self, name: str) -> Record:
        with self._database.read() as db:
            return named(db, name)

    def show(self, name: str) -> View:
        with self._database.read() as db:
            return views.crawl_views(db, self._context.home, [named(db, name)])[0]

    def spiders(self, name: str, limit: int, offset: int) -> list[View]:
        with self._database.read() as db:
            return views.spider_views(db, self._context.home, named(db, name), range(offset + 1, offset + limit + 1))

    def gaps(self, name: str, limit: int, offset: int) -> list[View]:
        with self._database.read() as db:
            rows = reports.gaps_of_crawl(db, named(db, name).id, limit, offset)
        return [{"spider": gap.number} | views.gap_view(gap) for gap in rows]

    def coverage(self, name: str, limit: int = 1000, offset: int = 0) -> list[View]:
        with self._database.read() as db:
            crawl = named(db, name)
            return coverage(db, crawl, self._context.platforms[crawl.platform], limit, offset)

    def stop(self, name: str, reason: str = ORDERED) -> bool:
        """Returns once its files are finished. False if it was not running."""
        with self._one_client, self._database.write() as db:
            crawl = named(db, name)
            was_running = self._order_stop(db, crawl, reason)
        self._await_rest(crawl)
        return was_running

    def stop_campaign(self, name: str) -> list[Any]:
        """Gives the ids of the crawls that were running. They stop together."""
        with self._one_client, self._database.write() as db:
            stopped = [crawl for crawl in crawls_of(db, name) if self._order_stop(db, crawl, ORDERED)]
        self.engine.dispatcher.cancel({crawl.id for crawl in stopped})
        for crawl in stopped:
            self._await_rest(crawl)
        return [crawl.spec["id"] for crawl in stopped]

    def _order_stop(self, db: Connection, crawl: Record, reason: str) -> bool:
        if was_running := crawls.stop(db, crawl.id, reason):
            write_end_between_spiders(db, self._context, crawl.id)
            send_deferred_spider_event(db, self._context, crawl.id)
            describe_crawl(db, self._context.home, crawl.id)
            log("crawls").info("crawl %s stopped: %s", crawl.name, reason)
        return was_running

    def _await_rest(self, crawl: Record) -> None:
        self._await_spider(crawl)
        finish_swaps(self._database, self._context.home)

    def _await_spider(self, crawl: Record) -> None:
        began, revoked, cluster = time.monotonic(), False, self._context.settings.cluster
        patience = _STOP_PATIENCE + (cluster.claim_seconds if cluster.is_set else 0)  # its worker may be dead
        while True:
            with self._database.read() as db:
                spider = spiders.latest(db, crawl.id)
                if spider is None or spider.status != RUNNING or crawls.get(db, crawl.id).status == RUNNING:
                    return
            waited = time.monotonic() - began
            trouble = self.engine.trouble or get_write_error(self._context.home, crawl.folder)
            if waited > patience + (0 if trouble else _BUSY_PATIENCE):
                cause = trouble or "see logs/crawls.log"
                raise Error(
                    f"the crawl fetches no more, but its files are not finished yet: {cause}",
                    code="stop_failed",
                    status=503 if trouble else 500,
                )
            if waited > _REVOKE_AFTER and not revoked and crawl.id in self.engine.dispatcher.running_crawls():
                with self._one_client, self._database.write() as db:  # a name look-up cannot be cut off
                    claims.revoke(db, self._context.runner, crawl.id)
                revoked = True
            self._hurry_to_rest(crawl)
            time.sleep(min(0.02 + waited / 5, 0.5))  # many that ask often would starve the work that they wait for

    def _hurry_to_rest(self, crawl: Record) -> None:
        self.engine.dispatcher.cancel([crawl.id])
        self.engine.committer.poke()

    def resume(self, name: str, changes: Any = None, attendant: str | None = None) -> View:
        recover_dead_commands(self._context)
        now = time.time()
        with self._one_client, self._database.write() as db:
            crawl = named(db, name)
            spider = spiders.latest(db, crawl.id)
            if crawl.status != STOPPED or (spider and spider.status == RUNNING):
                state = "still stopping" if crawl.status == STOPPED else crawl.status
                raise Error(f'the crawl "{name}" is {state}; only a stopped one can be resumed', code="not_stopped")
            if crawl.spec.get("imported"):  # its folder has no marks, so everything would be fetched and paid again
                raise Error(
                    f'the crawl "{name}" was imported or recovered, and cannot be resumed', code="nothing_to_resume"
                )
            if missing := self._context.platforms[crawl.platform].missing_credential(
                crawl.spec["strategy"], crawl.spec["options"]
            ):
                raise Invalid({"credentials": missing}, code="missing_credential")
            owner = {
                "runner": self._context.runner,
                "attendant": self._select_owner_command(attendant, crawl.spec["period"]),
            }
            crawls.change(
                db, crawl.id, STOPPED, status=RUNNING, stop_reason=None, **owner, **_changed(crawl, changes, now)
            )
            crawl = crawls.get(db, crawl.id)
            _carry_on(db, self._context.platforms[crawl.platform], crawl, spider, now)
            describe_crawl(db, self._context.home, crawl.id)
        log("crawls").info("crawl %s resumed", name)
        self.engine.schedule.refresh()
        self.engine.wake()
        return self.show(name)

    def delete(self, name: str, *, purge: bool) -> View:
        """Mark a stopped crawl for deletion. With `purge`, `name` may be that of a crawl deleted without its files."""
        with self._one_client, self._database.write() as db:
            if purge and crawls.named(db, name) is None:
                crawls.restore_deleted(db, name)
            crawl = named(db, name)
            if not crawls.change(db, crawl.id, STOPPED, status=BEING_DELETED, purge=purge):
                state = "running; stop it first" if crawl.status == RUNNING else "already being deleted"
                raise Error(f'the crawl "{name}" is {state}', code="not_stopped")
            if purge:
                graph = graph_iri(crawl.name, crawl.suffix)
                outbox.cancel(db, crawl.id, graph)
                if not sandbox.is_sandbox(crawl):
                    self._context.deliveries.replace_graph(db, graph, b"")
            return views.crawl_views(db, self._context.home, [crawls.get(db, crawl.id)])[0]


def named(db: Connection, name: str) -> Record:
    if (crawl := crawls.named(db, name)) is None:
        raise NotFound(f'there is no crawl "{name:.200}"')
    return crawl


def wanted_columns(filters: Mapping[str, str | None]) -> dict[str, str]:
    """A listing's filters, as the columns that they narrow."""
    status, statuses = filters.get("status"), (RUNNING, STOPPED, BEING_DELETED, DELETED)
    if status is not None and status not in statuses:
        raise Invalid({"status": f"unknown status; {suggestion(status, statuses)}"})
    columns = {"campaign_id": "campaign", "platform": "platform", "status": "status"}
    return {column: value for name, column in columns.items() if (value := filters.get(name)) is not None}


def _take_seeds(spec: CrawlSpec) -> str:
    """As JSON. The list is let go first, since SQLite makes two more copies."""
    packed, spec.parameters = msgspec.json.encode(spec.parameters), []
    return packed.decode()


def _check_ids(db: Connection, specs: list[CrawlSpec]) -> None:
    for name, count in Counter(str(spec.id) for spec in specs if spec.id is not None).items():
        if count > 1 or crawls.named(db, name):
            why = "is given twice" if count > 1 else "is taken; choose another, or delete that crawl"
            raise Conflict(f'the id "{name}" {why}', code="id_taken")


def _changed(crawl: Record, changes: Any, now: float) -> dict[str, Any]:
    wanted = read_body(Resumption, {} if changes is None else changes)
    found: dict[str, str] = {}
    end_at = read_date(wanted.end_date, ZoneInfo(crawl.spec["timezone"]), "end_date", found)
    check_end(end_at, crawl.start_at, now, found)
    if found:
        raise Invalid(found)
    if wanted.max_items is not None:
        sandbox.check_resume(crawl, wanted.max_items)
    return {
        "max_items": crawl.max_items if wanted.max_items is None else wanted.max_items,
        "end_at": crawl.end_at if wanted.end_date is None else end_at,
    }


def _carry_on(db: Connection, platform: Platform, crawl: Record, spider: Record | None, now: float) -> None:
    """Gives a resumed crawl its work back. Raising undoes the whole resume."""
    next_at = get_next_run_time(platform, crawl, spider)
    # After end_date, a run is left only if it can still collect the posts from before that date.
    can_catch_up = spider and get_collection_end(crawl, platform.strategies[crawl.spec["strategy"]]) is not None
    if spider and any(spiders.has_requests(db, spider.id, status) for status in (PENDING, FAILED)):
        spiders.reopen(db, spider.id)
        claims.open_partitions(db, spider.id, crawl.platform, now)
    elif next_at is not None and (crawl.end_at is None or now < crawl.end_at or can_catch_up):
        crawls.change(db, crawl.id, RUNNING, due_at=next_at)
    else:
        advice = "; give a later end_date to let it go on" if crawl.spec["period"] or not spider else ""
        raise Error(f'the crawl "{crawl.name}" has nothing left to do{advice}', code="nothing_to_resume")
    if is_spent(crawl):
        message = f"the crawl has counted {crawl.counted:,} items; give a larger max_items, or 0 for no limit"
        raise Error(message, code="nothing_to_resume")
