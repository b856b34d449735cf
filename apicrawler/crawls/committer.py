"""Bytes first, then one commit. Output threads encode; this thread appends, syncs and commits many pages at a time."""

import queue
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from sqlalchemy import Connection

from apicrawler import cpu
from apicrawler.crawls.context import Context
from apicrawler.crawls.encoding import Encoders, Round
from apicrawler.crawls.progress import Job, Outcome, Release
from apicrawler.crawls.results.findings import MOST_PRINTED, Findings
from apicrawler.crawls.spider_files import Place, append_chunks, rotate_files
from apicrawler.crawls.write_access import get_write_error
from apicrawler.errors import cause_of
from apicrawler.fetch.limits import Key
from apicrawler.logs import log
from apicrawler.model import Gap
from apicrawler.outputs.base import Chunk, FileKind, gzip_member
from apicrawler.store import claims, files, frontier, reply_checks, results, spiders, work
from apicrawler.store.claims import Claim, ClaimLost
from apicrawler.store.database import as_outage
from apicrawler.store.schema import FAILED

_COMMIT_EVERY = 0.5
_ROUNDS_AHEAD = 4
# Long, because each attempt fetches pages, which may be billed.
_READ_ONLY_FILE_RETRY_SECONDS = 60


@dataclass
class _Share:
    """One slice's part of a batch."""

    job: Job | None = None
    outcomes: list[Outcome] = field(default_factory=list)
    chunks: dict[FileKind, list[Chunk]] = field(default_factory=lambda: defaultdict(list))
    findings: Findings = field(default_factory=Findings)
    counts: Counter[str] = field(default_factory=Counter)
    release: Release | None = None

    def changes_the_line(self) -> bool:
        return bool(self.release or (self.job and self.job.frontier and self.job.frontier.has_woken))


_Batch = dict[Claim, _Share]


