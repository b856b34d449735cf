"""Takes up a changed configuration file while the daemon runs."""

import threading
import time
from collections.abc import Callable
from functools import reduce
from typing import Any

from apicrawler.config import Settings
from apicrawler.config_loading import load_settings
from apicrawler.crawls.cluster_budgets import publish_budgets
from apicrawler.crawls.context import Context
from apicrawler.errors import Error
from apicrawler.logs import hide_in_logs, log
from apicrawler.platforms.secrets import register_secrets
from apicrawler.store import claims
from apicrawler.validation import all_keys, model_in

_Key = tuple[str, ...]


def _is_live(key: _Key) -> bool:
    return key[0] in ("platforms", "webhooks") and key[-1] != "threads"


def _changed(old: Settings, new: Settings) -> list[_Key]:
    keys = [key for key, kind in all_keys(Settings).items() if not model_in(kind)]
    return [key for key in keys if reduce(getattr, key, old) != reduce(getattr, key, new)]


class Reloader:
    def __init__(self, context: Context, wake: Callable[[], None]) -> None:
        self._context, self._wake = context, wake
        self._settings = context.settings
        self._lock = threading.Lock()
        self._read = self._seen = self._version()
        #: Slices that began with the old settings, and so may yet park their spiders.
        self._outdated: set[claims.Claim] = set()
        #: Why the file is not in force, if it is not.
        self.problem: str | None = None

    def _version(self) -> object:
        try:
            facts = self._context.home.config_file.stat()
        except OSError:
            return None
        return facts.st_ino, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns

    def look(self) -> None:
        """A file is read once it has stood still between two looks: half of one may be valid TOML."""
        earlier, self._seen = self._seen, self._version()
        if self._seen == earlier and self._seen != self._read:
            try:
                self.reload()
            except Error:
                return  # it is logged, and kept as the problem
        with self._lock:
            if self._outdated:
                with self._context.database.read() as db:
                    ended = self._outdated - claims.still_held(db, self._outdated)
                self._end_waits({claim.platform for claim in ended})
                self._outdated -= ended

    def reload(self) -> dict[str, Any]:
        """Names the keys that have changed, and never their values."""
        context = self._context
        with self._lock:
            settings = self._load()
            register_secrets(context.redactor, settings)  # before any call can carry them
            hide_in_logs(context.redactor.secrets)
            applied = [key for key in _changed(self._settings, settings) if _is_live(key)]
            platforms = {key[1] for key in applied if key[0] == "platforms"}
            context.platforms.renew(settings, platforms)
            context.events.settings, self._settings = settings.webhooks, settings
            publish_budgets(context)  # before the workers ask again
            with context.database.read() as db:
                self._outdated |= claims.held_on(db, context.process, platforms)
            self._end_waits(platforms)
        report = {
            "applied": [".".join(key) for key in applied],
            "needs_restart": [".".join(key) for key in _changed(context.settings, settings) if not _is_live(key)],
        }
        now, later = (", ".join(keys) or "nothing" for keys in report.values())
        log("crawls").info("configuration read again. Applied: %s. Needs a restart: %s.", now, later)
        return report

    def _load(self) -> Settings:
        home, had_file = self._context.home, self._read is not None
        version = self._version()
        try:
            if version is None and (had_file or self.problem):
                raise Error(f"{home.config_file} is gone")
            settings = load_settings(home)
        except Error as error:
            self.problem = self._context.redactor.text(f"the old settings stay in force: {error}")
            log("crawls").error("%s", self.problem)
            raise Error(self.problem, code="bad_settings") from None
        finally:
            self._read = version
        self.problem = None
        return settings

    def _end_waits(self, platforms: set[str]) -> None:
        if platforms:
            with self._context.database.write() as db:
                claims.ask_again_now(db, self._context.runner, time.time(), platforms)
            self._wake()
