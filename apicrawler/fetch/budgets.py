"""What each credential has spent, and whether a budget allows more."""

import itertools
import math
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from msgspec import Struct

from apicrawler.dates import DAY, next_midnight, next_month
from apicrawler.fetch.limits import Delay, Owner
from apicrawler.fetch.pending_costs import PendingCosts
from apicrawler.fetch.states import LocalStates, States

#: A platform, a credential and a day such as 2027-03-01.
Entry = tuple[str, str, str]

_DIGITS = 6
# How long a worker that wakes can still correct what it was charged.
_CORRECTABLE_FOR = 7 * DAY


class Price(Struct, frozen=True):
    """What a call costs, in its platform's unit."""

    per_call: float = 1
    per_item: float = 0
    most_items: int = 0
    #: By kind, for the objects that a reply includes beside its items.
    per_included: Mapping[str, float] = {}
    #: The most that those can cost for each item.
    reserve: float = 0

    def of(self, items: int, included: Mapping[str, int]) -> float:
        beside = sum(self.per_included.get(kind, 0) * count for kind, count in included.items())
        return self.per_call + self.per_item * items + beside

    @property
    def most_per_item(self) -> float:
        return self.per_item + self.reserve

    @property
    def most(self) -> float:
        return self.per_call + self.most_per_item * self.most_items


class Budget(Struct, frozen=True):
    """It holds for each of the platform's credentials."""

    platform: str
    unit: str
    #: Where its days begin.
    zone: str
    daily: float | None = None
    monthly: float | None = None

    @property
    def is_set(self) -> bool:
        return self.daily is not None or self.monthly is not None


class Balance(Struct, frozen=True):
    period: str
    used: float
    budget: float | None
    resets_at: float

    @property
    def left(self) -> float | None:
        return None if self.budget is None else max(round(self.budget - self.used, _DIGITS), 0)


class Hold(Struct, frozen=True):
    """The most that a call under way can cost."""

    id: str
    amount: float
    day: str
    #: If it is not settled by then, its process is taken for dead, and the call for made.
    lapses_at: float


class Account(Struct):
    days: dict[str, float] = {}
    holds: dict[str, Hold] = {}
    #: These are charged in full.
    lapsed: dict[str, Hold] = {}

    def charge(self, day: str, amount: float) -> None:
        self.days[day] = self.days.get(day, 0) + amount

    def charge_lapsed(self, now: float) -> None:
        for hold in [hold for hold in self.holds.values() if hold.lapses_at <= now]:
            self.lapsed[hold.id] = self.holds.pop(hold.id)
            self.charge(hold.day, hold.amount)
        self.lapsed = {name: hold for name, hold in self.lapsed.items() if hold.lapses_at + _CORRECTABLE_FOR > now}


