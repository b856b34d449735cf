"""Sends queued events, signed as Standard Webhooks. Each receiver has a thread of its own while it has work."""

import base64
import hmac
import threading
import time

from apicrawler.crawls.context import Context
from apicrawler.dates import DAY
from apicrawler.fetch.bounded import bounded_session
from apicrawler.logs import log
from apicrawler.store import notices
from apicrawler.store.database import Record

_PATIENCE = 15
_FIRST_PAUSE, _LONGEST_PAUSE = 2, 900
_GIVE_UP_AFTER = 7 * DAY


def signed_headers(key: bytes, event_id: str, body: bytes, now: float) -> dict[str, str]:
    digest = hmac.digest(key, f"{event_id}.{int(now)}.".encode() + body, "sha256")
    return {
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": f"v1,{base64.b64encode(digest).decode()}",
    }


class Sender:
    def __init__(self, context: Context, closing: threading.Event) -> None:
        self._context, self._closing = context, closing
        self._threads: dict[str, threading.Thread] = {}

    def send_due(self) -> None:
        """Returns at once. No shutdown waits for a receiver: what was on its way is sent again."""
        with self._context.database.read() as db:
            due = [row.receiver for row in notices.backlogs(db) if row.due_at <= time.time()]
        self._threads = {name: thread for name, thread in self._threads.items() if thread.is_alive()}
        for name in set(due) - set(self._threads):
            self._threads[name] = threading.Thread(target=self._serve, args=[name], name="webhooks", daemon=True)
            self._threads[name].start()

    def _serve(self, receiver: str) -> None:
        try:
            while not self._closing.is_set() and self._send_next(receiver):
                pass
        except Exception:
            log("webhooks").exception("%s: could not work on the queue", receiver)

    def _send_next(self, receiver: str) -> bool:
        """True if one has arrived."""
        with self._context.database.read() as db:
            notice = notices.next_due(db, receiver, time.time())
        if notice is None:
            return False
        problem, now = self._post(notice), time.time()
        if self._closing.is_set():
            return False
        is_over = problem is None or now - notice.created_at > _GIVE_UP_AFTER
        with self._context.database.write() as db:
            if is_over:
                notices.remove(db, notice)
            else:
                notices.put_off(db, notice, now + min(_FIRST_PAUSE * 2**notice.attempts, _LONGEST_PAUSE))
        if problem is None:
            log("webhooks").info("%s: %s has arrived", receiver, notice.event_id)
        else:
            sequel = f"gave up on {notice.body.decode()}" if is_over else "it will be sent again"
            log("webhooks").warning("%s: %s: %s; %s", receiver, notice.event_id, problem, sequel)
        return problem is None

    def _post(self, notice: Record) -> str | None:
        """What went wrong, if anything. It never shows the URL, which may hold a token."""
        settings, fetch = self._context.events.settings, self._context.settings.fetch
        if notice.receiver not in settings.urls:
            return "the receiver is no longer in the configuration"
        headers = {"Content-Type": "application/json", "User-Agent": fetch.user_agent}
        try:
            with (
                bounded_session(_PATIENCE, most_bytes=0) as session,
                session.post(
                    settings.urls[notice.receiver],
                    data=notice.body,
                    headers=headers | signed_headers(settings.key, notice.event_id, notice.body, time.time()),
                    timeout=_PATIENCE,
                    verify=str(fetch.ca_file) if fetch.ca_file else True,
                    allow_redirects=False,
                    stream=True,
                ) as reply,
            ):
                return None if 200 <= reply.status_code < 300 else f"it answered {reply.status_code}"
        except (OSError, ValueError) as error:
            return f"no answer ({type(error).__name__})"
