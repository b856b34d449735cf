"""Many downloads at once on one thread, through libcurl's multi interface."""

import math
import selectors
import time
from collections import defaultdict
from pathlib import Path

import certifi
import pycurl

from apicrawler.addresses import AddressRule
from apicrawler.config import Settings
from apicrawler.errors import GiveUp
from apicrawler.fetch.transfers import Download, Downloaded, Transfer

__all__ = ["Download", "Downloaded", "Downloads"]

_IDLE_CONNECTIONS = 256
_RECEIVED_AT_ONCE = 1 << 17
_EVENTS = {
    pycurl.POLL_IN: selectors.EVENT_READ,
    pycurl.POLL_OUT: selectors.EVENT_WRITE,
    pycurl.POLL_INOUT: selectors.EVENT_READ | selectors.EVENT_WRITE,
}


class _Pool:
    """Connections that were all made under the same checks, and idle handles that use them."""

    def __init__(self) -> None:
        self.idle: list[pycurl.Curl] = []
        self.share = pycurl.CurlShare()
        self.share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_CONNECT)
        self.share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_SSL_SESSION)


class Downloads:
    """For one thread. Downloads advance only within `finished`, while their deadlines run all the time."""

    def __init__(self, settings: Settings, rule: AddressRule, spool: Path) -> None:
        self._settings, self._rule, self._spool = settings, rule, spool
        self._pools: dict[tuple[bool, bool], _Pool] = defaultdict(_Pool)
        self._under_way: dict[pycurl.Curl, Transfer] = {}
        self._done: list[Downloaded] = []
        self._selector = selectors.DefaultSelector()
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, _IDLE_CONNECTIONS)
        self._multi.setopt(pycurl.M_SOCKETFUNCTION, self._watch)

    def __len__(self) -> int:
        """How many were started and not yet given back."""
        return len(self._under_way) + len(self._done)

    def start(self, download: Download) -> None:
        try:
            transfer = Transfer(download, self._settings, self._rule, self._spool)
        except GiveUp as error:
            self._done.append(Downloaded(download, error=error, sent_at=time.time()))
            return
        pool = self._pool(download)
        handle = pool.idle.pop() if pool.idle else self._new_handle(pool, download.allow_self_signed)
        handle.setopt(pycurl.URL, download.url.partition("#")[0])
        # With the target and every header given, libcurl adds nothing, so the archived head is the one sent.
        handle.setopt(pycurl.REQUEST_TARGET, transfer.request.target)
        handle.setopt(pycurl.HTTPHEADER, [": ".join(header).encode("latin-1") for header in transfer.request.headers])
        handle.setopt(pycurl.TIMEOUT_MS, max(math.ceil(download.timeout * 1000), 1))
        handle.setopt(pycurl.OPENSOCKETFUNCTION, transfer.open_socket)
        handle.setopt(pycurl.PREREQFUNCTION, transfer.on_sending)
        handle.setopt(pycurl.HEADERFUNCTION, transfer.head_lines.append)
        handle.setopt(pycurl.WRITEFUNCTION, transfer.on_body)
        self._multi.add_handle(handle)
        self._under_way[handle] = transfer

    def finished(self, timeout: float) -> list[Downloaded]:
        """Returns as soon as any is finished, and at the latest after `timeout` seconds."""
        deadline = time.monotonic() + timeout
        if not self:
            time.sleep(max(timeout, 0))
        while self._under_way:
            self._advance(0 if self._done else deadline - time.monotonic())
            if self._done or time.monotonic() >= deadline:
                break
        done, self._done = self._done, []
        return done

    def close(self) -> None:
        """Abandons what is under way."""
        for handle in list(self._under_way):
            self._take_back(handle).abandon()
        self._done.clear()
        self._multi.close()
        for pool in self._pools.values():
            for handle in pool.idle:
                handle.close()
            pool.share.close()
        self._pools.clear()
        self._selector.close()

    def _pool(self, download: Download) -> _Pool:
        return self._pools[download.guarded, download.allow_self_signed]

    def _new_handle(self, pool: _Pool, allow_self_signed: bool) -> pycurl.Curl:
        handle = pycurl.Curl()
        handle.setopt(pycurl.SHARE, pool.share)
        handle.setopt(pycurl.NOSIGNAL, 1)
        handle.setopt(pycurl.PROXY, "")
        handle.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
        handle.setopt(pycurl.HTTP_CONTENT_DECODING, 0)
        handle.setopt(pycurl.BUFFERSIZE, _RECEIVED_AT_ONCE)
        handle.setopt(pycurl.CAINFO, bytes(self._settings.fetch.ca_file or Path(certifi.where())))
        handle.unsetopt(pycurl.CAPATH)
        if allow_self_signed:
            handle.setopt(pycurl.SSL_VERIFYPEER, 0)
            handle.setopt(pycurl.SSL_VERIFYHOST, 0)
        return handle

    def _watch(self, what: int, descriptor: int, _multi: object, _data: object) -> None:
        if self._selector.get_map().get(descriptor):
            self._selector.unregister(descriptor)
        if what in _EVENTS:
            self._selector.register(descriptor, _EVENTS[what])

    def _advance(self, patience: float) -> None:
        if (due_in := self._multi.timeout()) >= 0:
            patience = min(patience, due_in / 1000)
        for key, _ in self._selector.select(max(patience, 0)):
            self._multi.socket_action(key.fd, 0)
        if self._multi.timeout() == 0:
            self._multi.socket_action(pycurl.SOCKET_TIMEOUT, 0)
        _, whole, failed = self._multi.info_read()
        for handle, code, message in [*((handle, 0, "") for handle in whole), *failed]:
            self._done.append(self._take_back(handle).finish(code, message))

    def _take_back(self, handle: pycurl.Curl) -> Transfer:
        self._multi.remove_handle(handle)
        transfer = self._under_way.pop(handle)
        # An idle handle would keep the body alive through these.
        for callback in (pycurl.OPENSOCKETFUNCTION, pycurl.PREREQFUNCTION, pycurl.WRITEFUNCTION):
            handle.unsetopt(callback)
        self._pool(transfer.download).idle.append(handle)
        return transfer
