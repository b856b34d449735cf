"""Politeness to each host, over all the crawls of this process, or of its cluster."""

import itertools
import math
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from apicrawler.dates import CLOCK_STEP, DAY
from apicrawler.fetch.limits import Delay
from apicrawler.fetch.states import LocalStates, States

if TYPE_CHECKING:
    from apicrawler.platforms.web.robots import Robots

_LOOK_AGAIN = 0.02
_LOOK_AGAIN_IN_CLUSTER = 0.05
# A process that misses its pulse for so long was frozen.
_FROZEN_AFTER = 0.5
_TURN_PATIENCE = 1.0
_LONGEST_BACKOFF = 300
_REMEMBERED_ROBOTS = 5000


class Hop(NamedTuple):
    """How far the redirects of a robots.txt have been followed."""

    url: str
    number: int


class Host(Struct):
    #: Those that are taken, and when each lapses unless it is renewed.
    connections: dict[str, float] = {}
    last_sent: float = 0
    last_asker: str = ""
    #: What the crawl that sent the last request asks for; the next one's own interval counts too.
    interval: float = 0
    pause: Delay | None = None
    failures: int = 0
    #: Who is waiting for it, in order, and when each was told to ask again.
    line: dict[str, float] = {}

    def rest(self, interval: float) -> Delay:
        """How long it is to be left alone."""
        delay = Delay(self.last_sent + max(self.interval, interval), "pacing")
        return self.pause if self.pause and self.pause.until > delay.until else delay

    def extend_pause(self, delay: Delay) -> None:
        if self.pause is None or self.pause.until < delay.until:
            self.pause = delay

    def is_stale(self) -> bool:
        return not self.connections and self.rest(0).until + 10 <= time.time()


class Hosts:
    def __init__(self, states: States[str, Host] | None = None, lease: float = math.inf) -> None:
        """With shared states, call `renew` several times in a lease, and `pulse` several times a second."""
        self._states: States[str, Host] = states or LocalStates(Host, Host.is_stale)
        self.are_shared, self._lease = self._states.is_shared, lease
        self._look_again = _LOOK_AGAIN_IN_CLUSTER if self.are_shared else _LOOK_AGAIN
        self._lock = threading.Lock()
        self._ids = map(f"{secrets.token_hex(6)}-{{}}".format, itertools.count())
        # By host, the connections of this process.
        self._own: dict[str, list[str]] = {}
        self._pulsed_at, self._woke_at = time.time(), 0.0
        self._robots: OrderedDict[Hashable, tuple[Robots | Hop, float]] = OrderedDict()

    def take(self, name: str, asker: Hashable, interval: float, connections: int, now: float) -> Delay | None:
        """Takes a connection to the host, or says when to ask again. Crawls are served in the order that they asked."""
        who = str(asker)
        seen = self._states.last_seen(name) if self.are_shared else None
        # Whoever sent last can tell without asking. Anyone else must ask, to get a place in the line.
        if seen and who == seen.last_asker and who not in seen.line and (rest := seen.rest(interval)).until > now:
            return rest
        connection = next(self._ids)

        def take(host: Host) -> Delay | None:
            now = time.time()  # others may have sent while we waited for the state
            if host.last_sent > now + CLOCK_STEP:  # the clock has stepped back
                host.line = {}
            host.last_sent = min(host.last_sent, now)
            line = host.line = {other: at for other, at in host.line.items() if at + _TURN_PATIENCE > now}
            delay = host.rest(interval)
            if delay.until <= now:
                host.connections = {other: until for other, until in host.connections.items() if until > now}
                if len(host.connections) < connections and next(iter(line), who) == who:
                    line.pop(who, None)
                    host.connections[connection] = now + self._lease
                    host.last_sent, host.last_asker, host.interval = now, who, interval
                    return None
                delay = Delay(now + self._look_again, "pacing")
            line[who] = delay.until
            return delay

        refusal = self._states.edit(name, take)
        if refusal is None:
            with self._lock:
                self._own.setdefault(name, []).append(connection)
        return refusal

    def give_back(self, name: str, sent_at: float) -> None:
        """The interval runs from when the request really left, which connecting may have delayed."""
        with self._lock:
            connection = self._own[name].pop(0)
            if not self._own[name]:
                del self._own[name]

        def give_back(host: Host) -> None:
            host.connections.pop(connection, None)
            host.last_sent = max(host.last_sent, sent_at)

        self._states.amend(name, give_back)

    def renew(self) -> None:
        """Keeps the connections of long downloads from lapsing."""

        def renew(own: list[str], host: Host) -> None:
            for connection in host.connections.keys() & own:
                host.connections[connection] = time.time() + self._lease

        with self._lock:
            taken = {name: list(own) for name, own in self._own.items()}
        for name, own in taken.items():
            seen, soon = self._states.last_seen(name), time.time() + self._lease * 0.75
            if seen is None or any(seen.connections.get(connection, soon) < soon for connection in own):
                self._states.edit(name, partial(renew, own))

    def pulse(self) -> None:
        now = time.time()
        if now - self._pulsed_at > _FROZEN_AFTER:
            self._woke_at = now
        self._pulsed_at = now

    def is_awake_since(self, moment: float) -> bool:
        """If not, a turn that was taken then is void: other workers have had theirs since."""
        return time.time() - self._pulsed_at <= _FROZEN_AFTER and self._woke_at <= moment

    def answered(self, name: str) -> None:
        if (seen := self._states.last_seen(name)) and seen.failures:
            self._states.amend(name, lambda host: setattr(host, "failures", 0))

    def failed(self, name: str, reason: str, backoff: float, at_least: float, now: float) -> tuple[int, float]:
        """Leaves the host alone for a while, longer each time. Gives the failures in a row, and the pause's end."""

        def failed(host: Host) -> tuple[int, float]:
            # What fails during a pause was sent before it, and shares the failure that caused it.
            if not (host.failures and host.pause and host.pause.until > now):
                host.failures += 1
            until = now + (at_least or min(backoff * 2 ** min(host.failures - 1, 20), _LONGEST_BACKOFF))
            host.extend_pause(Delay(until, f"{name}: {reason}"))
            return host.failures, until

        return self._states.amend(name, failed)

    def pause(self, name: str, delay: Delay) -> None:
        if (known := self.pause_of(name)) is None or known.until < delay.until:
            self._states.amend(name, lambda host: host.extend_pause(delay))

    def shorten_pauses(self, seconds: float, now: float) -> None:
        """After the clock has stepped back by so much."""

        def shorten(host: Host) -> None:
            if host.pause:
                host.pause = Delay(host.pause.until - seconds, host.pause.reason)
            host.line = {}

        for name in self.paused(now):
            self._states.edit(name, shorten)

    def pause_of(self, name: str) -> Delay | None:
        """As far as this process knows."""
        host = self._states.last_seen(name)
        return host.pause if host else None

    def paused(self, now: float) -> dict[str, Delay]:
        return self._states.survey(
            lambda hosts: {name: host.pause for name, host in hosts.items() if host.pause and host.pause.until > now}
        )

    def robots(self, key: Hashable, now: float) -> Robots | Hop | None:
        """RFC 9309 lets a robots.txt stand for a day."""
        with self._lock:
            if (known := self._robots.get(key)) and abs(now - known[1]) < DAY:
                self._robots.move_to_end(key)
                return known[0]
            return None

    def keep_robots(self, key: Hashable, robots: Robots | Hop, now: float) -> None:
        with self._lock:
            self._robots[key] = robots, now
            if len(self._robots) > _REMEMBERED_ROBOTS:
                self._robots.popitem(last=False)
