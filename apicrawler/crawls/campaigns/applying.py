"""Makes a campaign agree with its file, without dropping, restarting or paying again for any crawl."""

import threading
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection

from apicrawler.analysis.spec import as_given
from apicrawler.crawls import costs
from apicrawler.crawls.campaigns.document import Declared, declared_crawls, read_campaign
from apicrawler.crawls.ends import write_end_between_spiders
from apicrawler.crawls.final_pass import get_next_run_time
from apicrawler.crawls.folders import describe_crawl
from apicrawler.crawls.lifecycle import ENDED
from apicrawler.crawls.service import Service
from apicrawler.crawls.spec import CrawlSpec, check_end, checked_date
from apicrawler.crawls.swaps import finish_swaps
from apicrawler.crawls.views import View
from apicrawler.dates import listed
from apicrawler.errors import Conflict, Invalid
from apicrawler.logs import log
from apicrawler.store import campaigns, crawls, spiders
from apicrawler.store.database import Record
from apicrawler.store.schema import RUNNING

_FIXED = ("strategy", "period", "timezone", "options", "follow_links", "environment")
_one_at_a_time = threading.Lock()


def apply_campaign(service: Service, given: Any, by: str, *, dry_run: bool, stop_missing: bool) -> View:
    """Nothing is changed unless the whole file can be applied."""
    with _one_at_a_time:
        plan = _Plan(service, given, stop_missing)
        if not dry_run:
            plan.carry_out(by)
    return {"id": plan.name, "dry_run": dry_run, "crawls": plan.report}


@contextmanager
def _placed(declared: Declared, found: dict[str, str]) -> Iterator[None]:
    """Notes a crawl's problems under their places in the file."""
    try:
        yield
    except Invalid as error:
        for field, problem in error.fields.items():
            found.setdefault(declared.place_of(field), problem)


def _refuse_near_twin(name: str, others: set[str]) -> None:
    """A slip in the id would collect, and pay for, the whole campaign again."""

    def plain(text: str) -> str:
        return unicodedata.normalize("NFKC", text).casefold().strip(" .")

    if twins := [other for other in others if plain(other) == plain(name)]:
        problem = f'the campaign "{min(twins)}" exists; spell it the same, or give a new one an id that differs more'
        raise Conflict(f"id: {problem}", code="would_restart", fields={"id": problem})


