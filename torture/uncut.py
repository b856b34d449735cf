"""Shows that the oracle can fail: it must catch a daemon that does not cut its files to their committed length."""

from pathlib import Path

from tests.support.daemons import eventually
from torture import oracle
from torture.killer import Killer
from torture.rig import Rig

_MOST_KILLS = 30


def run(folder: Path, seed: int, short: bool) -> str:
    with Rig(folder, seed, 200) as rig:
        rig.settings["output"] = {}  # large files, so that nearly every write follows committed bytes
        rig.slow_down(0.15)
        killer = Killer(rig, "torture.uncut_daemon")
        killer.start()
        crawls = rig.create_campaign()

        def has_ended() -> bool:
            return all(oracle.has_ended(rig.api.show(name)) for name in crawls)

        def responses() -> int:
            return sum(rig.api.show(name)["statistics"]["total_responses"] for name in crawls)

        while not killer.tally["tails"]:
            assert killer.tally["kills"] < _MOST_KILLS, "no kill left uncommitted bytes"
            # A daemon's first commit writes to new files. Killed in that each time, it would never get on.
            before = responses()
            eventually(lambda before=before: responses() > before or has_ended(), 60)
            if not killer.kill_at("commit", rig.chance.randint(5, 60), lambda: eventually(has_ended, 180)):
                crawls = rig.create_campaign()
            killer.start()
        try:
            rig.check()
        except oracle.Mismatch as error:
            return f"without the cut to the committed length, the oracle failed as it must: {error!s:.130}"
    raise AssertionError("the oracle passed files that kept their uncommitted bytes")
