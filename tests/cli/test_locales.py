"""Commands take and print non-ASCII text whatever the locale is."""

import os
import subprocess
import sys

import pytest

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def run_command(home, environment, *arguments):
    command = [sys.executable, "-m", "apicrawler", *arguments, "--home", home]
    result = subprocess.run(command, env=os.environ | environment, capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_an_ascii_locale_uses_utf8_for_arguments_and_output(api, home, twitter):
    run_command(home, ASCII_LOCALE, "crawl", "twitter", "search", "hélium", "--id", "café")
    assert api.show("café")["parameters"] == ["hélium"]
    assert "café".encode() in run_command(home, ASCII_LOCALE, "list")


@pytest.mark.parametrize(("encoding", "expected"), [("ascii", rb"caf\xe9\u732b"), ("latin-1", b"caf\xe9\\u732b")])
def test_characters_outside_the_output_encoding_are_escaped(api, home, encoding, expected):
    api.run("twitter", "search", "helium", id="café猫")
    assert expected in run_command(home, {"PYTHONIOENCODING": encoding}, "list")
