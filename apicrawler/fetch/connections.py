"""A requests adapter whose connections obey the address rule and can be cut off."""

import socket
from contextvars import ContextVar
from http.client import CONTINUE, HTTPResponse
from typing import Any, Self

from urllib3 import HTTPConnectionPool, HTTPSConnectionPool
from urllib3.connection import HTTPConnection, HTTPSConnection

from apicrawler.addresses import AddressRule
from apicrawler.errors import GiveUp
from apicrawler.fetch.calls import Line
from apicrawler.tls import PrivateCaAdapter

#: urllib3 has no way to hand a value down to the connection that a request will use.
current_line: ContextVar[Line] = ContextVar("current_line")


class AddressRefused(GiveUp):
    @classmethod
    def at(cls, host: str, address: str) -> Self:
        advice = "To crawl it, add its network to allow_networks under [web]."
        return cls(f"{host} is at the non-public address {address}. {advice}")


class _FinalResponse(HTTPResponse):
    """Skips all informational responses (RFC 9110, section 15.2). The base class skips only status 100."""

    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, CONTINUE if 102 <= status <= 199 else status, reason


class _Connection(HTTPConnection):
    response_class = _FinalResponse
    rule: AddressRule | None = None

    def _new_conn(self) -> socket.socket:
        # Resolving here, once, means that the address which passed the rule is the one that is used.
        failure: Exception = OSError(f"{self.host} has no address")
        for family, kind, protocol, _, address in socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM):
            if self.rule and not self.rule.allows(str(address[0])):
                failure = AddressRefused.at(self.host, str(address[0]))
                continue
            connection = socket.socket(family, kind, protocol)
            try:
                current_line.get().attach(connection)
                connection.settimeout(self.timeout if isinstance(self.timeout, int | float) else None)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.connect(address)
            except OSError as error:
                connection.close()
                failure = error
            else:
                return connection
        raise failure

    def getresponse(self) -> Any:
        line = current_line.get()
        line.attach(self.sock)
        if self.sock:
            line.address = self.sock.getpeername()[0]
        return super().getresponse()


class Adapter(PrivateCaAdapter):
    def __init__(self, rule: AddressRule | None) -> None:
        super().__init__(pool_connections=64, pool_maxsize=32)
        plain = type("Connection", (_Connection,), {"rule": rule})
        secure = type("SecureConnection", (_Connection, HTTPSConnection), {"rule": rule})
        self.poolmanager.pool_classes_by_scheme = {
            "http": type("Pool", (HTTPConnectionPool,), {"ConnectionCls": plain}),
            "https": type("SecurePool", (HTTPSConnectionPool,), {"ConnectionCls": secure}),
        }
