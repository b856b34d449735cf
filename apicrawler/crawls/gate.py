"""Whether a request may go now, and how much it may ask for: max_items, the budget, the rate limit."""

import time
from collections.abc import Hashable
from contextlib import ExitStack
from dataclasses import dataclass

from apicrawler.crawls.cluster_budgets import get_effective_budget
from apicrawler.crawls.context import Context
from apicrawler.fetch.budgets import Hold, Price
from apicrawler.fetch.calls import Line
from apicrawler.fetch.limits import Delay, Limit
from apicrawler.model import Request
from apicrawler.platforms.base import Platform

# A shorter pause costs less than giving the thread up.
_LONGEST_PAUSE = 0.25


@dataclass(frozen=True)
class Permit:
    """The request as it may be sent. Settle it afterwards."""

    request: Request
    #: What was cut off a look-up to make it fit.
    rest: Request | None
    limit: Limit
    price: Price
    hold: Hold


class Gate:
    def __init__(self, context: Context, platform: Platform, line: Line, caller_id: Hashable) -> None:
        """`caller_id` identifies the caller in the rate limiter's queue. Cancelling `line` ends a wait."""
        self._context, self._platform, self._line, self._caller_id = context, platform, line, caller_id
        self._budget = get_effective_budget(context, platform)

    def admit(self, request: Request, limit: Limit, room: int | None) -> Permit | Delay:
        ledger = self._context.ledger
        while True:
            left = ledger.left(self._budget, limit.credential)
            fitted, rest = self._fit_request(request, room, left)
            price = self._platform.price(fitted)
            hold = ledger.hold(self._budget, limit.credential, price.most)
            if not isinstance(hold, Delay):
                break
            # If another call was charged since `left` was read, a smaller request may still fit.
            if not hold.spent_by or ledger.left(self._budget, limit.credential) == left:
                return hold
        with ExitStack() as unless_admitted:
            unless_admitted.callback(ledger.settle, self._budget, limit.credential, hold, 0)
            if delay := self._take(limit):
                return delay
            unless_admitted.pop_all()
        return Permit(fitted, rest, limit, price, hold)

    def _fit_request(
        self, request: Request, max_items: int | None, budget_left: float | None
    ) -> tuple[Request, Request | None]:
        """Return `request` reduced towards `max_items` and `budget_left`, and a request for the remainder, if any."""
        platform, rest = self._platform, None
        price = platform.price(request)
        if price.most_per_item and budget_left is not None:
            affordable = max(int((budget_left - price.per_call) / price.most_per_item + 1e-6), 1)
            max_items = affordable if max_items is None else min(max_items, affordable)
        if max_items is not None:
            request, rest = platform.narrow(request, max_items)
        if budget_left is not None and platform.price(request).most > budget_left + 1e-9:
            request = platform.get_cheaper_request(request) or request
        return request, rest

    def _take(self, limit: Limit) -> Delay | None:
        name, per_second = self._platform.name, self._platform.settings.requests_per_second
        while delay := self._context.limiter.take(name, limit, per_second, self._caller_id):
            pause = delay.until - time.time()
            if pause > _LONGEST_PAUSE or self._line.cancelled.wait(pause):
                return delay
        return None

    def settle(self, permit: Permit, cost: float) -> None:
        self._context.ledger.settle(self._budget, permit.limit.credential, permit.hold, cost)
