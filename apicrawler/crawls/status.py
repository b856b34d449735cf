"""How the daemon and its platforms are doing."""

import shutil
import time
from typing import Any

from apicrawler.crawls import workforce
from apicrawler.crawls.costs import quota
from apicrawler.crawls.engine import Engine
from apicrawler.errors import Error
from apicrawler.platforms.base import Strategy
from apicrawler.store import claims
from apicrawler.store.database import OUTAGES, build_damage_error
from apicrawler.version import __version__

#: With less room than this, the next commit is likely to fail.
_FULL_BELOW = 1 << 20


def health(engine: Engine) -> dict[str, Any]:
    """Raises an Error if crawls are held up. Anyone may ask, so it names no worker."""
    if damage := engine.context.database.find_damage():
        raise build_damage_error(damage)
    if engine.trouble:
        raise Error(f"crawls are paused: {engine.trouble}", code="paused", status=503)
    disk = shutil.disk_usage(engine.context.home.data)
    if disk.total and disk.free < _FULL_BELOW:  # some network file systems give no sizes
        raise Error("No space left on the disk of data/: crawls will pause", code="disk_full", status=503)
    try:
        workers = workforce.workers(engine.context)
        unserved = workforce.unserved(engine.context, workers)
    except OUTAGES:
        raise Error("crawls are paused: the database does not answer", code="paused", status=503) from None
    if troubles := [worker["trouble"] for worker in workers if worker["trouble"]]:
        message = f"{len(troubles)} of {len(workers)} workers in trouble: {'; '.join(dict.fromkeys(troubles))}"
        raise Error(message, code="worker_trouble", status=503)
    if unserved:
        raise Error(
            f"work is ready on {', '.join(unserved)}, but no live worker takes it", code="no_worker", status=503
        )
    return {"status": "ok", "problem": None, "version": __version__}


def platforms(engine: Engine) -> list[dict[str, Any]]:
    context = engine.context
    with context.database.read() as db:
        sizes = claims.queue_sizes(db, time.time())
    serving = workforce.serving(workforce.workers(context))
    return [
        {
            "name": name,
            "title": platform.title,
            "strategies": {name: _strategy(strategy) for name, strategy in platform.strategies.items()},
            "has_credentials": platform.has_credentials(),
            "default_max_items": platform.default_max_items,
            "queue": {state: sizes.get((name, state), 0) for state in ("running", "ready", "waiting")},
            "workers": serving[name] if context.settings.cluster.is_set else None,
            "quota": quota(context, platform),
        }
        for name, platform in context.platforms.items()
    ]


def _strategy(strategy: Strategy) -> dict[str, Any]:
    return {
        "summary": strategy.summary,
        "parameters": "terms" if strategy.is_search else "targets",
        "options": strategy.options.model_json_schema()["properties"],
    }
