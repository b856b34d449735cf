"""Rate limits. They belong to a credential and a bucket, and all crawls share them."""

import hashlib
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from operator import methodcaller
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from apicrawler.dates import CLOCK_STEP, next_midnight
from apicrawler.fetch.states import LocalStates, States

#: The bucket that holds what applies to a credential as a whole.
WHOLE = "*"
# How late a spider may be for its turn before the next in line takes it.
_TURN_PATIENCE = 1.0
# A call that is older than this has reached the platform, if it ever will.
_UNDER_WAY_FOR = 30.0
_MOST_UNDER_WAY = 100

Key = tuple[str, str, str]
#: A platform and a credential.
Owner = tuple[str, str]


class Limit(Struct, frozen=True):
    """What a platform documents for a kind of call."""

    #: A name for the credential that does not give it away.
    credential: str
    bucket: str
    #: So many calls in so many seconds; 0 for no such limit.
    calls: int = 0
    seconds: float = 0
    #: The least time between two calls.
    spacing: float = 0
    #: In place of `seconds`, for a daily quota: the time zone at whose midnight it resets.
    resets_in: str = ""
    #: For reading a file, which no pacing holds up.
    local: bool = False

    def window_end(self, now: float) -> float:
        return next_midnight(now, self.resets_in) if self.resets_in else now + self.seconds


class Allowance(Struct, frozen=True):
    """What a reply says is left. It overrules the documented limit."""

    remaining: int
    seconds: float


class Delay(Struct, frozen=True):
    until: float
    reason: str
    #: The credential whose budget is spent, if that is the cause.
    spent_by: str = ""


class Bucket(Struct, omit_defaults=True):
    remaining: int | None = None
    resets_at: float = 0
    next_at: float = 0
    parked_until: float = 0
    parked_for: str = ""
    #: Who is waiting for it, in order, and when each was told to ask again.
    line: dict[str, float] = {}
    #: In a cluster: whether a reply has told of this window, and until one has, when the latest calls left.
    is_heard: bool = False
    unheard: list[float] = []
    #: When `resets_at` or `parked_until` was last set.
    set_at: float = 0

    def follow_clock(self, now: float) -> None:
        """If the clock has stepped back to before a wait began, the wait begins now."""
        if (step := self.set_at - now) > CLOCK_STEP:
            self.resets_at, self.parked_until = max(self.resets_at - step, 0), max(self.parked_until - step, 0)
            self.set_at = now


#: A credential's buckets, by name.
Buckets = dict[str, Bucket]


