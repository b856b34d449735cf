"""Keyed state in a cluster's database. What cannot be written during an outage is kept, and written afterwards."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from apicrawler.store.database import OUTAGES
from apicrawler.store.pacing import Rows

if TYPE_CHECKING:
    from apicrawler.store.postgres import PostgresDatabase

_REMEMBERED = 20_000


class SharedStates[K, S]:
    is_shared = True

    def __init__(self, database: PostgresDatabase, kind: type[S], rows: Rows[K], *, durable: bool = False) -> None:
        self._database, self._kind, self._rows, self._durable = database, kind, rows, durable
        self._lock = threading.Lock()
        self._seen: dict[K, S] = {}
        self._owed: dict[K, list[Callable[[S], object]]] = {}

    def edit[R](self, key: K, change: Callable[[S], R]) -> R:
        with self._lock:
            owed = self._owed.pop(key, [])
        try:
            with self._database.turn(f"{self._kind.__name__} {key}", durable=self._durable) as db:
                state = msgspec.convert(self._rows.load(db, key), self._kind)
                before = msgspec.to_builtins(state)
                for earlier in owed:
                    earlier(state)
                result = change(state)
                if (after := msgspec.to_builtins(state)) != before:
                    self._rows.save(db, key, before, after)
        except OUTAGES:
            if owed:
                with self._lock:
                    self._owed[key] = owed + self._owed.get(key, [])
            raise
        with self._lock:
            self._remember(key, state)
        return result

    def amend[R](self, key: K, change: Callable[[S], R]) -> R:
        if not self._owed:  # else each reply would wait for a connection to time out
            with suppress(*OUTAGES):
                return self.edit(key, change)
        with self._lock:
            self._owed.setdefault(key, []).append(change)
            guess = msgspec.convert(msgspec.to_builtins(self._seen.get(key, {})), self._kind)
            result = change(guess)
            self._remember(key, guess)
            return result

    def catch_up(self) -> None:
        with suppress(*OUTAGES):
            while keys := list(self._owed):
                for key in keys:
                    self.edit(key, lambda _: None)

    def read[R](self, key: K, look: Callable[[S], R]) -> R:
        with self._database.read() as db:
            return look(msgspec.convert(self._rows.load(db, key), self._kind))

    def survey[R](self, look: Callable[[Mapping[K, S]], R]) -> R:
        with self._database.glance() as db:
            stored = self._rows.survey(db)
        return look({key: msgspec.convert(state, self._kind) for key, state in stored.items()})

    def last_seen(self, key: K) -> S | None:
        return self._seen.get(key)

    def _remember(self, key: K, state: S) -> None:
        self._seen[key] = state
        if len(self._seen) > _REMEMBERED:
            del self._seen[next(iter(self._seen))]
