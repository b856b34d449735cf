import argparse
import compileall
import tempfile
from pathlib import Path

from benchmarks import (
    analysis,
    api_harvest,
    cluster_costs,
    cluster_scaling,
    export,
    features,
    listings,
    many_hosts,
    platforms,
    timing,
    triple_store,
    website,
)

BENCHMARKS = {
    "api": api_harvest.run,
    "web": website.run,
    "hosts": many_hosts.run,
    "listings": listings.run,
    "analysis": analysis.run,
    "triples": triple_store.run,
    "export": export.run,
    "platforms": platforms.run,
    "features": features.run,
    "scaling": cluster_scaling.run,
    "sizing": cluster_costs.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default all")
    parser.add_argument("--runs", type=int, default=3, help="the median of so many is printed")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the size of the work")
    parser.add_argument(
        "--only", metavar="WORDS", help="only these peers (wget,scrapy; or none), platforms or features"
    )
    arguments = parser.parse_args()
    if arguments.only:
        timing.chosen_peers += arguments.only.lower().split(",")
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"unknown benchmark {unknown.pop()}")
    # As pip does when it installs, and did for the peers.
    compileall.compile_dir(Path(__file__).parents[1] / "apicrawler", quiet=1)
    for name in arguments.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="apicrawler-bench-") as folder:
            BENCHMARKS[name](Path(folder), arguments.runs, arguments.scale)


main()
