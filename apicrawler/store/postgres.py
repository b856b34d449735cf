"""A cluster's database. As in SQLite, one transaction writes at a time, so the same queries are right on both."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any
from zlib import crc32

import psycopg
from sqlalchemy import Connection, create_engine, delete, event, select, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, OperationalError

from apicrawler.config import ClusterSettings
from apicrawler.dates import CLOCK_STEP
from apicrawler.errors import Error, cause_of
from apicrawler.store import compaction
from apicrawler.store.database import OUTAGES, Database, WrongClock, bring_up_to_date
from apicrawler.store.dialects import upsert
from apicrawler.store.schema import commits
from apicrawler.store.workers import NOW, skew

# The first half of an advisory lock's key.
_WRITING, _TURN, _DAEMON = 0x41504900, 0x41504901, 0x41504902
_CONNECTIONS = 8
_LONGEST_TURN = 5.0
# Without these, either end waits for hours on a machine that is gone.
_CLIENT_SETTINGS: dict[str, Any] = {
    "application_name": "apicrawler",
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
    "client_encoding": "utf8",
    "target_session_attrs": "primary",  # after a failover, the old name may lead to a standby
}
_SESSION_SETTINGS = (
    "SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_user_timeout = 30000; "
    "SET synchronous_commit = on; SET jit = off; "
    # At a stricter level, a writer would see the tables as they were before it had waited for the lock.
    "SET default_transaction_isolation = 'read committed'; "
    # A prepared statement keeps the plan that it got while its table was small, so that plan must suit a large one.
    "SET enable_seqscan = off; SET enable_bitmapscan = off"
)
# A time-out on idle transactions would miss a process that froze in the middle of a statement.
_END_STUCK_HOLDER = text("""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND classid = :kind AND objid = :key AND objsubid = 2
        AND datname = current_database() AND wait_event_type = 'Client'
        AND state_change < clock_timestamp() - make_interval(secs => :patience)
""")
_NOTE_COMMIT = upsert(commits)


def _wait_while_read_only(failure: ExceptionContext) -> None:
    """A hosted database turns read-only when its disk is nearly full. That is an outage, and no page's fault."""
    if isinstance(cause := failure.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        raise OperationalError(failure.statement, None, cause)


def _check_clock(asked_at: float, their_time: float) -> None:
    if (seconds := skew(asked_at, their_time)) > CLOCK_STEP:
        raise WrongClock(f"this machine's clock is {seconds:.0f} s off the database's; keep them in step with NTP")


class PostgresDatabase(Database):
    def __init__(self, settings: ClusterSettings) -> None:
        self._url, self._patience = settings.database_url.get_secret_value(), settings.claim_seconds / 2
        # In autocommit mode, since we say BEGIN ourselves, together with the statement that follows it.
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            isolation_level="AUTOCOMMIT",
            pool_size=_CONNECTIONS,
            max_overflow=_CONNECTIONS,
            pool_timeout=60,
            pool_use_lifo=True,
            pool_pre_ping=True,
            hide_parameters=True,
        )
        event.listen(self._engine, "handle_error", _wait_while_read_only)
        event.listen(self._engine, "handle_error", self._record_damage)
        self._one_writer = threading.Lock()
        self._process, self._serial = secrets.token_hex(8), 0
        self._as_daemon: psycopg.Connection | None = None
        try:
            with self._locked(_WRITING, 0, self._patience) as db:
                bring_up_to_date(db)
                db.exec_driver_sql("COMMIT")
        except DBAPIError as error:
            self._engine.dispose()
            cause = cause_of(error)
            for password in settings.passwords():
                cause = cause.replace(password, "REDACTED")
            raise Error(f"cannot open the cluster's database: {cause}", code="no_database", status=503) from None

    def _connect(self) -> psycopg.Connection:
        given = _CLIENT_SETTINGS | psycopg.conninfo.conninfo_to_dict(self._url)
        connection = psycopg.connect(psycopg.conninfo.make_conninfo("", **given), autocommit=True)
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            connection.close()
            raise psycopg.OperationalError(f"its encoding is {encoding}, and posts need one made with ENCODING 'UTF8'")
        connection.execute(_SESSION_SETTINGS)
        return connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._engine.connect() as db:
            db.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield db
            db.exec_driver_sql("COMMIT")  # at a rollback, psycopg forgets its prepared statements

    def glance(self) -> Connection:
        return self._engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self._one_writer:
            self._serial += 1
            with self._locked(_WRITING, 0, self._patience) as db:
                yield db
                db.execute(_NOTE_COMMIT, {"process": self._process, "serial": self._serial})
                try:
                    db.exec_driver_sql("COMMIT")
                except OperationalError:
                    if not self._has_committed():
                        raise

    def _has_committed(self) -> bool:
        """Waits for the database to return. To repeat a commit that took place would double its pages."""
        while True:
            with suppress(*OUTAGES), self._locked(_WRITING, 0, self._patience) as db:
                return self._serial in db.scalars(select(commits.c.serial).where(commits.c.process == self._process))
            if not self.is_patient:
                return False
            time.sleep(0.2)

    @contextmanager
    def turn(self, name: str, *, durable: bool = False) -> Iterator[Connection]:
        """A brief transaction on rows that `write` leaves alone, while no other has a turn of this name.

        Unless it is durable, a crash of the database may undo it. The rows hold times that every process goes by, so
        one with a wrong clock gets no turn: it would end their waits.
        """
        with self._locked(_TURN, crc32(name.encode()) >> 1, min(self._patience, _LONGEST_TURN), on_time=True) as db:
            yield db
            db.exec_driver_sql("COMMIT" if durable else "SET LOCAL synchronous_commit = off; COMMIT")

    @contextmanager
    def _locked(self, kind: int, key: int, patience: float, *, on_time: bool = False) -> Iterator[Connection]:
        """A transaction that the caller commits. A holder that is silent for too long is disconnected."""
        with self._engine.connect() as db:
            while True:
                asked_at = time.time()
                try:
                    their_time = db.exec_driver_sql(
                        "SELECT date_part('epoch', clock_timestamp()); "
                        f"BEGIN; SET LOCAL lock_timeout = 1000; SELECT pg_advisory_xact_lock({kind}, {key})"
                    ).scalar_one()
                    break
                except OperationalError as error:
                    if not isinstance(error.orig, psycopg.errors.LockNotAvailable):
                        raise
                db.exec_driver_sql("ROLLBACK")
                db.execute(_END_STUCK_HOLDER, {"kind": kind, "key": key, "patience": patience})
            if on_time:
                _check_clock(asked_at, their_time)
            yield db

    def check_clock(self) -> None:
        with self.glance() as db:
            _check_clock(time.time(), db.execute(select(NOW)).scalar_one())

    def compact(self) -> str | None:
        with closing(self._connect()) as connection:
            return compaction.rewrite_tables(connection, _WRITING)

    def be_the_daemon(self) -> bool:
        """False if another process is. The title goes with a connection, so ask again now and then."""
        with suppress(psycopg.OperationalError):
            if self._as_daemon:
                return bool(self._as_daemon.execute("SELECT 1").fetchone())
        connection, self._as_daemon = self._connect(), None
        if connection.execute(f"SELECT pg_try_advisory_lock({_DAEMON}, 0)").fetchone() == (True,):
            self._as_daemon = connection
        else:
            connection.close()
        return self._as_daemon is not None

    def close(self) -> None:
        with suppress(*OUTAGES), self.glance() as db:
            db.execute(delete(commits).where(commits.c.process == self._process))
        if self._as_daemon:
            self._as_daemon.close()
        self._engine.dispose()
