"""In a cluster, the daemon's budgets bind every worker, whatever the worker's own configuration says."""

from msgspec.structs import replace

from apicrawler.crawls.context import Context
from apicrawler.fetch.budgets import Budget
from apicrawler.locks import DAEMON
from apicrawler.platforms.base import Platform
from apicrawler.store import facts

_FACT_NAME = "budgets"


def publish_budgets(context: Context) -> None:
    """Store the daily and monthly budget of each platform for the workers. Only a cluster's daemon does."""
    if context.settings.cluster.is_set and context.process == DAEMON:
        budgets = {name: platform.budget() for name, platform in context.platforms.items()}
        with context.database.write() as db:
            facts.put(db, _FACT_NAME, {name: [budget.daily, budget.monthly] for name, budget in budgets.items()})


def get_effective_budget(context: Context, platform: Platform) -> Budget:
    """Return `platform`'s budget. In a worker, each period has the lower of its own amount and the daemon's."""
    budget = platform.budget()
    if context.process == context.runner:  # not a worker
        return budget
    with context.database.read() as db:
        daily, monthly = (facts.get(db, _FACT_NAME) or {}).get(platform.name, (None, None))
    return replace(budget, daily=_get_lower(budget.daily, daily), monthly=_get_lower(budget.monthly, monthly))


def _get_lower(*amounts: float | None) -> float | None:
    return min((amount for amount in amounts if amount is not None), default=None)
