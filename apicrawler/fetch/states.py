"""Keyed state that one thread at a time may change. A cluster has the same in its database."""

import threading
from collections.abc import Callable, Mapping
from typing import Protocol


class States[K, S](Protocol):
    #: Whether other processes change it too. Then it is stored as it changes.
    is_shared: bool

    def edit[R](self, key: K, change: Callable[[S], R]) -> R:
        """Runs `change`, alone. For before a request is sent: it fails if the state is out of reach."""

    def amend[R](self, key: K, change: Callable[[S], R]) -> R:
        """For afterwards: if the state is out of reach, `change` is run again later. It may take effect twice."""

    def read[R](self, key: K, look: Callable[[S], R]) -> R: ...

    def survey[R](self, look: Callable[[Mapping[K, S]], R]) -> R: ...

    def last_seen(self, key: K) -> S | None:
        """Costs nothing, and may be out of date. Not to be changed."""


class LocalStates[K, S]:
    is_shared = False

    def __init__(self, blank: Callable[[], S], is_stale: Callable[[S], bool] | None = None, room: int = 50_000) -> None:
        """The stale ones are dropped each time that `room` more have been added."""
        self._blank, self._is_stale, self._room, self._tidy_at = blank, is_stale, room, room
        self._lock = threading.Lock()
        self._states: dict[K, S] = {}

    def edit[R](self, key: K, change: Callable[[S], R]) -> R:
        with self._lock:
            state = self._states.get(key)
            return change(self._add(key) if state is None else state)

    amend = read = edit

    def survey[R](self, look: Callable[[Mapping[K, S]], R]) -> R:
        with self._lock:
            return look(self._states)

    def last_seen(self, key: K) -> S | None:
        return self._states.get(key)

    def _add(self, key: K) -> S:
        if self._is_stale and len(self._states) >= self._tidy_at:
            self._states = {other: state for other, state in self._states.items() if not self._is_stale(state)}
            self._tidy_at = len(self._states) + self._room
        return self._states.setdefault(key, self._blank())
