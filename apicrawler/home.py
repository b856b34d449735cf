"""Where things are in a home folder."""

import fcntl
import hashlib
import itertools
import os
import pwd
import secrets
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from apicrawler.errors import Error

_LONGEST_NAME = 80
#: Of the directories in data/ to which `apicrawler recover` moves a damaged database.
DAMAGED_DATABASE_PREFIX = "damaged-database-"


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def find(cls, given: Path | None) -> Home:
        root = Path(given or os.environ.get("APICRAWLER_HOME") or ".").expanduser().resolve()
        if root.is_file():
            raise Error(f"{root} is a file; a home is the folder that holds config/, data/ and logs/")
        return cls(root)

    @property
    def config_file(self) -> Path:
        return self.root / "config" / "apicrawler.toml"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def database(self) -> Path:
        return self.data / "state.sqlite"

    @property
    def cluster_id(self) -> Path:
        """In place of `database`, where the state is in PostgreSQL. That holds the same id."""
        return self.data / "cluster-id"

    def read_cluster_id(self) -> str | None:
        return self.cluster_id.read_text().strip() if self.cluster_id.exists() else None

    def has_state(self) -> bool:
        return self.database.exists() or self.cluster_id.exists()

    def find_other_owner(self) -> str | None:
        """Return the name or `#uid` of the home's owner if this process runs as root and the owner is not root."""
        existing_paths = [path for path in (self.data, self.root) if os.path.exists(path)]
        if os.geteuid() != 0 or not existing_paths or (uid := existing_paths[0].stat().st_uid) == 0:
            return None
        try:
            return pwd.getpwuid(uid).pw_name
        except KeyError:
            return f"#{uid}"

    def is_read_only(self) -> bool:
        """Return whether this process cannot write to `data`, or is root in a home that another user owns."""
        return bool(self.find_other_owner()) or any(
            os.path.exists(path) and not os.access(path, os.W_OK, effective_ids=True)
            for path in (self.data, self.database)
        )

    def build_read_only_error(self) -> Error:
        if owner := self.find_other_owner():
            message = (
                f"{self.root} belongs to the user {owner}, who could not use files that root writes there. "
                f"Run the command as that user: sudo -u {shlex.quote(owner)} apicrawler ..."
            )
        else:
            message = f"{self.data} is read-only for this user, and the command needs to write to it"
        return Error(message, code="read_only_home")

    def require_writable(self) -> None:
        if self.is_read_only():
            raise self.build_read_only_error()

    @property
    def crawls(self) -> Path:
        return self.data / "crawls"

    @property
    def apps(self) -> Path:
        """Uploaded code, unpacked, by its SHA-256."""
        return self.data / "apps"

    @property
    def sessions(self) -> Path:
        """Tokens that a login gave."""
        return self.data / "sessions"

    @property
    def spool(self) -> Path:
        """For large downloads, in files that have no name and so vanish with their process."""
        return self.data

    @property
    def run(self) -> Path:
        """What belongs to live processes: their locks, and the daemon's address."""
        return self.data / "run"

    @property
    def daemon_address(self) -> Path:
        return self.run / "daemon.json"

    def token(self) -> str:
        """The API token: from the environment, or else made on first use and kept."""
        if given := os.environ.get("APICRAWLER_TOKEN", "").strip():
            return given
        return self.kept_secret("token").decode()

    def kept_secret(self, name: str) -> bytes:
        """Made on first use. Two processes may both be first, and must agree."""
        path = self.data / name
        if not self.data.exists():
            self.require_writable()
        with locked(self.data):
            if not path.exists() or not path.read_bytes().strip():
                self.require_writable()
                write_atomically(path, secrets.token_urlsafe(32).encode() + b"\n", mode=0o600)
                sync_folder(self.data)
            return path.read_bytes().strip()


def path_segment(name: str) -> str:
    """A user's id as one harmless folder name."""
    escaped = quote(name, safe="").replace(".", "%2E")
    if len(escaped) <= _LONGEST_NAME:
        return escaped
    return f"{escaped[:_LONGEST_NAME]}~{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """A reader, or a crash, finds the old content or the new and nothing between."""
    make_folder(path.parent)
    # A draft's name is not random, so that the next write uses up one that a crash has left.
    for number in itertools.count():
        draft = path.with_name(f".{path.name}.{number}.new")
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, mode), "wb") as file:
            if not _take(file.fileno(), draft):
                continue
            try:
                file.truncate()
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
                draft.replace(path)
            except BaseException:
                draft.unlink(missing_ok=True)
                raise
            return


def _take(descriptor: int, draft: Path) -> bool:
    """False if another writer has this draft, or has put it in place since it was opened."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return os.path.samestat(os.fstat(descriptor), draft.stat())
    except BlockingIOError, FileNotFoundError:
        return False


def make_folder(path: Path) -> None:
    """Like `mkdir -p`, and the new folders survive a power cut."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    with _opened(path) as folder:
        os.fsync(folder)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes the folder, and lets one process at a time into the block."""
    make_folder(folder)
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