class _Plan:
    def __init__(self, service: Service, given: Any, stop_missing: bool) -> None:
        self._service, self._context = service, service.engine.context
        campaign = read_campaign(given)
        self.name = str(campaign.id)
        self.report: list[View] = []
        self._new: list[dict[str, Any]] = []
        self._limits: dict[int, dict[str, Any]] = {}
        self._conflicts: dict[str, str] = {}
        wanted = declared_crawls(campaign, self._undated())
        names = [declared.fields["id"] for declared in wanted]
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise Invalid({"crawls": f'two of them would have the id "{twice}"; rename one table'})
        with self._context.database.read() as db:
            existing = {crawl.name: crawl for crawl in crawls.matching(db, {"campaign": self.name}, None, 0)}
            self._deleted = campaigns.deleted_ids(db, self.name)
            if not existing:
                _refuse_near_twin(self.name, {row.campaign for row in campaigns.totals(db)})
        self._missing = [existing[name] for name in sorted(existing.keys() - set(names))]
        self._to_stop = [crawl for crawl in self._missing if stop_missing and crawl.status == RUNNING]
        found: dict[str, str] = {}
        for declared in wanted:
            with _placed(declared, found):
                if crawl := existing.get(declared.fields["id"]):
                    self._compare(declared, crawl)
                else:
                    self._add(declared)
        if found:
            raise Invalid(found)
        if self._conflicts:
            lines = "; ".join(f"{place}: {problem}" for place, problem in self._conflicts.items())
            raise Conflict(f"nothing was changed. {lines}", code="would_restart", fields=self._conflicts)
        for crawl in self._missing:
            self._note(crawl, "stopped" if crawl in self._to_stop else "not_in_file")

    def _undated(self) -> set[tuple[str, str]]:
        return {
            (platform.name, name)
            for platform in self._context.platforms.values()
            for name, strategy in platform.strategies.items()
            if "since" not in strategy.options.model_fields
        }

    def _timeless(self, declared: Declared) -> CrawlSpec:
        """Checked as of 1970, since a file stays good after its dates have passed."""
        return self._service.checked(declared.fields, None, 0)[0]

    def _add(self, declared: Declared) -> None:
        name = declared.fields["id"]
        if name in self._deleted:
            self.report.append(_line(name, "deleted"))
            return
        spec = self._service.checked(declared.fields, None, time.time())[0]
        with self._context.database.read() as db:
            if other := crawls.named(db, name):
                raise Invalid({"id": f'"{name}" is taken by a crawl of the campaign "{other.campaign}"'})
        for crawl in self._missing:
            if crawl.platform == spec.platform and not self._differences(self._timeless(declared), crawl):
                self._conflicts[f"crawls.{declared.entry}"] = (
                    f'would collect again what "{crawl.name}" does; give the table its old name, or delete that crawl'
                )
        cost = costs.dry_run(spec, self._context.platforms[spec.platform])["max_cost"]
        self._new.append(declared.fields)
        self.report.append(_line(name, "created", status=RUNNING, max_cost=cost))

    def _compare(self, declared: Declared, crawl: Record) -> None:
        spec = self._timeless(declared)
        if differences := self._differences(spec, crawl):
            self._conflicts[f"crawls.{declared.entry}"] = (
                f'the crawl "{crawl.name}" cannot change its {" or ".join(differences)}. Put that back, or rename the '
                "table to start a new crawl, which collects and pays from the beginning"
            )
        changes: View = {}
        if spec.max_items != crawl.max_items:
            changes["max_items"] = {"old": crawl.max_items, "new": spec.max_items}
        if (end_at := checked_date(spec.end_date)) != crawl.end_at:
            found: dict[str, str] = {}
            check_end(end_at, crawl.start_at, time.time(), found)
            if found:
                raise Invalid(found)
            changes["end_date"] = {"old": listed(crawl.end_at), "new": listed(end_at)}
        if changes:
            self._limits[crawl.id] = {"max_items": spec.max_items, "end_at": end_at}
        self._note(crawl, "changed" if changes else "unchanged", changes=changes)

    def _differences(self, spec: CrawlSpec, crawl: Record) -> list[str]:
        """In what no crawl can change once it is made."""
        with self._context.database.read() as db:
            terms = crawls.terms(db, crawl.id)
        start_at = max(checked_date(spec.start_date) or 0, crawl.created_at)
        same = {
            "platform": spec.platform == crawl.platform,
            "parameters": sorted(spec.parameters) == sorted(terms),
            "start_date": abs(start_at - crawl.start_at) < 1,
            "analysis": as_given(spec.analysis) == as_given(crawl.spec["analysis"]),
        } | {name: getattr(spec, name) == crawl.spec[name] for name in _FIXED}
        return [name for name, is_same in same.items() if not is_same]

    def _note(self, crawl: Record, action: str, **more: Any) -> None:
        status = "stopped" if action == "stopped" else crawl.status
        self.report.append(_line(crawl.name, action, status=status, stop_reason=crawl.stop_reason, **more))

    def carry_out(self, by: str) -> None:
        if self._new:
            self._service.create(self._new, by=by)
        with self._context.database.write() as db:
            for crawl_id, limits in self._limits.items():
                crawls.change(db, crawl_id, crawls.get(db, crawl_id).status, **limits)
                crawl = crawls.get(db, crawl_id)
                if crawl.due_at is not None:
                    self._reschedule_crawl(db, crawl)
                describe_crawl(db, self._context.home, crawl_id)
                log("crawls").info("crawl %s: max_items %d, end %s", crawl.name, crawl.max_items, listed(crawl.end_at))
        finish_swaps(self._context.database, self._context.home)
        for crawl in self._to_stop:
            self._service.stop(crawl.name)
        self._service.engine.schedule.refresh()
        self._service.engine.wake()

    def _reschedule_crawl(self, db: Connection, crawl: Record) -> None:
        """Apply a changed end_date to a `crawl` that is between two runs."""
        due_at = get_next_run_time(self._context.platforms[crawl.platform], crawl, spiders.latest(db, crawl.id))
        if due_at is None:
            crawls.stop(db, crawl.id, ENDED)
            write_end_between_spiders(db, self._context, crawl.id)
        else:
            crawls.change(db, crawl.id, RUNNING, due_at=due_at)


def _line(name: str, action: str, **more: Any) -> View:
    return {"id": name, "action": action, "status": None, "stop_reason": None, "changes": {}, "max_cost": None} | more
