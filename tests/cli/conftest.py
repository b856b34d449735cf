import sys

import pytest

from apicrawler.cli import main


@pytest.fixture
def call(home, monkeypatch, capsys):
    """Runs the command in this process. Gives its status, output and errors."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["apicrawler", *arguments, "--home", str(home)])
        with pytest.raises(SystemExit) as raised:
            main()
        return raised.value.code, *capsys.readouterr()

    return call
