"""Times whole processes in turn, and prints the medians."""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.processes import PeakMemory

#: From the command line: words in the names of the peers to run. Empty for all.
chosen_peers: list[str] = []


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def clean_environment() -> dict[str, str]:
    """Neither the operator's own settings nor a proxy may lead a run off this machine."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("APICRAWLER_") and not name.lower().endswith("_proxy")
    }


def timed(command: Sequence[str | Path], folder: Path, settings: Mapping[str, str] | None = None) -> Cost:
    """What it prints goes to `stdout` and `stderr` in the folder."""
    environment = clean_environment()
    with (folder / "stdout").open("wb") as out, (folder / "stderr").open("wb") as err:
        began = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=out, stderr=err, env=environment | dict(settings or {}))
        cost = cost_of(process, began)
    if process.returncode:
        raise SystemExit(f"{command} exited with {process.returncode}:\n{(folder / 'stderr').read_text()}")
    return cost


def cost_of(process: subprocess.Popen, began: float, memory: PeakMemory | None = None) -> Cost:
    """Waits for its end. CPU time and memory include its children's."""
    memory = memory or PeakMemory(process.pid)
    _, status, usage = os.wait4(process.pid, 0)
    wall, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
    return Cost(wall, usage.ru_utime + usage.ru_stime, memory.megabytes())


def expect(what: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise SystemExit(f"incomplete output: {found:,} {what}, not {wanted:,}")


def compare(title: str, units: int, contenders: Mapping[str, Callable[[Path], Cost]], scratch: Path, runs: int) -> None:
    """Each contender runs in an empty folder and checks its own output. Ratios are the first one's lead."""
    contenders = {
        name: contender
        for place, (name, contender) in enumerate(contenders.items())
        if place == 0 or not chosen_peers or any(word in name.lower() for word in chosen_peers)
    }
    costs: dict[str, list[Cost]] = {name: [] for name in contenders}
    for _ in range(runs):
        for name, contender in contenders.items():  # interleaved, since the machine's speed drifts
            folder = scratch / "run"
            folder.mkdir()
            costs[name].append(contender(folder))
            shutil.rmtree(folder)
    medians = {name: Cost(*map(median, zip(*its_costs, strict=True))) for name, its_costs in costs.items()}
    ours = next(iter(medians.values()))
    print(f"\n{title}, medians of {runs}\n")
    print("| | per second | wall s | CPU s | memory MB | our lead |\n|---|--:|--:|--:|--:|--:|")
    for name, cost in medians.items():
        figures = f"{units / cost.wall:,.0f} | {cost.wall:.2f} | {cost.cpu:.2f} | {cost.megabytes:.0f}"
        print(f"| {name} | {figures} | {cost.wall / ours.wall:.2f}x |", flush=True)
