"""Fifty clients that work on the same crawls at once, and clients that open a connection and stall."""

import random
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.archive import Archive
from tests.support.daemons import TOKEN, Api, eventually
from torture import oracle
from torture.answers import Expected
from torture.rig import Rig

_CLIENTS = 50
_IDS = 24
_HEAD = f"HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {TOKEN}\r\n"
_STALLS = {
    "before the request": "",
    "in the request line": "GET /hea",
    "in the headers": f"GET /health {_HEAD}Padding: ",
    "in the body": f"POST /crawls {_HEAD}Content-Length: 100000\r\n\r\n[",
    "in a chunk": f"POST /crawls {_HEAD}Transfer-Encoding: chunked\r\n\r\nffff\r\n[",
    # Together these replies are more than the sockets' buffers hold.
    "in the reply": f"GET /crawl/long {_HEAD}\r\n" * 20,
}
#: Less than the ten seconds after which a silent client would be dropped anyway.
_LONGEST_WAIT = 8


def run(folder: Path, seed: int, short: bool) -> str:
    with Rig(folder, seed, size=20 if short else 150) as rig:
        rig.start()
        crowd = _Crowd(rig, seed)
        rig.create_campaign()  # it must notice nothing
        statuses = crowd.work(2 if short else 45)
        survivors = crowd.finish_and_delete()
        stalled, slowest = _stall(rig, 14 if short else 50, until_dropped=not short)
        totals = rig.check()
        kept = {Path(rig.api.show(name)["folder"]) for name in rig.expected}
        oracle.same("the crawls' folders", (rig.home / "data" / "crawls").glob("*/*"), kept)
        graphs = {rig.api.show(name)["graph"] for name in rig.expected}
        assert not (stray := rig.consumers["triple_store"].graphs.keys() - graphs), f"graphs were left: {stray}"
        for log in (rig.printed, *(rig.home / "logs").iterdir()):
            _, traceback, rest = log.read_text().partition("Traceback")
            assert not traceback, f"{log} has a traceback{rest[:3000]}"
        _stop_beside_stalled_clients(rig)
    return (
        f"{_CLIENTS} clients made {statuses.total():,} calls {dict(sorted(statuses.items()))}; the {survivors} crawls "
        f"left were whole; beside {stalled} stalled clients the slowest call took {slowest:.1f} s; {totals}"
    )


class _Crowd:
    def __init__(self, rig: Rig, seed: int) -> None:
        self._rig, self._seed = rig, seed
        written = rig.write_campaign()
        rig.expected.clear()
        self._crawls: dict[str, Expected] = {f"shared-{n}": written[n % len(written)] for n in range(_IDS)}

    def work(self, seconds: float) -> Counter[int]:
        ends_at = time.monotonic() + seconds
        with ThreadPoolExecutor(_CLIENTS) as clients:
            return sum(clients.map(lambda number: self._client(number, ends_at), range(_CLIENTS)), Counter())

    def _client(self, number: int, ends_at: float) -> Counter[int]:
        chance, api, statuses = random.Random(f"{self._seed} {number}"), Api(self._rig.api.url), Counter()
        with api.session:
            while time.monotonic() < ends_at:
                name = chance.choice(list(self._crawls))
                method, path, body, allowed = chance.choice(
                    [
                        *[("POST", "/crawls", self._crawls[name].spec | {"id": name}, (201, 409))] * 2,
                        ("POST", f"/stop/{name}", None, (200, 404)),
                        ("POST", f"/resume/{name}", {}, (200, 400, 404)),
                        ("DELETE", f"/crawl/{name}?purge=true", None, (200, 202, 400, 404)),
                        ("GET", f"/crawl/{name}", None, (200, 404)),
                        ("GET", "/crawls", None, (200,)),
                    ]
                )
                reply = api.session.request(method, api.url + path, json=body, timeout=120)
                assert reply.status_code in allowed, f"{method} {path}: {reply.status_code} {reply.text}"
                statuses[reply.status_code] += 1
                time.sleep(chance.random() / 2)
        return statuses

    def finish_and_delete(self) -> int:
        """However often a crawl was stopped, a resume makes it whole. Gives how many there were."""
        api = self._rig.api
        eventually(lambda: not api.get("/crawls?status=being deleted"), 60)
        left = [crawl["id"] for crawl in api.get("/crawls") if crawl["id"] in self._crawls]
        for name in left:
            api.call("POST", f"/resume/{name}")
        for name in left:
            archive, expected = Archive(api.wait(name, oracle.has_ended, 120)).check(), self._crawls[name]
            oracle.same(f"{name}: posts", archive.post_ids, expected.posts.keys())
            oracle.same(f"{name}: pages", archive.subjects("schema:WebPage"), expected.pages.keys())
            _purge(api, name)
        return len(left)


def _purge(api: Api, name: str) -> None:
    api.call("DELETE", f"/crawl/{name}?purge=true").raise_for_status()
    eventually(lambda: api.call("GET", f"/crawl/{name}").status_code == 404)


def _connect(rig: Rig, start: str) -> socket.socket:
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    connection.connect(("127.0.0.1", urlsplit(rig.api.url).port))
    connection.sendall(start.encode())
    return connection


def _drip(connections: list[socket.socket], is_over: threading.Event) -> None:
    while not is_over.wait(0.5):
        for connection in connections:
            with suppress(OSError):
                connection.send(b"a", socket.MSG_DONTWAIT)


def _stall(rig: Rig, each: int, *, until_dropped: bool) -> tuple[int, float]:
    """Half of each kind fall silent, and half send a byte now and then."""
    terms = [f"{number:0100}" for number in range(5000)]
    rig.api.create("mastodon", "hashtag", *(f"a{term[1:]}" for term in terms), id="long", start_date="2999-01-01")
    with ExitStack() as stack:
        stalled = [
            (kind, stack.enter_context(_connect(rig, start)))
            for kind, start in _STALLS.items()
            for _ in range(each if kind != "in the reply" else each // 5)
        ]
        stack.callback((is_over := threading.Event()).set)
        threading.Thread(target=_drip, args=[[connection for _, connection in stalled[::2]], is_over]).start()
        slowest = 0.0
        for _ in range(5):
            began, api = time.monotonic(), Api(rig.api.url)
            with api.session:
                api.get("/health")
            slowest = max(slowest, time.monotonic() - began)
        assert slowest < _LONGEST_WAIT, f"beside stalled clients, a call took {slowest:.0f} s"
        deadline = time.monotonic() + 40
        while until_dropped and (held := {kind for kind, connection in stalled if _is_held(rig, connection)}):
            assert time.monotonic() < deadline, f"clients that stall {held} are never dropped"
            time.sleep(0.5)
    rig.api.stop("long")
    _purge(rig.api, "long")
    return len(stalled), slowest


def _is_held(rig: Rig, connection: socket.socket) -> bool:
    """By the daemon's end of it: a client that reads nothing does not hear of the close."""
    ends = f":{urlsplit(rig.api.url).port:04X} 0100007F:{connection.getsockname()[1]:04X} 01 "  # 01 is ESTABLISHED
    return ends in Path("/proc/net/tcp").read_text()


def _stop_beside_stalled_clients(rig: Rig) -> None:
    with ExitStack() as stack:
        stalled = [stack.enter_context(_connect(rig, start)) for start in _STALLS.values()]
        stack.callback((is_over := threading.Event()).set)
        threading.Thread(target=_drip, args=[stalled, is_over]).start()
        rig.process.terminate()
        assert rig.process.wait(30) == 0
