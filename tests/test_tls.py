"""Every HTTP client trusts a private CA in `ca_file`, and still checks the chain and the host name."""

import base64

import pytest

from apicrawler.client import Client, Unreachable
from apicrawler.config import HeritrixSettings, TripleStoreSettings
from apicrawler.delivery.base import Unavailable
from apicrawler.delivery.heritrix.rest_api import RestApi
from apicrawler.delivery.store_client import StoreClient
from apicrawler.demo.mastodon import SimulatedMastodon
from apicrawler.demo.simulator import Answer, Simulator, json_answer
from tests.support.certificates import PrivateCa
from tests.support.daemons import eventually


@pytest.fixture
def authority(tmp_path):
    return PrivateCa(tmp_path / "ca")


@pytest.fixture
def server(authority):
    with authority.enable_tls(Simulator()) as server:
        server.intercept = lambda _: json_answer([])
        yield server


def test_platforms_and_webhooks_trust_a_private_ca(serve, authority, server, world):
    world.fill(3)
    with authority.enable_tls(SimulatedMastodon(world)) as mastodon:
        api = serve(
            platforms={"mastodon": mastodon},
            fetch={"ca_file": str(authority.ca_file)},
            webhooks={"urls": {"receiver": server.origin}, "secret": base64.b64encode(b"k" * 32).decode()},
        )
        crawl = api.run("mastodon", "hashtag", "helium")
    assert crawl["spiders"][0]["status"] == "finished"
    assert b"spider.ended" in eventually(lambda: server.calls)[0].body


def test_heritrix_trusts_a_private_ca(authority, server):
    server.intercept = lambda _: Answer(b"<job><crawlControllerState>FINISHED</crawlControllerState></job>")
    settings = HeritrixSettings(url=server.origin, job="j", user="u", password="p", ca_file=authority.ca_file)
    with pytest.raises(Unavailable, match="it is FINISHED"):
        RestApi(settings).hand_over([])


def test_the_triple_store_client_trusts_a_private_ca(authority, server):
    client = StoreClient(TripleStoreSettings(graph_store_url=server.origin, ca_file=authority.ca_file))
    assert client.call("GET", server.origin, {}, None, seconds=30, most_bytes=100).status == 200


def test_the_client_trusts_only_the_given_ca_for_the_certified_host(authority, server, tmp_path):
    with Client(server.origin, ca_file=str(authority.ca_file)) as client:
        assert client.list() == []
    for url, ca_file in (
        (server.origin, None),
        (server.origin, str(PrivateCa(tmp_path / "other").ca_file)),
        (server.origin.replace("127.0.0.1", "localhost"), str(authority.ca_file)),
    ):
        with Client(url, ca_file=ca_file) as client, pytest.raises(Unreachable, match="certificate verify failed"):
            client.list()
