"""What can be done with an archive, at two sizes: by the command, and through a daemon. Each is timed once."""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from apicrawler.archive.export.formats import MEDIA_TYPES
from apicrawler.client import Client
from benchmarks import api_harvest, website
from benchmarks.growth import is_chosen, print_head, print_row, sizes
from benchmarks.nginx import serving
from benchmarks.ours import COMMAND, Daemon, by_command, count_lines, daemon
from benchmarks.timing import Cost, expect, timed

X_PAGES, WEB_PAGES = 10, 100
_PARQUET_ROWS = "import sys, pyarrow.parquet as parquet; print(parquet.read_metadata(sys.argv[1]).num_rows)"


class Archive(NamedTuple):
    """A home with one finished crawl."""

    home: Path
    crawl: dict[str, Any]
    #: The address of one item in it.
    one: str

    @property
    def id(self) -> str:
        return str(self.crawl["id"])

    @property
    def folder(self) -> Path:
        return Path(self.crawl["folder"])

    def total(self, name: str = "items") -> int:
        return int(self.crawl["statistics"][f"total_{name}"])

    def command(self, *words: str | Path) -> tuple[Cost, str]:
        return timed([*COMMAND, *words], self.home), (self.home / "stdout").read_text()


def _posts(home: Path, pages: int) -> Archive:
    api_harvest.write_pages(home, pages)
    with serving(home, api_harvest.RULES) as url:
        api_harvest.harvest(by_command, url, pages, home)
    with (home / "twarc.jsonl").open("wb") as lines:
        lines.writelines(path.read_bytes() + b"\n" for path in home.glob("page*.json"))
    post = json.loads((home / "page.json").read_bytes())["data"][0]
    return Archive(home, json.loads((home / "stdout").read_text())[0], f"https://x.com/i/status/{post['id']}")


def _pages(home: Path, pages: int) -> Archive:
    website.write_site(home, pages)
    with serving(home, "default_type text/html;") as url:
        seed = f"{url}/plain/0.html"
        website.crawl(by_command, [seed], {"interval": 0, "connections_per_host": website.CONNECTIONS}, pages, home)
    return Archive(home, json.loads((home / "stdout").read_text())[0], seed)


def _occurrences(path: Path, *wanted: bytes) -> int:
    with path.open("rb") as lines:
        return sum(line.count(one) for line in lines for one in wanted)


def _in_zip(path: Path, ending: str, wanted: bytes) -> int:
    count, tail = 0, b""
    with zipfile.ZipFile(path) as packed:
        (name,) = (name for name in packed.namelist() if name.endswith(ending))
        with packed.open(name) as member:
            while piece := member.read(2**20):
                count += (tail + piece).count(wanted)
                tail = piece[len(piece) - len(wanted) + 1 :]
    return count


def _csv_rows(path: Path) -> int:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return sum(1 for _ in csv.DictReader(file))


def _gexf_posts(path: Path) -> int:
    with path.open() as lines:
        return sum(int(line.partition('for="posts" value="')[2].partition('"')[0] or 0) for line in lines)


_ITEMS_IN: dict[str, Callable[[Path], int]] = {
    "jsonl": lambda path: _occurrences(path, b"\n"),
    "ids": lambda path: _occurrences(path, b"\n"),
    "csv": _csv_rows,
    "xlsx": lambda path: _in_zip(path, "sheet1.xml", b"<row>") - 1,
    # In another process, since pyarrow is large and only this needs it.
    "parquet": lambda path: int(subprocess.check_output([sys.executable, "-c", _PARQUET_ROWS, path])),
    "turtle": lambda path: _occurrences(path, b"<http://rdfs.org/sioc/ns#Post>", b"<http://schema.org/WebPage>"),
    "gexf": _gexf_posts,
}


def _expect_dataset(archive: Archive, form: str) -> None:
    path = archive.home / f"dataset.{form}"
    if form == "wacz":
        replies = archive.total() if archive.crawl["platform"] == "web" else archive.total("responses")
        expect("pages in the package", _in_zip(path, "pages.jsonl", b"\n") - 1, replies)
    else:
        expect(f"items in the {form} file", _ITEMS_IN[form](path), archive.total())
    path.unlink()


