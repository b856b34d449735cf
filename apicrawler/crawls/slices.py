"""A slice: a spider's turn on a thread. It ends after a moment, or as soon as it would have to wait."""

import time
from collections import deque
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from apicrawler.crawls.committer import Committer
from apicrawler.crawls.context import Context
from apicrawler.crawls.final_pass import get_query_time
from apicrawler.crawls.forgotten import Forgotten, items_in
from apicrawler.crawls.gate import Gate, Permit
from apicrawler.crawls.intake import Intake, within_dates
from apicrawler.crawls.late_replies import collects_late_replies, create_checks
from apicrawler.crawls.progress import Follower, Job, Outcome, Release, source_of
from apicrawler.crawls.results.desk import Desk
from apicrawler.crawls.results.findings import post_subject
from apicrawler.crawls.results.posting import kinds_in
from apicrawler.crawls.sandbox import items_left
from apicrawler.crawls.webhooks.events import budget_spent, credential_refused
from apicrawler.crawls.write_access import get_write_error
from apicrawler.errors import BadCredential, Retry, Setback, Skip, Wait
from apicrawler.fetch.calls import Call, Line
from apicrawler.fetch.fetcher import imported
from apicrawler.fetch.limits import Delay, Limit
from apicrawler.fetch.logins import Login
from apicrawler.logs import log, printable
from apicrawler.model import Exchange, Gap, Item, Note, Post, Request, Response
from apicrawler.outputs.base import Capture
from apicrawler.platforms.base import Query
from apicrawler.platforms.queries import qualify_marks
from apicrawler.platforms.replies import about_replies, follow_replies, read_page
from apicrawler.store import crawls, forgotten, groups, spiders, work
from apicrawler.store.claims import Claim
from apicrawler.store.database import Record, as_outage
from apicrawler.store.schema import DONE, FAILED
from apicrawler.store.work import Task

_SLICE_SECONDS = 2.0
_TASKS_AT_ONCE = 500
_LONGEST_BACKOFF = 300
_AFTER_AN_OUTAGE = 5
_WRITE_ACCESS_POLL_SECONDS = 2
# So many failures in a row mean that the platform is down, not that a target is bad.
_FAILURES_IN_A_ROW = 3


def run_slice(context: Context, committer: Committer, claim: Claim, line: Line) -> Delay | None:
    """Whatever happens, the claim is given back. Gives the reason if the disk or the database made it wait."""
    platform = outage = None
    try:
        with context.database.read() as db:
            crawl_directory = crawls.get(db, claim.crawl_id).folder
        if write_error := get_write_error(context.home, crawl_directory):
            release = Release(time.time() + _WRITE_ACCESS_POLL_SECONDS, write_error)
        elif claim.partition != groups.API:
            from apicrawler.crawls.web.web_slice import WebSlice  # its libraries are slow to import

            release = WebSlice(context, committer, claim, line).run()
        else:
            platform = context.platforms[claim.platform]
            release = _Slice(context, committer, claim, line).run()
    except BadCredential as error:
        message = _worded(context, error, claim.platform)
        if platform is None or platform is context.platforms[claim.platform]:
            release = Release(error=message, alarm=credential_refused(platform, message) if platform else None)
        else:  # the credential has just been replaced
            release = Release()
    except Exception as error:
        if outage := as_outage(error):
            release = Release(time.time() + _AFTER_AN_OUTAGE, _worded(context, outage))
        else:
            log(claim.platform).exception("a slice failed")
            release = Release(error=_worded(context, f"internal error: {error!r}"))
    committer.release(claim, release)
    return Delay(release.not_before, _worded(context, outage)) if outage else None


def _follower(db: Connection, claim: Claim, crawl: Record) -> Follower:
    from apicrawler.crawls.web.frontier import Frontier
    from apicrawler.crawls.web.rules import Rules

    return Frontier(claim, Rules(db, crawl))


def _worded(context: Context, problem: object, platform: str = "") -> str:
    """Give `platform` for a message that can quote its response, and no other service."""
    redactor = context.redactor.get_scoped(platform) if platform else context.redactor
    return printable(redactor.text(str(problem)))


