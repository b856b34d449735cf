import os
import shutil
import subprocess
import sys

from apicrawler.store import facts
from apicrawler.store.sqlite import SqliteDatabase
from tests.support.reference import need
from torture.bad_disks import SYNCS, FailingWrites

COMMIT_AND_CRASH = """
import os, pathlib, sys
from apicrawler.store import facts
from apicrawler.store.sqlite import SqliteDatabase

database = SqliteDatabase(pathlib.Path(sys.argv[1]))
try:
    for value in ("committed", "refused"):
        with database.write() as db:
            facts.put(db, "value", value)
        print(flush=True)
        input()
except Exception as error:
    print(error.orig, flush=True)
os._exit(0)
"""


def test_a_commit_that_failed_does_not_come_back_after_a_crash(tmp_path):
    """By then the files may have been cut back to the lengths from before it."""
    need(shutil.which("cc"), "needs a C compiler")
    path, writes = tmp_path / "state.sqlite", FailingWrites(tmp_path, tmp_path, seed=1)
    command = [sys.executable, "-c", COMMIT_AND_CRASH, path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=os.environ | writes.environment, **pipes) as process:
        process.stdout.readline()
        writes.begin(SYNCS)
        assert process.communicate("\n")[0] == "disk I/O error\n"
    database = SqliteDatabase(path)
    with database.read() as db:
        assert facts.get(db, "value") == "committed"
    database.close()
