"""The manual's commands run, and its links lead somewhere."""

import json
import os
import re
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt

from apicrawler.cli.commands import app
from tests.support.archive import BIN, Archive
from tests.support.daemons import write_config
from tests.support.reference import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
#: These made the environment that the tests run in.
INSTALLING = ("python3.14 -m venv ", "pip install ")
#: A daemon goes to the background, on a free port, as if it had a terminal of its own.
SHELL = """
set -euo pipefail
apicrawler() {
  case $1 in
    demo | serve)
      exec {daemon}< <(command apicrawler "$@" --port 0)
      read -r ready <&$daemon
      port=${ready##*:} ;;
    *) command apicrawler "$@" ;;
  esac
}
make() { command make --directory "$CHECKOUT" --dry-run "$@" | grep 'apicrawler serve' && apicrawler serve; }
curl() { command curl --fail --silent --show-error --noproxy '*' "${@/:8080/:$port}"; }
"""


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def code_in(page, language):
    return "".join(token.content for token in tokens_of(ROOT / page) if token.info == language)


@pytest.fixture
def follow(tmp_path, monkeypatch):
    """Types a page's commands into one shell, and gives what they printed."""
    monkeypatch.delenv("APICRAWLER_TOKEN")

    def follow(page, folder):
        lines = [line for line in code_in(page, "sh").splitlines() if not line.startswith(INSTALLING)]
        places = {"PATH": f"{BIN}:{os.environ['PATH']}", "HOME": tmp_path, "TMPDIR": tmp_path, "CHECKOUT": ROOT}
        with (tmp_path / "printed").open("w") as printed:
            shell = subprocess.Popen(
                ["bash", "-c", SHELL + "\n".join(lines)],
                cwd=folder,
                env=os.environ | places,
                stdout=printed,
                stderr=printed,
                start_new_session=True,
            )
        try:
            status = shell.wait(150)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        assert status == 0, (tmp_path / "printed").read_text()
        return (tmp_path / "printed").read_text()

    return follow


def test_the_readmes_commands_run(follow, home, world, mastodon):
    world.fill(30, "opendata")
    write_config(home, platforms={"mastodon": mastodon})
    assert "finished: 30 items" in follow("README.md", home)
    [described] = home.glob("data/crawls/default/opendata-*/crawl.json")
    assert json.loads(described.read_text())["stop_reason"] == "ordered"


@pytest.mark.slow
def test_the_tutorial_ends_with_a_dataset_and_a_deposit(follow, tmp_path):
    printed = follow("docs/tutorial.md", tmp_path)
    assert "shortage-before stopped at max_items" in printed
    assert "shortage-before finished" in printed
    folder = tmp_path / "practice/data/crawls/shortage"
    crawls = [json.loads(path.read_text()) | {"folder": path.parent} for path in folder.glob("*/crawl.json")]
    posts = {crawl["id"]: len(Archive(crawl).check().posts) for crawl in crawls}
    assert len(posts) == 4
    assert posts["shortage-before"] > 100
    assert (tmp_path / "shortage.csv").read_text().count('\n"post",') >= posts["shortage-before"]
    with zipfile.ZipFile(tmp_path / "shortage.wacz") as deposit:
        assert sum(name.endswith(".warc.gz") for name in deposit.namelist()) == len(list(folder.rglob("*.warc.gz")))
    assert (tmp_path / "archive" / "config" / "apicrawler.toml").exists()


def test_the_clients_first_example_runs(api, world, home):
    world.fill(30, "opendata")
    printed = subprocess.check_output([sys.executable, "-c", code_in("docs/client.md", "python")], cwd=home, text=True)
    assert (printed.splitlines()[0], printed.count("\n")) == ("ended []", 31)
    assert list(home.glob("opendata-files/*.warc.gz"))


def test_every_command_is_in_the_manual():
    names = [command.name or command.callback.__name__ for command in app.registered_commands]
    page = (ROOT / "docs" / "command.md").read_text()
    assert [name for name in names if f"`apicrawler {name}" not in page] == []


def links_in(page):
    parts = [part for token in tokens_of(page) for part in token.children or ()]
    links = [part.attrs.get("href") or part.attrs["src"] for part in parts if part.type in ("link_open", "image")]
    return [unquote(link) for link in links if not re.match(r"[a-z]+:", link)]


def anchors_in(page):
    """As GitHub makes them."""
    tokens = tokens_of(page)
    headings = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def target_of(page, link):
    path = link.partition("#")[0]
    return (page.parent / path).resolve() if path else page


def test_every_link_leads_somewhere():
    anchors, broken = {page: anchors_in(page) for page in PAGES}, []
    for page in PAGES:
        for link in links_in(page):
            target, anchor = target_of(page, link), link.partition("#")[2]
            if not target.exists() or (anchor and anchor not in anchors.get(target, ())):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []


def test_every_page_is_linked_to():
    linked = {target for page in PAGES for link in links_in(page) if (target := target_of(page, link)) != page}
    assert [page for page in PAGES if page.parent != ROOT and page not in linked] == []
