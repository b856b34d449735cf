"""The output threads. They take captures a round at a time, because waking a thread costs as much as a small page."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field

from apicrawler import cpu
from apicrawler.crawls.progress import Job, Outcome, Release
from apicrawler.logs import log
from apicrawler.outputs.base import Capture, Chunk, Output
from apicrawler.store.claims import Claim

_LINGER = 0.04
_ROUND_BYTES = 2_000_000
_OVERHEAD_BYTES = 10_000


@dataclass
class Encoded:
    chunks: list[Chunk] = field(default_factory=list)
    #: The captures that could not be encoded.
    failures: list[tuple[Capture, Exception]] = field(default_factory=list)
    cpu_microseconds: int = 0


@dataclass
class Round:
    """It is committed whole."""

    outcomes: dict[Job, list[Outcome]] = field(default_factory=lambda: defaultdict(list))
    releases: dict[Claim, Release] = field(default_factory=dict)
    encoded: dict[tuple[Job, Output], Future[Encoded]] = field(default_factory=dict)
    size: int = 0
    #: Someone waits for its commit.
    is_urgent: bool = False


class Encoders:
    def __init__(self, outputs: Sequence[Output], pass_on: Callable[[Round | None], None]) -> None:
        """`pass_on` gets the rounds in order, and None after the last. While it blocks, so do the slices."""
        self._threads = {output: ThreadPoolExecutor(1, output.name) for output in outputs}
        self._pass_on = pass_on
        self._round, self._closing = Round(), False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="rounds", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def add(self, job: Job, outcome: Outcome) -> None:
        exchange = outcome.capture and outcome.capture.exchange
        size = _ROUND_BYTES if exchange and exchange.body_file else len(exchange.body) if exchange else 0
        with self._changed:
            self._changed.wait_for(lambda: self._round.size < _ROUND_BYTES)
            was_empty = not self._round.size
            self._round.outcomes[job].append(outcome)
            # A compressed reply is small, but its items are not.
            self._round.size += max(size, outcome.items * 3000) + _OVERHEAD_BYTES
            if was_empty or self._round.size >= _ROUND_BYTES:
                self._changed.notify_all()

    def hurry(self, release: tuple[Claim, Release] | None = None) -> None:
        with self._changed:
            self._round.is_urgent = True
            self._round.releases.update([release] if release else [])
            self._changed.notify_all()

    def close(self) -> None:
        """Passes on what is left."""
        self._closing = True
        self.hurry()
        self._thread.join()
        for output, thread in self._threads.items():
            thread.shutdown()
            output.close()

    def _run(self) -> None:
        is_last = False
        while not is_last:
            with self._changed:
                self._changed.wait_for(lambda: self._round.size or self._round.is_urgent)
                self._changed.wait_for(lambda: self._round.size >= _ROUND_BYTES or self._round.is_urgent, _LINGER)
                taken, self._round, is_last = self._round, Round(), self._closing
                self._changed.notify_all()
            for job, outcomes in taken.outcomes.items():
                if captures := [outcome.capture for outcome in outcomes if outcome.capture]:
                    taken.encoded |= {
                        (job, out): on.submit(_encode, out, captures) for out, on in self._threads.items()
                    }
            self._pass_on(taken)
        self._pass_on(None)


def _encode(output: Output, captures: list[Capture]) -> Encoded:
    cpu.lap()
    encoded = Encoded()
    try:
        encoded.chunks = output.encode(captures)
    except Exception:
        for capture in captures:  # one page's fault must not cost the others
            try:
                # Under a name of its own, since what the failed attempt described was never written.
                capture.slice_name = capture.exchange.record_id
                encoded.chunks += output.encode([capture])
            except Exception as error:
                log(output.name).exception("crawl %s: a page could not be written", capture.source.crawl_id)
                encoded.failures.append((capture, error))
    encoded.cpu_microseconds = cpu.lap()
    return encoded
