"""The platforms' recordings and specifications. They are other people's, so they are kept outside the project."""

import json
import os
import threading
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
REFERENCE = Path(os.environ.get("CRAWLER_REFERENCE_DIR") or ROOT.parent / "shared")


def need(present, reason):
    """Skips the test, except in CI, where everything must run."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


#: The tests that have asked for reference material in their own thread.
_checked_tests = set()


def _check_test_thread(path):
    """Fail if the running test first asks for `path` in another thread, where pytest cannot see a skip.

    It fails with the material present too, so that the author of such a test notices.
    """
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" ")[0]  # without the phase, such as "(setup)"
    if threading.current_thread() is threading.main_thread():
        _checked_tests.add(test)
    elif test not in _checked_tests:
        raise RuntimeError(f"{path} was loaded in a server's thread, where a skip is lost. Load it in the test first.")


def reference(path):
    _check_test_thread(path)
    need((REFERENCE / path).exists(), f"needs {path} in {REFERENCE} (set CRAWLER_REFERENCE_DIR)")
    return REFERENCE / path


def recording(platform, name):
    return reference(f"platforms/{platform}/samples/{name}.json").read_bytes()


def recorded_json(platform, name):
    return json.loads(recording(platform, name))


def specification(platform, name):
    return json.loads(reference(f"platforms/{platform}/spec/{name}.json").read_bytes())
