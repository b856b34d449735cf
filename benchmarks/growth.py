"""The same work at two sizes, to show what grows faster than its input."""

from collections.abc import Sequence

from benchmarks.timing import Cost, chosen_peers

FACTOR = 10


def sizes(small: int, scale: float) -> tuple[int, int]:
    count = max(int(small * scale), 1)
    return count, count * FACTOR


def is_chosen(name: str) -> bool:
    return not chosen_peers or any(word in name.lower() for word in chosen_peers)


def print_head(title: str, counts: Sequence[int]) -> None:
    print(f"\n{title}: {counts[0]:,}, then {counts[1]:,}\n")
    print("| | wall s | CPU s | CPU µs for each further item | memory MB |\n|---|--:|--:|--:|--:|")


def print_row(name: str, counts: Sequence[int], costs: Sequence[Cost]) -> None:
    """The difference between the two sizes leaves out the cost of starting."""
    small, large = costs
    each = (large.cpu - small.cpu) / (counts[1] - counts[0]) * 1e6
    times = f"{small.wall:.2f}, {large.wall:.2f} | {small.cpu:.2f}, {large.cpu:.2f}"
    print(f"| {name} | {times} | {each:,.0f} | {small.megabytes:.0f}, {large.megabytes:.0f} |", flush=True)
