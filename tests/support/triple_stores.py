"""Real triple stores, started on loopback."""

import shutil
import socket
import subprocess
from urllib.parse import parse_qs, urlsplit

import pytest
import requests

from apicrawler.delivery.remote_store import PROBE_GRAPH, PROBE_TRIPLE
from tests.support.archive import BIN
from tests.support.daemons import eventually
from tests.support.reference import need


def answer_probe(method, path):
    """Return a conforming store's status and body if the request belongs to RemoteStore's probe, else None."""
    if parse_qs(urlsplit(path).query).get("graph") == [PROBE_GRAPH]:
        return 200, PROBE_TRIPLE if method == "GET" else b""
    return (404, b"") if method == "GET" else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Store:
    """It keeps its port and its data when it is stopped and started again."""

    #: The login for `select`, as requests takes it.
    auth = None

    def __init__(self, folder):
        self.folder, self.port, self._process = folder, free_port(), None
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        with open(self.folder / "output", "ab") as output:
            self._process = subprocess.Popen(self.command(), cwd=self.folder, stdout=output, stderr=output)
        eventually(self._answers, 120)

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "output").read_text()
        try:
            return self.select("SELECT (1 AS ?one) {}")
        except requests.RequestException:
            return False

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def select(self, query):
        with requests.Session() as session:
            session.trust_env, session.auth = False, self.auth
            headers = {"Accept": "application/sparql-results+json"}
            reply = session.post(self.settings()["query_url"], {"query": query}, headers=headers, timeout=30)
        reply.raise_for_status()
        return [{name: term["value"] for name, term in row.items()} for row in reply.json()["results"]["bindings"]]

    def count(self, graph):
        return int(self.select(f"SELECT (COUNT(*) AS ?n) {{ GRAPH <{graph}> {{ ?s ?p ?o }} }}")[0]["n"])


class Oxigraph(Store):
    def command(self):
        need((BIN / "oxigraph").exists(), "needs the oxigraph package")
        return [BIN / "oxigraph", "serve", f"--bind=127.0.0.1:{self.port}", "--location=data", "--union-default-graph"]

    def settings(self):
        return {"query_url": f"{self.url}/query", "graph_store_url": f"{self.url}/store"}


class Virtuoso(Store):
    def command(self):
        need(shutil.which("virtuoso-t"), "needs Virtuoso (Debian: virtuoso-opensource-7-bin)")
        (self.folder / "virtuoso.ini").write_text(
            "[Database]\nDatabaseFile = store.db\nTransactionFile = store.trx\nErrorLogFile = store.log\n"
            f"[Parameters]\nServerPort = 127.0.0.1:{free_port()}\nDisableUnixSocket = 1\n"
            f"[HTTPServer]\nServerPort = 127.0.0.1:{self.port}\nServerRoot = .\nServerThreads = 5\n"
        )
        return ["virtuoso-t", "+foreground", "+configfile", "virtuoso.ini"]

    def settings(self):
        """A new database comes with this login."""
        urls = {"query_url": f"{self.url}/sparql", "graph_store_url": f"{self.url}/sparql-graph-crud-auth"}
        return urls | {"user": "dba", "password": "dba"}


STORES = [Oxigraph, pytest.param(Virtuoso, marks=pytest.mark.slow)]
