"""`apicrawler list`, `show`, `watch`, `stop` and `delete`: on a daemon, or on a home that has none."""

import json
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import typer

from apicrawler.cli import tables
from apicrawler.cli.connection import connect, running_daemon
from apicrawler.cli.following import Shown, as_listed, follow, for_scripts, in_full
from apicrawler.cli.options import require_crawls
from apicrawler.cli.process import stop_signal
from apicrawler.cli.report import View, has_failed, place_options, summary
from apicrawler.client import Client
from apicrawler.errors import Error, NotFound
from apicrawler.home import Home
from apicrawler.logs import printable


class Managed(Shown, Protocol):
    def list(
        self, *, campaign_id: str | None = None, platform: str | None = None, status: str | None = None
    ) -> Sequence[View]: ...
    def stop(self, name: str, /) -> bool: ...
    def stop_campaign(self, name: str, /) -> Sequence[Any]: ...
    def delete(self, name: str, /, *, purge: bool) -> View: ...


@contextmanager
def _managed(home: Home, url: str | None) -> Iterator[Managed]:
    if daemon := running_daemon(home, url):
        with daemon:
            yield daemon
        return
    require_crawls(home)
    from apicrawler.crawls.idle import idle_service

    with idle_service(home) as service:
        yield service


def list_crawls(
    home: Home, url: str | None, campaign: str | None, platform: str | None, status: str | None, *, as_json: bool
) -> None:
    with _managed(home, url) as source:
        crawls = source.list(campaign_id=campaign, platform=platform, status=status)
        _say_if_unattended(source, crawls)
    print(json.dumps(crawls, indent=2) if as_json else tables.crawl_table(crawls))


def show(home: Home, url: str | None, name: str, *, as_json: bool) -> None:
    with _managed(home, url) as source:
        crawl = in_full(source, source.show(name))
        _say_if_unattended(source, [crawl])
    # A plain resume would occupy the terminal for as long as the crawl repeats.
    options = [*(["--detach"] if crawl["period"] and isinstance(source, Client) else []), *place_options(home, url)]
    print(json.dumps(for_scripts(crawl), indent=2) if as_json else tables.crawl_page(crawl, options))


def watch(home: Home, url: str | None, names: list[str], campaign: str | None, *, as_json: bool) -> int:
    """Gives the exit status."""
    with _managed(home, url) as source:
        crawls = source.list(status="running") if not names and campaign is None else _chosen(source, names, campaign)
        _say_if_unattended(source, crawls)
        stopping = stop_signal()
        crawls = follow(source, crawls, stopping, is_far=True)
        if stopping.is_set():
            print("No longer watching. The crawls go on.", file=sys.stderr)
            return 128 + signal.SIGINT
        crawls = [in_full(source, crawl) for crawl in crawls]
    summaries = "\n\n".join(summary(crawl, place_options(home, url)) for crawl in crawls)
    print(as_listed(crawls) if as_json else summaries or "No crawl is running.")
    return int(any(map(has_failed, crawls)))


def stop(home: Home, url: str | None, names: list[str], campaign: str | None, *, as_json: bool) -> None:
    with _managed(home, url) as source:
        ids = [crawl["id"] for crawl in _chosen(source, names, campaign)]
        stopped = (
            [each for each in ids if source.stop(str(each))] if campaign is None else source.stop_campaign(campaign)
        )
    if as_json:
        print(json.dumps([{"id": each, "stopped": each in stopped} for each in ids], indent=2))
        return
    for each in ids:
        _say(f"Stopped {each}." if each in stopped else f"{each} was not running.")


def resume_detached(home: Home, url: str | None, name: str, changes: dict[str, Any], *, as_json: bool) -> None:
    with connect(home, url) as daemon:
        crawl = daemon.resume(name, **changes)
    print(as_listed([crawl]) if as_json else printable(f"Resumed {name}. The daemon at {daemon.url} runs it."))


def delete(
    home: Home, url: str | None, names: list[str], campaign: str | None, *, purge: bool, yes: bool, as_json: bool
) -> None:
    outcomes = []
    with _managed(home, url) as source:
        crawls = _find_purgeable(source, names) if purge and campaign is None else _chosen(source, names, campaign)
        if running := [str(crawl["id"]) for crawl in crawls if crawl["status"] == "running"]:
            raise Error(f"nothing was deleted, because these must be stopped first: {', '.join(running)}")
        if purge and not yes:
            _confirm_purge(crawls)
        for crawl in crawls:
            source.delete(str(crawl["id"]), purge=purge)
            outcomes.append({"id": crawl["id"], "folder": crawl["folder"], "purged": purge})
            if not as_json:
                files = "with its files" if purge else f"and kept its files in {crawl['folder']}"
                _say(f"Deleted {crawl['id']} {files}")
    if as_json:
        print(json.dumps(outcomes, indent=2))


def _chosen(source: Managed, names: list[str], campaign: str | None) -> Sequence[View]:
    """All are looked up first, so that a mistyped id changes nothing."""
    if campaign is None:
        return [source.show(name) for name in dict.fromkeys(names)]
    if not (crawls := source.list(campaign_id=campaign)):
        raise NotFound(f'there is no campaign "{campaign}"')
    return crawls


def _find_purgeable(source: Managed, names: list[str]) -> Sequence[View]:
    """Return the crawl for each of `names`, or the latest deleted one if the id is free. Raise NotFound otherwise."""
    deleted_crawls = {str(crawl["id"]): crawl for crawl in source.list(status="deleted")}
    crawls = []
    for name in dict.fromkeys(names):
        try:
            crawls.append(source.show(name))
        except Error as error:
            if error.status != NotFound.status or name not in deleted_crawls:
                raise
            crawls.append(deleted_crawls[name])
    return crawls


def _confirm_purge(crawls: Sequence[View]) -> None:
    if not sys.stdin.isatty():
        raise Error("--purge removes archived files for good; add --yes to do that")
    print(tables.crawl_table(crawls), file=sys.stderr)
    typer.confirm("Remove these crawls' archived files for good?", abort=True, err=True)


def _say_if_unattended(source: Managed, crawls: Sequence[View]) -> None:
    if not isinstance(source, Client) and any(crawl["status"] == "running" for crawl in crawls):
        note = "No daemon is running here: crawls that are not a command's own wait for `apicrawler serve`."
        print(note, file=sys.stderr)


def _say(line: str) -> None:
    print(printable(line), flush=True)
