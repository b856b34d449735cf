"""`rediss://` verifies the certificate of a real Redis."""

from types import SimpleNamespace

import pytest
import redis

from apicrawler.config import Settings
from apicrawler.crawls.cluster.queues import require_broker
from apicrawler.errors import Error
from apicrawler.redaction import Redactor
from tests.support.certificates import PrivateCa
from tests.support.servers import PASSWORD, Redis


class TlsRedis(Redis):
    def __init__(self):
        super().__init__()
        self.authority = PrivateCa(self.folder / "tls")
        self.command += ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
        self.command += ["--tls-cert-file", self.authority.certificate_file, "--tls-key-file", self.authority.key_file]
        self.url = self.url.replace("redis:", "rediss:")

    def client(self):
        return redis.Redis.from_url(self.url, ssl_cert_reqs="none")


@pytest.fixture(scope="module")
def tls_broker():
    with TlsRedis() as server:
        yield server


def connect_broker(broker_url):
    settings = Settings(cluster={"database_url": "postgresql://127.0.0.1:1/unused", "broker_url": broker_url})
    require_broker(SimpleNamespace(settings=settings, redactor=Redactor(settings.secrets())))


@pytest.mark.parametrize("query", ["", "?connect_timeout=5"])
def test_an_untrusted_certificate_is_refused(tls_broker, query):
    with pytest.raises(Error, match=r"certificate verify failed.*ssl_ca_certs") as raised:
        connect_broker(tls_broker.url + query)
    assert PASSWORD not in str(raised.value)


def test_an_unknown_verification_mode_is_named(tls_broker):
    with pytest.raises(Error, match="expected ssl_cert_reqs to be required"):
        connect_broker(f"{tls_broker.url}?ssl_cert_reqs=always")


def test_the_host_name_is_verified_unless_verification_is_turned_off(tls_broker):
    url = tls_broker.url.replace("127.0.0.1", "localhost")
    with pytest.raises(Error, match="mismatch"):
        connect_broker(f"{url}?ssl_ca_certs={tls_broker.authority.ca_file}")
    connect_broker(f"{url}?ssl_cert_reqs=none")


def test_a_cluster_crawls_through_a_broker_with_a_private_ca(tls_broker, postgres, serve, commands, twitter, world):
    world.fill(5)
    cluster = {
        "database_url": postgres.new_database(),
        "broker_url": f"{tls_broker.url}?ssl_ca_certs={tls_broker.authority.ca_file}",
    }
    api = serve(platforms={"twitter": twitter}, cluster=cluster)
    commands.start("worker")
    assert api.run("twitter", "search", "helium")["statistics"]["total_items"] == 5
