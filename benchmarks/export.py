"""A CSV file of X posts, from our WARCs and from twarc's JSON Lines of the same pages."""

import csv
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks.api_harvest import PAGES, RULES, harvest, write_pages
from benchmarks.nginx import serving
from benchmarks.ours import COMMAND, by_command
from benchmarks.timing import Cost, clean_environment, compare, expect, timed


def _export(command: list[str | Path], posts: int, folder: Path) -> Cost:
    cost = timed([*command, "posts.csv"], folder)
    with (folder / "posts.csv").open(encoding="utf-8-sig", newline="") as file:
        expect("posts", len({row["id"] for row in csv.DictReader(file)}), posts)
    return cost


def run(scratch: Path, runs: int, scale: float) -> None:
    if not find_spec("twarc_csv"):
        raise SystemExit("this benchmark needs twarc-csv, which the bench extra has")
    pages, home, raw = max(int(PAGES * scale), 1), scratch / "home", scratch / "pages.jsonl"
    write_pages(scratch, pages)
    home.mkdir()
    with serving(scratch, RULES) as url:
        harvest(by_command, url, pages, home)
        twarc = Path(__file__).parent / "peers/twarc_raw.py"
        subprocess.run([sys.executable, twarc, url, raw], env=clean_environment(), check=True)
    commands: dict[str, list[str | Path]] = {
        "`apicrawler export`": [*COMMAND, "export", "--home", home, "--campaign", "default", "--format", "csv", "-o"],
        "twarc-csv": [sys.executable, "-c", "from twarc_csv import csv; csv()", "--hide-progress", raw],
    }
    contenders = {name: partial(_export, command, pages * 100) for name, command in commands.items()}
    compare(f"CSV of {pages * 100:,} X posts", pages * 100, contenders, scratch, runs)