class _Slice:
    def __init__(self, context: Context, committer: Committer, claim: Claim, line: Line) -> None:
        self._context, self._committer = context, committer
        self._looked_at = time.time()
        with context.database.read() as db:
            crawl, spider = crawls.get(db, claim.crawl_id), spiders.get(db, claim.spider_id)
            self._tasks = deque(work.due_requests(db, claim, self._looked_at, _TASKS_AT_ONCE))
            self._forgotten = Forgotten(forgotten.keys(db))
            follower = None if crawl.spec.get("follow_links") is None else _follower(db, claim, crawl)
        self._platform = platform = context.platforms[crawl.platform]
        strategy, options = platform.strategies[crawl.spec["strategy"]], crawl.spec["options"]
        source = source_of(platform, crawl, spider)
        scope = spider.number if strategy.observes else 0
        self._job = Job(claim, source, crawl.folder, scope, line, follower, kinds_in(crawl))
        self._intake = Intake(context.database, self._job, spider.since, spider.until, items_left(crawl))
        self._filters = platform.filters(options)
        self._gate = Gate(context, platform, line, claim.partition_id)
        self._login = Login(context.home.sessions, context.fetcher, context.redactor, line, platform.name)
        self._query = Query([], options, get_query_time(spider), spider.since, spider.until, {}, platform.context())
        self._wants_replies = options.get("comments") and source.strategy != "comments"
        self._collects_late_replies = collects_late_replies(platform, crawl)
        self._has_separate_queries = strategy.has_separate_queries(options)
        self._room: int | None = crawl.max_items - crawl.counted if crawl.max_items else None
        self._limited: dict[Limit, Delay] = {}
        self._retries: list[Delay] = []
        self._failures = 0
        self._log = log(platform.name)
        self._label = f"crawl {crawl.name} spider {spider.number}"
        self._desk = Desk(context, crawl)

    def run(self) -> Release:
        try:
            return self._fetch()
        finally:
            self._desk.close(self._job.line.cancelled)
            self._desk.hand_on(unanalysed_too=True)  # posts vanish, so no page is dropped for the sake of its analysis

    def _fetch(self) -> Release:
        ends_at, line = time.monotonic() + _SLICE_SECONDS, self._job.line
        more_are_due, attempted = len(self._tasks) == _TASKS_AT_ONCE, False
        while self._tasks:
            self._desk.wait(line.cancelled, lambda: self._desk.is_full(""))
            if line.cancelled.is_set() or time.monotonic() > ends_at or (self._room is not None and self._room <= 0):
                return Release()
            if self._failures >= _FAILURES_IN_A_ROW:
                return Release(self._retries[-1].until, self._retries[-1].reason)
            task = self._tasks.popleft()
            limit = self._platform.limit(task.request)
            if limit not in self._limited:
                admitted = self._gate.admit(task.request, limit, self._room)
                if isinstance(admitted, Delay):
                    self._limited[limit] = admitted
                else:
                    attempted = True
                    self._attempt(task, admitted)
        waits = [*self._limited.values(), *self._retries]
        if not waits or (more_are_due and attempted):
            return Release()
        first = min(waits, key=lambda delay: delay.until)
        alarm = budget_spent(self._platform.name, first)
        return Release(first.until if self._limited else 0, first.reason, self._looked_at, alarm=alarm)

    def _attempt(self, task: Task, permit: Permit) -> None:
        request, outcome = permit.request, Outcome(Task(task.request, task.key, DONE), cost=permit.price.per_call)
        exchange: Exchange | None = None
        response: Response | None = None
        items: list[Item] = []
        try:
            if file := self._platform.read_file(request):
                exchange, response = imported(file)
                redacted = self._forgotten.redact(self._platform.name, exchange, response)
            else:
                self._platform.log_in(request, self._login)
                call = self._platform.sign(request)
                exchange, response = self._context.fetcher.fetch(
                    call, self._job.line, self._filters, self._platform.scrub, self._platform.name
                )
                redacted = self._forgotten.redact(self._platform.name, exchange, response)
                self._note_reply(call, exchange, response, permit.limit)
            items = self._read(permit, response, redacted, outcome)
            self._failures = 0
        except Setback as setback:
            if self._job.line.was_cut and self._job.line.cancelled.is_set():
                return  # we hung up ourselves, which is no attempt
            outcome.task = self._after(setback, task, permit.limit, outcome)
            # It was delivered, and so billed. A repeat that succeeds pays for it, since an object is billed once a day.
            if outcome.task.status == FAILED and response and response.status == 200:
                outcome.cost = permit.price.most
            if isinstance(setback, BadCredential):
                self._submit(outcome, request, exchange, items)
                raise
        finally:
            self._gate.settle(permit, outcome.cost)
        self._submit(outcome, request, exchange, items)

    def _note_reply(self, call: Call, exchange: Exchange, response: Response, limit: Limit) -> None:
        self._log.info("%s: %d %s", self._label, response.status, call.url)
        if allowance := self._platform.allowance(response):
            self._context.limiter.observe(self._platform.name, limit, allowance)
        self._context.fetcher.check_whole(exchange.truncated)
        if self._platform.session_expired(call, response):
            raise Retry("the login's token has expired")

    def _read(self, permit: Permit, response: Response, redacted: Response | None, outcome: Outcome) -> list[Item]:
        request, query = permit.request, self._query
        try:
            page = read_page(self._platform, self._job.source.strategy, request, response)
            if redacted:  # the whole reply says what it cost and where the next page is
                page.items = items_in(self._platform, self._job.source.strategy, request, redacted)
            if self._wants_replies and not request.under:
                posts = [item for item in within_dates(page.items, query.since, query.until) if isinstance(item, Post)]
                follow_replies(self._platform, page, posts, request, query)
                if self._collects_late_replies:  # not only new posts: one may have been collected as a reply first
                    outcome.reply_checks = create_checks(self._platform.name, posts, request, query.now)
        except Setback:
            raise
        except Exception as error:
            self._log.exception("%s: could not read a reply", self._label)
            raise Retry(f"the reply could not be read ({error!r:.300}); it is in the WARC", attempts=2) from None
        if permit.rest:
            page.follow.append(permit.rest)
        if self._has_separate_queries:
            page.marks = qualify_marks(request.target, page.marks)
        items = self._intake.accept(request, page, outcome)
        billed = sum(page.billed.values())
        outcome.cost = permit.price.of(billed, page.included)
        outcome.counted = billed if self._platform.bills_reads else len(items)
        if self._room is not None:
            self._room -= outcome.counted
        self._tasks += outcome.new_tasks
        return items

    def _after(self, setback: Setback, task: Task, limit: Limit, outcome: Outcome) -> Task:
        """The request's new state."""
        message, settings = _worded(self._context, setback, self._platform.name), self._context.settings.fetch
        self._log.warning("%s: %s", self._label, message)
        if isinstance(setback, Wait):
            self._context.limiter.park(
                self._platform.name, limit, setback.seconds, message, whole_credential=setback.whole_credential
            )
            self._tasks.appendleft(task)
            return task
        if isinstance(setback, BadCredential):
            return task
        attempts = task.attempts + 1
        if isinstance(setback, Retry):
            most = min(setback.attempts or settings.attempts, settings.attempts)
            if attempts < most:
                pause = max(min(settings.backoff_seconds * 2 ** (attempts - 1), _LONGEST_BACKOFF), setback.seconds)
                self._retries.append(Delay(time.time() + pause, f"attempt {attempts} of {most} failed: {message}"))
                self._failures += 1
                return Task(task.request, task.key, attempts=attempts, due_at=self._retries[-1].until)
            message = f"{message} (gave up after {attempts} attempts)"
        if isinstance(setback, Skip) and setback.reason == "not_found" and task.request.is_recheck:
            # The post was deleted after it and its replies were collected. The coverage limit `deleted` states this.
            return Task(task.request, task.key, DONE, attempts)
        reason, status = (setback.reason, DONE) if isinstance(setback, Skip) else (FAILED, FAILED)
        outcome.gaps += [
            Gap(reason, about_replies(message, task.request.under), target) for target in task.request.targets
        ]
        return Task(task.request, task.key, status, attempts)

    def _submit(self, outcome: Outcome, request: Request, exchange: Exchange | None, items: list[Item]) -> None:
        if self._desk.analysis:
            outcome.subjects = [post_subject(item) for item in items if isinstance(item, Post)]
        self._desk.add("", outcome.subjects, partial(self._hand_over, outcome, request, exchange, items))

    def _hand_over(self, outcome: Outcome, request: Request, exchange: Exchange | None, items: list[Item]) -> None:
        outcome.subjects = [replace(subject) for subject in outcome.subjects]  # a late result must change nothing
        if (analysis := self._desk.analysis) and (
            left := sum(not subject.analysed and subject.is_for(analysis) for subject in outcome.subjects)
        ):
            message = f"{left} archived posts were not analysed before the stop. `apicrawler analyze` covers them."
            outcome.gaps.append(Gap("not_analysed", message, request.target))
        notes: list[Note] = []
        if self._job.frontier:
            posts = [item for item in items if isinstance(item, Post)]
            chosen = [subject.chosen_links for subject in outcome.subjects] or [None] * len(posts)
            links = [
                link
                for post, wanted in zip(posts, chosen, strict=True)
                for link in (post.links + post.media if wanted is None else wanted)
            ]
            outcome.links = [link.partition("#")[0] for link in links]
            notes = [
                (link, "dcterms:isPartOf", page)
                for link, page in dict(zip(links, outcome.links, strict=True)).items()
                if link != page
            ]
        if exchange:
            outcome.capture = Capture(self._job.source, request, exchange, items, self._job.name, notes)
        self._committer.submit(self._job, outcome)