def _expect_results(archive: Archive, folder: Path, kind: str) -> None:
    rows = sum(_in_zip(path, ".csv", b"\n") for path in folder.glob(f"*-{kind}-*.zip"))
    expect(f"{kind} rows", rows, archive.total())


def _expect_rebuilt(archive: Archive, reports: list[Any]) -> None:
    for name in ("items", "outlinks"):
        expect(f"rebuilt {name}", reports[0]["after"][f"total_{name}"], archive.total(name))


def _expect_verified(archive: Archive, report: dict[str, Any]) -> None:
    least = sum(path.stat().st_size for path in archive.folder.glob("*.gz"))
    expect("sound bytes", min(report["bytes"], least) * report["ok"], least)


def _verify(archive: Archive) -> Cost:
    cost, said = archive.command("verify", "--json")
    _expect_verified(archive, json.loads(said))
    return cost


def _export(form: str, options: list[str], archive: Archive) -> Cost:
    cost, _ = archive.command("export", "--crawl", archive.id, "--format", form, "-o", f"dataset.{form}", *options)
    _expect_dataset(archive, form)
    return cost


def _rebuild(archive: Archive) -> Cost:
    cost, said = archive.command("rebuild", "--crawl", archive.id, "--json")
    _expect_rebuilt(archive, json.loads(said))
    return cost


def _import(twarc: bool, archive: Archive) -> Cost:
    (other := archive.home / "other").mkdir()
    cost, _ = archive.command("import", "twarc.jsonl" if twarc else archive.folder, "--home", other)
    kind = b"<http://schema.org/WebPage>" if archive.crawl["platform"] == "web" else b"<http://rdfs.org/sioc/ns#Post>"
    expect("imported items", count_lines(other, "data/crawls/*/*/*.nq.gz", kind), archive.total())
    shutil.rmtree(other)
    return cost


def _analyze(archive: Archive) -> Cost:
    cost, said = archive.command("analyze", archive.id, "-k", "kpop", "-k", "the")
    _expect_results(archive, Path(said.splitlines()[-1]).parent, "analyzed")
    return cost


def _results(archive: Archive) -> Cost:
    cost, _ = archive.command("results", archive.id, "--to", "results")
    _expect_results(archive, archive.home / "results", "crawled")
    return cost


def _deliver(archive: Archive) -> Cost:
    cost, said = archive.command("deliver")
    expect("stores that are up to date", said.count("up to date"), 1)
    return cost


def _forget(archive: Archive) -> Cost:
    cost, _ = archive.command("forget", archive.one, "--yes")
    expect("redacted records", count_lines(archive.folder, "*.warc.gz", b": takedown\r\n"), 1)
    return cost


def _get_export(form: str, archive: Archive, running: Daemon) -> Callable[[], None]:
    (archive.home / f"dataset.{form}").write_bytes(running.call(f"/crawl/{archive.id}/export", format=form).content)
    return partial(_expect_dataset, archive, form)


def _get_verify(archive: Archive, running: Daemon) -> Callable[[], None]:
    return partial(_expect_verified, archive, running.call(f"/crawl/{archive.id}/verify").json())


def _client_items(archive: Archive, _: Daemon) -> Callable[[], None]:
    with Client.find(archive.home) as client:
        return partial(expect, "items", sum(1 for _ in client.items(archive.id)), archive.total())


def _client_download(archive: Archive, _: Daemon) -> Callable[[], None]:
    with Client.find(archive.home) as client:
        got = sum(
            path.stat().st_size for path in client.download(archive.id, archive.home / "files") if path.suffix == ".gz"
        )
    return partial(expect, "bytes", got, sum(path.stat().st_size for path in archive.folder.glob("*.gz")))


