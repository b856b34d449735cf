"""The address rule: what strangers name must not lead into the operator's own network."""

from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

# IPv6 addresses in these ranges reach the IPv4 address in their last 32 bits.
_CARRY_IPV4 = (IPv6Network("::ffff:0:0/96"), IPv6Network("64:ff9b::/96"))
_GLOBAL_UNICAST = IPv6Network("2000::/3")


class AddressRule:
    def __init__(self, allowed: Iterable[IPv4Network | IPv6Network] = ()) -> None:
        self._allowed = tuple(allowed)
        self._allows_authority = lru_cache(maxsize=1024)(self._judge)

    def allows(self, text: str) -> bool:
        address = ip_address(text)
        if isinstance(address, IPv6Address):
            if any(address in network for network in _CARRY_IPV4):
                address = IPv4Address(address.packed[-4:])
            elif address.sixtofour:
                address = address.sixtofour
        public = address.is_global and not address.is_multicast and (address.version == 4 or address in _GLOBAL_UNICAST)
        return public or any(address in network for network in self._allowed)

    def allows_url(self, url: str) -> bool:
        """Judges a cleaned URL by its spelling alone. Where a name leads is known only on connecting."""
        return self._allows_authority(url.split("/", 3)[2])

    def _judge(self, authority: str) -> bool:
        if authority[0] == "[":
            return self.allows(authority[1 : authority.index("]")])
        host = authority.partition(":")[0].rstrip(".")
        if host == "localhost" or host.endswith(".localhost"):
            return self.allows("127.0.0.1")
        if host[-1:].isdigit():
            with suppress(ValueError):
                return self.allows(host)
        return True


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"
