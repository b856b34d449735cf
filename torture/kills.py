"""SIGKILL, again and again: campaigns are crawled, checked, cut by takedowns, purged and checked again."""

import multiprocessing
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from apicrawler.dates import iso, listed
from tests.support.archive import Archive
from tests.support.daemons import eventually
from torture import oracle
from torture.killer import Killer
from torture.phases import PHASES
from torture.rig import Rig

AT_RANDOM, START_UP = "at random", "start-up"
_HOMES = 5
#: The kills of one campaign's life. Two lives in each home make 200.
_LIFE = {AT_RANDOM: 6, START_UP: 1, "commit": 1, "rotation": 2, "recovery": 2, "delivery": 1}
_LIFE |= {"spider end": 2, "packing results": 1, "takedown": 2, "purge": 2}
_SHORT_LIFE = dict.fromkeys(PHASES, 1)
#: An aimed kill comes within so many steps: about as many as the phase takes, or several turns of a short one.
_STEPS = {"commit": 60, "rotation": 20, "delivery": 8, "spider end": 60, "packing results": 20, "takedown": 250}
_REPLY_SECONDS = 0.15
_PATIENCE = 180
#: Seconds by which a search may stay behind the present.
_LAG = 60


class Lives:
    def __init__(self, rig: Rig, kills: dict[str, int]) -> None:
        self._rig, self._chance, self._kills = rig, rig.chance, kills
        self.killer = Killer(rig)
        self._crawling: list[str] = []
        self._gone: dict[str, dict] = {}
        rig.slow_down(_REPLY_SECONDS)  # or a campaign would be over before its second kill

    def live(self, *, repeating: bool) -> None:
        """A repeating campaign gets new posts before each kill, and has a new spider every few seconds."""
        self.killer.start()
        self._purge(list(self._rig.expected))  # what the last life left; it runs into this one's kills
        self._crawling = self._rig.create_campaign(period="3s" if repeating else None)
        repeaters = [name for name in self._crawling if self._rig.expected[name].spec.get("period")]
        mixed = self._planned(AT_RANDOM, START_UP, "rotation", "recovery", "delivery")
        self._chance.shuffle(mixed)
        # The first leaves files to recover, and the last come as the campaign ends.
        for aim in [*self._planned("commit"), *mixed, *self._planned("spider end", "packing results")]:
            for name in repeaters:
                self._rig.post_more(name, 5)
            self._kill_while_crawling(aim)
        self.killer.start()
        self._wind_up(repeaters)
        self._rig.check()
        forgotten = [words for _ in self._planned("takedown") for words in self._kill_a_takedown()]
        for _ in self._planned("purge"):
            self._kill_a_purge()
        self.killer.start()
        self._check_the_purged()  # first, since the others read files that a purge may still be removing
        self._rig.check()
        oracle.check_absent(self._rig, "something forgotten", forgotten)

    def _planned(self, *aims: str) -> list[str]:
        return [aim for aim in aims for _ in range(self._kills.get(aim, 0))]

    def _step(self, phase: str) -> int:
        return self._chance.randint(1, _STEPS[phase])

    def _kill_while_crawling(self, aim: str) -> None:
        killer, rig = self.killer, self._rig
        if aim in (START_UP, "recovery"):
            return self._kill_while_starting(aim)
        killer.start()
        while True:
            if self._is_all_done():
                self._crawling = rig.create_campaign()
            if aim == AT_RANDOM:
                return killer.kill_after(self._chance.uniform(0, 1))
            if killer.kill_at(aim, self._step(aim), lambda: _patiently(self._is_all_done)):
                return None

    def _kill_while_starting(self, aim: str) -> None:
        if aim == START_UP:
            self.killer.launch()
            return self.killer.kill_after(self._chance.uniform(0, 1.5))
        left_open = len(list(self._rig.home.rglob("*.open")))
        if not self.killer.kill_in_recovery(self._chance.randint(1, 2 + 3 * left_open)):
            self.killer.kill_after(0)

    def _is_all_done(self) -> bool:
        crawls = map(self._rig.api.show, self._crawling)
        return all(map(oracle.has_ended, crawls)) and oracle.has_delivered(self._rig)

    def _wind_up(self, repeaters: list[str]) -> None:
        """Gives each an end date, once a spider has run that began late enough to see the last posts."""
        api, late_enough = self._rig.api, listed(time.time() + _LAG)
        for name in repeaters:

            def has_seen_all(name: str = name) -> bool:
                crawl, expected = api.show(name), self._rig.expected[name]
                starts = [each["dates"]["actual_start_date"] for each in crawl["spiders"] if each["results_posted"]]
                return crawl["counted_items"] >= len(expected.posts) or max(starts, default="") > late_enough

            _patiently(has_seen_all)
            api.stop(name)
            api.wait(name)
            api.resume(name, end_date=iso(time.time() + 3))

    def _kill_a_takedown(self) -> list[str]:
        """Of two posts and a page. Run again, it must carry on to the end. Gives the words that must be gone."""
        rig, words = self._rig, []
        self.killer.start()
        while True:
            urls, gone = self._choose_victims()
            words += gone

            def forget(urls: list[str] = urls) -> None:
                reply = rig.api.call("POST", "/forget", {"urls": urls, "yes": True}, timeout=_PATIENCE)
                assert (reply.status_code, reply.json()["status"]) == (200, "complete"), reply.text

            if self.killer.kill_at("takedown", self._step("takedown"), forget):
                self.killer.start()
                forget()
                return words

    def _choose_victims(self) -> tuple[list[str], list[str]]:
        rig, urls, words = self._rig, [], []
        for expected in self._chance.sample([each for each in rig.expected.values() if each.posts], 2):
            archive, post_id = Archive(rig.api.show(expected.id)), self._chance.choice(list(expected.posts))
            (iri,) = [post for post in archive.posts if archive.values(post, "sioc:id") == [post_id]]
            urls += archive.values(iri, "schema:url")
            words.append(expected.forget(post_id))
        expected = self._chance.choice([each for each in rig.expected.values() if each.pages])
        urls.append(self._chance.choice(list(expected.pages)))
        return urls, [*words, expected.forget(urls[-1])]

    def _kill_a_purge(self) -> None:
        """What the daemon has agreed to purge, it must purge without being asked again."""
        rig = self._rig
        self.killer.start()
        asked = self._chance.sample(list(rig.expected), 2)
        files = sum(1 for name in asked for _ in Path(rig.api.show(name)["folder"]).rglob("*"))

        def purge() -> None:
            self._purge([name for name in asked if name in rig.expected])
            _patiently(lambda: all(rig.api.call("GET", f"/crawl/{name}").status_code == 404 for name in asked))

        assert self.killer.kill_at("purge", self._chance.randint(1, files), purge), "a purge left files out"
        self.killer.start()
        self._purge([name for name in asked if name in rig.expected])

    def _purge(self, names: list[str]) -> None:
        api = self._rig.api
        for name in names:
            was_asked = name in self._gone  # and a kill swallowed the answer
            if not was_asked:
                self._gone[name] = api.show(name)
            reply = api.call("DELETE", f"/crawl/{name}?purge=true")
            assert reply.status_code == 200 or was_asked, reply.text
            del self._rig.expected[name]

    def _check_the_purged(self) -> None:
        rig = self._rig
        _patiently(lambda: {crawl["id"] for crawl in rig.api.get("/crawls")} == rig.expected.keys())
        _patiently(lambda: oracle.has_delivered(rig))
        for crawl in self._gone.values():
            assert not Path(crawl["folder"]).exists(), f"the purge left {crawl['folder']}"
            assert not oracle.stored_triples(rig, crawl["graph"]), f"the purge left the graph {crawl['graph']}"
        self._gone.clear()


