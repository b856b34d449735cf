"""Platforms, websites and consumers that misbehave: now and then, at every call, and without ever finishing a reply."""

import base64
import json
import random
import time
from collections import Counter, deque
from email.utils import formatdate
from pathlib import Path

from apicrawler.dates import DAY, utc
from apicrawler.demo.simulator import Answer
from tests.support.daemons import eventually, gaps_of
from tests.support.sites import Site
from torture import bad_servers as bad
from torture import oracle
from torture.bad_servers import Fault, Saboteur
from torture.rig import Rig

_ON_THE_WIRE = [
    *(bad.reset, bad.reset_after_the_work, bad.hang_for_a_while, bad.slow),
    *(bad.cut, bad.cut_a_chunk, bad.not_http, bad.gateway_error),
]
#: From a website these are simply its page, and from a consumer all but the first are its word that it has the data.
_FALSE_SUCCESSES = [bad.html, bad.garbage, bad.false_gzip, bad.empty]
_ENDLESS = [bad.hang, bad.drip_the_head, bad.drip_the_body]
_LASTING = [_ENDLESS, [bad.reset, bad.cut], [bad.html, bad.garbage], [bad.empty], [bad.foreign_json]]
_LIMITED = ("twitter", "mastodon", "bluesky", "site")
#: After each of the website's faults. A host that fails `attempts` times in a row is rightly given up.
_CALM_CALLS = 8


def _limit_by_a_clock(skew: float) -> Fault:
    """The limit ends in a second. Whoever reads that by their own clock waits far too long, or not at all."""

    def wrong_clock(connection, truth):
        now = time.time() + skew
        headers = {"Date": formatdate(now, usegmt=True), "Retry-After": formatdate(now + 1, usegmt=True)}
        headers |= dict.fromkeys(("x-rate-limit-remaining", "x-ratelimit-remaining", "ratelimit-remaining"), 0)
        headers |= dict.fromkeys(("x-rate-limit-reset", "ratelimit-reset"), int(now + 1))
        connection.sendall(bad.reply(b"", 429, headers | {"x-ratelimit-reset": utc(now + 1).isoformat()}))

    return wrong_clock


def run(folder: Path, seed: int, short: bool) -> str:
    with Rig(folder, seed, size=20 if short else 400) as rig, Site() as receiver, Site() as other_receiver:
        trial = _Trial(rig, seed, {"receiver": receiver, "other_receiver": other_receiver})
        rig.start()
        trial.now_and_then()
        rig.size = 5
        stuck = {} if short else trial.stick_the_consumers()
        for faults in [[bad.cut, bad.html]] if short else _LASTING:
            trial.at_every_call(faults)
        if not short:
            trial.broken_pages()
        for name, fault in stuck.items():
            eventually(lambda name=name, fault=fault: trial.saboteurs[name].ended[fault.__name__], 130)
        totals = rig.check()
        trial.check_events()
    faults = sum((each.begun for each in trial.saboteurs.values()), Counter())
    return (
        f"{faults.total():,} faults of {len(faults)} kinds; {trial.admitted} gaps were admitted where a server never "
        f"answered well, and the platforms' were filled by a resume; all whole: {totals}"
    )


