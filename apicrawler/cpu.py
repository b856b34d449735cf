"""Measures a thread's CPU time in laps, with what other processes spent on its behalf."""

import threading
import time


class _Clock(threading.local):
    borrowed = 0.0
    lapped = 0.0
    next_lap = 0.0


_clock = _Clock()


def borrow(seconds: float) -> None:
    """Adds another process's work to this thread's lap."""
    _clock.borrowed += seconds


def lap() -> int:
    """Microseconds since this thread's last lap, or its start."""
    before, _clock.lapped = _clock.lapped, time.thread_time() + _clock.borrowed
    return round((_clock.lapped - before) * 1e6)


def lap_now_and_then() -> int:
    """Mostly 0, since reading the thread's clock is slow. What is left out goes into a later lap."""
    now = time.monotonic()
    if now < _clock.next_lap:
        return 0
    _clock.next_lap = now + 0.05
    return lap()
