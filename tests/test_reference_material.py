"""Tests skip without the reference material, which is possible only in a test's own thread."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import reference


@pytest.fixture
def executor(tmp_path, monkeypatch):
    (tmp_path / "sample.json").touch()
    monkeypatch.setattr(reference, "REFERENCE", tmp_path)
    with ThreadPoolExecutor(1) as executor:
        yield executor


def test_first_load_in_another_thread_fails_although_the_file_exists(executor):
    with pytest.raises(RuntimeError, match="Load it in the test first"):
        executor.submit(reference.reference, "sample.json").result()


def test_another_thread_can_load_after_the_test_thread(executor):
    path = reference.reference("sample.json")
    assert executor.submit(reference.reference, "sample.json").result() == path
