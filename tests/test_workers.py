import os

import pytest

from apicrawler import workers
from apicrawler.workers import Worker
from tests.support.daemons import eventually


def test_work_moves_to_a_process_and_survives_whatever_that_cannot_do(monkeypatch):
    monkeypatch.setattr(workers, "_WORTH_A_PROCESS", 0)
    worker = Worker("tests.support.whereabouts:where")
    try:
        child = eventually(lambda: (pid := worker("a")[0]) != os.getpid() and pid)
        assert worker("\ud800") == (os.getpid(), "\ud800")
        with pytest.raises(ValueError, match="raise"):
            worker("raise")
        assert worker("b") == (child, "b")
        os.kill(child, 9)
        assert worker("c")[1] == "c"
        eventually(lambda: worker("d")[0] not in (child, os.getpid()))
    finally:
        worker.close()