class Committer:
    def __init__(self, context: Context, on_release: Callable[[], None], after_commit: Callable[[], None]) -> None:
        """`after_commit` runs on the thread that writes the files, also after a poke with nothing to commit."""
        self._context = context
        self._on_release, self._after_commit = on_release, after_commit
        self._queue: queue.Queue[Round | None] = queue.Queue(_ROUNDS_AHEAD)
        self._encoders = Encoders(context.outputs, self._queue.put)
        self._has_all = False
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="committer", daemon=True)
        self._limits: dict[Key, Any] = {}
        self._commit_lock = threading.Lock()
        # Slices whose pages were given up at shutdown. Their later pages must not be committed without those.
        self._lost: set[Claim] = set()
        #: Why nothing can be stored at present, if so.
        self.trouble: str | None = None

    def start(self) -> None:
        self._encoders.start()
        self._thread.start()

    def submit(self, job: Job, outcome: Outcome) -> None:
        """Blocks while the disk is behind."""
        outcome.cpu_microseconds = cpu.lap_now_and_then()
        self._encoders.add(job, outcome)

    def release(self, claim: Claim, release: Release) -> None:
        self._encoders.hurry((claim, replace(release, cpu_microseconds=cpu.lap())))

    def poke(self) -> None:
        """Commits what has been submitted without waiting for more, and looks for spiders and files to finish."""
        self._encoders.hurry()

    def save_usage(self) -> None:
        """Commit the changes to rate limits and budgets, after requests that belong to no slice."""
        with self._commit_lock:
            self._commit({})

    def close(self) -> None:
        """Commits what has been submitted."""
        self._closing.set()
        self._context.database.is_patient = False
        self._encoders.close()
        self._thread.join()

    def _run(self) -> None:
        while not self._has_all:
            batch = self._gather()
            if batch:
                self._store(batch)
            try:
                rotate_files(self._context)
                self._after_commit()
                self.trouble = None
            except Exception as error:  # the next round tries again
                self._report(error)
            if any(share.changes_the_line() for share in batch.values()):
                self._on_release()

    def _gather(self) -> _Batch:
        batch: _Batch = defaultdict(_Share)
        taken = self._queue.get()
        deadline = time.monotonic() + _COMMIT_EVERY
        while taken:
            self._add(taken, batch)
            left = deadline - time.monotonic()
            try:
                if left <= 0:
                    return batch
                # Rounds that are there already join an urgent one, which saves their own commits.
                taken = self._queue.get(block=not taken.is_urgent, timeout=left)
            except queue.Empty:
                return batch
        self._has_all = True
        return batch

    def _add(self, taken: Round, batch: _Batch) -> None:
        for (job, output), future in taken.encoded.items():
            share, encoded, outcomes = batch[job.claim], future.result(), taken.outcomes[job]
            share.chunks[output] += encoded.chunks
            share.counts["cpu_microseconds"] += encoded.cpu_microseconds
            share.counts[output.statistic] += sum(chunk.count for chunk in encoded.chunks)
            failures = {id(capture): error for capture, error in encoded.failures}
            for outcome in outcomes:
                if error := failures.get(id(outcome.capture)):
                    message = f"A page is missing from the {output.name} output: {error!r:.300}"
                    outcome.gaps.append(
                        Gap("output_error", self._context.redactor.text(message), outcome.task.request.target)
                    )
            if output.name == "warc":
                written = [outcome for outcome in outcomes if outcome.capture and id(outcome.capture) not in failures]
                for outcome, chunk in zip(written, encoded.chunks, strict=True):
                    outcome.records = chunk
        for job, outcomes in taken.outcomes.items():
            share = batch[job.claim]
            share.job = job
            share.outcomes += outcomes
            for outcome in outcomes:
                outcome.capture = None  # the batch may be held for long, and bodies are large
                share.counts["items"] += outcome.items
                share.counts["counted"] += outcome.counted
                share.counts["cpu_microseconds"] += outcome.cpu_microseconds
                for subject in outcome.subjects:
                    share.findings.add(subject, job.rows)
        for claim, release in taken.releases.items():
            batch[claim].release = release

    def _store(self, batch: _Batch) -> None:
        while True:
            try:
                with self._commit_lock:
                    return self._commit(batch)
            except ClaimLost:
                continue
            except Exception as error:
                if as_outage(error):  # what was fetched is held until it passes
                    self._report(error)
                    if self._closing.wait(1):
                        self._lost.update(batch)
                        return None
                elif len(batch) > 1:  # one spider's fault must not cost the others their pages
                    for claim, share in batch.items():
                        self._store({claim: share})
                    return None
                elif job := next(iter(batch.values())).job:
                    log("crawls").exception("crawl %s: could not store its pages", job.source.crawl_id)
                    job.line.cancel(0)
                    batch = {job.claim: _Share(release=self._create_failure_release(job, error))}
                else:
                    return self._report(error)

    def _create_failure_release(self, job: Job, error: Exception) -> Release:
        """Return the release of a slice whose pages `error` kept from the disk. Their requests stay pending."""
        if not isinstance(error, PermissionError):
            return Release(error=self._context.redactor.text(f"its pages could not be stored: {error!r:.500}"))
        if write_error := get_write_error(self._context.home, job.folder):  # the next slice waits before it fetches
            return Release(waits_for=write_error)
        return Release(time.time() + _READ_ONLY_FILE_RETRY_SECONDS, f"the file {error.filename} is not writable")

    def _commit(self, batch: _Batch) -> None:
        database = self._context.database
        with database.read() as db:
            held = claims.still_held(db, batch) - self._lost
        for claim, share in batch.items():
            if share.job and claim not in held:
                share.job.line.cancel(0)
        batch = {claim: share for claim, share in batch.items() if claim in held}
        lengths = self._append(batch)
        self._limits |= self._context.limiter.changes()
        spent = self._context.ledger.unsaved()
        with database.write() as db:
            claims.insist(db, held)
            files.set_lengths(db, lengths)
            work.save_limits(db, self._limits)
            totals = work.add_usage(db, spent)
            for claim, share in batch.items():
                if share.job:
                    _record(db, share.job, share)
                if release := share.release:
                    spiders.add_counts(
                        db, claim.crawl_id, claim.spider_id, {"cpu_microseconds": release.cpu_microseconds}
                    )
                    if release.hand_over:
                        frontier.hand_over(db, claim.spider_id, claim.partition)
                    if release.alarm:
                        self._context.events.alarm(db, release.alarm)
                    if release.error:
                        spiders.change(db, claim.spider_id, error=release.error)
                    now = time.time()
                    claims.release(db, claim, release.looked_at or now, max(release.not_before, now), release.waits_for)
        self._limits = {}
        self._context.ledger.saved(spent, totals)
        for share in batch.values():
            if share.job and share.job.frontier:
                share.job.frontier.committed(share.outcomes)

    def _append(self, batch: _Batch) -> dict[int, int]:
        """A spider's slices share its files, and each append starts at the committed length: so one for them all."""
        jobs: dict[int, list[Job]] = defaultdict(list)
        chunks: dict[int, dict[FileKind, list[Chunk]]] = defaultdict(lambda: defaultdict(list))
        for claim, share in batch.items():
            for kind, rows in share.findings.rows.items():
                share.chunks[kind] = [Chunk(gzip_member(b"".join(rows)), len(rows))]
            if share.job and share.chunks:
                jobs[claim.spider_id].append(share.job)
                for output, its_chunks in share.chunks.items():
                    chunks[claim.spider_id][output] += its_chunks
        lengths: dict[int, int] = {}
        for spider_id, its_jobs in jobs.items():
            source, folder, held = its_jobs[0].source, its_jobs[0].folder, [job.claim for job in its_jobs]
            place = Place(spider_id, source, folder, self._context.process, held)
            lengths |= append_chunks(self._context, place, chunks[spider_id])
        return lengths

    def _report(self, error: Exception) -> None:
        trouble = self._context.redactor.text(f"cannot write: {cause_of(error)}")
        if trouble != self.trouble:
            log("crawls").error("%s. Crawls pause until this passes.", trouble, exc_info=error)
        self.trouble = trouble


def _record(db: Connection, job: Job, share: _Share) -> None:
    crawl_id, spider_id, outcomes = job.claim.crawl_id, job.claim.spider_id, share.outcomes
    work.add_requests(db, spider_id, [task for outcome in outcomes for task in outcome.new_tasks])
    work.update_requests(db, spider_id, [outcome.task for outcome in outcomes])
    if seen := [key for outcome in outcomes for key in outcome.seen]:
        work.add_seen(db, crawl_id, job.scope, seen)
    reply_checks.add_checks(db, crawl_id, [check for outcome in outcomes for check in outcome.reply_checks])
    if job.frontier:
        job.frontier.record(db, outcomes)
    for outcome in outcomes:
        spiders.add_gaps(db, spider_id, outcome.gaps, resumable=outcome.task.status == FAILED)
        spiders.learn(db, crawl_id, outcome.learned)
        spiders.stage_marks(db, spider_id, outcome.task.request.target, outcome.marks)
    spiders.add_counts(db, crawl_id, spider_id, share.counts)
    if share.findings.documents:
        results.add_to_report(db, spider_id, share.findings, MOST_PRINTED)