def fingerprint(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()[:12]


class Limiter:
    def __init__(
        self,
        saved: Iterable[tuple[Key, Any]] = (),
        clock: Callable[[], float] = time.time,
        states: States[Owner, Buckets] | None = None,
    ) -> None:
        self._clock = clock
        self._states: States[Owner, Buckets] = states or LocalStates(dict)
        self._changed: set[Key] = set()
        for key, state in saved:
            self._states.edit(key[:2], methodcaller("update", {key[2]: msgspec.convert(state, Bucket)}))

    def take(self, platform: str, limit: Limit, per_second: float | None, asker: Hashable) -> Delay | None:
        """Uses up one call, or says when to ask again. `per_second` replaces the documented figures."""
        if limit.local:
            return None
        calls, spacing, paced = limit.calls, limit.spacing, limit.bucket
        if per_second is not None:
            calls, spacing, paced = 0, 1 / per_second if per_second else 0, WHOLE

        def take(buckets: Buckets) -> Delay | None:
            now = self._clock()
            own = _bucket(buckets, limit.bucket, now)
            for bucket in (_bucket(buckets, WHOLE, now), own):
                if bucket.parked_until > now:
                    return Delay(bucket.parked_until, bucket.parked_for)
            if now >= own.resets_at:
                own.remaining, own.resets_at = (calls, limit.window_end(now)) if calls else (None, 0)
                own.is_heard = False
                if calls:
                    own.set_at = now
            if own.remaining is not None and own.remaining <= 0:
                return Delay(
                    own.resets_at,
                    f"the {'daily quota' if limit.resets_in else 'rate limit'} for {limit.bucket} is used up",
                )
            if spacing:
                if (turn := _turn(buckets[paced], spacing, str(asker), now)) > now:
                    return Delay(turn, "pacing")
                self._note_change(platform, limit, paced)
            if own.remaining is not None:
                own.remaining -= 1
                self._note_change(platform, limit, limit.bucket)
            if self._states.is_shared and not own.is_heard:
                own.unheard = [*(at for at in own.unheard[-_MOST_UNDER_WAY:] if at + _UNDER_WAY_FOR > now), now]
            return None

        return self._states.edit((platform, limit.credential), take)

    def observe(self, platform: str, limit: Limit, allowance: Allowance) -> None:
        now = self._clock()
        until = now + allowance.seconds

        def observe(buckets: Buckets) -> None:
            bucket = _bucket(buckets, limit.bucket, self._clock())
            bucket.set_at = max(bucket.set_at, now)
            if self._states.is_shared:
                _reconcile(bucket, allowance.remaining, until, self._clock())
            else:
                bucket.remaining, bucket.resets_at = allowance.remaining, until
                self._note_change(platform, limit, limit.bucket)

        self._states.amend((platform, limit.credential), observe)

    def park(self, platform: str, limit: Limit, seconds: float, reason: str, *, whole_credential: bool) -> None:
        name, now = WHOLE if whole_credential else limit.bucket, self._clock()
        until = now + seconds

        def park(buckets: Buckets) -> None:
            bucket = _bucket(buckets, name, self._clock())
            bucket.set_at = max(bucket.set_at, now)
            if not (self._states.is_shared and bucket.parked_until > until):  # a worker's news may come late
                bucket.parked_until, bucket.parked_for = until, reason
                self._note_change(platform, limit, name)

        self._states.amend((platform, limit.credential), park)

    def _note_change(self, platform: str, limit: Limit, bucket: str) -> None:
        if not self._states.is_shared:
            self._changed.add((platform, limit.credential, bucket))

    def changes(self) -> dict[Key, Any]:
        """What has changed since the last call, and is still to be stored."""

        def collect(owners: Mapping[Owner, Buckets]) -> dict[Key, Any]:
            changed, self._changed = self._changed, set()
            return {key: msgspec.to_builtins(replace(owners[key[:2]][key[2]], line={})) for key in changed}

        return self._states.survey(collect) if self._changed else {}

    def quota(self, platform: str, documented: Iterable[Limit], per_second: float | None) -> list[dict[str, Any]]:
        """The buckets of which something is known now, and the documented ones that are untouched."""
        now = self._clock()
        buckets = {
            (limit.credential, limit.bucket): Bucket(limit.calls, limit.window_end(now))
            for limit in documented
            if limit.calls and per_second is None
        } | self._states.survey(
            lambda owners: {
                (owner[1], name): replace(bucket)
                for owner, known in owners.items()
                if owner[0] == platform
                for name, bucket in known.items()
                if max(_bucket(known, name, now).resets_at, bucket.parked_until) > now
            }
        )
        return [
            {
                "credential": credential,
                "bucket": name,
                "remaining": 0 if bucket.parked_until > now else bucket.remaining,
                "until": bucket.parked_until if bucket.parked_until > now else bucket.resets_at,
                "parked_for": bucket.parked_for if bucket.parked_until > now else None,
            }
            for (credential, name), bucket in buckets.items()
        ]


def _bucket(buckets: Buckets, name: str, now: float) -> Bucket:
    bucket = buckets.get(name) or buckets.setdefault(name, Bucket())
    bucket.follow_clock(now)
    return bucket


def _turn(bucket: Bucket, spacing: float, asker: str, now: float) -> float:
    """First come, first served: otherwise one spider could win every slot."""
    if bucket.next_at > now + spacing + CLOCK_STEP:  # the clock has stepped back
        bucket.line = {}
    line = bucket.line = {other: due for other, due in bucket.line.items() if due + _TURN_PATIENCE > now}
    free_at = bucket.next_at = min(bucket.next_at, now + spacing)
    line.setdefault(asker, now)
    ahead = list(line).index(asker)
    if ahead or free_at > now:
        line[asker] = max(free_at, now) + ahead * spacing
        return line[asker]
    del line[asker]
    bucket.next_at = now + spacing
    return now


def _reconcile(bucket: Bucket, remaining: int, until: float, now: float) -> None:
    """A reply knows nothing of the calls that other workers have under way, and replies overtake each other.

    So the first of a window sets the count, less those calls, and the later ones can only lower it.
    """
    if until <= now:
        return
    if not bucket.is_heard or now >= bucket.resets_at:
        others = max(len(bucket.unheard) - 1, 0)
        bucket.remaining, bucket.resets_at = max(remaining - others, 0), until
        bucket.is_heard, bucket.unheard = True, []
    elif remaining <= (bucket.remaining or 0):
        bucket.remaining, bucket.resets_at = remaining, until
