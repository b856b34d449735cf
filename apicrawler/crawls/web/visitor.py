"""What to send for a request, and what its reply means. It hands each outcome to the committer."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from apicrawler.crawls.committer import Committer
from apicrawler.crawls.context import Context
from apicrawler.crawls.progress import Job, Outcome
from apicrawler.crawls.results.desk import Desk
from apicrawler.crawls.results.findings import Subject
from apicrawler.crawls.results.pages import fetched_subject
from apicrawler.crawls.web.leads import Leads, Visit
from apicrawler.crawls.web.reader import Reader
from apicrawler.crawls.web.rules import Rules, hostname
from apicrawler.errors import Retry, Setback, Skip
from apicrawler.fetch.downloads import Download, Downloaded
from apicrawler.logs import log, printable
from apicrawler.model import REQUISITE, WEB, EarlierCapture, Exchange, Gap, Item, Note, Page, Request, Response, WebPage
from apicrawler.outputs.base import Capture
from apicrawler.platforms.headers import http_date
from apicrawler.platforms.web.platform import Throttled
from apicrawler.platforms.web.scope import host_of
from apicrawler.store.database import Record
from apicrawler.store.schema import DONE, FAILED
from apicrawler.store.work import Task

# Only a seed is worth the full number of attempts: the web is full of pages that never answer.
ATTEMPTS = 3
_CUT = {
    "time": "did not end within timeout_ms",
    "length": "is larger than max_file_mb under [web]",
    "disconnect": "was cut short",
    "unspecified": "is damaged",
}


@dataclass
class Errand:
    task: Task
    #: What an earlier spider kept of the same URL.
    earlier: Record | None


@dataclass(frozen=True)
class Obstacle:
    """Why a URL is given up."""

    #: As the table of pages has it.
    outcome: str
    reason: str
    message: str
    #: Whether pages that it keeps us from are left for a resume.
    may_pass: bool = False


FORGOTTEN = Obstacle("FORGOTTEN", "forgotten", "it was taken down, and is not fetched again")


def obstacle_of(setback: Setback, *, host_is_down: bool = False) -> Obstacle:
    if isinstance(setback, Retry):
        return Obstacle("UNREACHABLE", "unreachable", str(setback), host_is_down)
    return Obstacle("ADDRESS_REFUSED", "address_refused", str(setback))


class Visitor:
    def __init__(
        self,
        context: Context,
        committer: Committer,
        job: Job,
        rules: Rules,
        reader: Reader,
        desk: Desk,
        on_host_down: Callable[[str, Obstacle], None],
    ) -> None:
        self._context, self._committer, self._job, self._rules = context, committer, job, rules
        self._reader, self._desk, self._on_host_down = reader, desk, on_host_down
        self._state = {"body_only": True} if rules.options.exclude_header_footer else {}
        self._log = log(WEB)
        #: Outcomes handed to the committer, and how many of them were pages.
        self.submitted = self.pages = 0

    def download(self, url: str, tag: object, earlier: Record | None = None, *, any_type: bool = False) -> Download:
        options, headers = self._rules.options, {}
        if earlier and earlier.digest:
            validators = {"If-None-Match": earlier.etag, "If-Modified-Since": earlier.last_modified}
            headers = {
                name: value for name, value in validators.items() if value and value.isascii() and value.isprintable()
            }
        return Download(
            url=url,
            timeout=options.timeout_ms / 1000,
            headers=headers,
            guarded=hostname(url) not in self._rules.typed_hosts,
            allow_self_signed=options.allow_self_signed,
            mime_types=() if any_type else options.mime_types,
            tag=tag,
        )

    def attempts_for(self, task: Task, setback: Retry) -> int:
        most = self._context.settings.fetch.attempts
        return min(
            most, setback.attempts or (most if self._is_seed(task) or isinstance(setback, Throttled) else ATTEMPTS)
        )

    def _is_seed(self, task: Task) -> bool:
        return task.request.depth == 0 and not self._rules.linked and "listed" not in task.request.state

    def give_up(self, errand: Errand, obstacle: Obstacle, exchange: Exchange | None = None) -> None:
        task, request = errand.task, errand.task.request
        is_failure = obstacle.outcome not in ("ROBOTS", FORGOTTEN.outcome) and (
            self._is_seed(task) or (obstacle.may_pass and request.depth != REQUISITE and not self._rules.linked)
        )
        visit = Visit(request.path, task.key, obstacle.outcome, errand.earlier)
        visit.gaps.append(Gap(obstacle.reason, printable(f"{request.path:.300}: {obstacle.message}"), request.target))
        self.submit(Task(request, task.key, FAILED if is_failure else DONE), exchange, visit)

    def finish(self, errand: Errand, done: Downloaded) -> None:
        request, exchange, response = errand.task.request, done.exchange, done.response
        gaps: list[Gap] = []
        try:
            if not (exchange and response):
                raise done.error or Retry("no reply")
            self._log.info("crawl %s: %d %s", self._job.source.crawl_id, response.status, request.path)
            if exchange.truncated == "disconnect" and errand.task.attempts + 1 < ATTEMPTS:
                raise Retry("the reply was cut short")
            self._context.platforms[WEB].judge(request, response)
        except Skip as skip:
            gaps.append(Gap(skip.reason, f"{request.path:.300}: {skip}", request.target))
        except Setback as setback:
            return self._after(setback, errand, exchange, response)
        assert exchange and response
        self._context.hosts.answered(host_of(request.path))
        self._read(errand, exchange, response, gaps, unwanted=done.unwanted)

    def _after(self, setback: Setback, errand: Errand, exchange: Exchange | None, response: Response | None) -> None:
        task, now, fetch = errand.task, time.time(), self._context.settings.fetch
        self._log.warning("crawl %s: %s: %s", self._job.source.crawl_id, task.request.path, setback)
        if not isinstance(setback, Retry):
            return self.give_up(errand, obstacle_of(setback))
        due_at, host = now + fetch.backoff_seconds * 2 ** min(task.attempts, 8), host_of(task.request.path)
        if response is None or isinstance(setback, Throttled):  # the host's trouble, not the page's
            failures, due_at = self._context.hosts.failed(
                host, printable(str(setback)), fetch.backoff_seconds, setback.seconds, now
            )
            if failures >= fetch.attempts and not setback.seconds:
                self._on_host_down(host, obstacle_of(setback, host_is_down=True))
        if task.attempts + 1 < self.attempts_for(task, setback):
            return self.submit(Task(task.request, task.key, attempts=task.attempts + 1, due_at=due_at), exchange)
        outcome = str(response.status) if response else "UNREACHABLE"
        self.give_up(
            errand,
            Obstacle(outcome, "unreachable", f"{setback} (gave up after {task.attempts + 1} attempts)"),
            exchange,
        )

    def _read(self, errand: Errand, exchange: Exchange, response: Response, gaps: list[Gap], *, unwanted: bool) -> None:
        task, request, earlier = errand.task, errand.task.request, errand.earlier
        visit = Visit(request.path, task.key, "MIME_TYPE" if unwanted else str(response.status), earlier, gaps=gaps)
        if unwanted:
            return self.submit(Task(request, task.key, DONE), exchange, visit)
        if exchange.truncated:
            gaps.append(
                Gap(
                    "truncated",
                    f"{request.path:.300} {_CUT[exchange.truncated]}; its beginning is archived.",
                    request.target,
                )
            )
        unchanged = response.status == 304 or (
            response.status == 200 and not exchange.truncated and earlier and earlier.digest == exchange.digest
        )
        if unchanged and earlier and earlier.digest:
            exchange.same_as = EarlierCapture(earlier.record_id, earlier.captured_at, earlier.digest)
            return self._record(task, visit, exchange, response, None)
        return self._reader.add(
            self._as_read(request), response, partial(self._record, task, visit, exchange, response)
        )

    def _as_read(self, request: Request) -> Request:
        return request.with_state(**self._state) if self._state else request

    def _record(
        self, task: Task, visit: Visit, exchange: Exchange, response: Response, page: Page | Exception | None
    ) -> None:
        """Without a page, the earlier capture stands."""
        request, earlier, headers = task.request, visit.earlier, response.headers
        if page is None:
            assert earlier
            visit.leads = leads = Leads.stored(earlier)
            content_type, modified = earlier.content_type, earlier.last_modified
        else:
            visit.leads = leads = self._leads(request, page, visit.gaps)
            content_type, modified = headers.get("content-type", ""), headers.get("last-modified")
            if 200 <= response.status < 300:
                visit.capture = {
                    "record_id": exchange.record_id,
                    "captured_at": exchange.time,
                    "digest": exchange.digest if response.status == 200 and not exchange.truncated else None,
                    "content_type": content_type,
                    "etag": headers.get("etag"),
                    "last_modified": modified,
                    "size": len(response.body),
                }
        items: list[Item] = []
        notes: list[Note] = []
        if request.depth != REQUISITE:
            if leads.is_document and not content_type.lower().startswith("text/css"):
                visit.is_page = True
                items.append(WebPage(request.path, leads.title, content_type, http_date(modified), leads.links))
            elif leads.redirect:
                notes += [
                    (request.path, "ac:redirectsTo", leads.redirect),
                    (request.path, "ac:archivedIn", exchange.record_id),
                ]
        subject = None
        if self._job.rows and request.depth != REQUISITE:
            subject = fetched_subject(self._context, request, exchange, response, earlier)
        self.submit(Task(request, task.key, DONE), exchange, visit, items, notes, subject)

    def _leads(self, request: Request, page: Page | Exception, gaps: list[Gap]) -> Leads:
        if isinstance(page, Exception):
            self._log.error("could not read %s", request.path, exc_info=page)
            gaps.append(
                Gap(
                    "malformed_item",
                    f"The links of {request.path:.300} could not be read ({page!r:.200}).",
                    request.target,
                )
            )
            return Leads(is_document=True)
        gaps += page.gaps
        for document in page.items:
            assert isinstance(document, WebPage)
            return Leads(
                self._rules.scope.listed(document.links), document.requisites, title=document.title, is_document=True
            )
        if page.follow and page.follow[0].step == "redirect":
            return Leads(redirect=page.follow[0].path)
        return Leads(entries=[entry.path for entry in page.follow])

    def submit(
        self,
        task: Task,
        exchange: Exchange | None,
        visit: Visit | None = None,
        items: list[Item] | None = None,
        notes: list[Note] | None = None,
        subject: Subject | None = None,
    ) -> None:
        pages = len(items or ())
        outcome = Outcome(task, visit=visit, items=pages, counted=0 if self._rules.linked else pages)
        if visit and self._job.rows and task.request.depth != REQUISITE:
            outcome.subjects = [subject or Subject(visit.url, visit.outcome, is_provisional=task.status == FAILED)]
        if exchange:
            request = self._as_read(task.request)
            outcome.capture = Capture(self._job.source, request, exchange, items or [], self._job.name, notes or [])
        self.submitted += 1
        self.pages += pages
        if subject and self._desk.analysis:
            self._desk.add(host_of(subject.url), [subject], partial(self._hand_over, outcome))
        else:
            self._hand_over(outcome)

    def _hand_over(self, outcome: Outcome) -> None:
        if isinstance(outcome.visit, Visit) and outcome.visit.leads and outcome.subjects:
            chosen = outcome.subjects[0].chosen_links
            outcome.visit.leads.chosen = chosen and self._rules.scope.listed(chosen)
        for subject in outcome.subjects:
            subject.load = None  # it would keep the body in memory until the commit
        self._committer.submit(self._job, outcome)
