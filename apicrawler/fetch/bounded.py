"""Sessions for the operator's own servers. A time-out for each read would not stop a reply that drips."""

import threading
from typing import Any

import requests

from apicrawler.fetch.calls import Line
from apicrawler.fetch.connections import Adapter, current_line

_PIECE = 1 << 16
_CUT_EVERY = 0.1


def bounded_session(seconds: float, most_bytes: int, fingerprint: str | None = None) -> requests.Session:
    """Each exchange ends within `seconds`. With `most_bytes` 0, no body is read. `fingerprint` pins a certificate."""
    session, adapter = requests.Session(), _BoundedAdapter(seconds, most_bytes)
    session.trust_env = False  # or a proxy, a .netrc or a CA bundle in the environment would overrule the settings
    if fingerprint:
        adapter.poolmanager.connection_pool_kw["assert_fingerprint"] = fingerprint
    for scheme in ("http://", "https://"):
        session.mount(scheme, adapter)
    return session


class _BoundedAdapter(Adapter):
    def __init__(self, seconds: float, most_bytes: int) -> None:
        super().__init__(None)
        self._seconds, self._most_bytes = seconds, most_bytes

    def send(self, *arguments: Any, **options: Any) -> requests.Response:
        line, is_over = Line(), threading.Event()
        current_line.set(line)
        line.begin(self._seconds)
        threading.Thread(target=self._watch, args=[line, is_over], name="deadline", daemon=True).start()
        try:
            reply = self._with_body(super().send(*arguments, **options))
        except requests.RequestException:
            if not line.was_cut:
                raise
        finally:
            line.end()
            is_over.set()
        if line.was_cut:  # which can look like a proper end
            raise requests.Timeout(f"no whole reply within {self._seconds:g} s")
        return reply

    def _watch(self, line: Line, is_over: threading.Event) -> None:
        is_over.wait(self._seconds)
        while not is_over.wait(_CUT_EVERY):
            line.cut_if_overdue()

    def _with_body(self, reply: requests.Response) -> requests.Response:
        body = bytearray()
        with reply:
            for piece in reply.iter_content(_PIECE) if self._most_bytes else ():
                body += piece
                if len(body) > self._most_bytes:
                    raise requests.ConnectionError(f"the reply is larger than {self._most_bytes / 1e6:g} MB")
        reply._content = bytes(body)
        return reply
