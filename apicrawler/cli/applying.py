"""`apicrawler apply`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from apicrawler.cli.options import AsJson, HomeOption, UrlOption
from apicrawler.home import Home


def apply(
    file: Annotated[Path, Argument(help="A TOML or JSON file that describes the campaign.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would change and cost, and change nothing.")] = False,
    stop_missing: Annotated[
        bool, Option("--stop-missing", help="Stop the campaign's crawls that the file does not have.")
    ] = False,
    as_json: AsJson = False,
    home: HomeOption = None,
    url: UrlOption = None,
) -> None:
    """Make a campaign on the daemon agree with its file. It is safe to run again."""
    from apicrawler.cli.connection import connect
    from apicrawler.logs import printable
    from apicrawler.validation import read_document

    document = read_document(file)
    with connect(Home.find(home), url) as client:
        # Patient, since a long seed list takes its time.
        report = client.call("POST", "/campaigns", document, patient=True, dry_run=dry_run, stop_missing=stop_missing)
    if as_json:
        print(json.dumps(report, indent=2))
    else:
        print(*map(printable, _lines(report)), sep="\n")


def _lines(report: dict[str, Any]) -> list[str]:
    crawls = report["crawls"]
    words = [crawl["action"].replace("_", " ") for crawl in crawls]
    width = max(len(crawl["id"]) for crawl in crawls)
    lines = [f"{word:11}  {c['id']:{width}}  {_remark(c)}".rstrip() for word, c in zip(words, crawls, strict=True)]
    counts = ", ".join(f"{count} {word}" for word, count in Counter(words).items())
    return [*lines, f"Campaign {report['id']}: {counts}.{' Dry run: nothing was done.' if report['dry_run'] else ''}"]


def _remark(crawl: dict[str, Any]) -> str:
    action, is_running = crawl["action"], crawl["status"] == "running"
    if action == "created":
        cost = crawl["max_cost"]
        amount, unit = cost["amount"], cost["unit"]
        if amount is None:
            remark = f"no bound on its {unit}"
        else:
            remark = f"at most {amount:,g} {unit}" if amount else "costs nothing"
        return ". ".join(filter(None, [remark, cost.get("max_items_notice")]))
    if action == "deleted":
        return "was deleted, and is not made again; rename its table to collect it anew"
    if action == "not_in_file":
        return "still running; --stop-missing stops it" if is_running else ""
    remarks = [f"{name} {change['old']} -> {change['new']}" for name, change in crawl["changes"].items()]
    if crawl["stop_reason"]:
        advice = "; `apicrawler resume` carries it on" if remarks else ""
        remarks.append(f"stays stopped ({crawl['stop_reason']}){advice}")
    return ", ".join(remarks)
