"""The home folder, its token and its locks."""

import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apicrawler.errors import Error
from apicrawler.home import Home, path_segment, write_atomically
from apicrawler.locks import DAEMON, ProcessLock


def test_the_option_comes_before_the_variable_and_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Home.find(None).root == tmp_path
    monkeypatch.setenv("APICRAWLER_HOME", "variable")
    assert Home.find(None).root == tmp_path / "variable"
    assert Home.find(tmp_path / "option").root == tmp_path / "option"


def test_the_configuration_file_is_not_a_home(home):
    with pytest.raises(Error, match="is a file"):
        Home.find(Home(home).config_file)


def test_all_who_are_first_get_the_same_private_token(home, monkeypatch):
    monkeypatch.delenv("APICRAWLER_TOKEN")
    with ThreadPoolExecutor(8) as pool:
        tokens = set(pool.map(Home.token, [Home(home)] * 8))
    path = home / "data" / "token"
    assert tokens == {path.read_text().strip()}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_token_from_the_environment_is_not_stored(home, monkeypatch):
    monkeypatch.setenv("APICRAWLER_TOKEN", "mine\n")
    assert (Home(home).token(), Home(home).data.exists()) == ("mine", False)


def test_the_draft_of_a_killed_write_is_gone_after_the_next(tmp_path):
    dying = "import os, sys, pathlib, apicrawler.home as home; os.fsync = lambda _: os._exit(9); "
    dying += "home.write_atomically(pathlib.Path(sys.argv[1]), b'a long text that was never put in place')"
    path = tmp_path / "crawl.json"
    assert subprocess.run([sys.executable, "-c", dying, path]).returncode == 9
    assert (len(list(tmp_path.iterdir())), path.exists()) == (1, False)
    write_atomically(path, b"short")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"short")


def test_writers_of_one_file_do_not_mix_their_drafts(tmp_path):
    path, contents = tmp_path / "file", [bytes([number]) * (1000 + number) for number in range(100)]
    with ThreadPoolExecutor(8) as pool:
        seen = set(pool.map(lambda content: write_atomically(path, content) or path.read_bytes(), contents))
    assert seen <= set(contents)
    assert list(tmp_path.iterdir()) == [path]


@given(st.text(min_size=1), st.text(min_size=1), st.sampled_from(["", "../" * 40]))
def test_each_id_is_one_folder_name_of_its_own(one, other, prefix):
    segment = path_segment(prefix + one)
    assert not {"/", ".", "\0"} & set(segment)
    assert 0 < len(segment.encode()) < 100
    assert (segment == path_segment(prefix + other)) == (one == other)


def test_a_lock_has_one_holder(home):
    first, second = ProcessLock(Home(home), DAEMON), ProcessLock(Home(home), DAEMON)
    assert first.acquire()
    assert second.is_held_elsewhere()
    first.release()
    assert not second.is_held_elsewhere()
