"""The `apicrawler` command. Each subcommand imports what it needs when it runs, so that the rest start quickly."""

import io
import os
import sys

from apicrawler.errors import Error
from apicrawler.interpreter import tune_interpreter

BAD_CALL = 2


def _configure_encoding() -> None:
    """Restart in UTF-8 mode if the locale is ASCII, and escape the characters that stdout cannot encode.

    The encoding of arguments and file names is fixed when the interpreter starts. Child processes inherit the mode.
    """
    if sys.getfilesystemencoding() == "ascii":
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(errors="backslashreplace")


def main() -> None:
    _configure_encoding()
    tune_interpreter()  # early, since collecting garbage is a fifth of the time of our imports
    from apicrawler.cli.commands import app

    try:
        app(prog_name="apicrawler")
    except Error as error:
        from apicrawler.logs import printable  # a message may quote a platform, a store or a daemon

        fields = error.details.get("fields", {})
        lines = [f"{name}: {problem}" for name, problem in fields.items()] or [str(error)]
        text = "\n".join(f"error: {line}" for line in lines)
        print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr)
        sys.exit(BAD_CALL if error.status < 500 else 1)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
    except Exception as error:
        from apicrawler.store.database import as_outage

        if not (outage := as_outage(error)):
            raise
        print(f"error: {outage}", file=sys.stderr)
        sys.exit(1)
