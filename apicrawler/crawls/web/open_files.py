"""The process's limit on open files."""

import resource
from contextlib import suppress

_OPEN_FILES = 65_536


def allow_open_files() -> None:
    """Two busy slices exceed the usual 1,024, and their hosts would then seem unreachable."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError):  # a kernel may allow less than the hard limit says
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
