from contextlib import closing
from types import SimpleNamespace

import pytest

from apicrawler.config import TwitterSettings
from apicrawler.crawls.gate import Gate
from apicrawler.dates import parse_date
from apicrawler.fetch.budgets import Budget, Ledger
from apicrawler.fetch.calls import Line
from apicrawler.fetch.limits import Limit, Limiter
from apicrawler.fetch.pending_costs import PendingCosts
from apicrawler.platforms.twitter import Twitter
from tests.support.strategies import start

NOW = parse_date("2027-03-14T09:00Z")  # an hour before daylight saving begins in Los Angeles


def test_calls_under_way_cannot_overspend_together():
    ledger, budget = Ledger({}, lambda: NOW), Budget("p", "USD", "UTC", daily=1)
    hold = ledger.hold(budget, "key", 0.6)
    assert ledger.hold(budget, "key", 0.6).until < NOW + 5
    ledger.settle(budget, "key", hold, 0.5)
    assert ledger.hold(budget, "key", 0.6).until == parse_date("2027-03-15")
    assert ledger.hold(budget, "key", 0.5).amount == 0.5


def test_a_monthly_budget_counts_this_months_days():
    stored = {("p", "key", "2027-02-28"): 50, ("p", "key", "2027-03-01"): 6, ("p", "key", "2027-03-14"): 3}
    ledger, budget = Ledger(stored, lambda: NOW), Budget("p", "calls", "UTC", daily=5, monthly=10)
    assert ledger.left(budget, "key") == 1
    assert ledger.hold(budget, "key", 3).until == parse_date("2027-04-01")


def test_what_another_process_spent_is_learned_at_a_commit():
    ledger, budget = Ledger({}, lambda: NOW), Budget("p", "calls", "UTC", daily=10)
    ledger.settle(budget, "key", ledger.hold(budget, "key", 0), 1)
    saving = ledger.unsaved()
    ledger.settle(budget, "key", ledger.hold(budget, "key", 0), 2)
    ledger.saved(saving, dict.fromkeys(saving, 5))
    assert (ledger.left(budget, "key"), list(ledger.unsaved().values())) == (3, [2])


def test_a_daily_quota_resets_at_its_own_midnight():
    limiter, limit = Limiter(clock=lambda: NOW), Limit("key", "search", 1, resets_in="America/Los_Angeles")
    assert limiter.take("p", limit, None, 1) is None
    assert limiter.take("p", limit, None, 1).until == parse_date("2027-03-15T07:00Z")


def test_gate_refits_a_request_after_a_concurrent_charge():
    platform = Twitter(TwitterSettings(bearer_token="the-bearer-token", daily_budget=5))
    [request], budget = start(platform, "search", "helium").follow, platform.budget()
    limit, ledger = platform.limit(request), Ledger({}, lambda: NOW)
    concurrent_hold, create_hold = ledger.hold(budget, limit.credential, 1), ledger.hold

    def settle_and_hold(*arguments):
        ledger.settle(budget, limit.credential, concurrent_hold, 1)
        return create_hold(*arguments)

    ledger.hold = settle_and_hold
    context = SimpleNamespace(ledger=ledger, limiter=Limiter(), process="daemon", runner="daemon")
    gate = Gate(context, platform, Line(), "caller")
    assert gate.admit(request, limit, None).request.params["max_results"] == "28"


class TestTwoProcesses:
    BUDGET = Budget("p", "USD", "UTC", daily=1)

    @pytest.fixture(autouse=True)
    def create_ledgers(self, tmp_path):
        self.stored = {}
        with (
            closing(PendingCosts(tmp_path, self.stored.copy)) as self.first_costs,
            closing(PendingCosts(tmp_path, self.stored.copy)) as second_costs,
        ):
            self.first = Ledger({}, lambda: NOW, pending_costs=self.first_costs)
            self.second = Ledger({}, lambda: NOW, pending_costs=second_costs)
            yield

    def test_reserved_uncommitted_and_committed_costs_bind_the_other_process(self):
        hold = self.first.hold(self.BUDGET, "key", 0.8)
        assert self.second.hold(self.BUDGET, "key", 0.6).until < NOW + 5
        self.first.settle(self.BUDGET, "key", hold, 0.5)
        assert self.second.hold(self.BUDGET, "key", 0.6).until < NOW + 5
        self.stored |= self.first.unsaved()
        self.first.saved(self.stored, self.stored)
        assert self.second.hold(self.BUDGET, "key", 0.6).until == parse_date("2027-03-15")
        assert self.second.hold(self.BUDGET, "key", 0.5).amount == 0.5

    def test_reservation_of_a_dead_process_is_released(self, tmp_path):
        self.first.hold(self.BUDGET, "key", 0.8)
        self.first_costs.close()
        assert self.second.hold(self.BUDGET, "key", 1).amount == 1
        assert len(list(tmp_path.iterdir())) == 1

    def test_own_commit_in_progress_is_not_charged_twice(self):
        self.first.settle(self.BUDGET, "key", self.first.hold(self.BUDGET, "key", 0.4), 0.4)
        self.stored |= self.first.unsaved()
        assert self.first.hold(self.BUDGET, "key", 0.6).until < NOW + 5
        assert self.first.left(self.BUDGET, "key") == 0.6
        self.first.saved(self.stored, self.stored)
        assert self.first.hold(self.BUDGET, "key", 0.6).amount == 0.6
