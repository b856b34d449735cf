"""Runs the trials. Each is a module here with `run(folder, seed, short)`, which says in a line what it did and saw."""

import argparse
import importlib
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

TRIALS = [
    "kills",
    "uncut",
    "disk",
    "servers",
    "clients",
    "clock",
    "fortnight",
    "replies",
    "parsers",
    "limits",
]


def passes(name: str, seed: int, short: bool) -> bool:
    folder, began = Path(tempfile.mkdtemp(prefix=f"apicrawler-torture-{name}-")), time.monotonic()
    try:
        result = importlib.import_module(f"torture.{name}").run(folder, seed, short)
    except Exception:
        traceback.print_exc()
        print(f"FAILED  {name} with --seed {seed}. Its files are kept in {folder}", flush=True)
        return False
    print(f"passed  {name} ({time.monotonic() - began:.0f} s): {result}", flush=True)
    shutil.rmtree(folder)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m torture", description="Tests the promises under faults.")
    parser.add_argument("names", nargs="*", metavar="TRIAL", help=f"by default all of: {', '.join(TRIALS)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="a few faults of each kind, as in CI")
    given = parser.parse_args()
    if unknown := [name for name in given.names if name not in TRIALS]:
        parser.error(f"no trial is called {unknown[0]}; there are {', '.join(TRIALS)}")
    if not __debug__:
        parser.error("the trials judge with assert, which -O and PYTHONOPTIMIZE turn off")
    results = [passes(name, given.seed, given.short) for name in given.names or TRIALS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
