"""A full disk and failing writes, under the database, the logs, the outputs and the embedded store alike."""

import errno
import itertools
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import requests

from apicrawler.demo.simulator import Answer
from tests.support.daemons import eventually
from torture import bad_disks, oracle
from torture.bad_disks import SYNCS, WRITES, FailingWrites
from torture.rig import ROOT, Rig

_UNSHARE = ["unshare", "--map-root-user", "--mount"]
_MOUNT = ["mount", "-t", "tmpfs", "-o", "size=400m", "torture"]
_CAUSES = ("No space left", "disk is full", "Input/output error", "disk I/O error")
#: A campaign has at least this many calls.
_CALLS = 20


def run(folder: Path, seed: int, short: bool) -> str:
    (folder / "home").mkdir()
    if not shutil.which("unshare") or subprocess.run([*_UNSHARE, *_MOUNT, folder / "home"]).returncode:
        return _trial(folder, seed, short, has_own_disk=False)
    again = [*_UNSHARE, sys.executable, "-m", __name__, folder, str(seed), "short" if short else "full"]
    done = subprocess.run(again, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    assert done.returncode == 0, "it failed in its own mount namespace; see above"
    return done.stdout.strip()


def _trial(folder: Path, seed: int, short: bool, *, has_own_disk: bool) -> str:
    with Rig(folder, seed, size=20 if short else 120, embedded=True) as rig:
        rig.settings["output"] = {"rotate_mb": 0.02, "rotate_seconds": 0.5}
        trial = _Trial(rig, FailingWrites(folder, rig.home, seed), has_own_disk)
        trial.start()
        if short:
            trial.full_disk(trial.kill)
            trial.failing(SYNCS, ".gz.open", trial.wait)
        else:
            for then in (trial.wait, trial.kill, trial.terminate):
                trial.full_disk(then)
            trial.nearly_full_disk()
            for calls, part in itertools.product((WRITES, SYNCS), (".gz.open", "state.sqlite")):
                trial.failing(calls, part, trial.kill if calls == SYNCS else trial.wait)
            trial.failing(WRITES | SYNCS, ".json", trial.wait)
            for part, percent in (("", 3), ("/crawls/", 10), ("/results/", 50)):
                trial.flaky(part, percent)
        totals = rig.check()
        assert "Traceback" not in rig.printed.read_text(), rig.printed.read_text()[:3000]
    kind = "a full tmpfs" if has_own_disk else "ENOSPC (no tmpfs could be mounted)"
    return (
        f"{kind} and {trial.writes.count:,} failed writes and fsyncs: {trial.pauses} pauses with their reason, "
        f"{trial.restarts} restarts meanwhile; all whole: {totals}"
    )


class _Trial:
    def __init__(self, rig: Rig, writes: FailingWrites, has_own_disk: bool) -> None:
        self._rig, self.writes, self._has_own_disk = rig, writes, has_own_disk
        self.pauses = self.restarts = 0

    def start(self) -> None:
        self._rig.start(self.writes.environment)

    def full_disk(self, then: Callable[[], None]) -> None:
        self._campaign(self._fill)
        self._await_pause(self._fill)  # a daemon frees a little as it goes
        then()
        self._make_room()
        self._carry_on()

    def nearly_full_disk(self) -> None:
        """There is room for the database and for small pages, but not for the large one."""
        if self._has_own_disk:
            self._campaign(partial(bad_disks.fill, self._rig.home, 10_000_000), large=20_000_000, at_call=0)
            self._await_pause()
            self._make_room()
            self._carry_on()

    def failing(self, calls: int, part: str, then: Callable[[], None]) -> None:
        self._campaign(partial(self.writes.begin, calls, part=part))
        self._await_pause()
        then()
        self.writes.end()
        self._carry_on()

    def flaky(self, part: str, percent: int) -> None:
        """A share of all calls fails, while the crawls get on as they can."""
        before, error = self.writes.count, self._rig.chance.choice([errno.EIO, errno.ENOSPC])
        self._campaign(partial(self.writes.begin, WRITES | SYNCS, error, percent, part))
        eventually(lambda: self.writes.count > before, 60)
        time.sleep(5)
        self.writes.end()
        self._carry_on()

    def wait(self) -> None:
        time.sleep(1.5)

    def kill(self) -> None:
        self._rig.kill()
        self._restart()

    def terminate(self) -> None:
        self._rig.process.terminate()
        self._rig.process.wait(60)
        self._rig.kill()
        self._restart()

    def _restart(self) -> None:
        """It may start, or refuse in a line that names the cause."""
        rig, printed = self._rig, self._rig.printed.stat().st_size
        self.restarts += 1
        try:
            self.start()
        except AssertionError:
            rig.process.wait(60)
            rig.kill()
            said = rig.printed.read_bytes()[printed:].decode().splitlines()[-1]
            assert said.startswith("error: ") and any(cause in said for cause in _CAUSES), said

    def _fill(self) -> None:
        if self._has_own_disk:
            bad_disks.fill(self._rig.home)
        else:
            self.writes.begin(WRITES, errno.ENOSPC)

    def _make_room(self) -> None:
        if self._has_own_disk:
            bad_disks.make_room(self._rig.home)
        self.writes.end()

    def _campaign(self, fault: Callable[[], None], large: int = 1_500_000, at_call: int | None = None) -> None:
        """The fault begins while a seeded call waits for its reply. One image is too large to be held in memory."""
        rig, count, has_begun = self._rig, itertools.count(), threading.Event()
        written, at_call = rig.write_campaign(), rig.chance.randrange(_CALLS) if at_call is None else at_call
        url = [url for url in written[-1].bodies if url.endswith(".png")][-1]
        written[-1].bodies[url] = image = rig.chance.randbytes(large)
        rig.site.pages[url.removeprefix(rig.site.origin)] = Answer(image, headers={"Content-Type": "image/png"})
        is_created, turn = threading.Event(), threading.Lock()

        def intercept(usual: Callable, call: object) -> Answer | None:
            is_created.wait(60)
            with turn:  # filling a disk can take seconds, in which the campaign would end
                if next(count) == at_call:
                    fault()
                    has_begun.set()
            return usual(call)

        usual = {server: server.intercept for server in (*rig.simulators.values(), rig.site)}
        for server, its_own in usual.items():
            server.intercept = partial(intercept, its_own)
        reply = rig.api.call("POST", "/crawls", [expected.spec for expected in written])
        is_created.set()
        assert reply.status_code == 201, reply.text
        assert has_begun.wait(60), "the campaign made too few calls"
        for server, its_own in usual.items():
            server.intercept = its_own

    def _await_pause(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        api = self._rig.api

        def has_paused() -> list[requests.Response]:
            meanwhile()
            reply = api.call("GET", "/health")
            return [reply] if not reply.ok and reply.json()[1]["code"] == "paused" else []

        (said,) = eventually(has_paused, 60)
        assert said.status_code == 503 and any(cause in said.text for cause in _CAUSES), said.text
        self.pauses += 1
        for path in ("/crawls", "/outputs", "/platforms", "/metrics"):
            api.call("GET", path).raise_for_status()
        later = {"platform": "twitter", "strategy": "search", "parameters": ["later"], "start_date": "2999-01-01"}
        name = f"later-{self.pauses}"
        for method, path, body in [
            ("POST", "/crawls", later | {"id": name}),
            ("POST", f"/stop/{name}", None),
            ("DELETE", f"/crawl/{name}?purge=true", None),
        ]:
            if not (reply := api.call(method, path, body)).ok:
                assert reply.status_code == 503 and any(cause in reply.text for cause in _CAUSES), reply.text
                break

    def _carry_on(self) -> None:
        rig = self._rig
        if rig.process.poll() is not None:
            self.start()
        eventually(lambda: all(oracle.has_ended(rig.api.show(name)) for name in list(rig.expected)[-8:]), 90)
        eventually(lambda: rig.api.call("GET", "/health").ok)


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    subprocess.run([*_MOUNT, scratch / "home"], check=True)
    try:
        print(_trial(scratch, int(sys.argv[2]), sys.argv[3] == "short", has_own_disk=True))
    except BaseException:  # the disk goes with this process
        shutil.copytree(scratch / "home", scratch / "kept", ignore=shutil.ignore_patterns("ballast"))
        raise