def _post_analysis(archive: Archive, running: Daemon) -> Callable[[], None]:
    analysis = running.call(f"/crawl/{archive.id}/analyses", {"method": "keywords", "items": ["kpop", "the"]}).json()
    while analysis["status"] == "running":
        time.sleep(0.05)
        analysis = running.call(f"/crawl/{archive.id}/analyses/{analysis['id']}").json()
    return partial(_expect_results, archive, archive.folder / f"analyses/{analysis['id']}", "analyzed")


def _client_preview(archive: Archive, _: Daemon) -> Callable[[], None]:
    with Client.find(archive.home) as client:
        return partial(expect, "records", sum(one["records"] for one in client.forget([archive.one])["crawls"]), 1)


def _post_rebuild(archive: Archive, running: Daemon) -> Callable[[], None]:
    return partial(_expect_rebuilt, archive, running.call(f"/crawl/{archive.id}/rebuild", {}).json())


#: Each does its work, and gives the check of it.
_CALLS: dict[str, Callable[[Archive, Daemon], Callable[[], None]]] = {
    "`GET /crawl/ID/verify`": _get_verify,
    "`GET /crawl/ID/export`, jsonl": partial(_get_export, "jsonl"),
    "`Client.items`": _client_items,
    "`Client.download`": _client_download,
    "`POST /crawl/ID/analyses`": _post_analysis,
    "`Client.forget`, a preview": _client_preview,
    "`POST /crawl/ID/rebuild`": _post_rebuild,  # last, since the triple store then fills again
}


def _commands(is_web: bool) -> dict[str, Callable[[Archive], Cost]]:
    forms = [form for form in MEDIA_TYPES if not (is_web and form == "gexf")]
    own = {"`results`": _results} if is_web else {"`import`, twarc's JSONL": partial(_import, True)}
    return {
        "`verify`": _verify,
        **{f"`export`, {form}": partial(_export, form, []) for form in forms},
        "`export`, csv, pseudonymized": partial(_export, "csv", ["--pseudonymize"]),
        "`rebuild`": _rebuild,
        "`import`, a folder": partial(_import, False),
        **own,
        "`analyze`": _analyze,
        "`deliver`": _deliver,
    }


def _daemon_cost(running: Daemon) -> Cost:
    """So far, without its worker processes. It reads /proc, so Linux only."""
    process = Path(f"/proc/{running.process.pid}")
    ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
    peak = int((process / "status").read_text().partition("VmHWM:")[2].split()[0])
    return Cost(time.monotonic(), ticks / os.sysconf("SC_CLK_TCK"), peak / 1024)


def _call(name: str, archive: Archive, running: Daemon) -> Cost:
    before = _daemon_cost(running)
    check = _CALLS[name](archive, running)
    after = _daemon_cost(running)
    check()
    return Cost(after.wall - before.wall, after.cpu - before.cpu, after.megabytes)


@contextmanager
def _quiet_daemon(archive: Archive) -> Iterator[Daemon]:
    archive.command("deliver")
    with daemon(archive.home) as running:
        yield running


def _measure(title: str, archives: list[Archive]) -> None:
    counts, commands = [archive.total() for archive in archives], _commands(archives[0].crawl["platform"] == "web")
    print_head(title, counts)
    for name in filter(is_chosen, commands):
        print_row(name, counts, list(map(commands[name], archives)))
    if calls := list(filter(is_chosen, _CALLS)):
        with ExitStack() as stack:
            daemons = [stack.enter_context(_quiet_daemon(archive)) for archive in archives]
            for name in calls:
                print_row(name, counts, list(map(partial(_call, name), archives, daemons, strict=True)))
    if is_chosen(name := "`forget --yes`, one item"):
        print_row(name, counts, list(map(_forget, archives)))


def run(scratch: Path, _: int, scale: float) -> None:
    for title, make, small in (("X posts", _posts, X_PAGES), ("Web pages", _pages, WEB_PAGES)):
        archives = []
        for count in sizes(small, scale):
            (home := scratch / f"{make.__name__}-{count}").mkdir()
            archives.append(make(home, count))
        _measure(f"{title} in an archive", archives)
