"""`apicrawler crawl` and `resume`: run crawls here or on the home's daemon, and follow them to their end."""

import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from apicrawler.cli.connection import connect, running_daemon
from apicrawler.cli.following import Shown, as_listed, follow, in_full
from apicrawler.cli.process import stop_signal
from apicrawler.cli.report import View, has_failed, place_options, resume_command, summary
from apicrawler.client import Client, Unreachable
from apicrawler.home import Home
from apicrawler.interpreter import tune_interpreter
from apicrawler.locks import ProcessLock
from apicrawler.logs import printable
from apicrawler.validation import read_document

if TYPE_CHECKING:
    from apicrawler.crawls.service import Service

_DELIVERY_PATIENCE = 5
_REPEATS_ON_DAEMON = "A repeating crawl goes on in the daemon if this terminal is closed. Ctrl-C stops it."


class Attended(Protocol):
    """Runs crawls for this command, and stops them when it ends."""

    @property
    def crawls(self) -> Shown: ...
    def create(self, given: Any) -> Sequence[View]: ...
    def resume(self, name: str, changes: dict[str, Any]) -> View: ...
    def interrupt(self, name: str) -> object: ...


class _Here:
    def __init__(self, service: Service, command: str) -> None:
        self.crawls, self._command = service, command

    def create(self, given: Any) -> Sequence[View]:
        return self.crawls.create(given, self._command)

    def resume(self, name: str, changes: dict[str, Any]) -> View:
        return self.crawls.resume(name, changes, self._command)

    def interrupt(self, name: str) -> bool:
        return self.crawls.stop(name, "interrupted")


class _OnDaemon:
    def __init__(self, client: Client, command: str | None) -> None:
        """Only the home's own daemon can see the command's lock."""
        self.crawls, self._command = client, command

    def create(self, given: Any) -> Sequence[View]:
        return self.crawls.create_all(given, attendant=self._command)

    def resume(self, name: str, changes: dict[str, Any]) -> View:
        return self.crawls.resume(name, attendant=self._command, **changes)

    def interrupt(self, name: str) -> bool:
        return self.crawls.stop(name, attendant=self._command)


def read_spec(path: Path) -> Any:
    """A crawl or a list of them. TOML cannot begin with a list, so there it is `[[crawls]]`."""
    document = read_document(path)
    if isinstance(document, dict) and list(document) in (["crawls"], ["crawl"]):
        return next(iter(document.values()))
    return document


def run(home: Home, begin: Callable[[Attended], Sequence[View]], *, url: str | None = None, as_json: bool) -> int:
    """Gives the exit status."""
    stopping, place = stop_signal(), place_options(home, url)
    with ExitStack() as stack:
        service = _service(stack, home, url)
        crawls = begin(service)
        _say_left_out(crawls)
        try:
            if isinstance(service, _OnDaemon):
                _say_unserved(service.crawls, crawls)
                if any(crawl["period"] is not None for crawl in crawls):
                    print(_REPEATS_ON_DAEMON, file=sys.stderr)
                crawls = follow(service.crawls, crawls, stopping, is_far=url is not None)
                if stopping.is_hangup:
                    for crawl in crawls:
                        if crawl["period"] is None:
                            service.interrupt(str(crawl["id"]))
                    return 128 + signal.SIGHUP
            crawls = follow(service.crawls, crawls, stopping, service.interrupt, is_far=url is not None)
            whole = [in_full(service.crawls, crawl) for crawl in crawls]
        except Unreachable as error:
            advice = "".join(f"\nTo go on: {resume_command(crawl, place)}" for crawl in crawls)
            raise Unreachable(f"{error}{advice}") from None
    print(as_listed(whole) if as_json else "\n\n".join(summary(crawl, place) for crawl in whole))
    reasons = {crawl["stop_reason"] for crawl in crawls}
    if "interrupted" in reasons or (stopping.is_set() and "ordered" in reasons):
        return 128 + signal.SIGINT
    return int("ordered" in reasons or any(map(has_failed, whole)))


def _service(stack: ExitStack, home: Home, url: str | None) -> Attended:
    if url is not None:
        return _OnDaemon(connect(home, url), None)
    lock = ProcessLock.for_command(home)
    stack.callback(lock.release)
    if daemon := running_daemon(home):
        print(f"The daemon at {daemon.url} runs this, with its own settings.", file=sys.stderr)
        return _OnDaemon(daemon, lock.name)
    return _Here(stack.enter_context(_own_service(home, lock.name)), lock.name)


@contextmanager
def _own_service(home: Home, command: str) -> Iterator[Service]:
    from apicrawler.config_loading import load_settings
    from apicrawler.crawls.engine import running_engine
    from apicrawler.crawls.service import Service

    with running_engine(home, load_settings(home), command) as engine:
        tune_interpreter()
        yield Service(engine)
        if behind := engine.context.deliveries.catch_up(_DELIVERY_PATIENCE):
            print(
                f"A backlog is left for {' and '.join(behind)}. It is kept, and the daemon sends it, or: "
                f"apicrawler deliver --home {shlex.quote(str(home.root))}",
                file=sys.stderr,
            )


def _say_unserved(daemon: Client, crawls: Sequence[View]) -> None:
    """A cluster's daemon fetches nothing itself, so the crawl would seem to run and never move."""
    unserved = {platform["name"] for platform in daemon.call("GET", "/platforms") if platform.get("workers") == 0}
    for name in sorted(unserved & {crawl["platform"] for crawl in crawls}):
        print(f"No worker takes {name} at present. This waits until you start `apicrawler worker`.", file=sys.stderr)


def _say_left_out(crawls: Sequence[View]) -> None:
    parts = [part for crawl in crawls if crawl["package"] for part in crawl["package"]["left_out"]]
    for line in dict.fromkeys(f"Left out {part['part']}, for lack of a credential: {part['reason']}" for part in parts):
        print(printable(line), file=sys.stderr)
