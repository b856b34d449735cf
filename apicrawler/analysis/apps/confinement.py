"""Starts Python under bubblewrap, where it sees its own libraries and nothing else."""

import os
import platform
import shutil
import site
import subprocess
import sys
import sysconfig
from pathlib import Path

from apicrawler.analysis.apps.syscalls import MACHINES, seccomp_filter
from apicrawler.home import Home

#: Where a confined app finds its own files, and its data file.
APP_FOLDER, DATA_FILE = "/sandbox/app", "/sandbox/data"

_PACKAGE = Path(__file__).resolve().parents[2]
_PYTHON = Path(sys.executable).resolve()
_FLAGS = ("-I", "-S", "-B", "-u", "-X", "utf8")
_SYSTEM = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/usr/share/zoneinfo", "/etc/ld.so.cache")
_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
# Without it, importing numpy starts threads.
_ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1"}

_seen_working: set[tuple[str, Home]] = set()


def import_path() -> list[str]:
    return [*map(str, _libraries()), str(_PACKAGE.parent)]


def why_not_confined(home: Home) -> str | None:
    """None if apps can be confined here."""
    if not (bwrap := shutil.which("bwrap")):
        return "bubblewrap is not installed (on Debian: apt install bubblewrap)"
    if platform.machine() not in MACHINES:
        return f"there is no system call filter for {platform.machine()}"
    if (bwrap, home) not in _seen_working:
        # An app's files are in the home, and under bubblewrap not even root gets into another user's private folder.
        with start_confined(home, ["-c", ""], {APP_FOLDER: home.root} if home.root.is_dir() else {}) as trial:
            complaint = trial.communicate()[1].decode(errors="replace").strip()
        if trial.returncode:
            return f"bubblewrap does not work here ({complaint})"
        _seen_working.add((bwrap, home))
    return None


def start_confined(home: Home, arguments: list[str], files: dict[str, Path]) -> subprocess.Popen[bytes]:
    """`files` says what else to show, by its path inside. The process dies with the thread that calls this."""
    reader, writer = os.pipe()
    try:
        with open(writer, "wb") as pipe:
            pipe.write(seccomp_filter(platform.machine()))
        bwrap = [shutil.which("bwrap") or "bwrap", *_ISOLATION, "--seccomp", str(reader), *_mounts(home, files)]
        return _start([*bwrap, "--chdir", APP_FOLDER if APP_FOLDER in files else "/"], arguments, Path("/"), (reader,))
    finally:
        os.close(reader)


def start_unconfined(arguments: list[str], folder: Path) -> subprocess.Popen[bytes]:
    return _start([], arguments, folder, ())


def _start(wrapper: list[str], arguments: list[str], folder: Path, passed: tuple[int, ...]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [*wrapper, str(_PYTHON), *_FLAGS, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        cwd=folder,
        env=_ENVIRONMENT,
        pass_fds=passed,
        start_new_session=True,
    )


def _libraries() -> list[Path]:
    """Not `sys.path`, which may hold the current folder, and so the home."""
    folders = [sysconfig.get_path("stdlib"), *(entry for entry in sys.path if entry.endswith("lib-dynload"))]
    folders += [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    return [Path(folder).resolve() for folder in [*folders, *site.getsitepackages()] if os.path.isdir(folder)]


def _mounts(home: Home, files: dict[str, Path]) -> list[str]:
    wanted = [*map(Path, _SYSTEM), Path(sys.base_prefix, "lib").resolve(), _PYTHON, _PACKAGE, *_libraries()]
    shown = {path for path in wanted if path.exists()}
    private = {path.resolve() for path in (home.root, home.config_file.parent, home.data, home.logs) if path.is_dir()}
    # A home inside a folder that is shown gets covered, under each name that it has there.
    covered = {
        path / folder.relative_to(path.resolve())
        for path in shown
        for folder in private
        if folder.is_relative_to(path.resolve())
    }
    options = ["--proc", "/proc", "--dev", "/dev"]
    for path in sorted(shown | covered):  # parents first, so libraries inside a covered home show again
        options += ["--tmpfs", str(path)] if path in covered else ["--ro-bind", str(path), str(path)]
    for inside, path in files.items():
        options += ["--ro-bind", str(path), inside]
    for writable in (*covered, "/proc", "/dev", "/"):
        options += ["--remount-ro", str(writable)]
    return options
