"""The optional libraries, and the command that installs them."""

import shlex
import sys

#: The extras of pyproject.toml that a user can need.
EXTRA_REQUIREMENTS = {
    "cluster": ["celery[redis]>=5.7", "psycopg[binary]>=3.3"],
    "parquet": ["pyarrow>=27.0"],
    "text": ["trafilatura>=2.4"],
}


def format_install_command(extra: str) -> str:
    """Return a shell command that installs the libraries of `extra` into the running interpreter's environment.

    It names the libraries, because pip would look up this project's own name in its index, where anyone can publish it.
    """
    return shlex.join([sys.executable, "-m", "pip", "install", *EXTRA_REQUIREMENTS[extra]])
