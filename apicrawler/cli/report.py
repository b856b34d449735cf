"""A crawl's progress and summary, for people."""

import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

from apicrawler.client.wire import split_url
from apicrawler.home import Home
from apicrawler.logs import printable

View = Mapping[str, Any]

_SHOWN_GAPS = _SHOWN_FAILURES = 10
_SHOWN_WINDOWS = 20
_LOG_EVERY = 10
_ENDINGS = {
    "ended": "finished",
    "failed": "failed",
    "max_items": "stopped at max_items",
    "ordered": "stopped by order",
    "interrupted": "interrupted",
}


def totals_of(crawl: View) -> str:
    totals = {name: crawl["statistics"][f"total_{name}s"] for name in ("item", "response", "outlink", "triple")}
    return ", ".join(f"{total:,} {name}{'' if total == 1 else 's'}" for name, total in totals.items())


def activity_of(crawl: View) -> str:
    if crawl["status"] in ("being deleted", "deleted"):
        return str(crawl["status"])
    spider = next((spider for spider in crawl["spiders"] if spider["status"] in ("running", "waiting")), None)
    if spider is None:
        return _ENDINGS.get(crawl["stop_reason"], "ending")
    if spider["waiting_reason"] not in (None, "pacing"):
        deadline = "" if spider["waiting_until"] == "None" else f" until {spider['waiting_until']} UTC"
        return f"waits{deadline}: {spider['waiting_reason']}"
    if spider["dates"]["actual_start_date"] == "None":
        return f"spider {spider['id']} starts at {spider['dates']['start_date']} UTC"
    return f"spider {spider['id']} is running"


class Progress:
    """Live on a terminal; elsewhere a line now and then, and whenever the activity changes."""

    def __init__(self) -> None:
        self._live = None
        self._logged: dict[str, tuple[str, str, float]] = {}
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True, markup=False, emoji=False), auto_refresh=False, transient=True
            )

    def __enter__(self) -> Self:
        if self._live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def show(self, crawls: Sequence[View]) -> None:
        states = {printable(str(crawl["id"])): (totals_of(crawl), printable(activity_of(crawl))) for crawl in crawls}
        if self._live:
            self._live.update("\n".join(f"{name}: {'; '.join(state)}" for name, state in states.items()), refresh=True)
            return
        now = time.monotonic()
        for name, (totals, activity) in states.items():
            old_totals, old_activity, logged_at = self._logged.get(name, ("", "", now))
            if activity != old_activity or (totals != old_totals and now - logged_at > _LOG_EVERY):
                print(f"{name}: {totals}; {activity}", file=sys.stderr, flush=True)
                self._logged[name] = (totals, activity, now)


def has_failed(crawl: View) -> bool:
    """This and the reports below take a crawl as `in_full` gives it."""
    return any(spider["status"] == "failed" for spider in crawl["all_spiders"])


def summary(crawl: View, place: list[str]) -> str:
    lines = [f"Crawl {crawl['id']} {_ENDINGS[crawl['stop_reason']]}: {totals_of(crawl)}.", *findings(crawl, place)]
    return "\n".join(map(printable, lines))


def findings(crawl: View, place: list[str]) -> list[str]:
    """What went wrong or is missing, where the files are, and how to go on. Not yet printable."""
    spiders = crawl["all_spiders"]
    failed = [spider for spider in spiders if spider["error"]]
    lines = [f"{len(failed):,} spiders failed; the latest:"] if len(failed) > _SHOWN_FAILURES else []
    lines += [f"Spider {spider['id']} failed: {spider['error']}" for spider in failed[-_SHOWN_FAILURES:]]
    gaps = [gap for spider in spiders for gap in spider["gaps"]]
    total = sum(spider["total_gaps"] for spider in spiders)
    lines.append(f"Gaps ({total:,}):" if total else "No gaps.")
    lines += [f"  {gap['target'] + ': ' if gap['target'] else ''}{gap['message']}" for gap in gaps[:_SHOWN_GAPS]]
    if total > _SHOWN_GAPS:
        lines.append(f"  and {total - _SHOWN_GAPS:,} more, listed in the folder's spider-*.json")
    lines += _coverage(crawl["coverage"])
    lines.append(f"Files: {crawl['folder']}")
    is_spent_trial = crawl["environment"] == "sandbox" and crawl["stop_reason"] == "max_items"  # its gap has the advice
    has_more = crawl["status"] == "stopped" and crawl["stop_reason"] != "ended"
    if has_more and not is_spent_trial and not crawl.get("imported"):
        more = ["--max-items", str(crawl["counted_items"] * 2)] if crawl["stop_reason"] == "max_items" else []
        if crawl["period"] is not None:
            lines.append("The crawl is stopped, and does not repeat until it is resumed.")
        lines.append(f"To go on: {resume_command(crawl, [*more, *place])}")
    return lines


def _coverage(targets: list[View]) -> list[str]:
    """The incomplete targets come first."""
    lines = []
    for target in sorted(targets, key=lambda target: target["complete"]):
        for window in target["windows"]:
            since = "the beginning" if window["since"] == "None" else window["since"]
            reasons = ", ".join(dict.fromkeys(gap["reason"] for gap in window["gaps"]))
            state = f"incomplete ({reasons})" if reasons else "complete"
            lines.append(f"  {target['target']}: {since} to {window['until']} UTC, {state}")
    complete = sum(target["complete"] for target in targets)
    more = [f"  and more: {complete:,} of the first {len(targets):,} targets are complete"]
    if not lines:
        return []
    lines = ["Coverage:", *lines[:_SHOWN_WINDOWS], *(more if len(lines) > _SHOWN_WINDOWS else [])]
    if limits := targets[0]["limits"]:
        lines += ["Limits that no gap can show:", *(f"  {limit['message']}" for limit in limits)]
    return lines


def place_options(home: Home, url: str | None) -> list[str]:
    """Those that lead another command to the same crawls, without a token."""
    if url is not None:
        return ["--url", split_url(url)[0]]
    return [] if home == Home.find(None) else ["--home", str(home.root)]


def resume_command(crawl: View, options: list[str]) -> str:
    name = str(crawl["id"])
    arguments = [*options, "--", name] if name.startswith("-") else [name, *options]
    return shlex.join(["apicrawler", "resume", *arguments])