class Ledger:
    def __init__(
        self,
        stored: Mapping[Entry, float],
        clock: Callable[[], float] = time.time,
        states: States[Owner, Account] | None = None,
        longest_call: float = math.inf,
        pending_costs: PendingCosts | None = None,
    ) -> None:
        """`pending_costs` coordinates with other processes where `states` is not shared."""
        self._pending_costs = pending_costs
        #: The part of `_unsaved` that a commit in progress may already have stored.
        self._saving: dict[Entry, float] = {}
        self._clock, self._longest_call = clock, longest_call
        self._states: States[Owner, Account] = states or LocalStates(Account)
        self._unsaved: defaultdict[Entry, float] = defaultdict(float)
        self._ids = map(f"{secrets.token_hex(6)}-{{}}".format, itertools.count())
        self.saved({}, stored)

    def _today(self, budget: Budget) -> str:
        return datetime.fromtimestamp(self._clock(), ZoneInfo(budget.zone)).date().isoformat()

    def credentials(self, platform: str) -> list[str]:
        return self._states.survey(
            lambda accounts: [owner[1] for owner, account in accounts.items() if owner[0] == platform and account.days]
        )

    def balances(self, budget: Budget, credential: str) -> list[Balance]:
        return self._states.read((budget.platform, credential), partial(self._balances, budget))

    def _balances(self, budget: Budget, account: Account) -> list[Balance]:
        now, today, days = self._clock(), self._today(budget), account.days
        account.charge_lapsed(now)
        month = sum(amount for day, amount in days.items() if day[:7] == today[:7])
        return [
            Balance("monthly", round(month, _DIGITS), budget.monthly, next_month(now, budget.zone)),
            Balance("daily", round(days.get(today, 0), _DIGITS), budget.daily, next_midnight(now, budget.zone)),
        ]

    def left(self, budget: Budget, credential: str) -> float | None:
        """None if there is no budget."""
        if not budget.is_set:
            return None
        return min(balance.left for balance in self.balances(budget, credential) if balance.left is not None)

    def hold(self, budget: Budget, credential: str, amount: float) -> Hold | Delay:
        """Sets aside the most that a call can cost, or says how long the budget forbids it."""
        hold = Hold(next(self._ids), amount, self._today(budget), self._clock() + self._longest_call)
        owner = budget.platform, credential

        def set_aside(account: Account, held_elsewhere: float = 0) -> Hold | Delay:
            account.charge_lapsed(self._clock())
            if budget.is_set and (delay := self._refusal(budget, credential, account, amount, held_elsewhere)):
                return delay
            account.holds[hold.id] = hold
            return hold

        def reserve_across_processes(pending_costs: PendingCosts, account: Account) -> Hold | Delay:
            with pending_costs.lock_directory():
                pending_costs.register_owner(owner)
                # A process commits before it lowers its pending cost, so this order of reads misses nothing.
                peer_total = pending_costs.read_peer_total(owner)
                result = set_aside(account, peer_total + self._merge_usage(owner, account, pending_costs.load_usage()))
                self._publish_pending_cost(owner, account)
                return result

        try:
            if self._pending_costs and budget.is_set and amount:
                return self._states.edit(owner, partial(reserve_across_processes, self._pending_costs))
            return self._states.edit(owner, set_aside)
        except Exception:
            self.settle(budget, credential, hold, 0)  # a commit that got no answer may have taken place
            raise

    def _merge_usage(self, owner: Owner, account: Account, stored: Mapping[Entry, float]) -> float:
        """Add other processes' committed costs to `account`. Return how much more a commit in progress may hide."""
        uncertain_amount = 0.0
        for entry, total in stored.items():
            if entry[:2] == owner:
                day, upper_bound = entry[2], total + self._unsaved.get(entry, 0)
                account.days[day] = max(account.days.get(day, 0), upper_bound - self._saving.get(entry, 0))
                uncertain_amount += max(upper_bound - account.days[day], 0)
        return uncertain_amount

    def _publish_pending_cost(self, owner: Owner, account: Account) -> None:
        if self._pending_costs:
            unsaved = sum(amount for entry, amount in self._unsaved.items() if entry[:2] == owner)
            self._pending_costs.write_amount(owner, unsaved + sum(hold.amount for hold in account.holds.values()))

    def _refusal(
        self, budget: Budget, credential: str, account: Account, amount: float, held_elsewhere: float
    ) -> Delay | None:
        limited = [(each, each.left) for each in self._balances(budget, account) if each.left is not None]
        for balance, left in limited:
            if round(amount, _DIGITS) > left:
                reason = f"the {balance.period} budget of {balance.budget:g} {budget.unit} allows no further call"
                if round(amount, _DIGITS) > (balance.budget or 0) > 0:
                    reason += f": the next one can cost {amount:g} {budget.unit}, so raise the budget to at least that"
                return Delay(balance.resets_at, reason, credential)
        held = held_elsewhere + sum(hold.amount for hold in account.holds.values())
        if any(round(held + amount, _DIGITS) > left for _, left in limited):
            return Delay(self._clock() + 0.5, "other calls may use up the budget")
        return None

    def settle(self, budget: Budget, credential: str, hold: Hold, cost: float) -> None:
        """A second time changes nothing."""
        today = self._today(budget)

        def settle(account: Account) -> None:
            if account.lapsed.pop(hold.id, None):
                account.charge(hold.day, cost - hold.amount)
            elif account.holds.pop(hold.id, None) and cost:
                account.charge(today, cost)
                if not self._states.is_shared:
                    self._unsaved[budget.platform, credential, today] += cost
            with suppress(OSError):  # the earlier, higher amount stays published
                self._publish_pending_cost((budget.platform, credential), account)

        self._states.amend((budget.platform, credential), settle)

    def unsaved(self) -> dict[Entry, float]:
        """Return the costs to commit. Call `saved` afterwards."""

        def copy_unsaved(_: object) -> dict[Entry, float]:
            self._saving = dict(self._unsaved)
            return dict(self._saving)

        return self._states.survey(copy_unsaved) if self._unsaved else {}

    def saved(self, amounts: Mapping[Entry, float], totals: Mapping[Entry, float]) -> None:
        """The stored totals also hold what other processes have spent."""

        def learn(entry: Entry, account: Account) -> None:
            if unsaved := self._unsaved.pop(entry, 0) - amounts.get(entry, 0):
                self._unsaved[entry] = unsaved
            self._saving.pop(entry, None)
            # `_merge_usage` may have read a later total than this commit returned.
            account.days[entry[2]] = max(account.days.get(entry[2], 0), totals[entry] + unsaved)
            with suppress(OSError):
                self._publish_pending_cost(entry[:2], account)

        for entry in totals:
            self._states.edit(entry[:2], partial(learn, entry))
