"""A real PostgreSQL and a real Redis on loopback, each of which a test may kill and start again."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.daemons import eventually
from tests.support.reference import need

PASSWORD = "the-password-of-the-servers"


def _program(name):
    """Debian keeps PostgreSQL's programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    path = found[-1] if found else shutil.which(name)
    need(path, f"{name} is not installed")
    return str(path)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _Server:
    #: PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None

    def __init__(self):
        self.port, self.folder = _free_port(), Path(tempfile.mkdtemp(prefix="apicrawler-server-"))
        if self.user:
            shutil.chown(self.folder, self.user)
        self.process = None

    def start(self):
        def is_up():
            # After a kill, PostgreSQL refuses to start until the last of its processes has gone.
            if self.process is None or self.process.poll() is not None:
                with (self.folder / "log").open("ab") as log:
                    self.process = subprocess.Popen(
                        self.command, cwd=self.folder, stdout=log, stderr=log, user=self.user, process_group=0
                    )
            try:
                return self.ping()
            except psycopg.OperationalError, redis.ConnectionError:
                return False

        eventually(is_up)
        return self

    def kill(self):
        self.process.send_signal(self.crash)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(_Server):
    #: Its immediate shutdown: all its processes end at once, and the next start is a crash recovery.
    crash = signal.SIGQUIT

    def __init__(self, *, fsync=False):
        initdb, postgres = _program("initdb"), _program("postgres")
        super().__init__()
        (self.folder / "password").write_text(PASSWORD)
        make = [initdb, "-D", "db", "-U", "crawler", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-sync"]
        subprocess.run([*make, "--locale=C.UTF-8"], cwd=self.folder, user=self.user, check=True, capture_output=True)
        self.command = [postgres, "-D", "db", "-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-c", f"fsync={fsync}"]
        self._numbers = itertools.count()

    def url(self, name="postgres"):
        return f"postgresql://crawler:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def ping(self):
        with psycopg.connect(self.url()):
            return True

    def new_database(self):
        """Gives its URL."""
        name = f"crawler{next(self._numbers)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(_Server):
    """It saves nothing, so a restart empties it."""

    crash = signal.SIGKILL

    def __init__(self):
        program = _program("redis-server")
        super().__init__()
        self.command = [
            program,
            "--port",
            str(self.port),
            "--bind",
            "127.0.0.1",
            "--save",
            "",
            "--requirepass",
            PASSWORD,
        ]
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def client(self):
        return redis.Redis.from_url(self.url)

    def ping(self):
        with self.client() as client:
            return client.ping()