def _patiently(condition: Callable[[], bool]) -> None:
    eventually(lambda: condition() or time.sleep(0.1), _PATIENCE)


def _torture_a_home(folder: Path, seed: int, number: int, short: bool) -> Counter[str]:
    """Homes differ in the size of their files. Every other one has the embedded store, with processes of its own."""
    with Rig(folder / str(number), seed * _HOMES + number, 100 if short else 250, embedded=number % 2 == 1) as rig:
        rig.settings["output"] = {"rotate_mb": 0.005 * 2**number, "rotate_seconds": 5}
        lives = Lives(rig, _SHORT_LIFE if short else _LIFE)
        try:
            for repeating in [False] if short else [False, True]:
                lives.live(repeating=repeating)
        except Exception as error:
            print(f"{rig.home} has failed, after {lives.killer.tally['kills']} kills: {error!r:.600}", flush=True)
            raise
        return lives.killer.tally + Counter(posts=sum(len(each.world.posts) for each in rig.simulators.values()))


def run(folder: Path, seed: int, short: bool) -> str:
    """The homes run side by side, since each spends much of its time waiting."""
    with ProcessPoolExecutor(_HOMES, multiprocessing.get_context("spawn")) as pool:
        homes = [pool.submit(_torture_a_home, folder, seed, n, short) for n in ([1] if short else range(_HOMES))]
    tally = sum((home.result() for home in homes), Counter())
    fell = ", ".join(f"{phase} {tally[phase]}" for phase in PHASES)
    assert all(tally[phase] for phase in PHASES), f"no kill fell in some phase: {fell}"
    return (
        f"{tally['kills']} SIGKILLs over {tally['posts']:,} posts, with nothing lost or doubled. They fell in: {fell}. "
        f"{tally['tails']} left bytes to cut; all {tally['children']} child processes ended"
    )
