"""Fuzzes the parsers that we wrote: they raise only what they state, and take time in proportion to their input."""

import logging
import random
import signal
import time
import traceback
import warnings
from contextlib import contextmanager, suppress

from apicrawler.interpreter import tune_interpreter
from torture.subjects import subjects

_COMMON = [*" \n\r\t\0\\\"'<>()[]{}&%#?/.,:;=*-_@+a19", "\u00e9", "\u0663", "\u00b2", "\ud83d", "\U0001f600", "\ufeff"]
#: Input of four times the size may take this many times as long. Quadratic growth gives 16.
_MOST_GROWTH = 9
_MEASURABLE_SECONDS = 0.02
_HUNG_SECONDS = 3


class _Hung(BaseException):
    """Not an Exception, so that no parser takes it for bad input."""


def run(folder, seed, short):
    faults, repeated, every = {}, 0, list(subjects(folder))
    mutations, repetitions = (60, 10) if short else (800, 100)
    tune_interpreter()  # as in a daemon; otherwise the collector's walks over what earlier trials left look like growth
    with _quiet_and_alarmed():
        for subject in every:
            fuzzer = _Fuzzer(subject, random.Random(f"{seed} {subject}"), faults)
            subject.parse(subject.examples[0])
            for _ in range(mutations):
                fuzzer.mutate()
            for piece in [*fuzzer.own * (1 if short else 4), *[None] * repetitions]:
                fuzzer.repeat(piece)
                repeated += 1
    assert not faults, "\n".join(f"{kind}\n    {example}" for kind, example in faults.items())
    return (
        f"{len(every)} parsers took {mutations * len(every):,} mutated inputs and {repeated:,} "
        "long repetitions with only their stated errors, and in linear time"
    )


@contextmanager
def _quiet_and_alarmed():
    def hang_up(*_):
        raise _Hung

    before = signal.signal(signal.SIGPROF, hang_up)
    logging.disable()  # rdflib comments on bad terms
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
        signal.signal(signal.SIGPROF, before)


class _Fuzzer:
    def __init__(self, subject, chance, faults):
        self._subject, self._chance, self._faults = subject, chance, faults
        self.own = subject.pieces.split("|") if subject.pieces else []

    def mutate(self):
        chance = self._chance
        text = chance.choice(self._subject.examples)
        for _ in range(chance.randint(1, 4)):
            at, times = chance.randint(0, len(text)), chance.choice([0, 1, 1, 1, 2, 30])
            text = text[:at] + self._piece(text) * times + text[at + chance.choice([0, 0, 1, 5, 40]) :]
        self._seconds(text, ascii(text))

    def repeat(self, piece):
        chance, size = self._chance, self._subject.size
        example = chance.choice(self._subject.examples)
        at = chance.choice([0, len(example), *chance.choices(range(len(example)), k=6)])
        before, after = example[:at], chance.choice(["", "!", example[at:]])
        piece = piece or "".join(self._piece(example) for _ in range(chance.choice([1, 1, 2])))
        times = (size - len(example) - 1) // len(piece)
        shown = f"{before[-40:]!a} + {piece!a} * {times} + {after[:20]!a}"

        def seconds(times):
            return self._seconds(before + "".join(piece.replace("NUMBER", str(n)) for n in range(times)) + after, shown)

        # Other work on the machine only ever adds time, so the growth must show each time.
        for _ in range(3):
            if (long := seconds(times)) < _MEASURABLE_SECONDS or long < _MOST_GROWTH * (short := seconds(times // 4)):
                return
        self._note("its time grows faster than its input", f"{shown}: {short:.3f} s, then {long:.3f} s", piece)

    def _piece(self, text):
        at = self._chance.randint(0, len(text))
        part = text[at : at + self._chance.randint(1, 12)] or " "
        return self._chance.choice([part, self._chance.choice(_COMMON), self._chance.choice(self.own or _COMMON)])

    def _seconds(self, text, shown):
        """Of the processor. 0 after a fault."""
        began = time.thread_time()
        try:
            signal.setitimer(signal.ITIMER_PROF, _HUNG_SECONDS)
            try:
                with suppress(*self._subject.errors):
                    self._subject.parse(text)
            finally:
                signal.setitimer(signal.ITIMER_PROF, 0)
        except (Exception, _Hung) as error:
            ours = [frame.name for frame in traceback.extract_tb(error.__traceback__) if "apicrawler" in frame.filename]
            self._note(f"{type(error).__name__} in {''.join(ours[-1:])}", f"{shown:.300}: {error!s:.100}")
            return 0
        return time.thread_time() - began

    def _note(self, fault, example, variant=""):
        self._faults.setdefault(f"{self._subject}: {fault} {variant[:1]!a}".removesuffix(" ''"), example)
