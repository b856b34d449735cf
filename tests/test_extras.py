"""The hint that installs an optional library."""

import re
import shlex
import sys
import tomllib

import pytest

from apicrawler.analysis.apps import builtin
from apicrawler.archive.export import exporting
from apicrawler.errors import Error
from apicrawler.extras import EXTRA_REQUIREMENTS, format_install_command
from apicrawler.store import opening
from tests.support.reference import ROOT


@pytest.mark.parametrize("extra", EXTRA_REQUIREMENTS)
def test_command_installs_declared_requirements_into_running_interpreter(extra, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/opt/my env/bin/python")
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][extra]
    assert shlex.split(format_install_command(extra)) == [sys.executable, "-m", "pip", "install", *requirements]


@pytest.mark.parametrize(
    ("extra", "module", "use_extra"),
    [
        ("cluster", opening, opening.require_cluster_extra),
        ("text", builtin, lambda: builtin.check("text", None)),
        ("parquet", exporting, lambda: exporting.Export(None, None, None, exporting.Wanted("parquet"))),
    ],
)
def test_missing_library_error_has_install_command(extra, module, use_extra, monkeypatch):
    monkeypatch.setattr(module, "find_spec", lambda name: None)
    with pytest.raises((Error, ValueError), match=re.escape(format_install_command(extra))):
        use_extra()


def test_no_message_or_page_installs_project_by_name():
    paths = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("apicrawler/**/*.py")]
    assert [path for path in paths if re.search(r"install [\"'`]?apicrawler", path.read_text())] == []
