"""Follows crawls to their end, here or on a daemon, and gathers what a report of them needs."""

import json
import threading
from collections.abc import Callable, Sequence
from typing import Protocol

from apicrawler.cli.report import Progress, View
from apicrawler.client import is_over

_FIRST_PAUSE, _LONGEST_PAUSE, _LONGEST_PAUSE_IF_FAR = 0.02, 0.2, 1.0
_PAGE = 2000


class Shown(Protocol):
    def show(self, name: str, /) -> View: ...
    def spiders(self, name: str, limit: int, offset: int, /) -> Sequence[View]: ...
    def coverage(self, name: str, /) -> Sequence[View]: ...


def follow(
    source: Shown,
    crawls: Sequence[View],
    stopping: threading.Event,
    interrupt: Callable[[str], object] | None = None,
    *,
    is_far: bool = False,
) -> Sequence[View]:
    """At `stopping`, it interrupts them and sees them to their end; or, with nothing to do that, it returns."""
    pause = _FIRST_PAUSE
    with Progress() as progress:
        while not all(map(is_over, crawls)):
            progress.show(crawls)
            if stopping.wait(pause):
                if interrupt is None:
                    break
                for crawl in crawls:
                    interrupt(str(crawl["id"]))
            crawls = [crawl if is_over(crawl) else source.show(str(crawl["id"])) for crawl in crawls]
            pause = min(pause * 1.2, _LONGEST_PAUSE_IF_FAR if is_far else _LONGEST_PAUSE)
    return crawls


def in_full(source: Shown, crawl: View) -> View:
    """Adds `coverage`, and `all_spiders`: a listed crawl leaves out the early ones, with their failures and gaps."""
    name, listed = str(crawl["id"]), crawl["spiders"]
    left_out = listed[0]["id"] - 1 if listed else 0
    earlier = [
        spider
        for offset in range(0, left_out, _PAGE)
        for spider in source.spiders(name, min(_PAGE, left_out - offset), offset)
    ]
    return {**crawl, "coverage": source.coverage(name), "all_spiders": [*earlier, *listed]}


def for_scripts(crawl: View) -> View:
    """Of a crawl in full: as the REST API lists it, with its coverage."""
    return {key: value for key, value in crawl.items() if key != "all_spiders"}


def as_listed(crawls: Sequence[View]) -> str:
    return json.dumps(list(map(for_scripts, crawls)), indent=2)