class _Trial:
    def __init__(self, rig: Rig, seed: int, receivers: dict[str, Site]) -> None:
        self._rig, self._seed, self._receivers = rig, seed, receivers
        servers = rig.simulators | rig.consumers | receivers | {"site": rig.site}
        self.saboteurs = {name: Saboteur(getattr(server, "_server", server)) for name, server in servers.items()}
        self.admitted = 0
        for receiver in receivers.values():
            receiver.otherwise = Answer()
        rig.settings["fetch"] = {"attempts": 3, "timeout_seconds": 3}
        rig.settings["webhooks"] = {
            "urls": {name: f"{receiver.origin}/events" for name, receiver in receivers.items()},
            "secret": base64.b64encode(rig.chance.randbytes(32)).decode(),
        }

    def now_and_then(self) -> None:
        """A request that fails once must cost nothing."""
        for name, saboteur in self.saboteurs.items():
            faults = [*_ON_THE_WIRE]
            if name in self._rig.simulators:
                faults += _FALSE_SUCCESSES + (_ENDLESS if self._rig.size > 100 else [])
            elif name in self._rig.consumers:
                faults.append(bad.html)
            if name in _LIMITED:
                faults += map(_limit_by_a_clock, (DAY / 4, -DAY / 4, 400 * DAY))
            saboteur.choose = self._at_random(name, faults)
        self._await_end(self._rig.create_campaign())
        self._heal(*self.saboteurs)

    def _at_random(self, name: str, faults: list[Fault]):
        chance, hit, recent = random.Random(f"{self._seed} {name}"), set(), deque([False], _CALM_CALLS)
        share = 0.7 if name in self._rig.simulators else 0.3
        repeats = name in self._rig.consumers or name in self._receivers

        def choose(target: str) -> Fault | None:
            is_spared = (target in hit and not repeats) or (name == "site" and any(recent))
            recent.append(not is_spared and chance.random() < share)
            if not recent[-1]:
                return None
            hit.add(target)
            return chance.choice(faults)

        return choose

    def stick_the_consumers(self) -> dict[str, Fault]:
        """One reply of each never ends. The daemon has to hang up, and meanwhile everything else has to go on."""
        stuck = {"triple_store": bad.drip_the_body, "heritrix": bad.drip_the_body, "receiver": bad.drip_the_head}
        for name, fault in stuck.items():
            self.saboteurs[name].choose = lambda _, left=[fault]: left.pop() if left else None
        return stuck

    def at_every_call(self, faults: list[Fault]) -> None:
        """No platform's crawl may look complete, and the website's must not wait for them."""
        rig = self._rig
        for number, name in enumerate(rig.simulators):
            fault = faults[(number + self._seed) % len(faults)]
            self.saboteurs[name].choose = lambda _, fault=fault: fault
        *crawls, website = rig.create_campaign()
        self._await_end([website])
        if faults is _ENDLESS:
            waiting = [name for name in crawls if not oracle.has_ended(rig.api.show(name))]
            assert waiting, "the website's crawl ended only after those of the stuck platforms"
        self._await_end(crawls)
        silent = [name for name in crawls if not gaps_of(rig.api.show(name))]
        assert not silent, f"with {[fault.__name__ for fault in faults]} at every call, {silent} admit no gap"
        self.admitted += len(crawls)
        self._heal(*rig.simulators)
        self._await_end([rig.api.resume(name) for name in crawls])

    def broken_pages(self) -> None:
        """A page that never arrives whole is a gap."""
        rig, faults = self._rig, [*_ENDLESS, bad.reset, bad.cut, bad.cut_a_chunk, bad.not_http, bad.gateway_error]
        for fault in faults:
            rig.site.pages[f"/broken/{fault.__name__}"] = Answer(b"<html>" + b"words " * 50)
        by_path = {f"/broken/{fault.__name__}": fault for fault in faults}
        self.saboteurs["site"].choose = by_path.get
        for path in by_path:
            options = {"interval": 0, "timeout_ms": 1000}
            crawl = rig.api.create("web", "site", rig.site.origin + path, options=options)
            self._await_end([crawl])
            assert gaps_of(rig.api.show(crawl)), f"{path} left no gap"
            self.admitted += 1
        self._heal("site")

    def check_events(self) -> None:
        """Each receiver hears of each crawl's end. It may hear twice."""

        def unheard(receiver: Site) -> list[str]:
            heard = b" ".join(call.body for call in receiver.calls).decode()
            return [name for name in self._rig.expected if json.dumps(name) not in heard]

        eventually(lambda: not any(map(unheard, self._receivers.values())), 90)

    def _await_end(self, crawls: list[str]) -> None:
        deadline, api = time.monotonic() + 120, self._rig.api
        for name in crawls:
            while not oracle.has_ended(crawl := api.show(name)):
                assert time.monotonic() < deadline, f"it did not come to an end: {crawl}"
                time.sleep(0.2)

    def _heal(self, *names: str) -> None:
        for name in names:
            self.saboteurs[name].choose = lambda _: None
