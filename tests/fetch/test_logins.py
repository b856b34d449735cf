import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from apicrawler.errors import Retry
from apicrawler.fetch import logins
from apicrawler.fetch.calls import Line
from apicrawler.fetch.logins import Login


@pytest.mark.parametrize("moves_before_freezing", [0, 1], ids=["before its check", "after its check"])
def test_a_login_that_was_passed_over_cannot_save(tmp_path, monkeypatch, moves_before_freezing):
    monkeypatch.setattr(logins, "_SPARE_SECONDS", 0)
    login, tokens = Login(tmp_path, SimpleNamespace(timeout=0), None, Line()), tmp_path / "tokens.json"
    replace, moves = Path.replace, []

    def take_over():
        with login.alone("account") as save:
            save(tokens, b"newer")

    def freeze_and_replace(draft, target):
        moves.append(draft)
        if len(moves) == moves_before_freezing + 1:
            successor = threading.Thread(target=take_over)
            successor.start()
            successor.join()
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", freeze_and_replace)
    with login.alone("account") as save, pytest.raises(Retry, match="took over"):
        save(tokens, b"older")
    assert tokens.read_bytes() == b"newer"
    assert not list(tmp_path.glob("*.draft"))
