"""A Celery queue for each platform, kept as long as that platform's line in the database.

A message names a platform and nothing else. Whoever gets it claims the first partition in line, so one that is lost,
late or doubled does no harm, and an emptied broker fills again.
"""

import ssl
import time
from collections.abc import Collection
from contextlib import suppress
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode

from celery import Celery
from kombu import Connection
from kombu.utils.url import parse_url

from apicrawler.crawls.committer import Committer
from apicrawler.crawls.context import Context
from apicrawler.crawls.dispatcher import Dispatcher
from apicrawler.errors import Error, cause_of
from apicrawler.store import claims

TASK = "apicrawler.run_slice"
_LOOK_EVERY = 0.5
_LONGEST_QUEUE = 200
_BROKER_SECONDS = 5


def _split_tls_options(url: str) -> tuple[str, dict[str, Any] | None]:
    """Return `url` without its `ssl_*` parameters, and the TLS options for redis-py, or None for a plain connection.

    Kombu verifies no certificate if `ssl_cert_reqs` is absent, and lets the URL replace all other options.
    """
    try:
        options: dict[str, Any] = dict(parse_url(url).get("ssl") or {})
    except KeyError:
        raise ValueError("expected ssl_cert_reqs to be required, optional or none") from None
    if not (options or url.startswith("rediss:")):
        return url, None
    options.setdefault("ssl_cert_reqs", ssl.CERT_REQUIRED)
    if "ssl_ca_certs" in options:  # see PrivateCaAdapter
        options["ssl_exclude_verify_flags"] = [ssl.VERIFY_X509_STRICT]
    address, _, query = url.partition("?")
    query = urlencode([(name, value) for name, value in parse_qsl(query) if not name.startswith("ssl_")])
    return f"{address}?{query}" if query else address, options


def celery_app(context: Context) -> Celery:
    url, tls_options = _split_tls_options(context.settings.cluster.broker_url.get_secret_value())
    app = Celery("apicrawler", set_as_current=False, fixups=[])
    app.conf.update(
        # Celery would let a CELERY_BROKER_URL in the environment overrule plain `broker_url`.
        broker_read_url=url,
        broker_write_url=url,
        broker_use_ssl=tls_options,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_timeout": _BROKER_SECONDS, "socket_connect_timeout": _BROKER_SECONDS},
        task_ignore_result=True,
        worker_disable_prefetch=True,  # a busy worker must not take messages that another could use
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


def require_broker(context: Context) -> None:
    """Celery retries for ever, so a process with a mistyped URL would look ready and never work."""
    try:
        with celery_app(context) as app, app.connection_for_write() as broker:
            broker.connect()
    except Exception as error:
        cause = context.redactor.text(cause_of(error))
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            cause += " For a private certificate authority, add ?ssl_ca_certs=PATH to the URL."
        raise Error(f"cannot use the cluster's broker; check broker_url: {cause}", status=503) from None


class QueueDispatcher(Dispatcher):
    """Every process fills the queues, so that workers go on without the daemon."""

    def __init__(self, context: Context, committer: Committer, platforms: Collection[str]) -> None:
        super().__init__(context, committer)
        self.app = celery_app(context)
        cluster = context.home.cluster_id.read_text()[:8]  # so that two clusters can share a broker
        self.queues = {platform: f"apicrawler.{cluster}.{platform}" for platform in platforms}
        self._broker: Connection | None = None

    def close(self) -> None:
        super().close()
        self._hang_up()

    def _hand_out(self) -> float:
        now = time.time()
        with self._context.database.glance() as db:
            lines = [line for line in claims.lines(db, self._context.runner, now) if line.platform in self.queues]
        try:
            for line in lines:
                self._fill(line.platform, min(line.due, _LONGEST_QUEUE))
        except Exception as error:
            self._hang_up()
            raise ConnectionError(f"the broker does not answer ({error})") from None
        return min([_LOOK_EVERY, *(line.next_at - now for line in lines if line.next_at is not None)])

    def _fill(self, platform: str, wanted: int) -> None:
        if not wanted:
            return
        if self._broker is None:
            self._broker = self.app.connection_for_write()
            self._broker.connect()  # one try; left to itself, it would go on for long
        queue, channel = self.queues[platform], cast(Any, self._broker.default_channel)
        for _ in range(wanted - channel.queue_declare(queue).message_count):
            self.app.send_task(TASK, [platform], queue=queue, connection=self._broker, retry=False, ignore_result=True)

    def _hang_up(self) -> None:
        broker, self._broker = self._broker, None
        if broker:
            with suppress(Exception):  # it may be the connection that failed
                broker.collect()
