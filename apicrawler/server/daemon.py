"""Wires the daemon: one to a home."""

import json
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from apicrawler.addresses import is_loopback
from apicrawler.archive.takedown.list_monitor import monitor_takedown_list
from apicrawler.config import Settings
from apicrawler.crawls.engine import running_engine
from apicrawler.crawls.service import Service
from apicrawler.errors import Error
from apicrawler.home import Home, write_atomically
from apicrawler.locks import DAEMON, ProcessLock
from apicrawler.logs import log, open_logs
from apicrawler.server.access import Access
from apicrawler.server.app import Application
from apicrawler.server.listener import listening
from apicrawler.tokens import Tokens

# A command may hold the daemon's lock for a moment, to see whether it is free.
_LOCK_PATIENCE = 2


@dataclass(frozen=True)
class Daemon:
    url: str
    service: Service
    access: Access

    def sign_in_url(self) -> str:
        """A secret. It is in the fragment, which a browser sends to no server or proxy."""
        return f"{self.url}/#ticket={self.access.sessions.issue_ticket()}"


@contextmanager
def running_daemon(home: Home, settings: Settings, host: str, port: int, *, auth: bool = True) -> Iterator[Daemon]:
    if not auth and not is_loopback(host):
        raise Error(f"--no-auth is accepted only on a loopback address, and {host} is not one")
    lock = ProcessLock(home, DAEMON)
    if not lock.acquire(_LOCK_PATIENCE):
        raise Error(f"a daemon is already running on {home.root}; stop it, or choose another --home")
    with ExitStack() as stack:
        stack.callback(lock.release)
        home.daemon_address.unlink(missing_ok=True)
        # Commands on this home get a token of their own, since they may lack the daemon's environment.
        tokens = [secrets.token_urlsafe(32), *([home.token()] if auth else [])]
        open_logs(home, settings, ["server"], tokens)
        service = Service(stack.enter_context(running_engine(home, settings, DAEMON)))
        stack.enter_context(monitor_takedown_list(service.engine.context))
        access = Access(tokens[0], tokens[1] if auth else None, Tokens(home))
        application = Application(service, access)
        port = stack.enter_context(listening(application.wsgifunc(), host, port))
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        url = f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
        write_atomically(home.daemon_address, json.dumps({"url": url, "token": tokens[0]}).encode(), mode=0o600)
        stack.callback(home.daemon_address.unlink, missing_ok=True)
        log("server").info("listening on %s port %d", host, port)
        yield Daemon(url, service, access)
        log("server").info("shutting down")
