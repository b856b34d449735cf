"""One rotating log for the server, one for the crawls, and one for each platform and each output."""

import logging
import re
import sys
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from typing import TYPE_CHECKING

from apicrawler.home import Home
from apicrawler.redaction import Redactor

if TYPE_CHECKING:  # pydantic is slow to import, and worker processes do without it
    from apicrawler.config import Settings

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_LONG_ENTRY = 100_000
_COMPLAIN_EVERY = 600.0


def log(name: str) -> logging.Logger:
    return logging.getLogger(f"apicrawler.{name}")


def printable(text: str) -> str:
    """Strangers' text must not forge a log line or steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


class _Formatter(logging.Formatter):
    def __init__(self, redactor: Redactor) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        self.converter = time.gmtime
        self.redactor = redactor

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return self.redactor.text(super().format(record))


class _Handler(RotatingFileHandler):
    _complained_at = -_COMPLAIN_EVERY

    def handleError(self, record: logging.LogRecord) -> None:
        """On a full disk the standard one prints a traceback for each line, with its arguments unredacted."""
        if time.monotonic() > self._complained_at + _COMPLAIN_EVERY:
            self._complained_at = time.monotonic()
            with suppress(OSError):
                print(f"warning: cannot write {self.baseFilename}: {sys.exception()}", file=sys.stderr)

    def shouldRollover(self, record: logging.LogRecord) -> bool:
        """The standard one formats each line twice and looks the file up twice, and a crawl logs every page."""
        is_far_from_full = self.stream is not None and self.stream.tell() + _LONG_ENTRY < self.maxBytes
        return not is_far_from_full and bool(super().shouldRollover(record))


def hide_in_logs(secrets: Collection[str]) -> None:
    """In those that are open."""
    for logger in logging.getLogger("apicrawler").manager.loggerDict.copy().values():
        for handler in getattr(logger, "handlers", ()):
            if isinstance(handler.formatter, _Formatter):
                handler.formatter.redactor.keep(secrets)


def open_logs(
    home: Home,
    settings: Settings,
    names: Iterable[str],
    more_secrets: Iterable[str] = (),
    *,
    redactor: Redactor | None = None,
) -> None:
    """A log mixes all services, so every secret is replaced. A shared `redactor` adds login tokens as they arrive."""
    if home.is_read_only():
        return
    home.logs.mkdir(parents=True, exist_ok=True)
    redactor = redactor or Redactor([])
    redactor.keep([*settings.secrets(), *more_secrets])
    formatter = _Formatter(redactor)
    for name in names:
        handler = _Handler(
            home.logs / f"{name}.log",
            maxBytes=int(settings.logs.rotate_mb * 1e6),
            backupCount=settings.logs.keep,
            encoding="utf-8",
        )
        handler.setFormatter(formatter)
        logger = log(name)
        for old in logger.handlers:
            old.close()
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)
        logger.propagate = False
