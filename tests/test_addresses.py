from ipaddress import ip_network

import pytest

from apicrawler.addresses import AddressRule

NON_PUBLIC = [
    "127.0.0.1",
    "10.1.2.3",
    "192.168.0.1",
    "169.254.0.9",
    "100.64.0.1",
    "0.0.0.0",
    "224.0.0.1",
    "::1",
    "fe80::1",
    "fd00::1",
]
DISGUISED = ["::ffff:127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::", "::7f00:1"]


@pytest.mark.parametrize("address", NON_PUBLIC + DISGUISED)
def test_non_public_addresses_are_refused(address):
    assert not AddressRule().allows(address)


def test_public_addresses_and_listed_networks_are_allowed():
    rule = AddressRule([ip_network("10.1.0.0/16")])
    assert [rule.allows(a) for a in ("93.184.216.34", "2606:2800::1", "10.1.2.3", "10.2.0.1")] == [
        True,
        True,
        True,
        False,
    ]


def test_a_url_is_judged_by_its_spelling():
    rule = AddressRule()
    assert rule.allows_url("https://example.org:8443/127.0.0.1") and rule.allows_url("https://host1/")
    assert not any(
        map(rule.allows_url, ["http://localhost./", "http://a.localhost:80/", "http://[::1]:1/", "http://127.0.0.2/"])
    )
